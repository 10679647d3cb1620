"""`Answerer`: the one way from a model and its subjects to their outputs.

Every answer comes from the neighbourhood that the model records, which is drawn without random numbers. So it is the
same whatever else is asked, and whether it is computed in batches or layer by layer.
"""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.blocks import Blocks
from tfcurva.batching.last_hop import LastHop
from tfcurva.batching.lookups import VertexRows
from tfcurva.batching.runs import batches_in_order
from tfcurva.batching.spec import BoundSpec
from tfcurva.batching.summaries.known_labels import KnownLabels
from tfcurva.batching.summaries.seeds import SeedFinder
from tfcurva.batching.summaries.summarizer import Summarizer, as_features
from tfcurva.errors import InputError
from tfcurva.inference.forward import Traced
from tfcurva.inference.layerwise import LayerPasses
from tfcurva.inference.subjects import Subjects
from tfcurva.models.blend import Blend
from tfcurva.models.job_model import JobModel
from tfcurva.models.stack import ConvolutionStack
from tfcurva.store.graph import Graph
from tfcurva.store.views import ScratchColumn

if TYPE_CHECKING:
    from tfcurva.inference.list_ranker import ListRanker

_MEASURED_SUBJECTS, _SEEDS_AT_ONCE, _ROWS_AT_ONCE = 16, 1 << 10, 1 << 14
_LEAST_BATCH_EDGES = 1 << 15
# Passes over the whole graph cost about so many times as much for each edge, and so many edges' time to set up.
_COST_OF_PASSES, _SETUP_EDGES = 2, 1 << 22


class Answerer:
    """`batch_size` is that of the training. No batch holds many more edges than a training batch did.

    Attributes:
        forward, embed: Give the model's outputs, and its `embeddings`, for one batch.
        summaries: Those that such a batch must have, if any.
        list_ranker: What orders the lists of a model of links, unless its rows alone do.
    """

    list_ranker: "ListRanker | None" = None

    def __init__(self, model: JobModel, batch_size: int, known_labels: KnownLabels | None = None) -> None:
        self.model, self._batch_size, self.known_labels = model, batch_size, known_labels or model.known_labels
        self.forward, self.embed = Traced(functools.partial(model.__call__, training=False)), Traced(model.embed)
        self._of_rows, self.summaries = Traced(model.of_rows), model.architecture.taken_summaries
        # Convolutions have quicker ways to many answers than a blend's own batches are.
        parts = (model.first, model.rest) if isinstance(model, Blend) and model.fanouts else ()
        self._parts = [Answerer(part, batch_size, self.known_labels) for part in parts]

    def blocks(self, graph: Graph, as_of: int | None) -> BoundSpec:
        """The spec of the model's neighbourhood around vertices."""
        model = self.model
        return LastHop(graph, model.batch_inputs, model.neighborhood, model.takes_pooled, as_of, is_even=True).bind([])

    def summarizer(self, finder: SeedFinder) -> Summarizer:
        assert self.summaries is not None
        return finder.summarizer(self.summaries, self.known_labels)

    def batches(self, subjects: Subjects, spec: BoundSpec, size: int) -> Iterator[dict[str, np.ndarray]]:
        """Those of a spec that takes the subjects' seeds, with any summaries that the model takes."""
        if not self.summaries:
            yield from (spec.maker.sample(subjects.seeds(*ends), 0, 0) for ends in subjects.stretches(size))
            return
        finder, end = SeedFinder(subjects.graph, self.model.batch_inputs, subjects.as_of), 0
        for rows in self.summarizer(finder).chunks(
            lambda *ends: finder.places(subjects.seeds(*ends)), subjects.count, False, size
        ):
            start, end = end, end + len(rows)
            yield spec.maker.sample(subjects.seeds(start, end), 0, 0) | as_features(rows)

    def outputs(self, subjects: Subjects) -> Iterator[np.ndarray]:
        """Chunks of logits, regression values or scores, in the subjects' order."""
        return map(finite, self._chunks(subjects, embeds=False))

    def embeddings(self, subjects: Subjects) -> Iterator[np.ndarray]:
        """The rows that the last layer takes or, in a model of pairs, that its head takes."""
        return map(finite, self._chunks(subjects, embeds=True))

    def rows_of_all(
        self, graph: Graph, as_of: int | None = None, embeds: bool = True, types: list[int] | None = None
    ) -> VertexRows:
        """Computes every vertex's embedding or output, and keeps them in a scratch file. Other `types` get zeros."""
        subjects, end = Subjects.of_types(graph, types, as_of), 0
        column: Any = None
        for rows in self._chunks(subjects, embeds):
            column = column or ScratchColumn(graph.scratch, "float32", rows.shape[1])
            start, end = end, end + len(rows)
            column.put(graph.positions_of(subjects.ids(start, end)), finite(rows))
        if column.rows < graph.num_vertices:
            column.put(np.array([graph.num_vertices - 1]), np.zeros((1, column.width)))
        return VertexRows(graph, column)

    def _chunks(self, subjects: Subjects, embeds: bool) -> Iterator[np.ndarray]:
        if self._parts:
            return self._parts[0].embeddings(subjects) if embeds else self._sums_of_parts(subjects)
        if self.summaries:
            spec = subjects.spec(self.blocks(subjects.graph, subjects.as_of), self.model.own_table)
            return map(self.embed if embeds else self.forward, _features(self.batches(subjects, spec, _SEEDS_AT_ONCE)))
        model, stack, graph = self.model, self.model.vertex_model(), subjects.graph
        can_pass = isinstance(stack, ConvolutionStack) and not model.batch_inputs.time
        if isinstance(stack, ConvolutionStack) and can_pass and subjects.whole_types:
            return LayerPasses(graph, stack, subjects.whole_types, before_last_layer=embeds and stack is model).run()
        # With times, the neighbourhood is that of the training.
        batch_size, edges = (self._batch_size, 0.0) if model.batch_inputs.time else self._measure(subjects)
        cost_of_passes = _COST_OF_PASSES * len(model.fanouts) * graph.num_edges + _SETUP_EDGES
        if can_pass and (embeds or model.architecture.shares_rows) and edges * subjects.count > cost_of_passes:
            return self._from_rows(subjects, embeds)
        spec = subjects.spec(self.blocks(graph, subjects.as_of), model.own_table)
        batches = batches_in_order(spec, subjects.seeds, subjects.count, batch_size)
        return map(self.embed if embeds else self.forward, _features(batches))

    def _sums_of_parts(self, subjects: Subjects) -> Iterator[np.ndarray]:
        """One after the other, so that each has all of `memory`."""
        first, rest = self._parts
        added, end = ScratchColumn(subjects.graph.scratch, "float32", self.model.num_classes), 0
        for rows in rest.outputs(subjects):
            added.append(rows)
        for rows in first.outputs(subjects):
            start, end = end, end + len(rows)
            yield rows + added.read(start, end)

    def _from_rows(self, subjects: Subjects, embeds: bool) -> Iterator[np.ndarray]:
        rows = self.rows_of_all(subjects.graph, embeds=embeds or self.model.vertex_model() is not self.model)
        for stretch in subjects.stretches(_ROWS_AT_ONCE):
            positions, places = subjects.look_up(*stretch)
            ends = [rows[end] for end in np.ascontiguousarray(positions.T)]
            yield ends[0] if embeds else self._of_rows(places, *ends)

    def _measure(self, subjects: Subjects) -> tuple[int, float]:
        """How many subjects a batch is to have, and about how many edges each one needs."""
        specs = BlockSpecs(subjects.graph, self.model.batch_inputs, subjects.as_of, is_even=True)

        def edges_around(blocks: BoundSpec, seeds: np.ndarray) -> int:
            batch = Blocks(blocks.maker.sample(seeds, 0, 0))
            return sum(int(batch.hop(hop).offsets[-1]) for hop in range(batch.num_hops))

        places = np.unique(np.linspace(0, subjects.count - 1, _MEASURED_SUBJECTS).astype(int)).tolist()
        spread = np.concatenate([subjects.seeds(place, place + 1) for place in places])
        each = max(edges_around(subjects.spec(specs.topology(self.model.neighborhood)), spread) / len(spread), 1)
        # In training, a batch's vertices share their rows.
        ends, _ = subjects.look_up(0, min(subjects.count, self._batch_size))
        in_training = edges_around(specs.topology(self.model.fanouts), subjects.graph.ids_at(ends.reshape(-1)))
        return int(np.clip(max(in_training, _LEAST_BATCH_EDGES) / each, 1, self._batch_size)), each


def _features(batches: Iterator[dict[str, np.ndarray]]) -> Iterator[dict[str, np.ndarray]]:
    return ({key: array for key, array in batch.items() if key != keys.LABELS} for batch in batches)


def finite(outputs: np.ndarray) -> np.ndarray:
    if not np.isfinite(outputs).all():
        raise InputError(
            "The model's output is not finite. Look for values that are infinite or far beyond those that it trained "
            "on, or train with a lower --learning_rate."
        )
    return outputs

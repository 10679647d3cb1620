"""A run's model on one store, for one small batch at a time and without `tf.data`."""

import functools
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.inputs import numbered
from tfcurva.batching.lookups import Adjacency
from tfcurva.batching.signature import pair_signature
from tfcurva.batching.spec import SEEDS, VERTICES, BoundSpec
from tfcurva.columns.moments import parse_time
from tfcurva.errors import InputError
from tfcurva.inference.raw_values import RawValues
from tfcurva.jobs.links.candidates import Stretches
from tfcurva.jobs.links.rankers import ModelRanker
from tfcurva.jobs.links.search import Best, ExactSearch
from tfcurva.jobs.restoring import restored
from tfcurva.jobs.run import Run
from tfcurva.jobs.serving.splicing import Batch, NewEdge, Splicer
from tfcurva.models.pair_model import PairModel
from tfcurva.store.graph import Graph
from tfcurva.store.times import now_of
from tfcurva.training.checkpoints import Checkpoint

_KEPT_SPECS, _KEPT_SEARCHES = 16, 4


class StoreScorer:
    """Thread safe. Seeds go by their ids in the store."""

    def __init__(self, folder: Path, run: Run, checkpoint: Checkpoint, graph: Graph) -> None:
        self.run, self.graph = run, graph
        self.model = restored(folder, run, graph, checkpoint)
        self._inputs, self._fanouts = self.model.batch_inputs, self.model.fanouts
        self._specs: dict[tuple[int | None, bool], BoundSpec] = {}
        self._searches: dict[tuple[int, int], ExactSearch] = {}
        self._ranking_lock = threading.Lock()
        outputs = dict(self._spec(None).outputs)
        if isinstance(self.model, PairModel):
            outputs |= pair_signature(self.model.own_table)
        if self._inputs.full_degrees and self._fanouts:  # The model takes their sum over any number of relations.
            outputs[keys.FULL_DEGREES] = ("float32", [None, None])
        self._signature = {name: tf.TensorSpec(shape, dtype) for name, (dtype, shape) in outputs.items()}
        self._forward = self._traced(self._signature)
        self._forward_of_new: dict[tuple[str, ...], Any] = {}  # By the keys of its batch.
        self._warm_up()

    def outputs(self, ids: Sequence[int], as_of: int | None, further: Batch | None = None) -> np.ndarray:
        """For one seed, or for the two ends of one pair. The draws depend on these alone."""
        batch = self._spec(as_of).maker.sample(np.array(ids, np.int64), self.run.seed % (1 << 64), 0)
        return self._run(self._forward, self._signature, batch | (further or {}))

    def outputs_of_new(
        self, type_name: str, columns: Mapping[str, Any], edges: Mapping[str, Any], as_of: int | None
    ) -> np.ndarray:
        inputs = self._inputs
        number = 0 if len(inputs.vertex_types) == 1 else [table.name for table in inputs.vertex_types].index(type_name)
        if inputs.vertex_types[number].learned_rows:
            raise InputError(f"The model knows a {type_name} by its learned row, so a new one must come with `update`.")
        if inputs.time and as_of is None:
            as_of = now_of(self.graph.manifest)
        raw = self.raw_values(as_of)
        listed = [
            self._new_edge(type_name, name, entry, raw, as_of)
            for name, entries in edges.items()
            for entry in _as_list(name, entries)
        ]
        ids = np.array([edge.neighbor_id for edge in listed], np.int64)
        around = self._spec(as_of, is_around_new=True).maker.sample(ids, self.run.seed % (1 << 64), 0)
        drawn = [self._places(list(fanout) if isinstance(fanout, Mapping) else None) for fanout in self._fanouts]
        rows = raw.rows(inputs.vertex_types[number], columns)
        batch = Splicer(inputs, around, listed).batch(number, rows, drawn)
        signature = self._signature | {
            keys.of_hop(keys.SHARES, hop): tf.TensorSpec([None]) for hop in range(len(drawn))
        }
        signature |= self._flags_of_gaps(batch)
        if (names := tuple(sorted(signature))) not in self._forward_of_new:
            self._forward_of_new[names] = self._traced(signature)
        return self._run(self._forward_of_new[names], signature, batch)

    def raw_values(self, as_of: int | None) -> RawValues:
        now = (now_of(self.graph.manifest) if as_of is None else as_of) if self._inputs.time else None
        return RawValues(self.graph, now)

    def best_targets(self, sources: np.ndarray, place: int, relation: int, k: int) -> Best:
        candidates = Stretches(self.graph, self.graph.schema.relations[relation].targets)
        k = min(k, candidates.count)
        with self._ranking_lock:
            if (place, k) not in self._searches:
                self._searches = dict(list(self._searches.items())[1 - _KEPT_SEARCHES :])
                self._searches[place, k] = ExactSearch(self._ranker, place, candidates, k, self.graph.memory)
            search = self._searches[place, k]
        return search(sources, Adjacency(self.graph, [relation]).with_selves(sources))

    @functools.cached_property
    def _ranker(self) -> ModelRanker:
        return ModelRanker(self.graph, self.model)

    def _flags_of_gaps(self, batch: Batch) -> dict[str, tf.TensorSpec]:
        """The new vertex or an edge of it may lack a number where nothing in the store does."""
        names = [keys.of_vertices(keys.MISSING, number) for number, _ in numbered(self._inputs.vertex_types)]
        for hop in range(len(self._fanouts)):
            names += [keys.of_edges(keys.MISSING, hop, number) for number, _ in numbered(self._inputs.relations)]
        flagged = [name for name in names if name in batch and batch[name].any()]
        return {name: tf.TensorSpec([None, batch[name].shape[1]]) for name in flagged}

    def _new_edge(self, type_name: str, name: str, entry: Any, raw: RawValues, as_of: int | None) -> NewEdge:
        schema = self.graph.schema
        relation = schema.relations[schema.relation_numbers(name)[0]]
        values = dict(entry) if isinstance(entry, Mapping) else {"id": entry}
        if type_name not in relation.sources or "id" not in values:
            raise InputError(
                f"The edges of a new {type_name} leave it, and name an `id`. Those of {relation.name} do not."
            )
        (place,) = self._places([relation.name])
        table, neighbor = self._inputs.relations[place], int(self.graph.ids([values["id"]], list(relation.targets))[0])
        rows = raw.rows(table, values)
        if table.has_ages and as_of is not None:
            time = (
                parse_time(values["time"], "An edge's `time`", self.graph.manifest) if "time" in values else as_of - 1
            )
            if time >= as_of:
                raise InputError(f"An edge's `time` must be before `as_of`, but one is {values['time']!r}.")
            rows[keys.AGES] = np.array([as_of - time])
        # With times, the new vertex comes at its seed's time, so no neighbour can see it yet.
        if relation.reverse is None or self._inputs.time:
            return NewEdge(neighbor, place, None, rows, {})
        (reverse,) = self._places([relation.reverse])
        return NewEdge(neighbor, place, reverse, rows, raw.rows(self._inputs.relations[reverse], values))

    def _places(self, relations: list[str] | None) -> list[int]:
        """Among the model's relations, which may all count as one."""
        names = [table.name for table in self._inputs.relations]
        if relations is None or len(names) == 1:
            return list(range(len(names)))
        if unknown := [name for name in relations if name not in names]:
            raise InputError(f"The model knows no relation {unknown[0]}, but only: {', '.join(names)}.")
        return [names.index(name) for name in relations]

    def _spec(self, as_of: int | None, is_around_new: bool = False) -> BoundSpec:
        if (spec := self._specs.get((as_of, is_around_new))) is None:
            specs = BlockSpecs(self.graph, self._inputs, as_of)
            if is_around_new:
                extras = [specs.degree_read(keys.SEED_DEGREES, SEEDS)]
                extras += [specs.degree_read(keys.FULL_DEGREES, VERTICES)] * (
                    self._inputs.full_degrees and len(self._fanouts) == 1
                )
                spec = specs.bind(self._fanouts[1:], extras)
            else:
                spec = specs.bind(self._fanouts)
            kept = {} if len(self._specs) >= _KEPT_SPECS else self._specs
            self._specs = {**kept, (as_of, is_around_new): spec}
        return spec

    def _traced(self, signature: dict[str, tf.TensorSpec]) -> Any:
        def forward(*tensors: tf.Tensor) -> tf.Tensor:
            return self.model(dict(zip(signature, tensors, strict=True)), training=False)

        return tf.function(forward, autograph=False).get_concrete_function(*signature.values())

    def _run(self, forward: Any, signature: dict[str, tf.TensorSpec], batch: Batch) -> np.ndarray:
        def tensor(name: str, spec: tf.TensorSpec) -> tf.Tensor:
            """A hop may have no edge of some relation."""
            return tf.constant(batch[name]) if name in batch else tf.zeros([0, *spec.shape[1:]], spec.dtype)

        return forward(*(tensor(name, spec) for name, spec in signature.items())).numpy()[0]

    def _warm_up(self) -> None:
        """The first read loads the rows that are pinned, and the first call builds TensorFlow's kernels."""
        sources = [entry.first_source for entry in self.graph.manifest.edge_types if entry.count] or [0]
        batch = self._spec(None).maker.sample(np.repeat(self.graph.ids_at(np.array(sources[:1])), 2), 0, 0)
        blanks = {
            name: np.zeros((1, *spec.shape[1:]), spec.dtype.as_numpy_dtype)
            for name, spec in self._signature.items()
            if name not in batch
        }
        self._run(self._forward, self._signature, batch | blanks)


def _as_list(relation: str, entries: Any) -> list[Any]:
    if isinstance(entries, (str, Mapping)) or np.isscalar(entries):
        return [entries]
    if not isinstance(entries, (Sequence, np.ndarray)):
        raise InputError(
            f"The edges of {relation} must be a list of ids, or of dicts with an `id`, but are {entries!r}."
        )
    return list(entries)

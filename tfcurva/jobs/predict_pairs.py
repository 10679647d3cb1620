"""`predict` for a model of links or of labels on edges: a row for each pair."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.last_hop import LastHop
from tfcurva.batching.pairs import around_pairs, pairs_of
from tfcurva.datasets.batches import epochs_of
from tfcurva.errors import InputError
from tfcurva.jobs.links.rankers import ModelRanker
from tfcurva.jobs.prediction_files import described, key_column, prediction_columns, write_tables
from tfcurva.jobs.run import Run
from tfcurva.jobs.targets import to_predictions
from tfcurva.models.pair_model import LinkModel, PairModel
from tfcurva.prepare.spool import row_chunks, spool
from tfcurva.prepare.tables.pair_lists import read_pairs
from tfcurva.store.edge_reader import find_edges, read_edges
from tfcurva.store.edge_task import EdgeTask
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import EDGE_TIME
from tfcurva.store.pair_views import LISTED, with_listed_pairs
from tfcurva.store.times import as_datetimes

_PAIRS_AT_ONCE = 1 << 14


class PairPredictor:
    """With times, a pair sees the edges before its own. Otherwise it sees all but those that it is to label."""

    def __init__(self, run: Run, task: EdgeTask, graph: Graph, relation: str | None, as_of: int | None) -> None:
        self._as_of, self._is_timed = as_of, run.inputs.time is not None
        self._run, self._task, self._graph = run, task, graph
        self._place = run.place_of(graph, relation)
        (self._number,) = self._graph.schema.relation_numbers(task.relations[self._place])
        self._relation = self._graph.schema.relations[self._number]

    def write(self, model: PairModel, file: Path | None, out: Path, threshold: float) -> dict[str, Any]:
        """Without a `file`, the pairs are the relation's edges."""
        if file is None and isinstance(model, LinkModel):
            raise InputError(
                "A model of links needs --pairs to score, or --embeddings. For the best pairs, `recommend`."
            )
        # Every id is checked before anything slow starts.
        listed = None
        if file is not None:
            rows = read_pairs(file, self._graph, self._relation, self._is_timed, self._as_of)
            listed = spool(rows, self._graph.scratch)
        elif self._as_of is not None:
            raise InputError("Each edge is predicted for its own time. With --as_of, list the --pairs.")
        count = self._relation.count if listed is None else len(listed)
        if not count:
            raise InputError("There is no pair to predict.")
        description = {} if isinstance(model, LinkModel) else described(self._run.label, threshold)
        if isinstance(model, LinkModel) and not self._is_timed:
            tables = self._scores(model, listed)
        else:
            tables = self._from_batches(model, listed, description)
        write_tables(out, tables, description)
        return {"pairs": count, "files": [str(out)], **description}

    def _scores(self, model: LinkModel, listed: Any) -> Iterator[pa.Table]:
        ranker = ModelRanker(self._graph, model)
        for start in range(0, len(listed), _PAIRS_AT_ONCE):
            ends = np.array(listed[start : start + _PAIRS_AT_ONCE])
            yield pa.table({**self._end_columns(ends), "score": ranker.paired(self._place, *ends.T)})

    def _from_batches(
        self, model: PairModel, listed: np.ndarray | None, description: dict[str, Any]
    ) -> Iterator[pa.Table]:
        """The pairs are shuffled as in training. In their own order, a batch would hide all edges of its sources."""
        chunks = ((self._place, chunk) for chunk in self._edges(listed))
        view = with_listed_pairs(self._graph, self._task, chunks, self._is_timed)
        blocks = LastHop(view, model.batch_inputs, model.fanouts, model.takes_pooled).bind([])
        config = {"split": LISTED, "batch_size": self._run.batch_size, "seed": self._run.seed, "num_epochs": 1}
        batches = epochs_of(around_pairs(blocks, 0, 0, model.own_table), **config)
        if isinstance(model, LinkModel):
            batches = batches.map(lambda features, _: features)
        forward = tf.function(model.__call__, [batches.element_spec], autograph=False)
        with tempfile.TemporaryFile(dir=self._graph.scratch) as file:
            outputs = np.memmap(file, np.float32, "w+", shape=(view.splits[LISTED], model.num_classes))
            for batch in batches:
                outputs[batch[keys.SEED_IDS].numpy()] = forward(batch).numpy()
            start, task = 0, self._run.label["task"]
            for ends in view.seed_chunks(LISTED, pairs_of(view).ends):
                rows, columns = np.array(outputs[start : start + len(ends)]), self._end_columns(ends)
                if times := pairs_of(view).times:
                    columns["time"] = as_datetimes(view.read_file(times, start, start + len(ends))[:, 0])
                start += len(ends)
                if isinstance(model, LinkModel):
                    yield pa.table({**columns, "score": rows[:, 0]})
                else:
                    yield pa.table(columns | prediction_columns(to_predictions(task, rows), task, description))

    def _edges(self, listed: np.ndarray | None) -> Iterable[EdgeChunk]:
        store, entry = self._graph, self._graph.manifest.edge_types[self._number]
        if listed is None:
            return read_edges(store.path, store.manifest, entry)
        chunks = (EdgeChunk(rows[:, 0], rows[:, 1], None, {EDGE_TIME: rows[:, 2:]}) for rows in row_chunks(listed))
        return map(self._with_own_columns, chunks) if self._task.own_columns else chunks

    def _with_own_columns(self, chunk: EdgeChunk) -> EdgeChunk:
        store, entry = self._graph, self._graph.manifest.edge_types[self._number]
        firsts, counts = find_edges(store.path, store.manifest, entry, chunk.sources, chunk.targets)
        for pair in np.flatnonzero(counts != 1)[:1]:
            source, target = self._graph.keys(
                store.ids_at(np.array([chunk.sources[pair], chunk.targets[pair]]))
            ).tolist()
            raise InputError(
                f"The model takes {', '.join(self._task.own_columns)} of each pair's own edge, but {self._graph.path} "
                f"has {counts[pair]} edges from {source!r} to {target!r}. Leave out --pairs to predict every edge."
            )
        for name, feature in (entry.features | entry.fields).items():
            chunk.features[name] = np.concatenate(
                [store.read_file(feature.values, row, row + 1) for row in firsts.tolist()]
            )
        return chunk

    def _end_columns(self, ends: np.ndarray) -> dict[str, pa.Array]:
        sources = key_column(self._graph, "src", self._relation.sources, ends[:, 0])
        return sources | key_column(self._graph, "dst", self._relation.targets, ends[:, 1])

"""`recommend`: each source's best new targets, by a model of links."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tfcurva.batching.lookups import Adjacency
from tfcurva.errors import InputError, check_integer
from tfcurva.jobs.links.candidates import Stretches
from tfcurva.jobs.links.rankers import ModelRanker, Popularity
from tfcurva.jobs.links.search import Best, ExactSearch, IndexSearch, Search, check_index, most_popular
from tfcurva.jobs.prediction_files import check_parquet_out, key_column, write_tables
from tfcurva.jobs.restoring import find_checkpoint, restored
from tfcurva.jobs.run import Run
from tfcurva.models.pair_model import LinkModel
from tfcurva.prepare.tables.id_lists import read_keys
from tfcurva.store.graph import Graph
from tfcurva.store.times import Moment

_BLOCKS_IN_MEMORY, _MOST_BLOCK_SOURCES = 8, 1 << 14
_BYTES_PER_RESULT, _BYTES_PER_KNOWN_EDGE, _BYTES_PER_VALUE = 128, 96, 8
_MEASURED_SOURCES = 500


def recommend(
    model_dir: str | os.PathLike,
    out: str | os.PathLike,
    *,
    k: int | None = None,
    vertices: Sequence[Any] | np.ndarray | str | os.PathLike | None = None,
    vertex_type: int | str | None = None,
    relation: str | None = None,
    approximate: bool = False,
    store: Graph | str | os.PathLike | None = None,
    checkpoint: str | os.PathLike | None = None,
    memory: str | int | None = None,
    overwrite: bool = False,
    as_of: Moment | None = None,
) -> dict[str, Any]:
    """Writes `id`, `rank`, `item` and `score` to Parquet. It sees every edge, and offers none that exists.

    Args:
        k: Items for each source. By default, the `k` of the training.
        vertices, vertex_type: The sources, as for `predict`. By default, all.
        relation: Which one, if the model predicts several.
        approximate: Searches an index, and measures its `recall` of the exact items on a sample of the sources.
        store, checkpoint, as_of: As for `predict`.

    Returns:
        The numbers of `sources`, of those `without_edges`, which get the most popular items, and of `rows`.
    """
    folder, out = Path(model_dir), Path(out)
    run, chosen = Run.read(folder), find_checkpoint(folder, checkpoint)
    if run.edge_task is None or run.edge_task.of_labels:
        raise InputError(f"{folder} holds no model of links. Train one with --links.")
    check_parquet_out(out, overwrite)
    graph = run.open(store, memory)
    k = check_integer("k", run.k if k is None else k)
    job = _Recommender(run, graph, run.place_of(graph, relation), k, run.time_to_answer(graph, as_of))
    sources = None if vertices is None else job.find_sources(vertices, vertex_type)
    write_tables(out, job.tables(restored(folder, run, graph, chosen), sources, approximate), {})
    return {**job.results, "files": [str(out)]}


class _Recommender:
    def __init__(self, run: Run, graph: Graph, place: int, k: int, as_of: int | None) -> None:
        self._as_of = as_of
        self._graph, self._place = graph, place
        self._numbers = self._graph.schema.relation_numbers(run.edge_task.relations)  # type: ignore[union-attr]
        self._relation = self._graph.schema.relations[self._numbers[place]]
        if not self._relation.count:
            raise InputError(f"{graph.path} has no edge of {self._relation.name} to go by.")
        self._known = Adjacency(graph, [self._numbers[place]])
        self._sources, self._candidates = (
            Stretches(graph, ends) for ends in (self._relation.sources, self._relation.targets)
        )
        self._k = min(k, self._candidates.count)
        self.results: dict[str, Any] = {"sources": 0, "without_edges": 0, "rows": 0}

    def find_sources(self, vertices: Any, vertex_type: int | str | None) -> np.ndarray:
        keys = read_keys(Path(vertices)) if isinstance(vertices, (str, os.PathLike)) else vertices
        types = self._graph.schema.vertex_type_numbers(self._relation.sources)
        ids = self._graph.ids(keys, types if vertex_type is None else vertex_type).reshape(-1)
        if not len(ids):
            raise InputError("There is no source to recommend to.")
        if not np.isin(self._graph.types_of(ids), types).all():
            raise InputError(
                f"The sources of {self._relation.name} are of the type {', '.join(self._relation.sources)}."
            )
        return self._graph.positions_of(ids)

    def tables(self, model: LinkModel, chosen: np.ndarray | None, approximate: bool) -> Iterator[pa.Table]:
        search = self._new_search(model, chosen, approximate)
        shares = Popularity(self._graph, self._numbers).shares(self._place)
        popular = most_popular(shares, self._candidates, self._k + 1)
        for sources in self._blocks(chosen, model.hidden):
            known = self._known.with_selves(sources)
            lonely = np.flatnonzero(known.sum(axis=1) == 1)
            best = search(sources, known)
            best.scores[lonely], best.targets[lonely] = _popular_for(sources[lonely], popular, shares, self._k)
            self.results["sources"] += len(sources)
            self.results["without_edges"] += len(lonely)
            yield self._table(sources, best)

    def _new_search(self, model: LinkModel, chosen: np.ndarray | None, approximate: bool) -> Search:
        memory = self._graph.memory
        if approximate:
            check_index(model.scorer.is_inner_product, model.hidden, self._candidates.count, memory)
        arguments = (ModelRanker(self._graph, model, self._as_of), self._place, self._candidates, self._k, memory)
        if not approximate:
            return ExactSearch(*arguments)
        search, random = IndexSearch(*arguments), np.random.default_rng(0)
        tuned, measured = (self._some_sources(chosen, random) for _ in range(2))
        search.tune(tuned, self._known.with_selves(tuned))
        self.results["recall"] = search.recall(measured, self._known.with_selves(measured))
        return search

    def _some_sources(self, chosen: np.ndarray | None, random: np.random.Generator) -> np.ndarray:
        count = self._sources.count if chosen is None else len(chosen)
        numbers = random.choice(count, min(count, _MEASURED_SOURCES), replace=False)
        return self._sources.at(numbers) if chosen is None else chosen[numbers]

    def _blocks(self, chosen: np.ndarray | None, width: int) -> Iterator[np.ndarray]:
        degree = self._relation.count / self._sources.count
        source_bytes = self._k * _BYTES_PER_RESULT + degree * _BYTES_PER_KNOWN_EDGE + width * _BYTES_PER_VALUE
        size = int(np.clip(self._graph.memory / _BLOCKS_IN_MEMORY / source_bytes, 1, _MOST_BLOCK_SOURCES))
        if chosen is None:
            return (np.arange(start, end) for start, end in self._sources.cut(size))
        return (chosen[start : start + size] for start in range(0, len(chosen), size))

    def _table(self, sources: np.ndarray, best: Best) -> pa.Table:
        rows, ranks = np.nonzero(np.isfinite(best.scores))
        self.results["rows"] += len(rows)
        columns = key_column(self._graph, "id", self._relation.sources, sources[rows])
        columns["rank"] = pa.array(ranks + 1, pa.int32())
        columns |= key_column(self._graph, "item", self._relation.targets, best.targets[rows, ranks])
        return pa.table({**columns, "score": best.scores[rows, ranks]})


def _popular_for(sources: np.ndarray, popular: np.ndarray, shares: np.ndarray, k: int) -> Best:
    """A source may be among the popular ones itself."""
    scores = np.where(popular == sources[:, None], -np.inf, shares[popular])
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return Best(np.take_along_axis(scores, order, 1), popular[order])

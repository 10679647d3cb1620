"""`SingleAnswers`: a model's answers on one graph, for one subject at a time and within milliseconds."""

import dataclasses
import functools
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.spec import BoundSpec, PairSeeds
from tfcurva.batching.summaries.seeds import SeedFinder
from tfcurva.batching.summaries.summarizer import Summarizer, as_features
from tfcurva.inference.answerer import Answerer, finite
from tfcurva.inference.new_summaries import ListedEdge, summaries_of_new
from tfcurva.inference.new_vertices import NewVertices
from tfcurva.inference.rankers import ModelRanker
from tfcurva.inference.raw_values import RawValues
from tfcurva.inference.recommender import Recommender, Wanted
from tfcurva.inference.splicing import Batch
from tfcurva.store.graph import Graph
from tfcurva.store.mirrors import with_mirrors
from tfcurva.store.times import now_of

_KEPT_SPECS, _KEPT_SEARCHES = 16, 4
_KEY = (0, 0)  # Any will do, since even hops use none.


class SingleAnswers:
    """Vertices go by their ids in the store. Any thread may call it."""

    def __init__(self, answerer: Answerer, graph: Graph) -> None:
        self.answerer, self._model, self.graph = answerer, answerer.model, graph
        # No cache refers back to this object, so that its graph closes as soon as it is left behind.
        self._blocks = functools.lru_cache(_KEPT_SPECS)(functools.partial(answerer.blocks, graph))
        self._pairs = functools.lru_cache(_KEPT_SPECS)(functools.partial(_pair_spec, answerer, graph))
        self._new = functools.lru_cache(_KEPT_SPECS)(functools.partial(NewVertices, self._model, graph))
        ranker = functools.lru_cache(1)(functools.partial(ModelRanker, answerer, graph))
        self._recommender = functools.lru_cache(_KEPT_SEARCHES)(
            functools.partial(_recommender, answerer, graph, ranker)
        )
        self._finder = functools.lru_cache(_KEPT_SPECS)(functools.partial(SeedFinder, graph, self._model.batch_inputs))
        self._summarizers: dict[bool | None, Summarizer] = {}
        self._ranking = threading.Lock()
        self._warm_up()

    def vertex_batch(self, vertex: int, as_of: int | None) -> Batch:
        return self._blocks(as_of).maker.sample(np.array([vertex]), *_KEY) | self._summaries([vertex], as_of)

    def pair_batch(
        self, ends: list[int], relation: int, place: int, columns: Mapping[str, Any], as_of: int | None
    ) -> Batch:
        """`place` is that of the relation among those that the model predicts."""
        batch = self._pairs(relation, as_of).maker.sample(np.array(ends), *_KEY)
        if own := self._model.own_table:
            rows = RawValues(self.graph, self._seed_time(as_of)).rows(own, columns)
            batch |= {keys.of_pairs(part): row for part, row in rows.items()}
        return batch | {keys.PAIR_RELATIONS: np.array([place], np.int32)} | self._summaries(ends, as_of)

    def of_new_vertex(
        self, type_name: str, columns: Mapping[str, Any], edges: Mapping[str, Any], as_of: int | None
    ) -> np.ndarray:
        time = self._seed_time(as_of)
        new = self._new(time)
        listed = new.listed(type_name, edges)
        batch = new.batch(type_name, columns, listed)
        if self.answerer.summaries:
            batch |= as_features(summaries_of_new(self._summarizer(time), self.graph, type_name, columns, listed, time))
        return self.output(batch)

    def recommender(self, wanted: Wanted, among: np.ndarray | None) -> Recommender:
        with self._ranking:  # Otherwise each thread that waits for the vertices' rows would compute them too.
            return self._recommender(wanted, None if among is None else np.unique(among).tobytes())

    def row_of_new(
        self, type_name: str, columns: Mapping[str, Any], edges: Mapping[str, Any], as_of: int | None
    ) -> tuple[np.ndarray, list[ListedEdge]]:
        """What the scorer of links takes of a vertex that the store lacks, and its edges as they were read."""
        new = self._new(self._seed_time(as_of))
        listed = new.listed(type_name, edges)
        return finite(self.answerer.embed(new.batch(type_name, columns, listed))), listed

    def _summaries(self, ends: list[int], as_of: int | None) -> Batch:
        if not self.answerer.summaries:
            return {}
        positions, times = self._finder(as_of).places(np.array(ends))
        return as_features(self._summarizer(as_of).of_few((positions.T, None if times is None else times[:1])))

    def _summarizer(self, as_of: int | None) -> Summarizer:
        finder = self._finder(as_of)
        if finder.is_forecast not in self._summarizers:
            self._summarizers[finder.is_forecast] = self.answerer.summarizer(finder)
        return self._summarizers[finder.is_forecast]

    def _seed_time(self, as_of: int | None) -> int | None:
        return now_of(self.graph.manifest) if as_of is None and self._model.batch_inputs.time else as_of

    def output(self, batch: Batch) -> np.ndarray:
        return finite(self.answerer.forward(batch))[0]

    def _warm_up(self) -> None:
        """The first read loads the rows that are pinned, and the first call traces the model."""
        sources = [entry.first_source for entry in self.graph.manifest.edge_types if entry.count] or [0]
        (vertex,) = self.graph.ids_at(np.array(sources[:1])).tolist()
        if self._model.architecture.pairs is None:
            self.output(self.vertex_batch(vertex, None))
        else:
            own = self._model.own_table
            self.output(self.pair_batch([vertex, vertex], 0, 0, dict.fromkeys(own.column_names if own else ()), None))


def _pair_spec(answerer: Answerer, graph: Graph, relation: int, as_of: int | None) -> BoundSpec:
    """From the ids of a pair's two ends. A labelled edge does not see itself, and with times it has no need to hide."""
    blocks, model = answerer.blocks(graph, as_of), answerer.model
    if model.architecture.shares_rows or model.batch_inputs.time:
        return blocks
    seeds = PairSeeds(0, 0, (tuple(with_mirrors(graph, [relation])[0]),), is_apart=True, by_ids=True)
    return BoundSpec(dataclasses.replace(blocks.spec, pairs=seeds), graph)


def _recommender(answerer: Answerer, graph: Graph, ranker: Any, wanted: Wanted, among: bytes | None) -> Recommender:
    recommender = Recommender(graph, answerer, wanted, None if among is None else np.frombuffer(among, np.int64))
    recommender.prepare(ranker(wanted.relations, wanted.as_of))
    return recommender

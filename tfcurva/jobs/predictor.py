"""`Predictor`: a run that is loaded once, and answers in milliseconds by the user's own ids."""

import os
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.errors import InputError, check_integer
from tfcurva.explanation.lists import reasons_for_source
from tfcurva.explanation.reasons import Explainer
from tfcurva.inference.recommender import Recommender, find_candidates
from tfcurva.inference.search import Best
from tfcurva.inference.single import SingleAnswers
from tfcurva.inference.splicing import Batch
from tfcurva.jobs.options import DEFAULT_REASONS
from tfcurva.runs.record import Run
from tfcurva.runs.trained import Trained
from tfcurva.store.graph import Graph, open_for_job
from tfcurva.store.keys import as_keys
from tfcurva.store.times import Moment
from tfcurva.tasks.base import find_vertices, time_to_answer
from tfcurva.tasks.options import Keys


class Predictor:
    """Scores vertices, pairs or a source's best targets, as `predict` and `recommend` do. Any thread may call it.

    It keeps the model that it loaded, whatever happens to `model_dir` afterwards. It opens the store for itself, so
    its reads wait behind no training in this process.

    Args:
        model_dir: That of `train`.
        store: Another graph with the columns that the model takes. By default, the one that was trained on.
        memory: The most to hold of the store, such as `"2GiB"`. By default, half of what is free.
        checkpoint: A name in `model_dir`, or a path. By default, the latest.

    Attributes:
        classes: What each column of a prediction stands for. None for regression and for links.
        threshold: The probability at which a yes begins, where labels are yes or no.
    """

    def __init__(
        self,
        model_dir: str | os.PathLike,
        store: Graph | str | os.PathLike | None = None,
        memory: str | int | None = None,
        *,
        checkpoint: str | os.PathLike | None = None,
    ) -> None:
        self._memory, self._moving = memory, threading.Lock()
        graph = self._opened(store or Run.read(Path(model_dir)).store)
        self._trained = Trained.open(model_dir, graph, checkpoint=checkpoint)
        self._task, self._plan, self._target = self._trained.task, self._trained.plan, self._trained.target
        self.classes, self.threshold = map(self._target.description().get, ("classes", "threshold"))
        self._single = SingleAnswers(self._trained.answerer, self._trained.graph)
        self._explainers: weakref.WeakKeyDictionary[SingleAnswers, Explainer] = weakref.WeakKeyDictionary()

    @property
    def store(self) -> Path:
        """The directory of the store that it answers from."""
        return self._single.graph.path

    def move_to(self, store: Graph | str | os.PathLike) -> None:
        """Answers from that store from now on. Calls under way end on the old one, and if this fails, that stays."""
        with self._moving:
            moved = self._trained.on(self._opened(store))
            self._trained, self._single = moved, SingleAnswers(moved.answerer, moved.graph)

    def predict(self, ids: Keys, *, vertex_type: str | None = None, as_of: Moment | None = None) -> np.ndarray:
        """A row of probabilities or regression values for each id, in order.

        Args:
            vertex_type: Whose ids those are, if the model predicts several types that share ids.
            as_of: For a model with times, as for `tfcurva.predict`.
        """
        single = self._single
        return self._predictions([single.output(one) for one in self._vertex_batches(single, ids, vertex_type, as_of)])

    def explain(
        self,
        ids: Keys,
        reasons: int = DEFAULT_REASONS,
        *,
        vertex_type: str | None = None,
        relation: str | None = None,
        as_of: Moment | None = None,
    ) -> list[list[dict[str, Any]]]:
        """For each id, the reasons that `tfcurva.explain` writes, each as a dict. For links, the ids are sources."""
        single, count = self._single, check_integer("reasons", reasons)
        explainer, time = self._explainer(single), time_to_answer(single.graph, self._plan, as_of)
        if not self._task.makes_lists:
            batches = self._vertex_batches(single, ids, vertex_type, as_of)
            return [explainer.of_batch(batch, time, count) for batch in batches]
        wanted = self._task.wanted(single.graph, self._plan, None, relation, as_of)
        sources = single.recommender(wanted, None).find_sources(as_keys(ids), vertex_type)
        return [reasons_for_source(single, explainer, wanted, source, count) for source in sources.tolist()]

    def explain_pairs(
        self,
        sources: Keys,
        targets: Keys,
        reasons: int = DEFAULT_REASONS,
        *,
        relation: str | None = None,
        columns: Sequence[Mapping[str, Any]] | None = None,
        as_of: Moment | None = None,
    ) -> list[list[dict[str, Any]]]:
        """The same for the answers of `predict_pairs`."""
        single, count = self._single, check_integer("reasons", reasons)
        explainer, time = self._explainer(single), time_to_answer(single.graph, self._plan, as_of)
        batches = self._pair_batches(single, sources, targets, relation, columns, as_of)
        return [explainer.of_batch(batch, time, count) for batch in batches]

    def predict_new(
        self,
        columns: Mapping[str, Any],
        edges: Mapping[str, Any] | None = None,
        *,
        vertex_type: str | None = None,
        as_of: Moment | None = None,
    ) -> np.ndarray:
        """One row, for a vertex that the store does not have yet.

        Args:
            columns: Its raw values by name, as in its table. None is a missing one.
            edges: For each relation that leaves it, the ids of its neighbours. Where the model takes more of an edge,
                each is a dict of its columns, with `id` and optionally `time` and `weight`.
            vertex_type, as_of: Its type, if the model predicts several, and its time, which is by default now.
        """
        single = self._single
        types = self._task.vertex_types(single.graph, self._plan)
        if vertex_type not in types and (vertex_type is not None or len(types) > 1):
            raise InputError(f"`vertex_type` must name a type that the model predicts: {', '.join(types)}.")
        time = time_to_answer(single.graph, self._plan, as_of)
        return self._predictions([single.of_new_vertex(vertex_type or types[0], columns, edges or {}, time)])[0]

    def predict_pairs(
        self,
        sources: Keys,
        targets: Keys,
        *,
        relation: str | None = None,
        columns: Sequence[Mapping[str, Any]] | None = None,
        as_of: Moment | None = None,
    ) -> np.ndarray:
        """A score for each link, or a row for each edge's label. A label is predicted without its own edge.

        Args:
            relation: That of the pairs, if the model predicts several.
            columns: For a model with `own_columns`, their raw values for each pair.
        """
        single = self._single
        batches = self._pair_batches(single, sources, targets, relation, columns, as_of)
        return self._predictions([single.output(batch) for batch in batches])

    def recommend(
        self,
        ids: Keys,
        k: int | None = None,
        *,
        relation: str | None = None,
        as_of: Moment | None = None,
        candidates: Keys | None = None,
    ) -> list[list[tuple[Any, float]]]:
        """For each source, the `k` targets that `tfcurva.recommend` gives it, each as `(id, score)`.

        The first call on a store, or for another time, computes every vertex's row, and so takes as long as that.
        The first with other `candidates` or another `k` passes over the edges.
        """
        single = self._single
        recommender, _ = self._recommender(single, k, relation, as_of, candidates)
        blocks = recommender.best(recommender.find_sources(as_keys(ids)))
        return [items for _, best, _ in blocks for items in _by_keys(single.graph, best)]

    def recommend_new(
        self,
        columns: Mapping[str, Any] | None = None,
        edges: Mapping[str, Any] | None = None,
        k: int | None = None,
        *,
        relation: str | None = None,
        as_of: Moment | None = None,
        candidates: Keys | None = None,
    ) -> list[tuple[Any, float]]:
        """One list, for a source that the store does not have. Its `columns` and `edges` are as for `predict_new`."""
        single = self._single
        recommender, time = self._recommender(single, k, relation, as_of, candidates)
        row, listed = single.row_of_new(recommender.relation.sources[0], columns or {}, edges or {}, time)
        return _by_keys(single.graph, recommender.best_for_new(row, listed))[0]

    def _vertex_batches(
        self, single: SingleAnswers, ids: Keys, vertex_type: str | None, as_of: Moment | None
    ) -> Iterator[Batch]:
        graph, time = single.graph, time_to_answer(single.graph, self._plan, as_of)
        found = find_vertices(graph, as_keys(ids), self._task.vertex_types(graph, self._plan), vertex_type)
        return (single.vertex_batch(one, time) for one in found.tolist())

    def _pair_batches(
        self,
        single: SingleAnswers,
        sources: Keys,
        targets: Keys,
        relation: str | None,
        columns: Sequence[Mapping[str, Any]] | None,
        as_of: Moment | None,
    ) -> Iterator[Batch]:
        graph, time = single.graph, time_to_answer(single.graph, self._plan, as_of)
        numbers, place = self._task.relations(graph, relation)
        predicted = graph.schema.relations[numbers[place]]
        ends = [
            graph.ids(as_keys(given).reshape(-1), list(types)).tolist()
            for given, types in ((sources, predicted.sources), (targets, predicted.targets))
        ]
        columns = [{}] * len(ends[0]) if columns is None else columns
        if not len(ends[0]) == len(ends[1]) == len(columns):
            raise InputError("There must be as many `targets` as `sources`, and as many `columns` if any are given.")
        pairs = zip(*ends, columns, strict=True)
        return (single.pair_batch(ids, numbers[place], place, values, time) for *ids, values in pairs)

    def _explainer(self, single: SingleAnswers) -> Explainer:
        if (explainer := self._explainers.get(single)) is None:
            explainer = self._explainers[single] = Explainer(single.answerer, single.graph, self._target.explained)
        return explainer

    def _recommender(
        self, single: SingleAnswers, k: int | None, relation: str | None, as_of: Moment | None, candidates: Keys | None
    ) -> tuple[Recommender, int | None]:
        wanted = self._task.wanted(single.graph, self._plan, k, relation, as_of)
        return single.recommender(wanted, find_candidates(single.graph, wanted, candidates)), wanted.as_of

    def _opened(self, store: Graph | str | os.PathLike) -> Graph:
        if isinstance(store, Graph):
            self._memory = self._memory or store.memory
        return open_for_job(store.path if isinstance(store, Graph) else store, self._memory).reopened()

    def _predictions(self, outputs: list[np.ndarray]) -> np.ndarray:
        return self._target.predictions(np.array(outputs, np.float32).reshape(-1, self._plan.model.num_classes))


def _by_keys(graph: Graph, best: Best) -> list[list[tuple[Any, float]]]:
    lists = []
    for scores, targets in zip(*best, strict=True):
        items = graph.keys(graph.ids_at(targets[np.isfinite(scores)]))
        lists.append(list(zip(items.tolist(), scores.tolist(), strict=False)))
    return lists

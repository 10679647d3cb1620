"""`Predictor`: a run that is loaded once, and answers in milliseconds by the user's own ids."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.batching import keys
from tfcurva.errors import InputError, check_integer
from tfcurva.jobs.prediction_files import described
from tfcurva.jobs.restoring import find_checkpoint, threshold_of
from tfcurva.jobs.run import Run
from tfcurva.jobs.serving.scorer import StoreScorer
from tfcurva.jobs.targets import to_predictions
from tfcurva.store.graph import Graph, open_for_job
from tfcurva.store.keys import as_keys
from tfcurva.store.manifest import LINKS
from tfcurva.store.times import Moment

Keys = Sequence[Any] | np.ndarray


class Predictor:
    """Scores vertices, pairs or a source's best targets. Any thread may call it at any time.

    Each id is sampled on its own, with the run's fanouts and seed, so its answer is always the same on one store,
    whatever else is asked. It opens the store for itself, so its reads wait behind no training in this process.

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
        self._folder, self._memory = Path(model_dir), memory
        self._run, self._checkpoint = Run.read(self._folder), find_checkpoint(self._folder, checkpoint)
        self._task = self._run.label["task"]
        about = {} if self._task == LINKS else described(self._run.label, threshold_of(self._folder, self._checkpoint))
        self.classes, self.threshold = about.get("classes"), about.get("threshold")
        self.move_to(store or self._run.store)

    def move_to(self, store: Graph | str | os.PathLike) -> None:
        """Answers from that store from now on. Calls under way end on the old one, and if this fails, that stays."""
        if isinstance(store, Graph):
            self._memory = self._memory or store.memory
            store = store.path
        own = open_for_job(store, self._memory).reopened()
        self._scorer = StoreScorer(self._folder, self._run, self._checkpoint, self._run.open(own, None))

    def predict(self, ids: Keys, *, vertex_type: str | None = None, as_of: Moment | None = None) -> np.ndarray:
        """A row of probabilities or regression values for each id, in order.

        Args:
            vertex_type: Whose ids those are, if the model predicts several types that share ids.
            as_of: For a model with times, as for `tfcurva.predict`.
        """
        self._expect(of_pairs=False)
        scorer = self._scorer
        found = scorer.graph.ids(_listed(ids), self._types(scorer, vertex_type))
        time = self._run.time_to_answer(scorer.graph, as_of)
        return self._finished([scorer.outputs([one], time) for one in found.tolist()])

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
            edges: For each relation that leaves it, the ids of its neighbours. Where the model takes the edges'
                columns, each is a dict of those, with `id` and optionally `time`. Each edge weighs 1.
            vertex_type, as_of: Its type, if the model predicts several, and its time, which is by default now.
        """
        self._expect(of_pairs=False)
        scorer = self._scorer
        types = self._types(scorer, vertex_type)
        if len(types) > 1:
            raise InputError(f"Say of which type the new vertex is, with `vertex_type`: {', '.join(types)}.")
        time = self._run.time_to_answer(scorer.graph, as_of)
        return self._finished([scorer.outputs_of_new(types[0], columns, edges or {}, time)])[0]

    def predict_pairs(
        self,
        sources: Keys,
        targets: Keys,
        *,
        relation: str | None = None,
        columns: Sequence[Mapping[str, Any]] | None = None,
        as_of: Moment | None = None,
    ) -> np.ndarray:
        """A score for each link, or a row for each edge's label. It sees all edges, so ask about those to come.

        Args:
            relation: That of the pairs, if the model predicts several.
            columns: For a model with `own_columns`, their raw values for each pair.
        """
        self._expect(of_pairs=True)
        scorer = self._scorer
        place, number = self._relation(scorer, relation)
        described_relation, own = scorer.graph.schema.relations[number], scorer.model.own_table
        ends = [
            scorer.graph.ids(_listed(given), list(types)).tolist()
            for given, types in ((sources, described_relation.sources), (targets, described_relation.targets))
        ]
        columns = [{}] * len(ends[0]) if columns is None else columns
        if not len(ends[0]) == len(ends[1]) == len(columns):
            raise InputError("There must be as many `targets` as `sources`, and as many `columns` if any are given.")
        time, outputs = self._run.time_to_answer(scorer.graph, as_of), []
        for source, target, values in zip(*ends, columns, strict=True):
            rows = scorer.raw_values(time).rows(own, values) if own else {}
            further = {keys.of_pairs(part): row for part, row in rows.items()}
            further[keys.PAIR_RELATIONS] = np.array([place], np.int32)
            outputs.append(scorer.outputs([source, target], time, further))
        return self._finished(outputs).reshape(-1) if self._task == LINKS else self._finished(outputs)

    def recommend(
        self, ids: Keys, k: int | None = None, *, relation: str | None = None
    ) -> list[list[tuple[Any, float]]]:
        """For each source, its best `k` targets that it does not have yet, each as `(id, score)`.

        The first call on a store computes every vertex's row, as `tfcurva.recommend` does, and so takes that long.
        """
        if self._task != LINKS:
            raise InputError(f"{self._folder} holds no model of links. Train one with --links.")
        scorer, k = self._scorer, check_integer("k", self._run.k if k is None else k)
        place, number = self._relation(scorer, relation)
        found = scorer.graph.ids(_listed(ids), list(scorer.graph.schema.relations[number].sources))
        if not len(found):
            return []
        best = scorer.best_targets(scorer.graph.positions_of(found), place, number, k)
        lists = []
        for scores, targets in zip(*best, strict=True):
            items = scorer.graph.keys(scorer.graph.ids_at(targets[np.isfinite(scores)]))
            lists.append(list(zip(items.tolist(), scores.tolist(), strict=False)))
        return lists

    def _expect(self, of_pairs: bool) -> None:
        if of_pairs != bool(self._run.edges):
            wanted = "`predict` or `predict_new`" if of_pairs else "`predict_pairs`"
            raise InputError(f"{self._folder} holds a model of {'vertices' if of_pairs else 'pairs'}. Call {wanted}.")

    def _types(self, scorer: StoreScorer, vertex_type: str | None) -> Any:
        predicted = self._run.predicted_types or scorer.graph.vertex_types
        if vertex_type is not None and vertex_type not in predicted:
            raise InputError(f"The model predicts vertices of the type {', '.join(predicted)}, not {vertex_type}.")
        return list(predicted) if vertex_type is None else [vertex_type]

    def _relation(self, scorer: StoreScorer, name: str | None) -> tuple[int, int]:
        """Its place among those that are predicted, and its number in the store."""
        place = self._run.place_of(scorer.graph, name)
        return place, scorer.graph.schema.relation_numbers((self._run.edges or {})["relations"][place])[0]

    def _finished(self, outputs: list[np.ndarray]) -> np.ndarray:
        rows = np.array(outputs, np.float32).reshape(-1, self._run.model.num_classes)
        if not np.isfinite(rows).all():
            raise InputError("The model's output is not finite. Look for values far beyond those that it trained on.")
        return to_predictions(self._task, rows)


def _listed(ids: Keys) -> np.ndarray:
    return as_keys(ids).reshape(-1)

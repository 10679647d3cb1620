"""The final scores of a model of links that have times. No score knows anything that came after its edge."""

from collections.abc import Iterator, Mapping

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.pairs import around_pairs, end_types
from tfcurva.datasets.batches import epochs_of
from tfcurva.evaluation.links import OWN, LinkJudge, Scorer
from tfcurva.evaluation.questions import MOST_AUC_EDGES
from tfcurva.evaluation.ranking import Ranking, areas
from tfcurva.evaluation.split_lists import Group
from tfcurva.evaluation.tallies import Scores
from tfcurva.inference.list_ranker import POPULARITY
from tfcurva.inference.rankers import ModelRanker, Popularity
from tfcurva.inference.subjects import ListedRows
from tfcurva.store.label_views import SeedRows, with_seed_rows
from tfcurva.store.pair_views import LISTED
from tfcurva.store.splits import BY_TIME

_PAIRS_IN_BATCH = 256
# The candidates' rows are computed once for each group of sources, so large graphs get fewer groups.
_MOST_GROUPS, _MOST_CANDIDATE_ROWS = 8, 200_000


class ForecastJudge(LinkJudge):
    def _notes(self, ranking: Ranking) -> list[str]:
        questions = ranking.questions
        notes = [
            f"ROC AUC and PR AUC compare each held-out edge with one random target, at the edge's own time. All "
            f"candidates were ranked for {questions.num_ranked:,} of the {questions.num_sources:,} sources, each as of "
            f"its first edge in `{ranking.split}`."
        ]
        if questions.num_left_out:
            notes.append(
                f"The ranking scores are of {len(questions.ranked):,} pairs. They leave out {questions.num_left_out:,} "
                f"that `recommend` could not have offered then: {'' if self._repeats else 'repeats, '}loops, and those "
                "whose target came later."
            )
        return notes

    def _popularity(self, ranking: Ranking, of_sources: bool = False) -> Popularity:
        """Under a split by time, of the edges before this split. Under any other, the view has no held-out edge."""
        rule, lists = self._view.manifest.split, self._lists(ranking.split)
        before = ranking.questions.start if rule and rule.how == BY_TIME else None
        return Popularity(self._view, lambda place: lists.edges(place, before))

    def _areas(self, ranking: Ranking, rules: Mapping[str, Scorer] | None) -> dict[str, Scores]:
        """Those of the model and of popularity."""
        split, questions, popularity = ranking.split, ranking.questions, self._popularity(ranking)
        spec = around_pairs(self._answerer.blocks(self._view, None), _PAIRS_IN_BATCH, 0, None)
        config = {"batch_size": _PAIRS_IN_BATCH, "most_batches": MOST_AUC_EDGES // _PAIRS_IN_BATCH, "num_epochs": 1}
        own, targets = [], []
        for features, labels in epochs_of(spec, split=split, seed=0, **config):
            is_negative = labels.numpy() == 0
            seeds = self._view.positions_of(features[keys.IDS].numpy())[features[keys.SEED_ROWS]]
            if questions.kinds is not None:
                is_negative[:, 1:] &= ~questions.kinds[0][seeds[2 * len(is_negative) :]]
            pairs = np.flatnonzero(is_negative.any(axis=1))
            negatives, scores = is_negative[pairs].argmax(axis=1), self._answerer.forward(features)
            own.append(np.c_[scores[pairs, 0], scores[pairs, negatives]])
            places, count = features[keys.PAIR_RELATIONS].numpy()[pairs], len(is_negative)
            targets.append(np.c_[places, seeds[count + pairs], seeds[2 * count + negatives - 1]])
        asked = np.concatenate(targets)
        popular = [
            popularity.shares(place)[asked[asked[:, 0] == place, 1:]] for place in range(len(self._pairs.relations))
        ]
        return {OWN: areas(*np.concatenate(own).T), POPULARITY: areas(*np.concatenate(popular).T)}

    def _groups(self, ranking: Ranking) -> Iterator[Group]:
        """Sources of nearby times share the candidates' rows, which are as of the earliest of them."""
        if not len(sources := self._known_sources(ranking)):
            return
        graph, times = self._view, ranking.questions.times_of(sources)
        view = with_seed_rows(graph, [SeedRows(LISTED, sources, times)])
        rows = np.concatenate(list(self._answerer.embeddings(ListedRows(view, LISTED))))
        del view
        num_ends = sum(graph.schema.vertex_types[number].count for number in end_types(graph))
        num_groups = np.clip(_MOST_CANDIDATE_ROWS // num_ends, 1, min(_MOST_GROUPS, len(sources)))
        ranker = ModelRanker(self._answerer, graph, self._pairs.relations, as_of=int(times.min()))
        for number, group in enumerate(map(np.sort, np.array_split(np.argsort(times, kind="stable"), num_groups))):
            if number:
                ranker.move_to(int(times[group].min()))
            ranker.source_rows = _GivenRows(sources[group], rows[group])
            yield Group(ranker, sources[group], int(times[group].min()))


class _GivenRows:
    def __init__(self, ascending_positions: np.ndarray, rows: np.ndarray) -> None:
        self._positions, self._rows = ascending_positions, rows

    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        return self._rows[np.searchsorted(self._positions, positions)]

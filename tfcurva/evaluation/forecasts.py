"""The final scores of a model of links that have times. No score knows anything that came after its edge."""

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.pairs import around_pairs, pairs_of
from tfcurva.datasets.batches import epochs_of
from tfcurva.evaluation.findings import Findings
from tfcurva.evaluation.questions import MOST_AUC_EDGES, Questions
from tfcurva.evaluation.ranking import Ranking, areas, scores_of_ranks
from tfcurva.evaluation.tallies import Scores
from tfcurva.inference.answerer import Answerer
from tfcurva.inference.link_ends import first_evidence
from tfcurva.inference.rankers import ModelRanker, Popularity
from tfcurva.inference.subjects import ListedRows
from tfcurva.store.arrivals import with_edges_before
from tfcurva.store.graph import Graph
from tfcurva.store.label_views import SeedRows, with_seed_rows
from tfcurva.store.pair_views import LISTED
from tfcurva.store.splits import BY_TIME

_PAIRS_IN_BATCH = 256
# The candidates' rows are computed once for each group of sources, so large graphs get fewer groups.
_MOST_GROUPS, _MOST_CANDIDATE_ROWS = 8, 200_000


class ForecastJudge:
    def __init__(self, answerer: Answerer, view: Graph) -> None:
        self._answerer, self._graph, self._pairs = answerer, view, pairs_of(view)

    def findings(self, split: str, k: int, with_baselines: bool) -> Findings:
        ranking = Ranking(self._graph, split, k)
        questions = ranking.questions
        popularity = self._popularity(questions.start)
        own_areas, popular_areas = self._areas(split, popularity, questions)
        ranks = scores_of_ranks(self._ranks(ranking, popularity), k)
        findings = Findings(split, own_areas | ranks | {"ranked_sources": questions.num_ranked})
        findings.notes.append(
            f"ROC AUC and PR AUC compare each held-out edge with one random target, at the edge's own time. All "
            f"candidates were ranked for {questions.num_ranked:,} of the {questions.num_sources:,} sources, each as of "
            f"its first edge in `{split}`."
        )
        if questions.num_left_out:
            findings.notes.append(
                f"The ranking scores are of {len(questions.ranked):,} pairs. They leave out {questions.num_left_out:,} "
                "that `recommend` could not have offered then: repeats, loops, and those whose target came later."
            )
        if with_baselines:
            findings.baselines = {"popularity": popular_areas | scores_of_ranks(ranking.ranks(popularity), k)}
        return findings

    def _popularity(self, start: int) -> Popularity:
        """Under a split by time, of the edges before this split. Under any other, the view has no held-out edge."""
        relations, rule = self._pairs.relations, self._graph.manifest.split
        if rule is None or rule.how != BY_TIME:
            return Popularity(self._graph, relations)
        return Popularity(with_edges_before(self._graph, relations, start), range(len(relations)))

    def _areas(self, split: str, popularity: Popularity, questions: Questions) -> tuple[Scores, Scores]:
        spec = around_pairs(self._answerer.blocks(self._graph, None), _PAIRS_IN_BATCH, 0, None)
        config = {"batch_size": _PAIRS_IN_BATCH, "most_batches": MOST_AUC_EDGES // _PAIRS_IN_BATCH, "num_epochs": 1}
        own, targets = [], []
        for features, labels in epochs_of(spec, split=split, seed=0, **config):
            is_negative = labels.numpy() == 0
            seeds = self._graph.positions_of(features[keys.IDS].numpy())[features[keys.SEED_ROWS]]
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
        return areas(*np.concatenate(own).T), areas(*np.concatenate(popular).T)

    def _ranks(self, ranking: Ranking, popularity: Popularity) -> list[np.ndarray]:
        """As from `recommend`, a source of which the model knows nothing gets the popular targets."""
        sources = np.unique(ranking.questions.ranked[:, 0])
        times = ranking.questions.times_of(sources)
        firsts = first_evidence(self._graph, self._answerer.model, self._pairs.relations)
        is_known = np.ones(len(sources), bool) if firsts is None else firsts[sources] < times
        del firsts
        of_model = self._ranks_by_model(ranking, sources[is_known], times[is_known]) if is_known.any() else []
        return of_model + ranking.ranks(popularity, among=sources[~is_known])

    def _ranks_by_model(self, ranking: Ranking, sources: np.ndarray, times: np.ndarray) -> list[np.ndarray]:
        """Sources of nearby times share the candidates' rows, which are as of the earliest of them."""
        view = with_seed_rows(self._graph, [SeedRows(LISTED, sources, times)])
        rows = np.concatenate(list(self._answerer.embeddings(ListedRows(view, LISTED))))
        del view
        num_groups = np.clip(_MOST_CANDIDATE_ROWS // self._graph.num_vertices, 1, min(_MOST_GROUPS, len(sources)))
        ranker, ranks = ModelRanker(self._answerer, self._graph, as_of=int(times.min())), []
        for number, group in enumerate(map(np.sort, np.array_split(np.argsort(times, kind="stable"), num_groups))):
            if number:
                ranker.move_to(int(times[group].min()))
            ranker.source_rows = _GivenRows(sources[group], rows[group])
            ranks += ranking.ranks(ranker, among=sources[group])
        return ranks


class _GivenRows:
    def __init__(self, ascending_positions: np.ndarray, rows: np.ndarray) -> None:
        self._positions, self._rows = ascending_positions, rows

    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        return self._rows[np.searchsorted(self._positions, positions)]

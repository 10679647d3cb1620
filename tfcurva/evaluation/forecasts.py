"""The final scores of a model of links that have times. No score knows anything that came after its edge."""

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.pairs import around_pairs, pairs_of
from tfcurva.datasets.batches import epochs_of
from tfcurva.evaluation.findings import Findings
from tfcurva.evaluation.ranking import MOST_AUC_EDGES, Ranking, areas, scores_of_ranks
from tfcurva.evaluation.tallies import Scores
from tfcurva.inference.answerer import Answerer
from tfcurva.inference.rankers import ModelRanker, Popularity
from tfcurva.inference.subjects import ListedRows
from tfcurva.store.graph import Graph
from tfcurva.store.label_views import SeedRows, with_seed_rows
from tfcurva.store.pair_views import LISTED

_PAIRS_IN_BATCH = 256
# The candidates' rows are computed once for each group of sources, so large graphs get fewer groups.
_MOST_GROUPS, _MOST_CANDIDATE_ROWS = 8, 200_000


class ForecastJudge:
    def __init__(self, answerer: Answerer, view: Graph) -> None:
        self._answerer, self._graph, self._pairs = answerer, view, pairs_of(view)

    def findings(self, split: str, k: int, with_baselines: bool) -> Findings:
        ranking = Ranking(self._graph, split, k)
        sources = ranking.ranked_sources()
        first_times, start = self._first_times(split, sources)
        popularity = Popularity(self._graph, self._pairs.relations, before=start)
        own_areas, popular_areas = self._areas(split, popularity)
        ranks = scores_of_ranks(self._ranks(ranking, sources, first_times), k)
        findings = Findings(split, own_areas | ranks | {"ranked_sources": ranking.num_ranked})
        findings.notes.append(
            f"ROC AUC and PR AUC compare each held-out edge with one random target, at the edge's own time. All "
            f"candidates were ranked for {ranking.num_ranked:,} of the {ranking.num_sources:,} sources, each as of its "
            f"first edge in `{split}`."
        )
        if with_baselines:
            findings.baselines = {"popularity": popular_areas | scores_of_ranks(ranking.ranks(popularity), k)}
        return findings

    def _areas(self, split: str, popularity: Popularity) -> tuple[Scores, Scores]:
        spec = around_pairs(self._answerer.blocks(self._graph, None), _PAIRS_IN_BATCH, 0, None)
        config = {"batch_size": _PAIRS_IN_BATCH, "most_batches": MOST_AUC_EDGES // _PAIRS_IN_BATCH, "num_epochs": 1}
        own, targets = [], []
        for features, labels in epochs_of(spec, split=split, seed=0, **config):
            is_negative = labels.numpy() == 0
            pairs = np.flatnonzero(is_negative.any(axis=1))
            negatives, scores = is_negative[pairs].argmax(axis=1), self._answerer.forward(features)
            own.append(np.c_[scores[pairs, 0], scores[pairs, negatives]])
            seeds = self._graph.positions_of(features[keys.IDS].numpy())[features[keys.SEED_ROWS]]
            places, count = features[keys.PAIR_RELATIONS].numpy()[pairs], len(is_negative)
            targets.append(np.c_[places, seeds[count + pairs], seeds[2 * count + negatives - 1]])
        asked = np.concatenate(targets)
        popular = [
            popularity.shares(place)[asked[asked[:, 0] == place, 1:]] for place in range(len(self._pairs.relations))
        ]
        return areas(*np.concatenate(own).T), areas(*np.concatenate(popular).T)

    def _first_times(self, split: str, sources: np.ndarray) -> tuple[np.ndarray, int]:
        """The time of each source's first edge in the split, and the time of the first edge of all."""
        firsts, start = np.full(len(sources), np.iinfo(np.int64).max), np.iinfo(np.int64).max
        columns = (self._graph.seed_chunks(split, str(file)) for file in (self._pairs.ends, self._pairs.times))
        for ends, times in zip(*columns, strict=True):
            is_ranked = np.isin(ends[:, 0], sources)
            np.minimum.at(firsts, np.searchsorted(sources, ends[is_ranked, 0]), times[is_ranked, 0])
            start = min(start, int(times.min()))
        return firsts, start

    def _ranks(self, ranking: Ranking, sources: np.ndarray, times: np.ndarray) -> list[np.ndarray]:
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

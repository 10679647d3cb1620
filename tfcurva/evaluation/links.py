"""The final scores of a model of links, beside popularity and common neighbours."""

from tfcurva.batching.pairs import pairs_of
from tfcurva.evaluation.common_neighbors import CommonNeighbors
from tfcurva.evaluation.findings import Findings
from tfcurva.evaluation.ogb import ogb_link_scores
from tfcurva.evaluation.ranking import Ranking
from tfcurva.inference.answerer import Answerer
from tfcurva.inference.rankers import ModelRanker, Popularity
from tfcurva.store.graph import Graph
from tfcurva.store.splits import BY_COLUMN


class LinkJudge:
    """Ranks with the model's weights as they are when it is made. The model sees the training edges alone."""

    def __init__(self, answerer: Answerer, view: Graph) -> None:
        self._view, self._ranker = view, ModelRanker(answerer, view)

    def findings(self, split: str, k: int, with_baselines: bool) -> Findings:
        view, ranking, pairs = self._view, Ranking(self._view, split, k), pairs_of(self._view)
        scores = ranking.scores(self._ranker)
        if view.manifest.split and view.manifest.split.how == BY_COLUMN:
            scores |= ogb_link_scores(view, split, self._ranker.paired)
        findings = Findings(split, scores | {"ranked_sources": ranking.num_ranked})
        findings.notes.append(
            f"All candidates were ranked for {ranking.num_ranked:,} of the {ranking.num_sources:,} sources that have "
            f"an edge in `{split}`. The model saw only the training edges."
        )
        if with_baselines:
            findings.baselines = {
                "popularity": ranking.scores(Popularity(view, pairs.relations)),
                "common_neighbors": ranking.scores(CommonNeighbors(view, pairs.hidden_in)),
            }
        return findings

"""The final scores of a model of links, beside popularity and common neighbours."""

from tfcurva.batching.pairs import pairs_of
from tfcurva.evaluation.common_neighbors import CommonNeighbors
from tfcurva.evaluation.findings import Findings
from tfcurva.evaluation.ogb import ogb_link_scores
from tfcurva.evaluation.ranking import HITS_AT, Ranking
from tfcurva.evaluation.tallies import Scores
from tfcurva.inference.answerer import Answerer
from tfcurva.inference.rankers import ModelRanker, Popularity, Ranker
from tfcurva.store.graph import Graph
from tfcurva.store.splits import BY_COLUMN


class LinkJudge:
    """Ranks with the model's weights as they are when it is made. The model sees the training edges alone."""

    def __init__(self, answerer: Answerer, view: Graph) -> None:
        self._view, self._ranker = view, ModelRanker(answerer, view)
        self._ranks_sources = answerer.model.head.ranks_sources

    def findings(self, split: str, k: int, with_baselines: bool) -> Findings:
        view, ranking, pairs = self._view, Ranking(self._view, split, k), pairs_of(self._view)

        def scores_of(ranker: Ranker, of_sources: Ranker | None = None) -> Scores:
            """Only a symmetric scorer is trained on both ends, so the model can be asked from either."""
            return ranking.scores(ranker, (of_sources or ranker) if self._ranks_sources else None)

        scores, questions = scores_of(self._ranker), ranking.questions
        if view.manifest.split and view.manifest.split.how == BY_COLUMN:
            scores |= ogb_link_scores(view, split, self._ranker.paired)
        findings = Findings(split, scores | {"ranked_sources": questions.num_ranked})
        findings.notes.append(
            f"All candidates were ranked for {questions.num_ranked:,} of the {questions.num_sources:,} sources that "
            f"have an edge in `{split}`. The model saw only the training edges."
        )
        if self._ranks_sources:
            findings.notes.append(f"mrr and hits_{HITS_AT} are the means of ranking targets and of ranking sources.")
        if with_baselines:
            findings.baselines = {
                "popularity": scores_of(*(Popularity(view, pairs.relations, end) for end in (False, True))),
                "common_neighbors": scores_of(CommonNeighbors(view, pairs.hidden_in)),
            }
        return findings

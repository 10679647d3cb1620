"""The final scores of a model of links, beside popularity and common neighbours."""

from absl import logging

from tfcurva.batching.pairs import pairs_of
from tfcurva.jobs.links.rankers import CommonNeighbors, ModelRanker, Popularity
from tfcurva.jobs.links.ranking import Ranking
from tfcurva.jobs.ogb_scores import ogb_link_scores
from tfcurva.jobs.report import ROW_TITLES, Findings
from tfcurva.jobs.run import Run
from tfcurva.jobs.scores import Scores
from tfcurva.models.pair_model import LinkModel
from tfcurva.store.graph import Graph
from tfcurva.store.splits import BY_COLUMN


class LinkJudge:
    """Ranks with the model's weights as they are when it is made. It sees the training edges alone."""

    def __init__(self, run: Run, graph: Graph, model: LinkModel) -> None:
        self._graph, self._k, self._ranker = graph, run.k, ModelRanker(graph, model)
        self._has_own_split = run.edges is not None and run.edges["split"] == BY_COLUMN

    def scores(self, split: str) -> Scores:
        return self._scores(split, Ranking(self._graph, split, self._k))

    def findings(self, split: str, with_baselines: bool) -> Findings:
        ranking, pairs = Ranking(self._graph, split, self._k), pairs_of(self._graph)
        findings = Findings(split, self._scores(split, ranking), None, {}, {})
        findings.notes.append(
            f"All candidates were ranked for {ranking.num_ranked:,} of the {ranking.num_sources:,} sources that have "
            f"an edge in `{split}`. The model saw only the training edges."
        )
        if with_baselines:
            findings.baselines = {
                "popularity": ranking.scores(Popularity(self._graph, pairs.relations)),
                "common_neighbors": ranking.scores(CommonNeighbors(self._graph, pairs.hidden_in)),
            }
            findings.verdict = verdict_on(f"recall_{self._k}", findings)
        return findings

    def _scores(self, split: str, ranking: Ranking) -> Scores:
        scores = ranking.scores(self._ranker)
        if self._has_own_split:
            scores |= ogb_link_scores(self._graph, split, self._ranker.paired)
        return scores | {"ranked_sources": ranking.num_ranked}


def verdict_on(name: str, findings: Findings) -> str:
    own = findings.scores[name] or 0
    unbeaten = [ROW_TITLES[key] for key, scores in findings.baselines.items() if own <= (scores[name] or 0)]
    if not unbeaten:
        beaten = "both popularity and common neighbours" if len(findings.baselines) > 1 else "popularity"
        return f"By {name}, the model beats {beaten}."
    verdict = f"By {name}, the model does no better than {' or '.join(unbeaten)}."
    if len(unbeaten) == len(findings.baselines):
        logging.warning("%s More --epochs or --negatives may help, unless the edges follow no pattern.", verdict)
    return verdict

"""The final scores of a model of links, beside the simple rules."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from tfcurva.batching.pairs import pairs_of
from tfcurva.evaluation.findings import Findings
from tfcurva.evaluation.list_choice import best_of, merit, trained_head
from tfcurva.evaluation.ogb import ogb_link_scores
from tfcurva.evaluation.questions import MOST_SOURCES
from tfcurva.evaluation.ranking import HITS_AT, Ranking
from tfcurva.evaluation.split_lists import Block, Group, SplitLists, lacks_valid, span_of
from tfcurva.evaluation.tallies import Scores
from tfcurva.inference.answerer import Answerer
from tfcurva.inference.link_ends import first_evidence
from tfcurva.inference.list_ranker import (
    ITEM_KNN,
    KINDS_OF_FIGURES,
    OWN_HISTORY,
    POPULARITY,
    ListRanker,
    by_rule,
    with_figures,
)
from tfcurva.inference.rankers import ModelRanker, Popularity
from tfcurva.inference.shortlists import LEAST_NOMINEES, ROWS, Shortlists
from tfcurva.store.graph import Graph
from tfcurva.store.splits import BY_COLUMN, END_OF_TIME

COMMON_NEIGHBORS, OWN = "common_neighbors", "own"
_MOST_VALID_SOURCES = 4000  # Their shortlists are all held at once.
_BLOCKS_FOR_IMPORTANCE = 4
Scorer = Callable[[Block], np.ndarray]
Ranks = list[np.ndarray]


class LinkJudge:
    """Ranks with the model's weights as they are when it is first asked. The model sees the training edges alone.

    Attributes:
        list_ranker: The answerer's, or the one that `choose` found.
    """

    def __init__(self, answerer: Answerer, view: Graph, k: int, repeats: bool) -> None:
        self._answerer, self._view, self._pairs, self._k, self._repeats = answerer, view, pairs_of(view), k, repeats
        self.list_ranker, self._are_facts = answerer.list_ranker, answerer.model.head.ranks_sources
        self._span = self.list_ranker.span if self.list_ranker else span_of(view)
        self._rankings: dict[str, Ranking] = {}
        self._seen: dict[bool, SplitLists] = {}
        self._valid_blocks: list[Block] | None = None

    def merit(self) -> float:
        """That of the rows alone, on `valid`."""
        ranking = self._ranking("valid")
        return merit(ranking.scores(self._ranks(ranking, {}, by_rows=True)[ROWS]), self._k)

    def choose(self, seed: int) -> None:
        """Keeps whatever makes the best lists for `valid`."""
        ranking = self._ranking("valid")
        self._valid_blocks = blocks = [
            block for group in self._groups(ranking) for block in self._blocks(ranking, group)
        ]
        head = trained_head(ranking, [block[:2] for block in blocks], self._span, seed)
        rules = [ROWS, POPULARITY, ITEM_KNN, *[OWN_HISTORY] * self._repeats]

        def scores_of(ranker: ListRanker) -> Scores:
            return ranking.scores(_ranks_in(ranking, blocks, {OWN: _scorer(ranker, "valid")})[OWN])

        rankers = [*(ListRanker(rule, self._span) for rule in rules), *filter(None, [head])]
        self.list_ranker = best_of(rankers, scores_of, self._k)
        if self.list_ranker:
            some = blocks[:: -(-len(blocks) // _BLOCKS_FOR_IMPORTANCE)]
            self.list_ranker.importance = self._importance(ranking, some, self.list_ranker)

    def _importance(self, ranking: Ranking, blocks: list[Block], ranker: ListRanker) -> dict[str, float]:
        def merit_of(changed: Iterable[Block]) -> float:
            return merit(ranking.scores(_ranks_in(ranking, changed, {OWN: _scorer(ranker, "valid")})[OWN]), self._k)

        def shuffled(kind: str) -> Iterator[Block]:
            for block in blocks:
                rows = np.random.default_rng(0).permutation(block.lists.figures)
                yield block._replace(lists=with_figures(block.lists, kind, rows))

        plain = merit_of(blocks)
        return {kind: plain - merit_of(shuffled(kind)) for kind in KINDS_OF_FIGURES}

    def findings(self, split: str, with_baselines: bool) -> Findings:
        ranking = self._ranking(split)
        questions, rules = ranking.questions, self._rules(ranking) if with_baselines else {}
        scorers = rules | ({OWN: _scorer(self.list_ranker, split)} if self.list_ranker else {})
        ranks = self._ranks(ranking, scorers, by_rows=self.list_ranker is None)
        areas = self._areas(ranking, rules if with_baselines else None)
        turned = self._ranker.turned() if self._are_facts else None
        scores = areas[OWN] | ranking.scores(ranks[OWN if self.list_ranker else ROWS], turned)
        findings = Findings(split, scores | {"ranked_sources": questions.num_ranked})
        findings.notes += self._notes(ranking)
        if self.list_ranker:
            findings.notes.append(
                "ROC AUC and PR AUC are those of the network's scores, which `predict --pairs` gives."
            )
        if with_baselines:
            of_sources = self._popularity(ranking, of_sources=True) if self._are_facts else None
            of_popularity = ranking.scores(ranking.ranks(self._popularity(ranking)), of_sources)
            of_lists = {POPULARITY: of_popularity} | {name: ranking.scores(ranks[name]) for name in rules}
            findings.baselines = {name: areas.get(name, {}) | scores for name, scores in of_lists.items()}
        self._valid_blocks = None
        return findings

    @functools.cached_property
    def _ranker(self) -> ModelRanker:
        return ModelRanker(self._answerer, self._view, self._pairs.relations)

    def _ranking(self, split: str) -> Ranking:
        if split not in self._rankings:
            most = _MOST_VALID_SOURCES * LEAST_NOMINEES // max(self._k, LEAST_NOMINEES)
            most = most if split == "valid" else MOST_SOURCES
            self._rankings = {split: Ranking(self._view, split, self._k, most, self._repeats)}
        return self._rankings[split]

    def _lists(self, split: str) -> SplitLists:
        """Lists for `test` go by the edges of `valid` too, as those of `recommend` go by all. Rows alone cannot."""
        sees_valid = split == "test" and self.list_ranker is not None and lacks_valid(self._view)
        if sees_valid not in self._seen:
            self._seen = {sees_valid: SplitLists(self._view, sees_valid, self._span, self._repeats)}
        return self._seen[sees_valid]

    def _blocks(self, ranking: Ranking, group: Group) -> Iterator[Block]:
        return self._lists(ranking.split).blocks(ranking.questions, group, self._k)

    def _rules(self, ranking: Ranking) -> dict[str, Scorer]:
        """Within one relation of a knowledge graph, they would tell little."""
        if self._are_facts:
            return {}

        def common_neighbors(block: Block) -> np.ndarray:
            joins_equals = self._lists(ranking.split).joins_equals(ranking.questions, block.place)
            return block.lists.column(COMMON_NEIGHBORS if joins_equals else "paths")

        names = [ITEM_KNN, *[OWN_HISTORY] * self._repeats]
        return {COMMON_NEIGHBORS: common_neighbors} | {name: _rule(name) for name in names}

    def _ranks(self, ranking: Ranking, scorers: Mapping[str, Scorer], by_rows: bool) -> dict[str, Ranks]:
        """As from `recommend`, a source of which the model knows nothing gets the popular targets."""
        unknown = np.setdiff1d(ranking.questions.ranked[:, 0], self._known_sources(ranking))
        of_unknown = ranking.ranks(self._popularity(ranking), among=unknown)
        ranks = {name: list(of_unknown) for name in (ROWS, *scorers)}
        kept = self._valid_blocks if ranking.split == "valid" else None

        def add(blocks: Iterable[Block]) -> None:
            for name, found in _ranks_in(ranking, blocks, scorers).items():
                ranks[name] += found

        add(kept or [])
        for group in self._groups(ranking) if by_rows or kept is None else ():
            ranks[ROWS] += ranking.ranks(group.ranker, among=group.sources) if by_rows else []
            add(self._blocks(ranking, group) if scorers and kept is None else [])
        return ranks

    def _known_sources(self, ranking: Ranking) -> np.ndarray:
        sources = np.unique(ranking.questions.ranked[:, 0])
        firsts = None if self._are_facts else first_evidence(self._view, self._answerer.model, self._pairs.relations)
        return sources if firsts is None else sources[firsts[sources] < ranking.questions.times_of(sources)]

    # What follows differs where edges have times.

    def _groups(self, ranking: Ranking) -> Iterator[Group]:
        yield Group(self._ranker, self._known_sources(ranking), END_OF_TIME)

    def _popularity(self, ranking: Ranking, of_sources: bool = False) -> Popularity:
        return Popularity(self._view, self._lists(ranking.split).edges, of_sources)

    def _areas(self, ranking: Ranking, rules: Mapping[str, Scorer] | None) -> dict[str, Scores]:
        """The model's and, unless there are no `rules`, the baselines'."""
        view, areas = self._view, {OWN: ranking.areas(self._ranker.paired)}
        if view.manifest.split and view.manifest.split.how == BY_COLUMN:
            areas[OWN] |= ogb_link_scores(view, ranking.split, self._ranker.paired)
        if rules is None:
            return areas
        on_train = self._lists(ranking.split) if not self.list_ranker else SplitLists(view, False, None, self._repeats)
        found: dict[int, Shortlists] = {}

        def paired(scorer: Scorer, place: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
            if place not in found:
                found[place] = on_train.of_pairs(ranking.questions, place, sources, targets)
            return scorer(Block(place, found[place], np.empty(0, bool)))

        areas[POPULARITY] = ranking.areas(Popularity(view, on_train.edges).paired)
        return areas | {name: ranking.areas(functools.partial(paired, scorer)) for name, scorer in rules.items()}

    def _notes(self, ranking: Ranking) -> list[str]:
        questions, split = ranking.questions, ranking.split
        seen = "the training edges" + ", and the lists those of `valid` too" * bool(
            self.list_ranker and split == "test"
        )
        notes = [
            f"All candidates were ranked for {questions.num_ranked:,} of the {questions.num_sources:,} sources that "
            f"have an edge in `{split}`. The model saw only {seen}."
        ]
        both_ends = f"mrr and hits_{HITS_AT} are the means of ranking targets and of ranking sources."
        return notes + [both_ends] * self._are_facts


def _scorer(ranker: ListRanker, split: str) -> Scorer:
    return lambda block: ranker.scores(block.lists, has_trained_on=split == "valid")


def _rule(name: str) -> Scorer:
    return lambda block: by_rule(block.lists, name)


def _ranks_in(ranking: Ranking, blocks: Iterable[Block], scorers: Mapping[str, Scorer]) -> dict[str, Ranks]:
    ranks: dict[str, Ranks] = {name: [] for name in scorers}
    for block in blocks:
        for name, scorer in scorers.items():
            ranks[name] += ranking.ranks_in(block.place, block.lists, scorer(block), block.is_candidate)
    return ranks

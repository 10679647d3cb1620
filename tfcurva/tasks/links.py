"""The task of which edges exist. docs/guides/links.md has the defaults."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tfcurva.batching.inputs import Inputs, Table
from tfcurva.batching.loaders import DEFAULT_FANOUTS
from tfcurva.batching.pairs import DEFAULT_NEGATIVES, end_types, pairs_of
from tfcurva.batching.spec import BoundSpec
from tfcurva.errors import InputError, check_integer
from tfcurva.evaluation.findings import Findings, verdict_on_links
from tfcurva.evaluation.tallies import SAMPLED_MRR
from tfcurva.inference.subjects import Subjects
from tfcurva.models.architecture import PairHead
from tfcurva.models.registry import AUTO, EMBEDDING, LIGHT, SCORER_NAMES, TEMPORAL, uses_neighbors
from tfcurva.notices import notice
from tfcurva.prepare.events import with_events
from tfcurva.store.edge_splits import (
    can_spare_valid,
    have_times,
    is_snapshot,
    parse_edge_split,
    share_of_repeats,
    with_valid,
)
from tfcurva.store.graph import Graph
from tfcurva.store.predicted_edges import PredictedEdges
from tfcurva.store.schema import TypeNames
from tfcurva.store.times import Moment
from tfcurva.tasks.base import Judge, Task, register, time_to_answer
from tfcurva.tasks.edges import MOST_BATCHES, OnEdges
from tfcurva.tasks.options import ModelOptions, check_counts
from tfcurva.tasks.planning import HIDDEN, Plan, Recipe, first_given, plan_model, without_graph
from tfcurva.tasks.targets import Ranks, Target

if TYPE_CHECKING:
    from tfcurva.evaluation.links import LinkJudge
    from tfcurva.inference.answerer import Answerer
    from tfcurva.inference.recommender import Wanted

# Much of the gain comes as the rate nears 0, so these stop early only on request.
_FOR_LAYERS = Recipe(0.01, 0.2, 0.1, 600, most_epochs=100, penalized_seeds=30, decays=True, stops_early=False)
_FOR_TIMES = dataclasses.replace(
    _FOR_LAYERS, learning_rate=0.005, dropout=0.1, least_steps=1000, least_epochs=3, batch_size=256
)
_FOR_ROWS = dataclasses.replace(_FOR_LAYERS, learning_rate=0.02, dropout=0.0, least_epochs=10)
_RECIPES = {
    LIGHT: dataclasses.replace(_FOR_ROWS, learned_l2=0.04, least_steps=1500),
    EMBEDDING: dataclasses.replace(_FOR_ROWS, learned_l2=0.075, least_steps=3000),
}
_FANOUTS_FOR_TIMES = (20,)
_FANOUTS_FOR_ROWS = (50,)  # The noise of a sampled second hop costs learned rows more than the hop gives.
_NEGATIVES_FOR_ROWS = 1024
_NEGATIVES_FOR_PERCEPTRON = 32  # It makes a hidden row for each score.
_FOR_FACTS = dataclasses.replace(_FOR_ROWS, learned_l2=0.0, least_steps=4000)
_HIDDEN_FOR_FACTS, _NEGATIVES_FOR_FACTS, _CUBED_PENALTY = 256, 2048, 0.05
_SCORERS_OF_FACTS = (None, "distmult", "complex")
_MANY_REPEATS = 0.2


@register
@dataclass(frozen=True)
class Links(OnEdges):
    """A model gives each vertex a row, and a scorer joins two rows.

    Attributes:
        links: Predicts the edges of these relations, or of `all`. With related tables, a table of events can stand
            for one, as `COLUMN:TABLE:COLUMN`.
        repeats: Lets the scores and `recommend` count a target that its source has already, as for groceries.
        scorer: For links: `dot`, `distmult`, `complex` or `mlp`. By default `dot` for one relation, `complex` for
            a knowledge graph, and else `distmult`.
        negatives: How many random targets the links of a batch share.
        hard_negatives: How many further targets the links of a batch share, from two hops away.
        k: The length of the lists that the links' recall and NDCG are of.
    """

    name, keyword = "links", "links"
    inherited, movable = ("links", "split_edges", "repeats"), ("k",)
    makes_lists = True

    links: TypeNames | None = None
    repeats: bool | None = None
    scorer: str | None = None
    negatives: int | None = None
    hard_negatives: int | None = None
    k: int = 20

    @property
    def edges(self) -> PredictedEdges:
        relations: Any = self.links
        return PredictedEdges(relations, False, str(self.split_edges), [], bool(self.repeats))

    def on_store(self, graph: Graph) -> tuple["Links", Graph]:
        graph, links = with_events(graph, self.links)
        return dataclasses.replace(self, links=links), graph

    def going_on_from(self, interrupted: Task) -> "Links":
        """A run that began without a `valid` ends without one."""
        if isinstance(interrupted, Links) and self.split_edges == with_valid(str(interrupted.split_edges)):
            return dataclasses.replace(self, split_edges=interrupted.split_edges)
        return self

    def checked(self, graph: Graph, options: ModelOptions) -> "Links":
        check_counts(self, "negatives", "k")
        check_integer("hard_negatives", self.hard_negatives or 0, 0)
        if self.scorer not in (None, *SCORER_NAMES):
            raise InputError(f"Unknown scorer {self.scorer!r}. There are: {', '.join(SCORER_NAMES)}.")
        edges = PredictedEdges.of(graph, self.links, None, self.split_edges, None)
        task = dataclasses.replace(self, links=edges.relations, split_edges=edges.split, repeats=self.repeats or None)
        numbers = graph.schema.relation_numbers(edges.relations)
        split = parse_edge_split(edges.split, graph, numbers, of_labels=False)
        if task._is_choosing(graph, options) and can_spare_valid(graph, numbers, split):
            task = dataclasses.replace(task, split_edges=with_valid(edges.split))
        task.check_edges(graph, options)
        return task

    def target(self, view: Graph) -> Target:
        return Ranks(main_score=SAMPLED_MRR)

    def plan(self, view: Graph, options: ModelOptions, target: Target) -> Plan:
        inputs = options.inputs(view)
        name = _choose_model(view, options, inputs) if options.model == AUTO else options.model
        recipe = self._recipe_for(view, name)
        usual = _FANOUTS_FOR_ROWS if name == LIGHT else _FANOUTS_FOR_TIMES if inputs.time else DEFAULT_FANOUTS
        fanouts, dense_layers = list(first_given(options.fanouts, usual)), 0
        if name == EMBEDDING:
            inputs, fanouts = _with_learned_rows(view, without_graph(inputs), keeps_columns=False), []
        elif name == LIGHT:
            inputs = _with_learned_rows(view, without_graph(inputs), keeps_columns=True)
        elif not uses_neighbors(name):
            inputs, fanouts, dense_layers = without_graph(inputs), [], len(fanouts)
            if not all(inputs.vertex_types[number].has_columns for number in end_types(view)):
                raise InputError(
                    f"An end of these links has no features for the model {name}. Try --model={EMBEDDING}."
                )
        hidden = first_given(
            options.hidden, _HIDDEN_FOR_FACTS if name == EMBEDDING and self._are_facts(view) else HIDDEN
        )
        head = self._head(view, name, hidden)
        chosen = {
            "model": name,
            "num_classes": 1,
            "hidden": hidden,
            "fanouts": fanouts,
            "dense_layers": dense_layers,
            "options": {"aggregator": options.aggregator or "mean"} if name == "sage" else {},
            "pairs": dataclasses.asdict(head),
        }
        model = plan_model(view, options, recipe, inputs, chosen)
        batch_size = first_given(options.batch_size, recipe.batch_size)
        return Plan(
            model,
            target,
            batch_size,
            options.seed,
            most_batches=MOST_BATCHES,
            is_choosing=self._is_choosing(view.base, options),
        )

    def in_words(self, plan: Plan) -> str:
        targets = "targets, new or not," if self.repeats else "new targets"
        return (
            f"For each source of {', '.join(self.edges.relations)}: the {self.k} {targets} that it is likeliest to get."
        )

    def labelled_spec(self, blocks: BoundSpec, subjects: Subjects, plan: Plan) -> BoundSpec:
        return self.spec(blocks, plan)

    def recipe(self, view: Graph, plan: Plan) -> Recipe:
        return self._recipe_for(view, plan.model.model)

    def advise(self, view: Graph, plan: Plan) -> str | None:
        share = 0 if self.repeats else share_of_repeats(view.base, pairs_of(view).relations)
        if share >= _MANY_REPEATS:
            notice(
                f"{share:.0%} of the edges repeat an earlier one of their source, but neither the scores nor "
                "`recommend` count a target that a source has. To predict those too, pass --repeats."
            )
        return super().advise(view, plan)

    def judge(self, answerer: "Answerer", view: Graph, plan: Plan) -> Judge:
        return self._judge(answerer, view).findings

    def merit(self, answerer: "Answerer", view: Graph, plan: Plan) -> float:
        return self._judge(answerer, view).merit()

    def last_judge(self, answerer: "Answerer", view: Graph, plan: Plan) -> Judge:
        judge = self._judge(answerer, view)
        if plan.is_choosing and view.splits.get("valid"):
            judge.choose(plan.seed)
            answerer.list_ranker = judge.list_ranker
        return judge.findings

    def verdict(self, findings: Findings) -> str | None:
        name = f"recall_{self.k}"
        return None if findings.scores[name] is None else verdict_on_links(findings, name)

    def wanted(self, graph: Graph, plan: Plan, k: int | None, relation: str | None, as_of: Moment | None) -> "Wanted":
        from tfcurva.inference.recommender import Wanted

        k, time = check_integer("k", self.k if k is None else k), time_to_answer(graph, plan, as_of)
        numbers, place = self.relations(graph, relation)
        return Wanted(tuple(numbers), place, k, bool(self.repeats), time)

    def _judge(self, answerer: "Answerer", view: Graph) -> "LinkJudge":
        from tfcurva.evaluation.forecasts import ForecastJudge
        from tfcurva.evaluation.links import LinkJudge

        return (ForecastJudge if pairs_of(view).times else LinkJudge)(answerer, view, self.k, bool(self.repeats))

    def _are_facts(self, graph: Graph) -> bool:
        """Those of a knowledge graph are asked from either end, which takes negatives that could stand at both."""
        numbers = graph.schema.relation_numbers(self.edges.relations)
        is_timed = have_times(graph, numbers) and not is_snapshot(graph, numbers)
        return len(numbers) > 1 and len(graph.vertex_types) == 1 and not is_timed and self.scorer in _SCORERS_OF_FACTS

    def _is_choosing(self, graph: Graph, options: ModelOptions) -> bool:
        return options.model == AUTO and options.aggregator is None and not self._are_facts(graph)

    def _head(self, view: Graph, model: str, hidden: int) -> PairHead:
        count, are_facts = len(self.edges.relations), self._are_facts(view)
        scorer = self.scorer or ("dot" if count == 1 else "complex" if are_facts and hidden % 2 == 0 else "distmult")
        if scorer == "complex" and hidden % 2:
            raise InputError(f"--scorer=complex needs an even --hidden, but it is {hidden}.")
        usual = _NEGATIVES_FOR_ROWS if model in _RECIPES else DEFAULT_NEGATIVES
        negatives = first_given(self.negatives, _NEGATIVES_FOR_PERCEPTRON if scorer == "mlp" else usual)
        head = PairHead(
            count, scorer, negatives, self.hard_negatives or 0, ranks_sources=are_facts, reciprocal=are_facts
        )
        if are_facts and model == EMBEDDING:
            head.negatives, head.cubed_penalty = first_given(self.negatives, _NEGATIVES_FOR_FACTS), _CUBED_PENALTY
        return head

    def _recipe_for(self, view: Graph, model: str) -> Recipe:
        if model == EMBEDDING and self._are_facts(view):
            return _FOR_FACTS
        return _RECIPES.get(model, _FOR_TIMES if pairs_of(view).times else _FOR_LAYERS)


def _choose_model(graph: Graph, options: ModelOptions, inputs: Inputs) -> str:
    if options.aggregator is not None:
        return "sage"
    if inputs.time:
        return TEMPORAL
    have_columns = [inputs.vertex_types[number].has_columns for number in end_types(graph)]
    if all(have_columns):
        return "relational" if inputs.is_typed else "sage"
    schema, pairs = graph.schema, pairs_of(graph)
    predicted = [schema.relations[number] for number in pairs.relations]
    joins_two_types = not any(set(relation.sources) & set(relation.targets) for relation in predicted)
    counts = [relation.count for relation in schema.relations]
    # A mirror of a very different size is no mere copy: it says something that the links do not.
    copies = {one for own in pairs.hidden_in for one in own if counts[own[0]] / 2 <= counts[one] <= 2 * counts[own[0]]}
    has_other_edges = len(copies) < len(counts)
    # Where links between two types, or of several kinds, are all that is known, passing rows along them gains nothing.
    knows_only_links = (joins_two_types or len(predicted) > 1) and not has_other_edges and not any(have_columns)
    return EMBEDDING if knows_only_links and options.fanouts is None else LIGHT


def _with_learned_rows(graph: Graph, inputs: Inputs, keeps_columns: bool) -> Inputs:
    tables = []
    for number, (table, owner) in enumerate(zip(inputs.vertex_types, graph.schema.vertex_types, strict=True)):
        table = table if keeps_columns else Table(table.name)
        tables.append(dataclasses.replace(table, learned_rows=owner.count, keys_identity=graph.keys_identity(number)))
    return dataclasses.replace(inputs, vertex_types=tables)

"""What the tasks with labels share: their plan, their summaries and their judge. See docs/guides/training.md."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from tfcurva.batching.inputs import NUMBER_ROLES, Inputs, Table, relations_from
from tfcurva.batching.loaders import DEFAULT_FANOUTS
from tfcurva.batching.summaries.choice import choose_summaries
from tfcurva.batching.summaries.figures import Summaries
from tfcurva.batching.summaries.known_labels import KnownLabels
from tfcurva.batching.summaries.seeds import SeedFinder, training_labels
from tfcurva.errors import InputError
from tfcurva.evaluation.findings import Findings
from tfcurva.inference.subjects import Subjects
from tfcurva.models.architecture import Architecture
from tfcurva.models.registry import AUTO, EMBEDDING, TEMPORAL, uses_neighbors
from tfcurva.notices import notice
from tfcurva.store.graph import Graph
from tfcurva.tasks.base import Judge, Task
from tfcurva.tasks.directions import in_both_directions
from tfcurva.tasks.options import ModelOptions
from tfcurva.tasks.planning import Plan, Recipe, first_given, plan_model, without_graph
from tfcurva.tasks.samples import TrainingSample, labelled_rows
from tfcurva.tasks.seed_plans import ON_SEEDS
from tfcurva.tasks.targets import ClassWeights, Flags, Target, fit_target, label_of
from tfcurva.tasks.telling_columns import giveaways, telling_columns, without_columns

if TYPE_CHECKING:
    from tfcurva.inference.answerer import Answerer

# Vectors need little but to be averaged and weighed. A table's few columns must be combined, which takes longer.
_FOR_VECTORS = Recipe(0.01, dropout=0.5, learned_l2=0.1, least_steps=100)
_FOR_TABLES = Recipe(0.01, dropout=0.2, learned_l2=1.0, least_steps=400)
# Seeds with different times share no rows, so fewer fill a batch. A vertex's many labels are alike, and count less.
_FOR_TIMES = dataclasses.replace(_FOR_TABLES, learning_rate=0.003, batch_size=256, penalized_seeds=20, decays=True)
_MOST_TABLE_NUMBERS = 63  # More numbers than this are a bag of words or an embedding.
_FANOUTS_FOR_TABLES, _FANOUTS_FOR_TIMES = (25, 5), (20, 5)
_FANOUTS_FOR_EDGE_COLUMNS = (50, 5)  # What a vertex's own edges say is lost unless most of them are drawn.
_SCARCE_DROPOUT = 0.5  # On the inputs and on attention, where there are more inputs than labels.
_MOST_ISOLATED_SHARE = 0.5


@dataclass(frozen=True)
class Labelled(Task):
    """A task whose view has labels: classes, flags or numbers.

    Attributes:
        class_weights: `balanced`, or a weight for each class, or for each label's positives, such as `1,5`.
        degrees: Whether the labelled vertices' degrees are inputs beside their columns. By default, for a table.
        summaries: Whether `auto` tries summaries, and the baseline of boosting gets them. By default they do.
    """

    movable: ClassVar[tuple[str, ...]] = ("class_weights",)  # The weights that it stands for must stay the same.

    class_weights: ClassWeights = None
    degrees: bool | None = None
    summaries: bool | None = None

    def checked(self, graph: Graph, options: ModelOptions) -> "Labelled":
        if options.model == EMBEDDING:
            raise InputError(f"--model={EMBEDDING} goes with --links, but this run predicts {self.name}.")
        if self.class_weights is None or isinstance(self.class_weights, str):
            return self
        return dataclasses.replace(self, class_weights=",".join(map(str, self.class_weights)))

    def with_neighbors(self, view: Graph, options: ModelOptions, may_turn: bool) -> Graph:
        return view if view.manifest.pairs else in_both_directions(view, options, may_turn)

    def target(self, view: Graph) -> Target:
        return fit_target(view, self.class_weights)

    def labelled_types(self, view: Graph) -> list[int]:
        return view.schema.labelled_types()

    def plan(self, view: Graph, options: ModelOptions, target: Target) -> Plan:
        telling = telling_columns(view, labelled_rows(view, options.inputs(view, self.seed_time)))
        inputs = self._inputs(view, options, telling)
        recipe = self._recipe_for(view, inputs)
        predicted = [view.vertex_types[number] for number in view.schema.labelled_types()]
        return Plan(
            self._architecture(view, options, recipe, inputs, target),
            target,
            first_given(options.batch_size, recipe.batch_size),
            options.seed,
            predicted_types=predicted if predicted and len(view.vertex_types) > 1 else None,
            telling_columns=telling,
            is_choosing=options.model == AUTO and options.aggregator is None,
        )

    def recipe(self, view: Graph, plan: Plan) -> Recipe:
        return ON_SEEDS if plan.model.is_on_seeds else self._recipe_for(view, plan.inputs)

    def head(self, view: Graph, inputs: Inputs) -> dict[str, Any] | None:
        """The config of the model's `PairHead`, if its seeds are pairs."""
        return None

    def advise(self, view: Graph, plan: Plan) -> str | None:
        if plan.model.fanouts and view.num_edges:
            share = (TrainingSample(view, plan.inputs).degrees == 0).mean()
            if share > _MOST_ISOLATED_SHARE:
                notice(f"{share:.0%} of the training vertices have no neighbour to draw, and go by their own columns.")
        return None

    def judge(self, answerer: "Answerer", view: Graph, plan: Plan) -> Judge:
        from tfcurva.evaluation.labels import judge_labels

        target = plan.target
        if label_of(view) != target.label:
            raise InputError(
                f"The model's labels are {vars(target.label)}, but those of {view.path} are {vars(label_of(view))}."
            )

        def findings(split: str, with_baselines: bool) -> Findings:
            found = judge_labels(
                answerer, self.scored(view, plan, split), split, target.tally, target.unsmoothed_loss()
            )
            found.classes = ["no", "yes"] if isinstance(target, Flags) else target.class_names
            return found

        return findings

    def scored(self, view: Graph, plan: Plan, split: str) -> Subjects:
        """The subjects whose answers a split's scores are of."""
        return self.split_subjects(view, split, self.vertex_types(view, plan))

    def known_labels(self, view: Graph, inputs: Inputs) -> KnownLabels | None:
        return None if self.summaries is False else training_labels(SeedFinder(view, inputs, self.seed_time))

    def offered_summaries(
        self, view: Graph, options: ModelOptions, plan: Plan, labels: KnownLabels | None
    ) -> Summaries:
        if self.summaries is False:
            return Summaries([], {})
        inputs = self._inputs(view, options, plan.telling_columns)
        return choose_summaries(view, dataclasses.replace(inputs, time=plan.inputs.time), labels, view.manifest.horizon)

    def _inputs(self, view: Graph, options: ModelOptions, telling: dict[str, str]) -> Inputs:
        left_out = set(giveaways(telling)) - set(options.features or ())
        return without_columns(view, options.inputs(view, self.seed_time), left_out)

    def _architecture(
        self, view: Graph, options: ModelOptions, recipe: Recipe, inputs: Inputs, target: Target
    ) -> Architecture:
        name, labelled = _model_name(options, inputs), self._labelled_tables(view, inputs)
        is_table = recipe is _FOR_TABLES and not _is_one_vector(inputs)
        fanouts = list(first_given(options.fanouts, _default_fanouts(inputs, is_table)))
        dense_layers = int(recipe is not _FOR_VECTORS)
        degrees = self.degrees
        if degrees is None and recipe is _FOR_TABLES:
            # The engine can pool the rows of a lone vector, which degrees would rule out. So it gets them only at need.
            degrees = is_table or self.degrees_matter(view, inputs)
        for table in labelled if degrees else ():
            table.degree_relations = relations_from(view.schema, table.name)
        head = self.head(view, inputs)
        if not uses_neighbors(name):
            inputs, fanouts, dense_layers = without_graph(inputs), [], len(fanouts) + dense_layers
            if not any(table.has_values for table in labelled) and not (head and head["own_table"]):
                raise InputError(f"{view.path} has no features, so the model {name} has nothing to go by.")

        has_own_rows = any(table.learned_rows for table in labelled)
        num_inputs = sum(table.dense_width + table.learned_rows for table in labelled)  # A row counts as a one-hot.
        # SAGE on features validates no better with it, and could no longer fold their scaling into its weights.
        drops_inputs = recipe is _FOR_VECTORS and num_inputs > view.splits["train"] and (name != "sage" or has_own_rows)
        input_dropout = min(_SCARCE_DROPOUT, first_given(options.dropout, recipe.dropout)) if drops_inputs else 0.0
        layer_options: dict[str, Any] = {}
        if name == "sage":
            # With weights of its own, a vertex's learned row would just memorise that vertex's label.
            layer_options["aggregator"] = options.aggregator or ("gcn" if has_own_rows else "mean")
        elif name in ("gat", "gatv2"):
            layer_options["attention_dropout"] = input_dropout
        # These weigh a vertex's own row apart already, so a residual only slows them, unless they are deep.
        needs_residual = name not in ("sage", "relational", TEMPORAL) or len(fanouts) > len(DEFAULT_FANOUTS)
        chosen = {
            "model": name,
            "num_classes": target.width,
            "fanouts": fanouts,
            "input_dropout": input_dropout,
            "dense_layers": dense_layers,
            "residual": recipe is not _FOR_VECTORS and needs_residual,
            "options": layer_options,
            "pairs": head,
        }
        # The loss is the mean over the outputs. Penalties that did not shrink with it would outweigh many labels.
        penalties = {"l2": recipe.l2(view.splits["train"]), "learned_l2": recipe.learned_l2}
        chosen |= {name: penalty / target.num_losses for name, penalty in penalties.items()}
        return plan_model(view, options, recipe, inputs, chosen | target.output_range)

    def degrees_matter(self, view: Graph, inputs: Inputs) -> bool:
        return TrainingSample(view, inputs).degrees_tell_labels()

    def _labelled_tables(self, view: Graph, inputs: Inputs) -> list[Table]:
        if len(inputs.vertex_types) == 1:
            return inputs.vertex_types
        return [inputs.vertex_types[number] for number in self.labelled_types(view)]

    def _recipe_for(self, view: Graph, inputs: Inputs) -> Recipe:
        if inputs.time:
            return _FOR_TIMES
        labelled = self._labelled_tables(view, inputs)
        numbers = [column for table in labelled for column in table.numbers if column.role in NUMBER_ROLES]
        if sum(column.width for column in numbers) > _MOST_TABLE_NUMBERS:
            return _FOR_VECTORS
        return _FOR_TABLES if inputs.has_edge_columns or all(table.has_columns for table in labelled) else _FOR_VECTORS


def _model_name(options: ModelOptions, inputs: Inputs) -> str:
    if options.model != AUTO:
        return options.model
    if options.aggregator is not None:
        return "sage"
    return TEMPORAL if inputs.time else "relational" if inputs.is_typed else "sage"


def _is_one_vector(inputs: Inputs) -> bool:
    """Whether the only input is a feature whose places have no names, as in an array."""
    table = inputs.vertex_types[0]
    is_alone = not (inputs.is_typed or inputs.has_edge_columns or table.categories or table.has_missing)
    return is_alone and all(column.name == column.field for column in table.numbers)


def _default_fanouts(inputs: Inputs, is_table: bool) -> tuple[int, ...]:
    if inputs.time:
        return _FANOUTS_FOR_TIMES
    if inputs.has_edge_columns:
        return _FANOUTS_FOR_EDGE_COLUMNS
    return _FANOUTS_FOR_TABLES if is_table else DEFAULT_FANOUTS

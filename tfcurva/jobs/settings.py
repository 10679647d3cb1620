"""What `train` was asked for, checked before anything slow starts. Needs no TensorFlow."""

import dataclasses
import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tfcurva.batching.fanouts import Fanouts, checked_fanouts
from tfcurva.batching.inputs import Inputs, inputs_of, with_time_options
from tfcurva.columns.moments import parse_time
from tfcurva.errors import InputError, check_integer
from tfcurva.jobs.edge_checks import check_ends_hear_each_other
from tfcurva.jobs.targets import ClassWeights, label_of
from tfcurva.models.registry import AUTO, EMBEDDING, SCORER_NAMES, check_model_name
from tfcurva.prepare.label_files import LabelTask
from tfcurva.store.edge_task import EdgeTask
from tfcurva.store.graph import Graph
from tfcurva.store.schema import TypeNames
from tfcurva.store.times import Moment, Span

_AGGREGATORS = ("mean", "meanpool", "maxpool", "gcn")


@dataclass(frozen=True)
class Settings:
    """The arguments of `train` that shape the model and its steps. None leaves the choice to `defaults.py`."""

    model: str = AUTO
    model_options: Mapping[str, Any] | None = None
    features: Sequence[str] | None = None
    degrees: bool | None = None
    fanouts: Fanouts | None = None
    batch_size: int | None = None
    hidden: int | None = None
    aggregator: str | None = None
    residual: bool | None = None
    normalization: bool | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    l2: float | None = None
    dropout: float | None = None
    class_weights: ClassWeights = None
    validate_every: int = 1
    patience: int | None = None
    reuse_samples: int = 1
    seed: int = 0
    links: TypeNames | None = None
    edge_labels: TypeNames | None = None
    split_edges: str | None = None
    own_columns: Sequence[str] | None = None
    scorer: str | None = None
    negatives: int | None = None
    hard_negatives: int | None = None
    k: int | None = None
    labels: str | os.PathLike | None = None
    vertex_type: int | str | None = None
    task: str | None = None
    date_format: str | None = None
    visible_until: Moment | None = None
    as_of: Moment | None = None
    draws: str | None = None
    window: Span | None = None

    @staticmethod
    def among(arguments: Mapping[str, Any]) -> "Settings":
        return Settings(
            **{one.name: arguments[one.name] for one in dataclasses.fields(Settings) if one.name in arguments}
        )

    def checked(self, graph: Graph) -> "Settings":
        """With plain values, and relations by their full names."""
        check_model_name(self.model)
        self._check_numbers()
        self._check_options_suit_task()
        with_time_options(graph, inputs_of(graph), self.draws, self.window)
        if (task := self.edge_task(graph)) is not None:
            if self.model not in (EMBEDDING, "mlp"):
                check_ends_hear_each_other(graph, task)
        elif self.label_task(graph) is None:
            _check_labels(graph)
            self.check_patience(graph)
            self.fixed_time(graph)
        if self.aggregator not in (None, *_AGGREGATORS):
            raise InputError(f"Unknown aggregator {self.aggregator!r}. There are: {', '.join(_AGGREGATORS)}.")
        if self.aggregator is not None and self.model not in (AUTO, "sage"):
            raise InputError(f"`aggregator` belongs to the model sage, but the model is {self.model}.")
        features = self.features.split(",") if isinstance(self.features, str) else self.features
        if features is not None:
            inputs_of(graph, features := list(features))
        fanouts = None if self.fanouts is None else checked_fanouts(self.fanouts, graph.schema)
        if fanouts == []:
            raise InputError("`fanouts` needs at least one hop. For a model without the graph, pass --model=mlp.")
        return dataclasses.replace(self, features=features, fanouts=fanouts)

    def edge_task(self, graph: Graph) -> EdgeTask | None:
        if self.links is None and self.edge_labels is None:
            return None
        return EdgeTask.of(graph, self.links, self.edge_labels, self.split_edges, self.own_columns)

    def label_task(self, graph: Graph) -> LabelTask | None:
        if self.labels is None:
            return None
        return LabelTask.of(graph, self.labels, self.vertex_type, self.visible_until, self.task, self.date_format)

    def fixed_time(self, graph: Graph) -> int | None:
        return None if self.as_of is None else parse_time(self.as_of, "--as_of", graph.manifest)

    def inputs(self, graph: Graph) -> Inputs:
        inputs = with_time_options(graph, inputs_of(graph, self.features), self.draws, self.window)
        for table in inputs.vertex_types if inputs.time else ():
            table.learned_rows = 0  # They memorise the training period, and validate worse.
        if inputs.time and self.as_of is not None:
            inputs.time.at_own_time = False
        return inputs

    def check_patience(self, graph: Graph) -> None:
        if self.patience is not None and not (self.validate_every and (graph.splits.get("valid") or not graph.splits)):
            raise InputError("`patience` needs a `valid` split, and a `validate_every` above 0.")

    def _check_options_suit_task(self) -> None:
        def refuse(names: Sequence[str], reason: str) -> None:
            for name in names:
                if getattr(self, name) is not None:
                    raise InputError(f"--{name} {reason}.")

        if self.links is None:
            refuse(("scorer", "negatives", "hard_negatives", "k"), "goes with --links")
            if self.model == EMBEDDING:
                raise InputError(f"--model={EMBEDDING} goes with --links.")
        else:
            refuse(("class_weights", "degrees"), "does not go with --links")
        if self.links is None and self.edge_labels is None:
            refuse(("split_edges", "own_columns"), "goes with --links or --edge_labels")
        if self.labels is None:
            refuse(("vertex_type", "task", "date_format", "visible_until"), "goes with --labels")
        else:
            refuse(("links", "edge_labels"), "does not go with --labels")
        if any(seeds is not None for seeds in (self.labels, self.links, self.edge_labels)):
            refuse(("as_of",), "goes with the store's own labels on vertices. Other seeds have their own times")
        if self.scorer not in (None, *SCORER_NAMES):
            raise InputError(f"Unknown scorer {self.scorer!r}. There are: {', '.join(SCORER_NAMES)}.")

    def _check_numbers(self) -> None:
        for name in ("batch_size", "hidden", "epochs", "patience", "reuse_samples", "negatives", "k"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name))
        check_integer("validate_every", self.validate_every, 0)
        check_integer("hard_negatives", self.hard_negatives or 0, 0)
        if not isinstance(self.seed, numbers.Integral):
            raise InputError(f"`seed` must be an integer, but is {self.seed!r}.")
        if (self.learning_rate is not None and not self.learning_rate > 0) or not (self.l2 or 0) >= 0:
            raise InputError("`learning_rate` must be positive, and `l2` not negative.")
        if not 0 <= (self.dropout or 0) < 1:
            raise InputError(f"`dropout` must be at least 0 and below 1, but is {self.dropout}.")


def _check_labels(graph: Graph) -> None:
    if graph.manifest.seeds:
        raise InputError("`train` splits the edges itself. Pass it the store, with `links`, `edge_labels` or `labels`.")
    label_of(graph)
    if graph.splits and not graph.splits.get("train"):
        raise InputError(f"{graph.path} has no `train` split, but only {', '.join(graph.splits)}. Import it with one.")

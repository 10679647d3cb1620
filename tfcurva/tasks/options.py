"""The options that every task has: those of its model, and those of a question to that model."""

import dataclasses
import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.batching.fanouts import Fanouts, checked_fanouts
from tfcurva.batching.inputs import Inputs, inputs_of, with_time_options
from tfcurva.errors import InputError, check_integer
from tfcurva.models.registry import AUTO, check_model_name
from tfcurva.prepare.tables.id_lists import read_keys
from tfcurva.store.graph import Graph
from tfcurva.store.times import Moment, Span

Keys = Sequence[Any] | np.ndarray
_AGGREGATORS = ("mean", "meanpool", "maxpool", "gcn")


@dataclass(frozen=True)
class ModelOptions:
    """What shapes a model and its steps. Where one is None, the task's plan chooses it.

    Attributes:
        model: `auto`, `sage`, `gcn`, `gat`, `gatv2`, `relational`, `temporal`, `lightgcn`, `embedding`, `mlp`, or
            `package.module:Class`.
        model_options: For the constructor of the model's convolutions, such as `{"heads": 8}`.
        features: The columns or features to use. By default, all that can be inputs.
        fanouts: The neighbours to draw at each hop of training, such as `10,10`, or by relation as in
            `buys=5+knows=2,10`. -1 takes all. The model has a convolution for each hop.
        batch_size: The seeds in a step.
        hidden: The width of the hidden layers, and of learned rows.
        aggregator: How `sage` pools the neighbours: `mean`, `meanpool`, `maxpool` or `gcn`.
        residual: Whether each layer adds its input to its result.
        normalization: Whether each hidden layer applies layer normalisation.
        epochs: The most passes over the training seeds.
        learning_rate: The optimizer's rate at the first step.
        l2: The penalty on the weights.
        dropout: The rate on hidden rows.
        validate_every: Epochs between validations. 0 validates only at the end.
        patience: Stops after so many validations without a better score.
        reuse_samples: Epochs in a row that replay the same batches. A sweep then writes them only once.
        seed: Decides the first weights, the shuffles and the samples.
        draws: With times, `latest` (the default) or `uniform`.
        window: With times, the greatest age of an edge that is drawn, such as `30d`.
    """

    model: str = AUTO
    model_options: Mapping[str, Any] | None = None
    features: Sequence[str] | None = None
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
    validate_every: int = 1
    patience: int | None = None
    reuse_samples: int = 1
    seed: int = 0
    draws: str | None = None
    window: Span | None = None

    def checked(self, graph: Graph) -> "ModelOptions":
        """The same with plain values, and with relations by their full names."""
        check_model_name(self.model)
        self._check_numbers()
        if self.aggregator not in (None, *_AGGREGATORS):
            raise InputError(f"Unknown aggregator {self.aggregator!r}. There are: {', '.join(_AGGREGATORS)}.")
        if self.aggregator is not None and self.model not in (AUTO, "sage"):
            raise InputError(f"`aggregator` belongs to the model sage, but the model is {self.model}.")
        features = self.features.split(",") if isinstance(self.features, str) else self.features
        fanouts = None if self.fanouts is None else checked_fanouts(self.fanouts, graph.schema)
        if fanouts == []:
            raise InputError("`fanouts` needs at least one hop. For a model without the graph, pass --model=mlp.")
        plain = dataclasses.replace(self, features=None if features is None else list(features), fanouts=fanouts)
        plain.inputs(graph)
        return plain

    def inputs(self, graph: Graph, as_of: int | None = None) -> Inputs:
        inputs = with_time_options(graph, inputs_of(graph, self.features, as_of), self.draws, self.window)
        for table in inputs.vertex_types if inputs.time else ():
            table.learned_rows = 0  # They memorise the training period, and validate worse.
        return inputs

    def _check_numbers(self) -> None:
        check_counts(self, "batch_size", "hidden", "epochs", "patience", "reuse_samples")
        check_integer("validate_every", self.validate_every, 0)
        if not isinstance(self.seed, numbers.Integral):
            raise InputError(f"`seed` must be an integer, but is {self.seed!r}.")
        if (self.learning_rate is not None and not self.learning_rate > 0) or not (self.l2 or 0) >= 0:
            raise InputError("`learning_rate` must be positive, and `l2` not negative.")
        if not 0 <= (self.dropout or 0) < 1:
            raise InputError(f"`dropout` must be at least 0 and below 1, but is {self.dropout}.")


@dataclass(frozen=True)
class Sources:
    """Which vertices are to get an answer.

    Attributes:
        vertices: Your own ids, or a file of them: text, CSV, Parquet or `.npy`. By default, all vertices that the
            model can answer for.
        vertex_type: Whose ids those are, if types share ids.
        relation: Which relation to answer for, if the model predicts several.
        as_of: For a model with times, the time to answer for. By default just after all that the store has, or each
            vertex's own time if the model was trained so.
    """

    vertices: Keys | str | os.PathLike | None = None
    vertex_type: int | str | None = None
    relation: str | None = None
    as_of: Moment | None = None

    def keys(self) -> Any:
        return read_keys(Path(self.vertices)) if isinstance(self.vertices, (str, os.PathLike)) else self.vertices


@dataclass(frozen=True)
class Query(Sources):
    """Which subjects are to get an answer, and of what kind.

    Attributes:
        split: Answers for this split, in place of `vertices`.
        labels: A table of `id` and `time`, whose rows each get an answer for that time.
        pairs: For a model of links or of labels on edges, a table of `src` and `dst`. By default, a model of labels
            answers for every edge.
        embeddings: Gives the last hidden rows, in place of probabilities or values. A model of pairs gives the
            vertices' rows that its head takes.
    """

    split: str | None = None
    labels: str | os.PathLike | None = None
    pairs: str | os.PathLike | None = None
    embeddings: bool = False

    def __post_init__(self) -> None:
        if sum(choice is not None for choice in (self.vertices, self.split, self.labels)) > 1:
            raise InputError("Give --vertices or --split or --labels, but not several.")


def check_counts(options: Any, *names: str) -> None:
    """Those of these options that were given must be positive integers."""
    for name in names:
        if getattr(options, name) is not None:
            check_integer(name, getattr(options, name))

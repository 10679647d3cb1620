"""All that it takes to make a model again, as plain values. Needs no TensorFlow."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfcurva.batching.fanouts import scaled
from tfcurva.batching.summaries.figures import Summaries
from tfcurva.models.registry import DENSE_MODELS, TREE_MODELS


@dataclass
class PairHead:
    """What a model makes of a pair's two rows.

    Attributes:
        scorer: The name of the scorer of links, or None for labels on edges.
        negatives, hard_negatives: How many of each it trains with, in a batch.
        own_table, own_statistics: The configs for the columns of a pair's own edge, if it takes any.
        ranks_sources: Whether it also learns to tell each target's source from the negatives.
        query_l2: Adds so many times the squared length of both ends' queries (Zhang et al., 2020). Only stored
            runs have it, and go on training with it.
        reciprocal: Whether each relation has weights of its own for being asked from its targets' end.
        cubed_penalty: Adds so many times the cubes of a pair's rows and of its relation's (Lacroix et al., 2018).
    """

    num_relations: int
    scorer: str | None = None
    negatives: int = 0
    hard_negatives: int = 0
    own_table: dict[str, Any] | None = None
    own_statistics: dict[str, Any] = field(default_factory=dict)
    ranks_sources: bool = False
    query_l2: float = 0.0
    reciprocal: bool = False
    cubed_penalty: float = 0.0

    @property
    def first_turned_place(self) -> int:
        """What to add to a relation's place, to ask it from its targets' end."""
        return self.num_relations * self.reciprocal


@dataclass
class Architecture:
    """The settings from which a model is made. `run.json` and the saved model both hold them.

    Attributes:
        model: A name of the registry, or `package.module:Class`.
        fanouts: One convolution for each.
        inputs: The config of its `Inputs`.
        statistics: For `vertex_types` and for `relations`, the config of each table's `Statistics`.
        dropout, input_dropout: The rates on hidden rows, and on the encoded inputs.
        l2: Adds `l2 / 2` times the sum of the squared weights to the loss.
        learned_l2: Adds so many times the mean squared length of the learned rows that a batch uses.
        dense_layers: How many follow the convolutions. Without any, the last convolution gives the output.
        options: For the constructor of the convolutions, or of a user's model.
        output_scale, output_shift: The result is `scale * output + shift`, for targets in their own units.
        pairs: The config of its `PairHead`, if its seeds are pairs.
        neighborhood: The fanouts of every answer, whose draws are even. By default all neighbours where seeds can
            share their vertices' rows, and otherwise `fanouts`.
        summaries: The config of the `Summaries` that it takes, if any.
        added: The architecture of another model, which draws no neighbour, and whose outputs are added to its own.
    """

    model: str
    num_classes: int
    fanouts: list[Any]
    inputs: dict[str, Any]
    statistics: dict[str, list[Any]]
    hidden: int = 64
    dropout: float = 0.5
    input_dropout: float = 0.0
    l2: float = 0.0
    learned_l2: float = 0.0
    dense_layers: int = 0
    residual: bool = False
    normalization: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    output_scale: Any = 1.0
    output_shift: Any = 0.0
    pairs: dict[str, Any] | None = None
    neighborhood: list[Any] = field(default_factory=list)
    summaries: dict[str, Any] | None = None
    added: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if not self.neighborhood:
            self.neighborhood = [scaled(fanout, math.inf if self.shares_rows else 1) for fanout in self.fanouts]

    @property
    def shares_rows(self) -> bool:
        """Whether a vertex has the same row for every seed. Not so with times, nor where a pair hides its own edge."""
        return not self.inputs.get("time") and (self.pairs is None or self.pairs["scorer"] is not None)

    @property
    def is_on_seeds(self) -> bool:
        """Whether it is one of the models that take nothing but their seeds' columns and summaries."""
        return self.model in (*DENSE_MODELS, *TREE_MODELS)

    @property
    def taken_summaries(self) -> Summaries | None:
        """Its own or those of what is added to it, which are the same."""
        if self.summaries is None and self.added is not None:
            return Architecture(**self.added).taken_summaries
        return None if self.summaries is None else Summaries.from_config(self.summaries)

    @property
    def takes_labels(self) -> bool:
        return (summaries := self.taken_summaries) is not None and summaries.takes_labels

    def range_times(self, scale: float, shift: np.ndarray) -> list[Any]:
        """The `output_scale` and `output_shift` that make its outputs `scale * outputs + shift`."""
        return [(scale * np.array(self.output_scale)).tolist(), (scale * np.array(self.output_shift) + shift).tolist()]

    def to_config(self) -> dict[str, Any]:
        return dict(vars(self))

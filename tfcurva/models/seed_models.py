"""Models that draw no neighbour. They take each seed's own columns and, if they have any, its summaries."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcurva.batching.blocks import Blocks, TableRows
from tfcurva.batching.inputs import numbered, table_from
from tfcurva.errors import InputError
from tfcurva.layers.dense import RowDense
from tfcurva.layers.dropout import Dropout
from tfcurva.layers.labelled_model import features_of
from tfcurva.models.architecture import PairHead
from tfcurva.models.job_model import JobModel
from tfcurva.models.statistics import Statistics
from tfcurva.models.summary_scales import SummaryScales
from tfcurva.models.table_encoder import TableEncoder

_MOST_DEVIATIONS = 6.0


class SeedModel(JobModel):
    """Encodes the seeds' own columns: those of each end side by side, and then those of a pair's own edge.

    Attributes:
        own_width: The width of that row.
    """

    def __init__(self, architecture: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(architecture, **kwargs)
        plan, self.encoders, self._type_numbers = self.architecture, [], []
        tables = zip(numbered(self.batch_inputs.vertex_types), plan.statistics["vertex_types"], strict=True)
        for (number, table), statistics in (one for one in tables if one[0][1].has_values):
            self.encoders.append(TableEncoder(table, Statistics.from_config(statistics), 0, 0.0))
            self._type_numbers.append(number)
        self.own_width = sum(encoder.width for encoder in self.encoders)
        self._head = head = PairHead(**plan.pairs) if plan.pairs else None
        if head is not None:
            self.own_width = 2 * self.own_width + head.num_relations
        if head is not None and head.own_table:
            self.own_table = table_from(head.own_table)
            self.encoders.append(TableEncoder(self.own_table, Statistics.from_config(head.own_statistics), 0, 0.0))
            self.own_width += self.encoders[-1].width

    def _fix_categories(self, of_any_size: bool) -> None:
        """Gives a category a flag for each of its commonest values, and the rank of any, in place of learned rows."""
        for embedding in (one for encoder in self.encoders for one in (*encoder.categories, *encoder.codes)):
            table = np.eye(*embedding.table.shape, dtype=np.float32)
            if len(table) > embedding.width:
                table[:, -1] = np.arange(len(table))
            if of_any_size or len(table) == embedding.width:
                embedding.table.assign(table)
                embedding.trainable = False

    def own_rows(self, blocks: Blocks) -> tf.Tensor:
        seeds = blocks.seed_rows
        parts = [_of_seeds(encoder, blocks, number) for encoder, number in zip(self.encoders, self._type_numbers)]  # noqa: B905
        rows = tf.concat([tf.zeros([tf.size(seeds), 0]), *parts], 1)
        if self._head is not None:
            own_edges = [self.encoders[-1](blocks.pairs())] if self.own_table else []
            relations = tf.one_hot(blocks.pair_relations, self._head.num_relations)
            rows = tf.concat([*tf.split(rows, [tf.size(seeds) // 2] * 2), relations, *own_edges], 1)
        return tf.ensure_shape(rows, [None, self.own_width])

    def blocks_of(self, inputs: Any) -> Blocks:
        blocks = Blocks(features_of(inputs))
        if self.architecture.summaries and blocks.summaries is None:
            raise InputError("The model takes summaries. `tfcurva.batches(graph, model=model)` makes them.")
        return blocks


def _of_seeds(encoder: TableEncoder, blocks: Blocks, number: int | None) -> tf.Tensor:
    """Zeros for a seed of another type."""

    def encoded(rows: tf.Tensor) -> tf.Tensor:
        return encoder(
            TableRows(*(None if part is None else tf.gather(part, rows) for part in blocks.vertices(number)))
        )

    if number is None:
        return encoded(blocks.seed_rows)
    places = tf.where(tf.gather(blocks.types, blocks.seed_rows) == number)
    rows = encoded(tf.gather(blocks.type_rows, tf.gather_nd(blocks.seed_rows, places)))
    return tf.scatter_nd(places, rows, [tf.size(blocks.seed_rows, tf.int64), encoder.width])


@keras.saving.register_keras_serializable(package="tfcurva")
class DenseModel(SeedModel):
    """Dense layers. A summary comes in twice: in standard deviations, and tamed to something like its rank."""

    def __init__(self, architecture: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(architecture, **kwargs)
        plan, width = self.architecture, self.own_width
        if plan.summaries:
            scales = SummaryScales(**plan.statistics["summaries"][0])
            width += 2 * len(scales.measures) + len(scales.flagged)
        self.dropouts, self.dense_layers = [], []
        for depth in range(plan.dense_layers):
            units, activation = (plan.num_classes, None) if depth + 1 == plan.dense_layers else (plan.hidden, "relu")
            self.dropouts.append(Dropout(plan.dropout if depth else plan.input_dropout, dtype="float32"))
            self.dense_layers.append(RowDense(units, activation, dtype="float32"))
            self.dense_layers[-1].build((None, width))
            width = units
        self._fix_categories(of_any_size=False)  # Where flags lose nothing, they spare each step an update.
        self.built = True

    def call(self, inputs: Any, training: bool | None = None) -> tf.Tensor:
        return self.in_target_units(self._rows(inputs, len(self.dense_layers), training))

    def embed(self, inputs: Any) -> tf.Tensor:
        return self._rows(inputs, len(self.dense_layers) - 1, training=False)

    def penalties(self) -> list[tf.Tensor]:
        return self.weight_penalty(self.trainable_weights)

    def _rows(self, inputs: Any, depth: int, training: bool | None) -> tf.Tensor:
        blocks = self.blocks_of(inputs)
        rows = tf.concat([self.own_rows(blocks), *(self._summaries(blocks) if self.architecture.summaries else [])], 1)
        for dropout, layer in list(zip(self.dropouts, self.dense_layers, strict=True))[:depth]:
            rows = layer(dropout(rows, training=training), training=training)
        return rows

    def _summaries(self, blocks: Blocks) -> list[tf.Tensor]:
        scales = SummaryScales(**self.architecture.statistics["summaries"][0])
        medians, spreads, means, deviations = np.array(scales.measures, np.float32).T
        tamed = 2 * tf.nn.softsign((blocks.summaries - medians) / spreads)
        scaled = [tamed, tf.clip_by_value((blocks.summaries - means) / deviations, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)]
        flags = tf.gather(blocks.summary_missing, np.array(scales.flagged, np.int32), axis=1)
        return [*(part * (1 - blocks.summary_missing) for part in scaled), flags]


@keras.saving.register_keras_serializable(package="tfcurva")
class TreeModel(SeedModel):
    """A sum of decision trees, which models/boosting.py grows. All seeds descend all trees together, level by level.

    Its options are the numbers of `nodes` and of `trees`, and the greatest `depth`.

    Attributes:
        nodes: A row each for the nodes' inputs, thresholds, left and right children, and values. A leaf is its own
            child. An input is a column of `columns` and, if a missing value goes right, their number on top.
        trees: A row of their roots, and a row of the outputs that they add to.
    """

    def __init__(self, architecture: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(architecture, **kwargs)
        sizes = self.architecture.options
        self.nodes = self.add_weight((5, sizes["nodes"]), "zeros", dtype="float32", trainable=False, name="nodes")
        self.trees = self.add_weight((2, sizes["trees"]), "zeros", dtype="float32", trainable=False, name="trees")
        self._fix_categories(of_any_size=True)
        self.built = True

    def columns(self, inputs: Any) -> tf.Tensor:
        """What the trees decide by, with NaN for a missing summary."""
        blocks = self.blocks_of(inputs)
        summaries = (
            [tf.where(blocks.summary_missing > 0, np.nan, blocks.summaries)] if self.architecture.summaries else []
        )
        return tf.concat([self.own_rows(blocks), *summaries], 1)

    def call(self, inputs: Any, training: bool | None = None) -> tf.Tensor:
        columns = self.columns(inputs)
        choices = tf.concat([tf.where(tf.math.is_nan(columns), bound, columns) for bound in (-np.inf, np.inf)], 1)
        places, thresholds, lefts, rights, values = tf.unstack(tf.convert_to_tensor(self.nodes))
        roots, outputs = tf.unstack(tf.cast(self.trees, tf.int32))
        places, lefts, rights = (tf.cast(one, tf.int32) for one in (places, lefts, rights))
        flat, starts = tf.reshape(choices, [-1]), tf.range(tf.shape(choices)[0])[:, None] * choices.shape[1]
        at = roots + tf.zeros_like(starts)
        for _ in range(self.architecture.options["depth"]):
            goes_left = tf.gather(flat, starts + tf.gather(places, at)) <= tf.gather(thresholds, at)
            at = tf.where(goes_left, tf.gather(lefts, at), tf.gather(rights, at))
        return self.in_target_units(tf.gather(values, at) @ tf.one_hot(outputs, self.num_classes))

    def embed(self, inputs: Any) -> tf.Tensor:
        raise InputError("Trees have no hidden rows. `predict --embeddings` gives those of the run's network.")

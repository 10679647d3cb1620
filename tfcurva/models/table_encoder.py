"""Turns the stored columns of one vertex type or relation into rows that a convolution can take."""

import itertools
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcurva.batching.blocks import TableRows
from tfcurva.batching.inputs import Table
from tfcurva.errors import InputError
from tfcurva.layers.conv.fused_sage import Scaling
from tfcurva.layers.stored_embedding import StoredEmbedding
from tfcurva.models.statistics import Scaler, Statistics
from tfcurva.ops.scatter.reductions import take_rows
from tfcurva.store.manifest import NO_CATEGORY

_CATEGORY_WIDTH = 16
_EMBEDDING_SPREAD = 0.05
_ADVICE = "`tfcurva.batches(graph, model=model)` makes the batches that it takes."


class CategoryEmbedding(keras.layers.Layer):
    """From `(rows, slots)` values to the mean of their rows. All values outside `vocabulary` share one more row."""

    def __init__(self, vocabulary: list[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._rows = np.append(np.argsort(vocabulary), len(vocabulary)).astype(np.int32)
        self._sorted = np.append(np.sort(np.array(vocabulary, np.int64)), np.iinfo(np.int64).max)
        self.width = min(_CATEGORY_WIDTH, len(self._rows))
        initializer = keras.initializers.RandomNormal(stddev=_EMBEDDING_SPREAD)
        self.table = self.add_weight((len(self._rows), self.width), initializer, name="table")

    def call(self, values: tf.Tensor) -> tf.Tensor:
        places = tf.reshape(tf.searchsorted(self._sorted, tf.reshape(values, [-1])), tf.shape(values))
        rows = tf.where(tf.gather(self._sorted, places) == values, tf.gather(self._rows, places), self._rows[-1])
        embedded = take_rows(tf.convert_to_tensor(self.table), tf.reshape(rows, [-1]))
        embedded = tf.reshape(embedded, [tf.shape(values)[0], values.shape[1], self.width])
        if values.shape[1] == 1:
            return embedded[:, 0]
        is_repeat = tf.pad(values[:, 1:] == values[:, :-1], [[0, 0], [1, 0]])
        counted = tf.cast((values != NO_CATEGORY) & ~is_repeat, embedded.dtype)[..., None]
        return tf.reduce_sum(embedded * counted, 1) / tf.maximum(tf.reduce_sum(counted, 1), 1)


class TableEncoder(keras.layers.Layer):
    """Joins the scaled numbers, the missing flags, the categories' embeddings, the degrees, ages and learned rows.

    Attributes:
        width: The width of the result.
    """

    def __init__(
        self, table: Table, statistics: Statistics, learned_width: int, learned_l2: float, **kwargs: Any
    ) -> None:
        super().__init__(dtype="float32", **kwargs)  # Raw numbers may be too large for a narrower type.
        self.table, self.statistics = table, statistics
        self.categories = [CategoryEmbedding(values, dtype="float32") for values in statistics.vocabularies]
        self.codes = [CategoryEmbedding(values, dtype="float32") for _, values in statistics.codes]
        self._flagged = np.flatnonzero([column.flag is not None for column in table.numbers])
        self.learned: Any = None
        self._learned_l2, shape = learned_l2, (table.learned_rows, learned_width)
        if table.learned_rows and table.is_stored:
            self.learned = StoredEmbedding(*shape, dtype="float32")
        elif table.learned_rows:
            initializer = keras.initializers.RandomNormal(stddev=_EMBEDDING_SPREAD)
            self.learned = self.add_weight(shape, initializer, name="learned_rows")
        self.width = table.dense_width + len(self._flagged) + len(table.degree_relations)
        self.width += sum(embedding.width for embedding in (*self.categories, *self.codes))
        self.width += max(len(statistics.age_knots), 1) if table.has_ages else 0
        self.width += learned_width if table.learned_rows else 0

    @property
    def is_linear(self) -> bool:
        """Whether `call` does no more than to scale and shift `dense`, where no value is missing."""
        return not self.statistics.numbers.tamed and 0 < self.width == self.table.dense_width

    def linear_scaling(self, rows: TableRows) -> Scaling | None:
        """What `call` would do to these rows, if it is linear."""
        if not self.is_linear or rows.missing is not None:
            return None
        self._check(rows)
        scaler = self.statistics.numbers
        shift = -np.multiply(scaler.centre, scaler.scale)
        return Scaling(tf.constant(scaler.scale, tf.float32), tf.constant(shift, tf.float32))

    def call(self, rows: TableRows, training: bool | None = None) -> tf.Tensor:
        self._check(rows)
        parts = self._numbers(rows) if self.table.numbers else []
        bounds = itertools.accumulate((column.width for column in self.table.categories), initial=0)
        for embedding, (start, end) in zip(self.categories, itertools.pairwise(bounds), strict=True):
            parts.append(embedding(rows.sparse[:, start:end]))
        if self.table.degree_relations:
            parts.append(_scaled(tf.math.log1p(rows.degrees), self.statistics.degrees))
        if self.table.has_ages:
            parts.append(_encoded_ages(rows.ages, self.statistics.age_knots))
        if self.learned is not None:
            is_stored = self.table.is_stored
            parts.append(self.learned(rows.positions) if is_stored else tf.gather(self.learned.value, rows.positions))
            if rows.new_row is not None:
                parts[-1] = tf.concat([rows.new_row, parts[-1][1:]], 0)
            if training and self._learned_l2:
                num_rows = tf.cast(tf.maximum(tf.size(rows.positions), 1), tf.float32)
                self.add_loss(self._learned_l2 * tf.reduce_sum(tf.square(parts[-1])) / num_rows)
        return parts[0] if len(parts) == 1 else tf.concat(parts, 1)

    def _numbers(self, rows: TableRows) -> list[tf.Tensor]:
        widths = [column.width for column in self.table.numbers]
        numbers, missing = _scaled(rows.dense, self.statistics.numbers), rows.missing
        if missing is not None:
            column_of_place = np.repeat(np.arange(len(widths)), widths)[_tamed_last(self.statistics.numbers)]
            numbers = tf.where(tf.gather(missing, column_of_place, axis=1) > 0, 0.0, numbers)
        parts = [numbers]
        if len(self._flagged):
            none_missing = tf.zeros([tf.shape(numbers)[0], len(self._flagged)])
            parts.append(none_missing if missing is None else tf.gather(missing, self._flagged, axis=1))
        for embedding, (number, _) in zip(self.codes, self.statistics.codes, strict=True):
            place = sum(widths[:number])
            values = tf.cast(rows.dense[:, place : place + 1], tf.int64)
            if missing is not None:
                values = tf.where(missing[:, number : number + 1] > 0, tf.constant(NO_CATEGORY, tf.int64), values)
            parts.append(embedding(values))
        return parts

    def _check(self, rows: TableRows) -> None:
        wanted = {"dense": self.table.dense_width, "degrees": len(self.table.degree_relations)}
        wanted["sparse"] = sum(column.width for column in self.table.categories)
        for name, width in wanted.items():
            found = 0 if getattr(rows, name) is None else getattr(rows, name).shape[-1]
            if width and found != width:
                raise InputError(f"The model takes `{name}` of width {width}, but the batch has {found}. {_ADVICE}")
        if self.learned is not None and rows.positions is None:
            raise InputError(f"The model takes `positions`, which the batch lacks. {_ADVICE}")
        if self.table.has_ages and rows.ages is None:
            raise InputError(f"The model takes `elapsed`, which the batch lacks. {_ADVICE}")


def _encoded_ages(ages: tf.Tensor, knots: list[float]) -> tf.Tensor:
    """Whether there is a time, and then a ramp from each knot to the next, which falls from 1 to 0 with age."""
    has_time = tf.cast(ages >= 0, tf.float32)[:, None]
    logarithms = tf.math.log(tf.maximum(tf.cast(ages, tf.float32), 1))[:, None]
    ends, lengths = np.array(knots[1:], np.float32), np.diff(knots).astype(np.float32)
    return tf.concat([1 - has_time, has_time * tf.clip_by_value((ends - logarithms) / lengths, 0, 1)], 1)


def _is_identity(scaler: Scaler) -> bool:
    return not scaler.tamed and not any(scaler.centre) and all(scale == 1 for scale in scaler.scale)


def _tamed_last(scaler: Scaler) -> np.ndarray:
    """The order in which places come out, which spares the others the slow function."""
    return np.r_[np.setdiff1d(np.arange(len(scaler.centre)), scaler.tamed), scaler.tamed].astype(np.int32)


def _scaled(values: tf.Tensor, scaler: Scaler) -> tf.Tensor:
    if _is_identity(scaler):
        return values
    order = _tamed_last(scaler)
    if scaler.tamed:
        tamed = tf.asinh((tf.gather(values, scaler.tamed, axis=1) - scaler.origins) / scaler.knees)
        values = tf.concat([tf.gather(values, order[: -len(scaler.tamed)], axis=1), tamed], 1)
    centre, scale = (np.array(numbers, np.float32)[order] for numbers in (scaler.centre, scaler.scale))
    return (values - centre) * scale if centre.any() else values * scale

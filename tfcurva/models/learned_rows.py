"""A model's learned rows, whether they are a variable or a stored table."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfcurva.errors import InputError
from tfcurva.layers.stored_embedding import StoredEmbedding, stored_tables
from tfcurva.models.blend import new_model
from tfcurva.models.job_model import JobModel
from tfcurva.models.stack import ConvolutionStack
from tfcurva.store.columns import stretches
from tfcurva.store.memory import format_bytes, memory_bytes

_VALUES_AT_ONCE = 1 << 21
_BYTES_TO_EXPORT_VALUE = 12


class LearnedRows:
    """Reads and writes the learned rows of one vertex type. Call `finish` after `write`."""

    def __init__(self, table: Any) -> None:
        self.table, self._values = table, None if isinstance(table, StoredEmbedding) else table.numpy()
        self.count, self.width = (table.input_dim, table.output_dim) if self._values is None else table.shape

    def chunks(self) -> Iterator[np.ndarray]:
        step = max(_VALUES_AT_ONCE // self.width, 1)
        return (np.arange(*stretch) for stretch in stretches(0, self.count, step))

    def read(self, rows: np.ndarray) -> np.ndarray:
        return self.table.read(rows) if self._values is None else self._values[rows]

    def write(self, rows: np.ndarray, values: np.ndarray) -> None:
        if self._values is None:
            self.table.write(rows, values)
        else:
            self._values[rows] = values

    def finish(self) -> None:
        if self._values is not None:
            self.table.assign(self._values)

    def copy_to(self, other: "LearnedRows") -> None:
        if self._values is None and other._values is None:
            other.table.table.restore(self.table.table.snapshot())
            return
        for rows in self.chunks():
            other.write(rows, self.read(rows))
        other.finish()


def rows_in(table: Any, rows: np.ndarray) -> np.ndarray:
    """A few rows of a variable or a `StoredEmbedding`, without a copy of the rest."""
    return table.read(rows) if isinstance(table, StoredEmbedding) else tf.gather(table.value, rows).numpy()


def learned_tables(model: JobModel) -> dict[int, Any]:
    """The variable or `StoredEmbedding` of each vertex type that has learned rows, by the type's number."""
    if not isinstance(stack := model.vertex_model(), ConvolutionStack):
        return {}
    return {number: one.learned for number, one in enumerate(stack.encoder.vertex_encoders) if one.learned is not None}


def copy_other_weights(source: JobModel, target: JobModel) -> None:
    """Copies every weight but the learned rows."""

    def others(model: JobModel) -> list[Any]:
        own = {id(getattr(table, "anchor", table)) for table in learned_tables(model).values()}
        return [weight for weight in model.weights if id(weight) not in own]

    for old, new in zip(others(source), others(target), strict=True):
        new.assign(old)


def held_in_variables(model: JobModel) -> JobModel:
    """The same model without files, as a SavedModel needs it."""
    size = sum(_BYTES_TO_EXPORT_VALUE * table.input_dim * table.output_dim for table in stored_tables(model))
    if not size:
        return model
    if size > memory_bytes(None):
        raise InputError(
            f"A SavedModel holds its learned rows in memory, and making this one takes {format_bytes(size)}. Export it "
            "as .keras, or write the rows with `predict --embeddings`."
        )
    inputs = dataclasses.replace(
        model.batch_inputs,
        vertex_types=[dataclasses.replace(table, is_stored=False) for table in model.batch_inputs.vertex_types],
    )
    held = new_model(dataclasses.replace(model.architecture, inputs=inputs.to_config()))
    copy_other_weights(model, held)
    for number, table in learned_tables(model).items():
        LearnedRows(table).copy_to(LearnedRows(learned_tables(held)[number]))
    return held

"""An embedding table that may be far larger than memory."""

import os
import random
import uuid
import weakref
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import keras
import numpy as np
import tensorflow as tf
from keras.src.backend.common.global_state import get_global_attribute

from tfcurva.errors import InputError, check_integer
from tfcurva.kernels import _engine
from tfcurva.layers import saved_rows
from tfcurva.ops.gradients import with_own_gradient
from tfcurva.ops.library import kernels
from tfcurva.ops.placement import lacks_kernels
from tfcurva.ops.tables import open_table, scratch_folder

_FIRST_SPREAD = 0.05
_BATCHES_AHEAD = 3


@keras.saving.register_keras_serializable(package="tfcurva")
class StoredEmbedding(keras.layers.Layer):
    """Looks up a row for each integer. The rows lie in files behind a cache, or in memory if they all fit.

    The rows train themselves by row-wise Adagrad whenever a gradient passes through the layer, whatever the model's
    optimizer is. No result depends on `memory`. It runs in one process, without XLA. Its files close
    when the layer is garbage-collected. The rows go wherever Keras takes a model's weights: into `save`,
    `save_weights` and `get_weights`.

    Args:
        input_dim, output_dim: The number of rows, and their width.
        memory: The most to hold, such as `"2GiB"`. It must cover 4 bytes a row. By default, half of what is free.
        scratch: The folder for its files, which have no names and go with the layer. By default, the current one.
        learning_rate: How far a row's first step moves it.
        seed: Decides the first values. By default, it follows `keras.utils.set_random_seed`.

    Attributes:
        rate: Gives the learning rate of each step. Replace it to follow a schedule.
    """

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        *,
        memory: str | int | None = None,
        scratch: str | os.PathLike | None = None,
        learning_rate: float = 0.1,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.input_dim, self.output_dim = check_integer("input_dim", input_dim), check_integer("output_dim", output_dim)
        self.memory, self.scratch, self.learning_rate = memory, scratch, learning_rate
        self.rate: Callable[[], Any] = lambda: learning_rate
        seed = random.getrandbits(63) if seed is None else seed % (1 << 64)
        self._shape = _engine.TableShape(input_dim, output_dim, seed, _FIRST_SPREAD)
        self._table_name, self._native = uuid.uuid4().hex, None
        self._awaited: str | None = None  # Its path in a file whose weights are loaded, until its rows are too.
        with keras.name_scope(self.name):
            self.anchor = _Anchor(self)
        self.supports_jit, self.built = False, True

    @property
    def table(self) -> Any:
        """The native table. It opens on first use, so `memory` and `scratch` can be set until then."""
        if self._awaited is not None:
            raise InputError(
                f"The weights that were loaded into the StoredEmbedding {self.name} lack its rows, as those of "
                "`save_weights` in an earlier release do. Load the model's .keras file instead."
            )
        return self._opened()

    def get_config(self) -> dict[str, Any]:
        if get_global_attribute("use_legacy_config"):
            raise InputError("Keras's legacy .h5 format would lose the rows of a StoredEmbedding. Save as .keras.")
        names = ("input_dim", "output_dim", "memory", "learning_rate")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}

    def call(self, inputs: Any) -> tf.Tensor:
        if lacks_kernels() or tf.distribute.has_strategy():
            raise InputError(
                "A StoredEmbedding lies in this process's files, so it cannot run under XLA or a distribution "
                "strategy, or in a SavedModel. Save the model as .keras, or take the rows out with `read`."
            )
        name, rows = self._open_name(), tf.reshape(tf.cast(inputs, tf.int64), [-1])

        def look_up(anchor: tf.Tensor) -> tuple[tf.Tensor, Callable]:
            def step(gradients: tf.Tensor) -> tf.Tensor:
                distinct, places = tf.unique(rows)
                sums = tf.math.unsorted_segment_sum(tf.convert_to_tensor(gradients), places, tf.size(distinct))
                stepped = kernels.tfcurva_step_rows(name, distinct, sums, tf.cast(self.rate(), tf.float32))
                with tf.control_dependencies([stepped]):
                    return tf.identity(tf.zeros_like(anchor))

            return tf.ensure_shape(kernels.tfcurva_read_rows(name, rows), [None, self.output_dim]), step

        anchor = tf.convert_to_tensor(self.anchor)
        values = with_own_gradient(look_up, anchor if self.trainable else tf.stop_gradient(anchor))
        values = tf.reshape(values, tf.concat([tf.shape(inputs), [self.output_dim]], 0))
        return tf.cast(tf.ensure_shape(values, self.compute_output_shape(inputs.shape)), self.compute_dtype)

    def compute_output_shape(self, input_shape: Any) -> tuple:
        return (*input_shape, self.output_dim)

    def read_ahead(
        self, dataset: tf.data.Dataset, rows_of: Callable[..., tf.Tensor], *, queues: bool = True
    ) -> tf.data.Dataset:
        """Makes a dataset load each batch's rows while earlier batches train. `rows_of` finds them in a batch.

        Where several tables read ahead of one dataset, only the last needs to queue batches.
        """

        def expect(*batch: Any) -> Any:
            rows = tf.cast(rows_of(*batch), tf.int64)
            with tf.control_dependencies([kernels.tfcurva_expect_rows(self._open_name(), rows)]):
                return tf.nest.map_structure(tf.identity, batch if len(batch) > 1 else batch[0])

        return dataset.map(expect).prefetch(_BATCHES_AHEAD) if queues else dataset.map(expect)

    def read(self, rows: Any) -> np.ndarray:
        return self.table.read(np.ascontiguousarray(rows, np.int64).reshape(-1))

    def write(self, rows: Any, values: Any) -> None:
        """Sets these rows, and clears their optimizer state."""
        self.table.write(np.ascontiguousarray(rows, np.int64), np.ascontiguousarray(values, np.float32))

    def restore(self, snapshot: Any) -> None:
        self._opened().restore(snapshot)
        self._awaited = None

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        saved_rows.save(self.table.snapshot(), store, self._folder)

    def load_own_variables(self, store: Any) -> None:
        self.anchor.assign(store["0"])
        archive, path = saved_rows.place_of(store)
        if files := saved_rows.files_in_weights(store):
            self.restore(saved_rows.copied(files, scratch_folder(self.scratch)))
        elif not (archive and self._load_rows(archive, path)):
            self._awaited = path

    def load_awaited_rows(self, archive: zipfile.ZipFile) -> None:
        """Takes the rows from the archive whose weights were loaded, unless it has them already."""
        if self._awaited is not None:
            self._load_rows(archive, self._awaited)

    def load_assets(self, dir_path: str | None) -> None:
        """Keras's own `load_model` shows a layer no archive, but only the folder into which it has unpacked that."""
        if dir_path and self._awaited is not None and Path(dir_path, f"{saved_rows.PREFIX}.places").exists():
            self.restore(_engine.Snapshot(os.fsencode(Path(dir_path, saved_rows.PREFIX))))

    def _load_rows(self, archive: zipfile.ZipFile, path: str) -> bool:
        """Returns whether the archive has them."""
        if files := saved_rows.files_in_archive(archive, path):
            self.restore(saved_rows.copied(files, scratch_folder(self.scratch, Path(archive.filename or "").parent)))
        return bool(files)

    def _opened(self) -> Any:
        if self._native is None:
            self._folder = scratch_folder(self.scratch)
            self._native = open_table(self._table_name, self._shape, self.memory, self._folder)
        return self._native

    @tf.autograph.experimental.do_not_convert
    def _open_name(self) -> str:
        _ = self.table
        return self._table_name


class WithRows(np.ndarray):
    """A table's entry in what `get_weights` gives. It holds the rows as a snapshot, which shares the table's files."""

    snapshot: Any

    @staticmethod
    def of(value: Any, snapshot: Any) -> "WithRows":
        entry = np.asarray(value).view(WithRows)
        entry.snapshot = snapshot
        return entry

    def __array_finalize__(self, original: Any) -> None:
        self.snapshot = getattr(original, "snapshot", None)

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise InputError("A pickle of `get_weights` would lose the rows of a StoredEmbedding. Use `save_weights`.")


class _Anchor(keras.Variable):
    """Stands for the rows among a model's weights. TensorFlow computes no gradient that leads to no variable.

    Any model's `get_weights` and `set_weights` call these two methods, and none of its layers'.
    """

    def __init__(self, layer: StoredEmbedding) -> None:
        super().__init__("zeros", (), "float32", autocast=False, name="anchor")
        self._layer = weakref.proxy(layer)

    def numpy(self) -> WithRows:
        return WithRows.of(super().numpy(), self._layer.table.snapshot())

    def assign(self, value: Any) -> Any:
        if isinstance(value, WithRows):
            self._layer.restore(value.snapshot)
        return super().assign(value)


def stored_tables(model: keras.Layer) -> list[StoredEmbedding]:
    return [layer for layer in model._flatten_layers() if isinstance(layer, StoredEmbedding)]

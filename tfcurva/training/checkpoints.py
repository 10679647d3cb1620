"""The checkpoints of a `model_dir`: `ckpt-0005` holds the state after five epochs."""

import re
from pathlib import Path

import keras
import tensorflow as tf

from tfcurva.errors import InputError


class Checkpoints:
    """Variables are saved as plain lists, so the files do not depend on how Keras nests its objects."""

    def __init__(self, model_dir: Path) -> None:
        self._folder = model_dir

    def epochs(self) -> list[int]:
        """Those that have a checkpoint, ascending. TensorFlow writes the index last, so each is whole."""
        matches = (re.fullmatch(r"ckpt-(\d+)\.index", path.name) for path in self._folder.glob("ckpt-*.index"))
        return sorted(int(match[1]) for match in matches if match)

    def save(self, epoch: int, model: keras.Model, optimizer: keras.Optimizer, keep: int) -> None:
        state = {"weights": model.weights, _optimizer_key(optimizer): optimizer.variables}
        _checkpoint(state).write(self._prefix(epoch))
        for old in self.epochs()[:-keep]:
            for path in sorted(self._folder.glob(f"{Path(self._prefix(old)).name}.*"), reverse=True):
                path.unlink()
        tf.compat.v1.train.update_checkpoint_state(str(self._folder), Path(self._prefix(epoch)).name)

    def restore(self, epoch: int, model: keras.Model, optimizer: keras.Optimizer | None) -> None:
        """The model must be built. An optimizer of another kind than the saved one starts afresh."""
        prefix = self._prefix(epoch)
        try:
            saved = dict(tf.train.list_variables(prefix))
            shapes = _shapes_under("weights", saved)
            if shapes != (wanted := [list(weight.shape) for weight in model.weights]):
                raise InputError(
                    f"{prefix} is of another model: its weights have the shapes {shapes}, and this model's have "
                    f"{wanted}. Choose another `model_dir`."
                )
            state = {"weights": model.weights}
            if optimizer and _shapes_under(_optimizer_key(optimizer), saved):
                state[_optimizer_key(optimizer)] = optimizer.variables
            _checkpoint(state).read(prefix).expect_partial()
        except tf.errors.OpError as error:
            raise InputError(f"{prefix} is damaged: {error.message}. Delete its files to go back one.") from None

    def _prefix(self, epoch: int) -> str:
        return str(self._folder / f"ckpt-{epoch:04d}")


def _optimizer_key(optimizer: keras.Optimizer) -> str:
    return f"optimizer_{type(optimizer).__name__}_{len(optimizer.variables)}"


def _checkpoint(state: dict[str, list[keras.Variable]]) -> tf.train.Checkpoint:
    return tf.train.Checkpoint(**{key: [variable.value for variable in variables] for key, variables in state.items()})


def _shapes_under(key: str, saved: dict[str, list[int]]) -> list[list[int]]:
    names = sorted((name for name in saved if name.startswith(f"{key}/")), key=lambda name: int(name.split("/")[1]))
    return [list(saved[name]) for name in names]

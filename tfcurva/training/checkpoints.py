"""The checkpoints of a `model_dir`. docs/internals/run-format.md has the format."""

import contextlib
import dataclasses
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.distribute.sharded_variable import ShardedVariable

from tfcurva.errors import InputError, StoreError
from tfcurva.kernels import _engine
from tfcurva.layers.stored_embedding import stored_tables
from tfcurva.migrations import upgraded_settings
from tfcurva.store.directory import write_json
from tfcurva.store.syncing import sync
from tfcurva.training.optimizers import state_name

ROWS = "rows"  # The group of a model's stored tables.
POINTER_FILE = "checkpoint"  # For `tf.train.latest_checkpoint`.
_VERSION = 1
_PART = r"((input\d+\.)?(index|data-\d+-of-\d+)|(best\d+_)?rows\d+\..+)"  # What follows a prefix and its dot.
_SHARD = re.compile(r"(.*embeddings)_shard\d+(.*)")
# What TensorFlow raises on a file that is cut short or changed.
READ_ERRORS = (tf.errors.OpError, ValueError, RuntimeError, IndexError, AssertionError)


@dataclass
class RunState:
    """How far a run has come. A checkpoint saves this beside the tensors."""

    seed: int = 0
    epoch: int = 0  # The epochs that are complete.
    batch: int = 0  # The steps taken in the next epoch.
    step: int = 0
    last_epoch: int = 0
    finished: bool = False
    graph: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # What must stay the same if the run is interrupted.
    history: list[dict[str, Any]] = field(default_factory=list)
    metrics: list[Any] = field(default_factory=list)
    stoppers: list[dict[str, Any]] = field(default_factory=list)
    serial: int = 0
    version: int = _VERSION


@dataclass
class Checkpoint:
    """TensorFlow's files under `prefix`. They count once `prefix.json` is there, which is written last."""

    prefix: Path
    state: RunState

    @staticmethod
    def read(prefix: Path) -> "Checkpoint":
        with _reading(prefix, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            body = json.loads(Path(f"{prefix}.json").read_bytes())
            if body["version"] > _VERSION:
                raise InputError(f"A newer release wrote {prefix}. Upgrade tfcurva.")
            return Checkpoint(prefix, RunState(**body | {"settings": upgraded_settings(body["settings"])}))

    def restore(self, model: keras.Model, optimizer: keras.Optimizer | None = None) -> None:
        """Loads the saved values into a built model. An optimizer of another kind than the saved one starts afresh."""
        shapes, wanted = self.shapes("weights"), [list(weight.shape) for weight in _as_saved(model.weights)]
        if shapes != wanted:
            raise InputError(
                f"{self.prefix} is of another model: its weights have the shapes {shapes}, and this model's have "
                f"{wanted}. Choose another `model_dir`."
            )
        groups = variables_of(model, optimizer).items()
        self.fill({name: variables for name, variables in groups if len(self.shapes(name)) == len(variables)})
        tables = stored_tables(model)
        for layer, snapshot in zip(tables, self.snapshots(ROWS, len(tables)), strict=True):
            with _reading(self.prefix, StoreError):
                layer.table.restore(snapshot)

    def snapshots(self, group: str, count: int) -> list[Any]:
        """Opens the saved rows of a group's stored tables."""
        with _reading(self.prefix, OSError):
            return [_engine.Snapshot(self._table_prefix(group, number)) for number in range(count)]

    def has_rows(self, group: str) -> bool:
        return any(path.name.startswith(f"{self.prefix.name}.{group}") for path in self._files())

    def shapes(self, group: str) -> list[list[int]]:
        with _reading(self.prefix, *READ_ERRORS), literal_path(self.prefix) as prefix:
            saved = dict(tf.train.list_variables(prefix))
        names = [name for name in saved if name.startswith(f"{group}/")]
        return [list(saved[name]) for name in sorted(names, key=lambda name: int(name.split("/")[1]))]

    def fill(self, groups: dict[str, list[tf.Variable]]) -> None:
        with _reading(self.prefix, *READ_ERRORS), literal_path(self.prefix) as prefix:
            tf.train.Checkpoint(**groups).read(prefix, _through_this_process()).expect_partial()

    def write(self, groups: dict[str, list[tf.Variable]], snapshots: dict[str, list[Any]]) -> None:
        for group, listed in snapshots.items():
            for number, snapshot in enumerate(listed):
                snapshot.save(self._table_prefix(group, number))
        with literal_path(self.prefix) as prefix:
            tf.train.Checkpoint(**groups).write(prefix, _through_this_process())
        for path in self._files():
            sync(path)
        write_json(Path(f"{self.prefix}.json"), dataclasses.asdict(self.state))

    def input_prefix(self, task_id: int) -> str:
        """Names the files that hold one worker's position in its dataset."""
        return f"{self.prefix}.input{task_id}"

    def copy_to(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for path in self._files():
            share_file(path, folder / path.name)
        write_json(folder / f"{self.prefix.name}.json", dataclasses.asdict(self.state))

    def delete(self) -> None:
        Path(f"{self.prefix}.json").unlink(missing_ok=True)
        for path in self._files():
            path.unlink()

    def _table_prefix(self, group: str, number: int) -> bytes:
        return os.fsencode(f"{self.prefix}.{group}{number}")

    def _files(self) -> list[Path]:
        own = re.compile(rf"{re.escape(self.prefix.name)}\.{_PART}")
        return [path for path in self.prefix.parent.iterdir() if own.fullmatch(path.name)]


def is_checkpoint_file(path: Path) -> bool:
    """Whether it is part of a checkpoint, even of one that is damaged or was never written to its end."""
    return re.fullmatch(rf"ckpt-\d+(-\d+)?b*\.(json|{_PART})", path.name) is not None


def share_file(source: Path, target: Path) -> None:
    """Gives a file that never changes a second name."""
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:  # Another file system, or one without links.
        sync(Path(shutil.copy(source, target)))


def list_checkpoints(folder: Path) -> list[Checkpoint]:
    """Lists the checkpoints that were written to their end, oldest first."""
    found = []
    for path in folder.glob("ckpt-*.json"):
        with contextlib.suppress(FileNotFoundError):  # A running training has just pruned it.
            found.append(Checkpoint.read(path.with_suffix("")))
    return sorted(found, key=lambda checkpoint: checkpoint.state.serial)


def latest_checkpoint(folder: Path) -> Checkpoint | None:
    return next(reversed(list_checkpoints(folder)), None)


def variables_of(model: keras.Model, optimizer: keras.Optimizer | None) -> dict[str, list[tf.Variable]]:
    """Groups the variables in plain lists, so that the files do not depend on how Keras nests its objects."""
    groups = {"weights": model.weights}
    if optimizer is not None:
        weights = set(map(id, model.weights))
        groups["seeds"] = [variable for variable in model.variables if id(variable) not in weights]
        groups[f"optimizer_{state_name(optimizer)}"] = optimizer.variables
    return {name: _as_saved(variables) for name, variables in groups.items()}


def _as_saved(variables: Sequence[keras.Variable]) -> list[Any]:
    """Joins the shards of each embedding table, so that a checkpoint does not depend on their number."""
    groups: dict[Any, list[tf.Variable]] = {}
    for variable in variables:
        shard = _SHARD.fullmatch(variable.path)
        groups.setdefault(shard.groups() if shard else id(variable), []).append(variable.value)
    return [group[0] if len(group) == 1 else ShardedVariable(group) for group in groups.values()]


@contextlib.contextmanager
def literal_path(path: Path) -> Iterator[str]:
    """Gives a name for the path that TensorFlow cannot mistake for a pattern or a URL."""
    if not re.search(r"[][*?\\:]", str(path.absolute().parent)):
        yield str(path)
        return
    descriptor = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}/{path.name}"
    finally:
        os.close(descriptor)


def _through_this_process() -> tf.train.CheckpointOptions:
    """Has this process read and write the files, so that parameter servers need not see `model_dir`."""
    return tf.train.CheckpointOptions(experimental_io_device=tf.constant("").device)


@contextlib.contextmanager
def _reading(prefix: Path, *errors: type[Exception]) -> Iterator[None]:
    """Reports any of these errors as a damaged checkpoint."""
    try:
        yield
    except errors as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).strip().rstrip(".")[-300:]
        raise InputError(f"{prefix} is damaged: {cause}. Delete {prefix.name}.* to go back one checkpoint.") from None

"""Follows a running training, and keeps copies of its best checkpoints."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError, check_integer
from tfcurva.store.directory import write_json
from tfcurva.training.checkpoints import Checkpoint, latest_checkpoint, list_checkpoints

WATCH_TIMEOUT = 3600.0
POLL_SECONDS = 0.2
Result = Mapping[str, Any]


def _has_lower_loss(best: Result, current: Result) -> bool:
    return current["loss"] < best["loss"]


class BestCheckpointsExporter:
    """Copies a checkpoint to `model_dir/export/NAME` whenever `compare_fn(best, current)` holds of the results.

    It keeps the first `max_to_keep` by `sort_metric`, which is ascending unless `sort_reverse`. `results.json`
    lists them in that order, and the folder serves as a `model_dir`.
    """

    def __init__(
        self,
        name: str = "best_checkpoints",
        compare_fn: Callable[[Result, Result], bool] = _has_lower_loss,
        max_to_keep: int = 5,
        sort_metric: str = "loss",
        sort_reverse: bool = False,
    ) -> None:
        self.name, self._compare, self._keep = name, compare_fn, check_integer("max_to_keep", max_to_keep)
        self._sort_metric, self._sort_reverse = sort_metric, sort_reverse

    def export(self, checkpoint_path: str | os.PathLike, result: Result) -> None:
        checkpoint = Checkpoint.read(Path(checkpoint_path))
        folder = checkpoint.prefix.parent / "export" / self.name
        file = folder / "results.json"
        kept = json.loads(file.read_bytes()) if file.exists() else []
        if self._sort_metric not in result:
            raise InputError(f"`sort_metric` is {self._sort_metric!r}, but the results have {', '.join(result)}.")
        if kept and not self._compare(kept[0], result):
            return
        checkpoint.copy_to(folder)
        name = checkpoint.prefix.name
        kept = [{**result, "checkpoint": name}, *(entry for entry in kept if entry["checkpoint"] != name)]
        kept = sorted(kept, key=lambda entry: entry[self._sort_metric], reverse=self._sort_reverse)[: self._keep]
        write_json(file, kept)
        for copy in list_checkpoints(folder):
            if all(entry["checkpoint"] != copy.prefix.name for entry in kept):
                copy.delete()


def follow(
    model_dir: Path,
    score: Callable[[Checkpoint], Result],
    timeout: float,
    newest: Callable[[Path], Checkpoint | None] = latest_checkpoint,
) -> Iterator[Result]:
    """Scores the newest checkpoint whenever there is a new one, up to the run's last."""
    seen, deadline = -1, time.monotonic() + timeout
    while True:
        checkpoint = newest(model_dir)
        if checkpoint is None or checkpoint.state.serial == seen:
            if time.monotonic() > deadline:
                raise InputError(f"{model_dir} got no new checkpoint in {timeout:g} s. Is its training still running?")
            time.sleep(POLL_SECONDS)
            continue
        try:
            yield score(checkpoint)
        except (InputError, FileNotFoundError):
            if Path(f"{checkpoint.prefix}.json").exists():  # Otherwise training pruned it meanwhile.
                raise
        if checkpoint.state.finished:
            return
        seen, deadline = checkpoint.state.serial, time.monotonic() + timeout

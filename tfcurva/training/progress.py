"""Progress on stderr, which leaves stdout to results."""

import contextlib
import math
import sys
import time
from typing import Any

import keras
import tensorflow as tf
from tqdm import tqdm

from tfcurva.store.graph import Graph
from tfcurva.store.memory import format_bytes

_LEAST_SHOWN_BYTES = 1 << 20


def tell(text: str) -> None:
    """A line for the user. Nobody may be listening, and that is no reason to stop."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):
            tqdm.write(text, sys.stderr)


class Progress(keras.callbacks.Callback):
    """A bar over the whole run, or only lines. An epoch's line gives its time and its logs.

    Args:
        bar: Whether to draw the bar, on a terminal. With it, an epoch within a second of the last line gets none.
        log_steps, log_max_times_per_epoch: How often the bar's metrics change.
        gpu_status: Whether each line also gives every GPU's peak memory.
        graph: If given, an epoch that read from disk also tells what it moved, and how long the model waited.
    """

    def __init__(
        self,
        bar: bool = True,
        log_steps: int = 10,
        log_max_times_per_epoch: int = 100,
        gpu_status: bool = False,
        graph: Graph | None = None,
    ) -> None:
        super().__init__()
        self._draws_bar, self._gpu_status = bar, gpu_status
        self._log_steps, self._log_max_times = max(log_steps, 1), max(log_max_times_per_epoch, 1)
        self._bar: tqdm | None = None
        self._graph = graph
        self._stats_before: dict[str, float] = {}
        self._epoch_start = self._last_line = 0.0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch_start = time.monotonic()
        self._stats_before = self._graph.stats() if self._graph else {}
        if self._draws_bar and self._bar is None and _is_terminal():
            steps = self.params["steps"]
            self._log_steps = max(self._log_steps, math.ceil((steps or 0) / self._log_max_times))
            self._bar = tqdm(
                desc="training",
                total=steps and steps * (self.params["epochs"] - epoch),
                unit="batch",
                mininterval=0.2,
            )

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self._bar is not None:
            if batch % self._log_steps == 0:
                self._bar.set_postfix(logs, refresh=False)
            self._bar.update()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        now = time.monotonic()
        if self._draws_bar and now - self._last_line < 1 and epoch + 1 < self.params["epochs"]:
            return
        self._last_line = now
        fields = [
            f"{name} {value:.4f}" if isinstance(value, float) else f"{name} {value}"
            for name, value in logs.items()
            if value is not None and name != "seconds"
        ]
        stats = self._graph.stats() if self._graph else {}
        gain = {name: value - self._stats_before[name] for name, value in stats.items()}
        if gain.get("bytes_read", 0) >= _LEAST_SHOWN_BYTES:
            fields.append(
                f"read {format_bytes(gain['bytes_read'])}, wrote {format_bytes(gain['bytes_written'])}, "
                f"cache hits {gain['feature_rows_cached'] / max(gain['feature_rows'], 1):.0%}, "
                f"waited {gain['wait_seconds']:.2f} s"
            )
        for gpu in tf.config.list_logical_devices("GPU") if self._gpu_status else ():
            fields.append(f"{gpu.name} {format_bytes(tf.config.experimental.get_memory_info(gpu.name)['peak'])}")
        heading = f"epoch {epoch + 1}/{self.params['epochs']}: {now - self._epoch_start:.2f} s"
        tell(", ".join([heading, *fields]))

    def on_train_end(self, logs: Any = None) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None


def _is_terminal() -> bool:
    return sys.stderr is not None and not sys.stderr.closed and (sys.stderr.isatty() or "ipykernel" in sys.modules)


class EpochClock(keras.callbacks.Callback):
    """Logs each epoch's wall time as `seconds`. The first one's starts when the clock is made."""

    def __init__(self) -> None:
        super().__init__()
        self._start = time.monotonic()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        now = time.monotonic()
        logs["seconds"], self._start = now - self._start, now

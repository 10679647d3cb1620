"""How every side's training is timed and scored. It needs psutil alone, so each peer's environment can import it."""

import itertools
import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

JOB = json.loads(sys.argv[1])
GOAL_ACCURACY, DROPOUT, LEARNING_RATE = 0.94, 0.5, 0.01
VALID_BATCHES, TEST_BATCHES = 5, 10  # Each side scores the same first vertices of those splits.
_STEPS_BETWEEN_COPIES, _MOST_COPIES = 5, 20  # The copies count in the peak.


class Clock:
    """It starts after the imports and before the graph is opened. Scoring waits until the timed steps are over.

    Args:
        copy_weights: Gives a copy of the model's weights.
    """

    def __init__(self, copy_weights: Callable[[], Any]) -> None:
        self.steps = 0
        self._copy_weights, self._copies = copy_weights, []
        self._start = self._totals()

    def read(self) -> dict[str, float]:
        return {name: value - self._start[name] for name, value in self._totals().items()}

    def count_step(self) -> None:
        self.steps += 1
        if self.steps % _STEPS_BETWEEN_COPIES == 0 and len(self._copies) < _MOST_COPIES:
            self._copies.append((self.read()["seconds"], self._copy_weights()))

    def report(self, timings: dict[str, Any], accuracy: Callable[[Any, str], float]) -> None:
        """Prints the result. `accuracy(weights, split)` scores a copy of the weights."""
        # ru_maxrss would start from the peak of the process that started this one.
        peak_bytes = 1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])
        test_accuracy = accuracy(self._copy_weights(), "test")
        copies = [] if "negatives" in JOB else self._copies  # Links have no such goal.
        good = (seconds for seconds, weights in copies if accuracy(weights, "valid") >= GOAL_ACCURACY)
        scores = {"test_accuracy": test_accuracy, "seconds_to_goal": next(good, None), "steps": self.steps}
        print(json.dumps({**timings, **scores, "peak_bytes": peak_bytes}))

    @staticmethod
    def _totals() -> dict[str, float]:
        io = psutil.Process().io_counters()
        times = {"seconds": time.perf_counter(), "cpu_seconds": time.process_time()}
        return {**times, "read_bytes": io.read_bytes, "written_bytes": io.write_bytes}


def by_epoch(marks: list[dict[str, float]]) -> dict[str, Any]:
    """From the totals at each epoch's end, what the first and each later one took."""
    later = [{key: end[key] - start[key] for key in end} for start, end in itertools.pairwise(marks)]
    return {"first": marks[0], "later": later}


def held_out(ids: Any, split: str) -> Any:
    return ids[: JOB["batch_size"] * (VALID_BATCHES if split == "valid" else TEST_BATCHES)]

"""The job of a sampling runner, and the loop that times its cases."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

JOB = json.loads(sys.argv[1])
FANOUTS, WALK_STEPS, P, Q = [10, 10], 20, 0.5, 2.0
_SEEDS = {"neighbours": 1024, "walks": 16_384}


def time_cases(cases: dict[str, Callable[[Any], Any]], convert: Callable[[np.ndarray], Any]) -> None:
    """Each case maps distinct seeds to a sample. Prints the median seconds of a call."""
    random, seconds = np.random.default_rng(0), {}
    for name, call in cases.items():
        times = []
        for _ in range(3 + JOB["calls"]):
            seeds = convert(random.choice(JOB["vertices"], _SEEDS[name.split()[-1]], replace=False))
            start = time.perf_counter()
            call(seeds)
            times.append(time.perf_counter() - start)
        seconds[name] = statistics.median(times[3:])
    print(json.dumps(seconds))

"""Random 4 KiB rows through RingEngine, beside fio on the same file: python benchmarks/random_reads.py"""

import statistics
import tempfile
import time
from pathlib import Path

import machine
import numpy as np
from absl import app, flags

import tfcurva

WORK = flags.DEFINE_string("work", ".", "A directory on the disk to measure. It needs 4 GiB free.")
ROUNDS = flags.DEFINE_integer("rounds", 7, "Rounds of fio and then each reader.")
VERTICES, ROW_BYTES, DEPTH = 1 << 20, 4096, 128
ROWS_PER_CALL, CALLS = 20_000, 10
STRIDE = 4  # Rows this far apart never share a read.


def rows_per_second(engine: tfcurva.RingEngine, random: np.random.Generator) -> float:
    first = engine.graph.memory // ROW_BYTES  # Past every row that could be pinned.
    calls = random.permutation(np.arange(first, VERTICES, STRIDE))[: CALLS * ROWS_PER_CALL].reshape(CALLS, -1)
    engine.read_features([first])
    before, requests, start = machine.process_io("read_bytes"), engine.graph.stats()["reads"], time.perf_counter()
    for ids in calls:
        engine.read_features(ids)
    seconds = time.perf_counter() - start
    read, requests = machine.process_io("read_bytes") - before, engine.graph.stats()["reads"] - requests
    if requests != calls.size or not 1 <= read / (calls.size * ROW_BYTES) < 1.01:
        raise SystemExit(f"{calls.size} rows took {requests} requests and {read} bytes: not one device read each.")
    return calls.size / seconds


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=WORK.value) as store:
        tfcurva.generate(store, vertices=VERTICES, degree=1, dim=ROW_BYTES // 4)
        features = max(Path(store).iterdir(), key=lambda file: file.stat().st_size)
        engines = {
            name: tfcurva.RingEngine(store, DEPTH, memory="64MiB", reader=name) for name in ("io_uring", "pread")
        }
        job = ["--readonly", "--rw=randread", f"--bs={ROW_BYTES}", f"--iodepth={DEPTH}", "--runtime=2", "--time_based"]
        rates: dict[str, list[float]] = {name: [] for name in ("fio", *engines)}
        random = np.random.default_rng(0)
        for _round in range(ROUNDS.value):
            rates["fio"].append(machine.fio(features, *job)["read"]["iops"])
            for name, engine in engines.items():
                rates[name].append(rows_per_second(engine, random))
    print(f"{machine.describe()}; medians of {ROUNDS.value} rounds")
    for name, values in rates.items():
        ratios = np.divide(values, rates["fio"])
        spread = f"{statistics.median(ratios):.2f} of fio ({ratios.min():.2f} to {ratios.max():.2f})"
        print(f"{name:9}{statistics.median(values):9,.0f} rows/s  {spread}")


if __name__ == "__main__":
    app.run(main)

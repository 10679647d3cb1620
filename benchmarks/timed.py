"""Sampling the past beside pyg-lib, and training on it from disk: python benchmarks/timed.py --work=DIR"""

import statistics
from collections.abc import Iterator
from pathlib import Path

import machine
import numpy as np
import peers
import pyarrow as pa
import pyarrow.parquet
from absl import app, flags

import tfcurva
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.manifest import EDGE_TIME
from tfcurva.store.writer import write_store

WORK = flags.DEFINE_string("work", None, "Keeps the store, of about 3 GB.", required=True)
VERTICES = flags.DEFINE_integer("vertices", 4_000_000, "Each has 32 features, and 25 edges on average.")
LABELS = flags.DEFINE_integer("labels", 200_000, "Rows of a vertex, a time and a label.")
ROUNDS = flags.DEFINE_integer("rounds", 3, "Each sampler runs in turn, 30 calls a case.")
CHOSEN = flags.DEFINE_list("parts", ["sampling", "training"], "What to run.")
_MEAN_DEGREE, _WIDTH, _SOURCES_AT_ONCE = 25, 32, 1 << 16
_FIRST_TIME, _SPAN = 1_700_000_000_000_000, 365 * 86_400_000_000


def edges(random: np.random.Generator, count: int) -> Iterator[EdgeChunk]:
    """Degrees and the targets' popularity are both skewed. Times are uniform over a year."""
    scattered = random.permutation(count)
    for first in range(0, count, _SOURCES_AT_ONCE):
        size = min(_SOURCES_AT_ONCE, count - first)
        activity = random.lognormal(size=size)
        sources = np.repeat(first + np.arange(size), random.multinomial(_MEAN_DEGREE * size, activity / activity.sum()))
        targets = scattered[(random.random(len(sources)) ** 3 * count).astype(np.int64)]
        times = _FIRST_TIME + random.integers(_SPAN, size=(len(sources), 1))
        yield EdgeChunk(sources, np.sort(sources * count + targets) % count, None, {EDGE_TIME: times})


def write_graph(store: Path, labels: Path) -> None:
    random, count = np.random.default_rng(0), VERTICES.value
    with write_store(store, made_by={"stage": "generate"}) as writer:
        vertices = writer.add_vertex_type("vertex", range(count), keys_are_ids=True)
        sizes = np.diff([*range(0, count, _SOURCES_AT_ONCE), count])
        rows = (random.standard_normal((size, _WIDTH), np.float32) for size in sizes)
        writer.add_vertex_feature(vertices, "feature", rows)
        writer.add_edge_type("edge", edges(random, count))
        writer.add_timelines()
    size = LABELS.value
    times = _FIRST_TIME + random.integers(_SPAN // 2, _SPAN, size=size)
    columns = {"id": random.integers(count, size=size), "time": times, "label": random.integers(2, size=size)}
    pyarrow.parquet.write_table(pa.table(columns), labels)


def compare_sampling(store: Path, labels: Path) -> None:
    job = {"store": str(store), "labels": str(labels), "vertices": LABELS.value, "calls": 30}
    rounds = [
        (peers.run(None, "timed_ours", job), peers.run("pyg", "timed_pyg", job, peers.TUNED_MALLOC))
        for _ in range(ROUNDS.value)
    ]
    print("| Case | tfcurva, ms | pyg-lib, ms | Ratio |\n| --- | --- | --- | --- |")
    for case in rounds[0][0]:
        ours, theirs = (statistics.median(one[side][case] for one in rounds) for side in (0, 1))
        print(f"| {case} | {1000 * ours:.1f} | {1000 * theirs:.1f} | {theirs / ours:.2f} |", flush=True)


def compare_training(store: Path, labels: Path) -> None:
    size = tfcurva.info(store)["bytes"]
    print(f"\nA store of {size >> 20:,} MiB.\n\n| `memory`, MiB | Epochs, s | Peak, MiB |\n| --- | --- | --- |")
    for memory in (size // 10, 2 * size):
        words = [
            "train",
            store,
            f"--labels={labels}",
            "--horizon=0",
            "--model=temporal",
            f"--memory={memory}",
            "--epochs=3",
            "--nobaselines",
        ]
        result, peak = machine.run_tfcurva(*words)
        seconds = ", ".join(f"{one:.1f}" for one in result["epoch_seconds"])
        print(f"| {memory >> 20:,} | {seconds} | {peak >> 20:,} |", flush=True)


def main(_: list[str]) -> None:
    store, labels = Path(WORK.value, "timed"), Path(WORK.value, "labels.parquet")
    if not labels.exists():
        write_graph(store, labels)
    print(machine.describe(), flush=True)
    if "sampling" in CHOSEN.value:
        compare_sampling(store, labels)
    if "training" in CHOSEN.value:
        compare_training(store, labels)


if __name__ == "__main__":
    app.run(main)

"""SDRF beside dense NumPy on Cora, and on a large skewed graph: python benchmarks/rewiring_speed.py --root=DIR"""

import statistics
import tempfile
import time
from pathlib import Path

import machine
import numpy as np
from absl import app, flags

import tfcurva

ROOT = flags.DEFINE_string("root", None, "The directory of Planetoid's ind.* files.", required=True)
WORK = flags.DEFINE_string("work", ".", "A directory for 1 GB of stores.")
BATCHES = flags.DEFINE_list("batches", ["1", "100"], "The values of --batch on the large graph.")
STEPS, TAU = 100, 20.0
VERTICES = 1_015_000  # Some generated edges repeat, and this leaves ten million distinct ones.


def dense_curvature(adjacency: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Of the edges i-j, from dense rows. Only columns that can hold a 4-cycle are multiplied out."""
    degrees, paths = adjacency.sum(axis=1), adjacency @ adjacency
    squares, most_shared = np.zeros(len(i)), np.ones(len(i))
    for near, far in ((i, j), (j, i)):
        edges, ends = np.nonzero((adjacency[near] > adjacency[far]) & (paths[far] > 1))
        edges, ends = edges[ends != far[edges]], ends[ends != far[edges]]
        private = adjacency[far[edges]] > adjacency[near[edges]]
        cycles = np.count_nonzero(private & (adjacency[ends] > 0), axis=1) - 1
        np.add.at(squares, edges, cycles > 0)
        np.maximum.at(most_shared, edges, cycles)
    least, most = np.sort([degrees[i], degrees[j]], axis=0).astype(np.float64)
    values = 2 / least + 2 / most - 2 + paths[i, j] * (2 / most + 1 / least) + squares / (most_shared * most)
    return np.where(least > 1, values, 0)


def dense_seconds(store: Path) -> float:
    """Recomputes all curvature at each step. Its new edge is drawn uniformly, which spares it scoring candidates."""
    src, dst, values = tfcurva.curvature(store)
    adjacency, random = np.zeros((tfcurva.info(store)["num_vertices"],) * 2, np.float32), np.random.default_rng(0)
    adjacency[src, dst] = adjacency[dst, src] = 1
    np.testing.assert_allclose(dense_curvature(adjacency, src, dst), values, atol=1e-9)
    start = time.perf_counter()
    for _step in range(STEPS):
        lowest = dense_curvature(adjacency, src, dst).argmin()
        ends = [np.flatnonzero(adjacency[end[lowest]]) for end in (src, dst)]
        a, b = random.choice([(a, b) for a in ends[0] for b in ends[1] if a != b and not adjacency[a, b]])
        adjacency[a, b] = adjacency[b, a] = 1
        src, dst = np.append(src, a), np.append(dst, b)
    return time.perf_counter() - start


def our_seconds(store: Path) -> float:
    start = time.perf_counter()
    tfcurva.rewire(store, store.with_name("rewired"), loops=STEPS, tau=TAU, overwrite=True)
    return time.perf_counter() - start


def main(_: list[str]) -> None:
    print(machine.describe())
    with tempfile.TemporaryDirectory(dir=WORK.value) as folder:
        cora, large = Path(folder, "cora"), Path(folder, "large")
        tfcurva.generate(large, vertices=VERTICES, degree=10, dim=1)
        for batch in BATCHES.value:
            command = ["rewire", large, f"--out={large}-{batch}", "--loops=10000", f"--batch={batch}", "--memory=2GiB"]
            start = time.perf_counter()
            report, peak = machine.run_tfcurva(*command)
            seconds = time.perf_counter() - start
            edges, lowest = report["degree"]["mean"]["before"] * VERTICES / 2, report["curvature"]["min"]
            print(
                f"{edges:,.0f} edges, largest degree {report['degree']['max']['before']:,}, --batch={batch}: "
                f"{report['edges_added']:,} added in {seconds:.0f} s and {peak >> 20:,} MiB; "
                f"lowest curvature {lowest['before']:.4f} to {lowest['after']:.4f}",
                flush=True,
            )
        machine.require_planetoid(ROOT.value, "cora")
        tfcurva.import_graph(cora, dataset="cora", root=ROOT.value)
        ours, dense = statistics.median(our_seconds(cora) for _ in range(5)), dense_seconds(cora)
        print(f"{STEPS} steps on Cora: {ours:.3f} s, store to store; dense {dense:.1f} s: {dense / ours:.0f} times")


if __name__ == "__main__":
    app.run(main)

"""Each way to train and predict, on graphs of several shapes: python benchmarks/interfaces.py --work=DIR [--quick]"""

import json
import math
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import machine
import numpy as np
from absl import app, flags
from default_runs import print_headings, print_row
from epoch_runs import Stores, drop_from_page_cache, run
from interface_cases import DOORS, shapes
from training_cases import JOB, Case

import tfcurva

WORK = flags.DEFINE_string("work", None, "A directory with 40 GB free, or 10 GB with --quick.", required=True)
QUICK = flags.DEFINE_bool("quick", False, "Makes the large graphs a fifth of their size.")
GRAPHS = flags.DEFINE_list("graphs", list(shapes(False)), "The graphs to run on.")
_HEADINGS = (
    "Graph",
    "Interface",
    "tfcurva",
    "Beside",
    "Ratio",
    "First epoch over a later one",
    "Peak less `memory`, MiB",
)
_TIMED_CALLS = 1000


class Graph:
    """One generated graph, and the peers' runs on it, which several rows share."""

    def __init__(self, folder: Path, shape: dict[str, Any]) -> None:
        self.folder, self.stores = folder, Stores(folder, {}, shape)
        self.steps = math.ceil(shape["train_vertices"] / JOB["batch_size"])
        self._peers: dict[str, dict[str, Any]] = {}

    def run_of(self, peer: Case) -> dict[str, Any]:
        if (key := json.dumps([peer.peer, peer.job])) not in self._peers:
            self._peers[key] = run(peer, self.stores)
        return self._peers[key]


def _later_epoch(result: dict[str, Any]) -> float:
    return statistics.mean(epoch["seconds"] for epoch in result["later"])


def training_rows(graph: Graph, has_all_doors: bool) -> Iterator[list[str]]:
    for name, door in DOORS.items():
        if has_all_doors or door.is_on_every_graph:
            result, of_peer = run(door.case, graph.stores), graph.run_of(door.peer)
            ours, peer = _later_epoch(result), _later_epoch(of_peer)
            steps = [f"{1000 * seconds / graph.steps:.1f} ms" for seconds in (ours, peer)]
            excess = f"{(result['peak_bytes'] - result['memory']) >> 20:,}" if door.case.pack else ""
            yield [name, *steps, f"{peer / ours:.1f}", f"{result['first']['seconds'] / ours:.1f}", excess]
            if has_all_doors and name == "`train`":
                ours, peer = (one["preparation"] + (one["seconds_to_goal"] or math.inf) for one in (result, of_peer))
                yield ["From raw arrays to 0.94", f"{ours:.1f} s", f"{peer:.1f} s", f"{peer / ours:.1f}", "", ""]


def prediction_rows(graph: Graph) -> Iterator[list[str]]:
    """From disk, and beside an epoch of GraphBolt's training."""
    door, model = DOORS["`train`, from disk"], graph.folder / "run"
    store, memory = graph.stores.get(door.case)[0], graph.stores.memory_of(door.case)
    options = ["--model=sage", f"--hidden={JOB['hidden']}", "--fanouts=10,10", "--epochs=1", "--nobaselines"]
    machine.run_tfcurva("train", store, f"--model_dir={model}", f"--memory={memory}", *options)
    drop_from_page_cache(store)
    start = time.perf_counter()
    _, peak = machine.run_tfcurva("predict", model, f"--memory={memory}", f"--out={graph.folder / 'all.npy'}")
    seconds, epoch = time.perf_counter() - start, _later_epoch(graph.run_of(door.peer))
    cells = [f"{seconds:.0f} s", f"{epoch:.1f} s an epoch", f"{seconds / epoch:.1f} epochs", ""]
    yield ["`predict`, every vertex", *cells, f"{(peak - memory) >> 20:,}"]

    predictor, calls = tfcurva.Predictor(model, memory=memory), []
    for one in np.random.default_rng(0).integers(tfcurva.info(store)["num_vertices"], size=_TIMED_CALLS).tolist():
        start = time.perf_counter()
        predictor.predict([one])
        calls.append(1000 * (time.perf_counter() - start))
    yield ["`Predictor`, 99th percentile", f"{np.quantile(calls, 0.99):.1f} ms", "A limit of 10 ms", "", "", ""]


def small_job_row(folder: Path) -> list[str]:
    """The whole command with its defaults, beside what any program with Keras must wait for."""
    tfcurva.generate(folder / "tiny", vertices=3000, overwrite=True)
    seconds = []
    for words in (["-c", "import tensorflow, keras"], ["-m", "tfcurva", "train", folder / "tiny"]) * 2:
        start = time.perf_counter()
        subprocess.run([sys.executable, *words], check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
    imports, ours = seconds[2:]
    shutil.rmtree(folder / "tiny")
    return [
        "3,000 vertices",
        "`tfcurva train`",
        f"{ours:.1f} s",
        f"{imports:.1f} s",
        f"{ours / imports:.1f} imports",
        "",
        "",
    ]


def main(_: list[str]) -> None:
    work = Path(WORK.value)
    work.mkdir(parents=True, exist_ok=True)
    print(machine.describe(), machine.device_rates(work))
    print_headings(_HEADINGS)
    print_row(small_job_row(work))
    for name in GRAPHS.value:
        folder = work / name
        folder.mkdir()
        try:
            graph = Graph(folder, shapes(QUICK.value)[name])
            for cells in training_rows(graph, has_all_doors=name == "standard"):
                print_row([name, *cells])
            for cells in prediction_rows(graph) if name in ("standard", "small") else ():
                print_row([name, *cells])
        finally:
            shutil.rmtree(folder)


if __name__ == "__main__":
    app.run(main)

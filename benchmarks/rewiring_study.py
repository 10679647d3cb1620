"""What rewiring does to accuracy and to reads: python benchmarks/rewiring_study.py --data=DIR"""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import machine
import numpy as np
import scipy.stats
from absl import app, flags
from barbells import barbells
from quick_sage import QuickSage

import tfcurva

DATA = flags.DEFINE_string("data", None, "A directory with planetoid/ and webkb/.", required=True)
SEEDS = flags.DEFINE_integer("seeds", 10, "Runs of each arm. On WebKB, run i also uses split i.")
PARTS = flags.DEFINE_list("parts", ["barbells", "cap", "cornell", "texas", "wisconsin", "cora", "citeseer"], "To run.")
SETTINGS = [{"loops": 100, "tau": 20}, {"loops": 100, "tau": 150, "removal_bound": 0.9}, {"loops": 500, "tau": 20}]


def interval(values: np.ndarray) -> str:
    """The mean in per cent, with Student's 95 % interval."""
    return (
        f"{100 * np.mean(values):.1f} ± {100 * scipy.stats.sem(values) * scipy.stats.t.ppf(0.975, len(values) - 1):.1f}"
    )


def import_public(name: str, seed: int, out: Path) -> None:
    if name in ("cora", "citeseer"):
        machine.require_planetoid(root := Path(DATA.value, "planetoid"), name)
        if not out.exists():
            tfcurva.import_graph(out, dataset=name, root=root)
        return
    folder = Path(DATA.value, "webkb", name)
    tables = {"edges": folder / "out1_graph_edges.txt", "nodes": folder / "out1_node_feature_label.txt"}
    split = folder / f"{name}_split_0.6_0.2_{seed % 10}.npz"
    tfcurva.import_graph(out, **tables, split_files=split, undirected=True, overwrite=True)


def study_public(name: str, work: Path) -> None:
    model, scores = QuickSage(layers=2, hidden=64, steps=60), []
    for seed in range(SEEDS.value):
        import_public(name, seed, work / "plain")
        scores.append([model.scores(work / "plain", seed)])
        for settings in SETTINGS:
            tfcurva.rewire(work / "plain", work / "rewired", **settings, seed=seed, overwrite=True)
            scores[-1].append(model.scores(work / "rewired", seed))
    valid, test = np.array(scores).T
    best = 1 + valid[1:].mean(axis=1).argmax()
    cells = [name, interval(test[0]), interval(test[best]), interval(test[best] - test[0]), SETTINGS[best - 1]]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def study_barbells(work: Path, count: int = 400) -> None:
    def plain(seed: int, random_edges: int = 0) -> Path:
        arrays = barbells(count, seed)
        extra = np.random.default_rng(seed).integers(len(arrays["feat"]), size=(2, random_edges))
        arrays["edge_index"] = np.hstack([arrays["edge_index"], extra])
        tfcurva.import_graph(work / "plain", arrays=arrays, undirected=True, overwrite=True)
        return work / "plain"

    def rewired(seed: int, each: int) -> Path:
        tfcurva.rewire(plain(seed), work / "rewired", loops=each * count, batch=count, seed=seed, overwrite=True)
        return work / "rewired"

    two, three = (QuickSage(layers, hidden=32, steps=100) for layers in (2, 3))
    arms: dict[str, tuple[QuickSage, Callable[[int], Path]]] = {
        "As it is": (two, plain),
        **{f"SDRF, {each} a barbell": (two, lambda seed, each=each: rewired(seed, each)) for each in (1, 2, 4)},
        "4 random edges a barbell": (two, lambda seed: plain(seed, 4 * count)),
        "As it is, three layers": (three, plain),
    }
    for name, (model, make) in arms.items():
        print(f"| {name} | {interval([model.scores(make(s), s)[1] for s in range(SEEDS.value)])} |", flush=True)


def study_cap(work: Path) -> None:
    memory = tfcurva.generate(work / "plain", vertices=500_000, degree=10, dim=128)["bytes"] // 10
    report = tfcurva.rewire(work / "plain", work / "capped", loops=0, max_degree=64)
    print(f"The cap of 64 removed {report['edges_removed']:,} edges and isolated {report['newly_isolated']} vertices.")
    for name in ("plain", "capped"):
        packed = tfcurva.pack(work / name, work / f"{name}-packed", memory=memory)
        print(f"  {name}: {packed['reads_per_batch']['after']:,} reads a batch, {packed['hit_rate']['after']:.0%} hits")


def main(_: list[str]) -> None:
    for part in PARTS.value:
        work = Path(tempfile.mkdtemp())
        try:
            {"barbells": study_barbells, "cap": study_cap}.get(part, lambda work, name=part: study_public(name, work))(
                work
            )
        finally:
            shutil.rmtree(work)


if __name__ == "__main__":
    app.run(main)

"""The accuracy of the example programs on Cora and ACM: python benchmarks/embeddings.py --data=DIR"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import machine
import numpy as np
from absl import app, flags
from sklearn.linear_model import LogisticRegression

import tfcurva

DATA = flags.DEFINE_string("data", None, "A directory with planetoid/ and acm/.", required=True)
SEEDS = flags.DEFINE_integer("seeds", 3, "Runs of each program.")
PROGRAMS = flags.DEFINE_list("programs", ["node2vec", "unsupervised_sage --sparse", "han"], "With their flags.")
EXAMPLES = Path(__file__).parent.parent / "examples"


def import_graphs(folder: Path) -> None:
    planetoid, acm = Path(DATA.value, "planetoid"), Path(DATA.value, "acm")
    machine.require_planetoid(planetoid, "cora")
    tfcurva.import_graph(folder / "cora", dataset="cora", root=planetoid)
    tfcurva.import_graph(
        folder / "acm",
        nodes=f"paper={acm}/p_label.txt",
        edges=[f"paper:by:author={acm}/pa.txt", f"paper:on:subject={acm}/ps.txt"],
        label_column="column1",
        feature_files=acm / "p_feat.npz",
        split_files=[f"{name}={acm / name}_60.npy" for name in ("train", "val", "test")],
        undirected=True,
    )


def accuracy(program: str, seed: int, folder: Path) -> float:
    (name, *options), model_dir = program.split(), folder / f"{program}-{seed}"
    store = folder / ("acm" if name == "han" else "cora")
    options += [f"--store={store}", f"--model_dir={model_dir}", f"--seed={seed}"]
    printed = subprocess.run([sys.executable, EXAMPLES / f"{name}.py", *options], capture_output=True, check=True)
    if name == "han":
        return float(printed.stdout.split()[-1])
    engine, rows = tfcurva.RingEngine(store), np.load(model_dir / "predict_results" / "embedding_0.npy")
    train, test = (
        (rows[ids], engine.read_features(ids, "label")[:, 0]) for ids in map(engine.graph.split, ("train", "test"))
    )
    return LogisticRegression(max_iter=1000).fit(*train).score(*test)


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        import_graphs(Path(folder))
        for program in PROGRAMS.value:
            scores = [accuracy(program, seed, Path(folder)) for seed in range(SEEDS.value)]
            print(f"{program}: test {statistics.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})", flush=True)


if __name__ == "__main__":
    app.run(main)

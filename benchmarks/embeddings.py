"""A node2vec step by the size of its table, and the examples' accuracy: python benchmarks/embeddings.py --data=DIR"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import keras
import machine
import numpy as np
from absl import app, flags
from sklearn.linear_model import LogisticRegression

import tfcurva
from tfcurva.training.optimizers import LazyAdam

DATA = flags.DEFINE_string("data", None, "A directory with planetoid/ and acm/. Without it, only steps are timed.")
ROWS = flags.DEFINE_list("rows", ["2700", "1000000"], "The sizes of table at which to time a step.")
SEEDS = flags.DEFINE_integer("seeds", 3, "Runs of each program.")
PROGRAMS = flags.DEFINE_list("programs", ["node2vec", "unsupervised_sage --sparse", "han"], "With their flags.")
EXAMPLES = Path(__file__).parent.parent / "examples"
WARM_UP_STEPS, TIMED_STEPS = 5, 30


def step_seconds(store: Path, optimizer: keras.Optimizer) -> float:
    """The median step of `fit`, walks included, with the model and the batches of examples/node2vec.py."""
    graph = tfcurva.start_service(store)
    pairs = tfcurva.RandomWalkNegTransform([], [], 1, context_size=10, walk_length=20)
    batches = tfcurva.dataset_pipeline(tfcurva.VertexDataset, pairs.transform, batch_size=64, seed=0)
    model = tfcurva.VertexEmbedding(graph.num_vertices, 64)
    model.compile(optimizer)
    ends = []
    clock = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: ends.append(time.perf_counter()))
    model.fit(batches, steps_per_epoch=WARM_UP_STEPS + TIMED_STEPS, shuffle=False, verbose=0, callbacks=[clock])
    return float(np.median(np.diff(ends)[-TIMED_STEPS:]))


def print_steps(folder: Path) -> None:
    for rows in map(int, ROWS.value):
        store = folder / f"generated-{rows}"
        tfcurva.generate(store, vertices=rows, degree=4, dim=1)
        for optimizer in (keras.optimizers.Adam, LazyAdam):
            milliseconds = 1000 * step_seconds(store, optimizer(0.01))
            print(f"{rows:,} rows, {optimizer.__name__}: {milliseconds:.1f} ms a step", flush=True)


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
        print_steps(Path(folder))
        if DATA.value is None:
            return
        import_graphs(Path(folder))
        for program in PROGRAMS.value:
            scores = [accuracy(program, seed, Path(folder)) for seed in range(SEEDS.value)]
            print(f"{program}: test {statistics.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})", flush=True)


if __name__ == "__main__":
    app.run(main)

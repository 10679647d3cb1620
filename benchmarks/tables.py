"""Embedding tables in memory and from disk, beside their peers: python benchmarks/tables.py --work=DIR --data=DIR"""

import math
import statistics
import tarfile
import tempfile
import time
from pathlib import Path

import duckdb
import machine
import numpy as np
import peers
from absl import app, flags
from sklearn.linear_model import LogisticRegression

import tfcurva

WORK = flags.DEFINE_string("work", None, "Keeps the generated stores. It needs about 5 GB.", required=True)
DATA = flags.DEFINE_string("data", None, "Holds fb15k-237/, planetoid/ and facebook-pages/.")
PARTS = flags.DEFINE_list("parts", ["dgl", "pecanpy", "sizes", "disk", "fb15k", "cora"], "What to run.")
WIDTH, BATCH_SIZE, NEGATIVES, STEPS = 64, 1024, 1024, 1000
LINKS = {"links": "all", "model": "embedding", "hidden": WIDTH, "batch_size": BATCH_SIZE, "negatives": NEGATIVES}
_PEER_VERTICES, _DISK_VERTICES, _SIZES = 250_000, 4_000_000, (10_000, 1_000_000, 10_000_000)


def generated(vertices: int) -> Path:
    """With enough edges for an epoch of `STEPS` batches."""
    store = Path(WORK.value, f"rows-{vertices}")
    if not store.exists():
        tfcurva.generate(store, vertices=vertices, degree=max(math.ceil(1.1 * STEPS * BATCH_SIZE / vertices), 2), dim=1)
    return store


def step_seconds(store: Path) -> float:
    graph = tfcurva.open_graph(store, "8GiB")
    return (
        tfcurva.train(graph, **LINKS, split_edges="random:1,0,0", epochs=2, progress=False)["epoch_seconds"][-1] / STEPS
    )


def compare_dgl() -> None:
    store = generated(_PEER_VERTICES)
    job = {"store": str(store), "vertices": _PEER_VERTICES, "width": WIDTH, "batch_size": BATCH_SIZE}
    job |= {"negatives": NEGATIVES, "steps": 300}
    ours, theirs = BATCH_SIZE / step_seconds(store), peers.run("dgl", "rows_dgl", job, peers.TUNED_MALLOC)
    print(f"links, edges a second: tfcurva {ours:,.0f}, DGL {theirs:,.0f}", flush=True)


def compare_pecanpy() -> None:
    """Both sides take the same walks and window. Their clocks run from the edges' file to the rows' file."""
    pages, work = Path(DATA.value, "facebook-pages"), Path(WORK.value)
    store, edges, out = work / "pages", work / "pages.tsv", work / "rows.npy"
    duckdb.read_csv(str(pages / "edges.csv.gz")).write_csv(str(edges), sep="\t", header=False)
    nodes = duckdb.read_csv(str(pages / "nodes.csv")).order("id").fetchnumpy()
    trains, labels = nodes["split"] == "train", nodes["label"]

    def accuracy() -> float:
        rows = np.load(out)
        return LogisticRegression(max_iter=1000).fit(rows[trains], labels[trains]).score(rows[~trains], labels[~trains])

    job = {"edges": str(edges), "out": str(out), "width": WIDTH, "walk_length": 20, "window": 10}
    embed = tfcurva.embed  # Neither side's imports count.
    for walks in (2, 5, 10):
        start = time.perf_counter()
        tfcurva.import_graph(store, edges=edges, undirected=True, overwrite=True)
        embed(store, out, epochs=walks, overwrite=True, progress=False)
        ours = f"tfcurva {time.perf_counter() - start:.1f} s, accuracy {accuracy():.3f}"
        walking, learning = peers.run("pecanpy", "rows_pecanpy", job | {"walks": walks})
        theirs = f"PecanPy {walking + learning:.1f} s, of which gensim {learning:.1f} s, accuracy {accuracy():.3f}"
        print(f"{walks} walks a vertex: {ours}; {theirs}", flush=True)


def compare_sizes() -> None:
    for vertices in _SIZES:
        print(f"{vertices:,} rows: {1000 * step_seconds(generated(vertices)):.1f} ms a step", flush=True)


def compare_disk() -> None:
    """A row that was never written costs no read, so only the last epochs count."""
    size = 4 * WIDTH * _DISK_VERTICES
    words = [f"--{name}={value}" for name, value in LINKS.items()] + ["--split_edges=random:0.99,0,0.01", "--epochs=4"]
    for memory in (size // 10, 3 * size):
        result, peak = machine.run_tfcurva(
            "train", generated(_DISK_VERTICES), *words, f"--memory={memory}", "--nobaselines"
        )
        seconds = ", ".join(f"{one:.1f}" for one in result["epoch_seconds"])
        score = result["test_roc_auc"]
        print(
            f"memory {memory >> 20:,} MiB: epochs {seconds} s, peak {peak >> 20:,} MiB, ROC AUC {score:.4f}", flush=True
        )


def import_fb15k(folder: Path) -> Path:
    with tarfile.open(Path(DATA.value, "fb15k-237", "FB15k-237.tar.gz")) as archive:
        for split in ("train", "valid", "test"):
            (folder / f"{split}.txt").write_bytes(archive.extractfile(f"{split}.txt").read())
    query = """
        SELECT column0 AS src, column1 AS type, trim(column2, chr(13)) AS dst, parse_filename(filename, true) AS split
        FROM read_csv($files, header = false, delim = '\t', filename = true)"""
    duckdb.sql(query, params={"files": str(folder / "*.txt")}).write_parquet(str(folder / "facts.parquet"))
    tfcurva.import_graph(folder / "store", edges=folder / "facts.parquet")
    return folder / "store"


def score_fb15k() -> None:
    with tempfile.TemporaryDirectory() as name:
        store, start = import_fb15k(Path(name)), time.perf_counter()
        mrr = tfcurva.train(store, links="all", progress=False)["test_mrr"]
    print(f"FB15k-237 in {time.perf_counter() - start:.0f} s: MRR of both ends {mrr:.3f}")


def score_cora() -> None:
    machine.require_planetoid(Path(DATA.value, "planetoid"), "cora")
    with tempfile.TemporaryDirectory() as name:
        store, out = Path(name, "cora"), Path(name, "rows.npy")
        tfcurva.import_graph(store, dataset="cora", root=Path(DATA.value, "planetoid"))
        engine = tfcurva.RingEngine(store)
        train, test = (
            (ids, engine.read_features(ids, "label")[:, 0]) for ids in map(engine.graph.split, ("train", "test"))
        )
        for method in ("node2vec", "line"):
            scores = []
            for seed in range(3):
                tfcurva.embed(store, out, method=method, seed=seed, overwrite=True, progress=False)
                rows = np.load(out)
                scores.append(
                    LogisticRegression(max_iter=1000).fit(rows[train[0]], train[1]).score(rows[test[0]], test[1])
                )
            print(
                f"{method} on Cora: {statistics.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})", flush=True
            )


def main(_: list[str]) -> None:
    print(machine.describe(), flush=True)
    parts = {
        "dgl": compare_dgl,
        "pecanpy": compare_pecanpy,
        "sizes": compare_sizes,
        "disk": compare_disk,
        "fb15k": score_fb15k,
        "cora": score_cora,
    }
    for name in PARTS.value:
        parts[name]()


if __name__ == "__main__":
    app.run(main)

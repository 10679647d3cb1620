"""`recommend` for a million users and 100,000 items, exact and approximate: python benchmarks/recommending.py"""

import tempfile
import time
import timeit
from pathlib import Path

import faiss
import machine
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import scipy.sparse
from absl import app, flags

import tfcurva
from tfcurva.inference.search import as_lists
from tfcurva.kernels import _engine

WORK = flags.DEFINE_string("work", ".", "A directory on the disk to measure, with 5 GB free.")
USERS = flags.DEFINE_integer("users", 1_000_000, "Each has five items, all of one of a thousand groups.")
ITEMS = flags.DEFINE_integer("items", 100_000, "The candidates.")
MEMORY = flags.DEFINE_string("memory", "512MiB", "That of `recommend`.")
EDGES_PER_USER, GROUPS, FEATURES = 5, 1000, 16
WIDTH, K, TIMED_QUERIES = 64, 10, 8192


def import_shop(folder: Path) -> Path:
    """A vertex's features are its group's, with noise."""
    random = np.random.default_rng(0)
    centres = random.standard_normal((GROUPS, FEATURES), np.float32)
    users = np.repeat(np.arange(USERS.value), EDGES_PER_USER)
    items = random.integers(ITEMS.value // GROUPS, size=len(users)) * GROUPS + users % GROUPS
    tables = {"buys": {"src": users, "dst": items}}
    for name, count in (("user", USERS.value), ("item", ITEMS.value)):
        rows = centres[np.arange(count) % GROUPS] + random.standard_normal((count, FEATURES), np.float32)
        tables[name] = {"id": np.arange(count), "taste": pa.FixedSizeListArray.from_arrays(rows.reshape(-1), FEATURES)}
    for name, columns in tables.items():
        pyarrow.parquet.write_table(pa.table(columns), folder / f"{name}.parquet")
    nodes = [f"{name}={folder / name}.parquet" for name in ("user", "item")]
    tfcurva.import_graph(folder / "shop", nodes=nodes, edges=f"user:buys:item={folder}/buys.parquet", with_reverse=True)
    return folder / "shop"


def compare_faiss() -> None:
    """The search alone, on random rows. Faiss is not asked to leave out what a source has."""
    random = np.random.default_rng(0)
    queries, items = (random.standard_normal((count, WIDTH), np.float32) for count in (TIMED_QUERIES, ITEMS.value))
    known = scipy.sparse.random_array((len(queries), len(items)), density=EDGES_PER_USER / len(items), format="csr")
    index = faiss.IndexFlatIP(WIDTH)
    index.add(items)

    def ours() -> None:
        top = _engine.TopScores(as_lists(known), K)
        top.add_products(queries, items, np.arange(len(items)))
        top.best()

    seconds = [min(timeit.repeat(search, number=1, repeat=3)) for search in (ours, lambda: index.search(queries, K))]
    print("exact search, sources a second: tfcurva {:,.0f}, Faiss {:,.0f}".format(*TIMED_QUERIES / np.array(seconds)))


def main(_: list[str]) -> None:
    print(machine.describe())
    compare_faiss()
    with tempfile.TemporaryDirectory(dir=WORK.value) as name:
        store, options = import_shop(Path(name)), {"split_edges": "random:1,0,0", "epochs": 1, "batch_size": 128}
        for model, methods in (("relational", ["noapproximate", "approximate"]), ("auto", ["noapproximate"])):
            run = Path(name, model)
            chosen = tfcurva.train(store, links="buys", model=model, model_dir=run, progress=False, **options)["chosen"]
            for method in methods:
                start = time.perf_counter()
                words = [f"--out={run}-{method}.parquet", f"--k={K}", f"--memory={MEMORY.value}", f"--{method}"]
                result, peak = machine.run_tfcurva("recommend", run, *words)
                seconds, recall = time.perf_counter() - start, result.get("recall", 1)
                print(f"{chosen} --{method}: {seconds:.0f} s, peak {peak >> 20:,} MiB, recall {recall:.3f}", flush=True)


if __name__ == "__main__":
    app.run(main)

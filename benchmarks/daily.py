"""A day's update beside a whole import, and the predictor's latency: python benchmarks/daily.py --work=DIR"""

import resource
import shutil
import threading
import time
from pathlib import Path

import machine
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet
from absl import app, flags

import tfcurva
from tfcurva.store.edge_reader import read_edges

WORK = flags.DEFINE_string("work", None, "Keeps the stores. At the default size it needs about 30 GB.", required=True)
VERTICES = flags.DEFINE_integer("vertices", 10_000_000, "Each has 128 features and 15 edges.")
PARTS = flags.DEFINE_list("parts", ["update", "predictor"], "What to run.")
_WIDTH, _CHANGED_SHARE, _ROWS_AT_ONCE = 128, 0.01, 1 << 16
_TIMED_CALLS, _THREADS, _SECONDS = 3000, 8, 60


def vertex_table(ids: np.ndarray, features: np.ndarray, labels: np.ndarray) -> pa.Table:
    return pa.table(
        {"id": ids, "feature": pa.FixedSizeListArray.from_arrays(features.reshape(-1), _WIDTH), "label": labels}
    )


def write_tables(store: Path, folder: Path) -> None:
    """The whole graph, and a day's changes: of vertices a third each are new, changed and gone, and of edges half."""
    engine, count, random = tfcurva.RingEngine(store), VERTICES.value, np.random.default_rng(0)
    third = int(_CHANGED_SHARE * count / 3)
    gone, changed = np.split(random.choice(count, 2 * third, replace=False), 2)
    for name in ("nodes", "edges"):
        (folder / name).mkdir()
    for start in range(0, count, _ROWS_AT_ONCE):
        ids = np.arange(start, min(start + _ROWS_AT_ONCE, count))
        table = vertex_table(ids, engine.read_features(ids), engine.read_features(ids, "label")[:, 0])
        pyarrow.parquet.write_table(table, folder / "nodes" / f"{start}.parquet")
    manifest, cut = engine.graph.manifest, []
    for number, chunk in enumerate(read_edges(store, manifest, manifest.edge_types[0])):
        edges = pa.table({"src": chunk.sources, "dst": chunk.targets}).take(random.permutation(len(chunk.sources)))
        pyarrow.parquet.write_table(edges, folder / "edges" / f"{number}.parquet")
        cut.append(edges.slice(0, int(_CHANGED_SHARE * len(edges) / 2)))
    listed, staying = np.r_[changed, count + np.arange(third)], np.setdiff1d(np.arange(count + third), gone)
    ends = random.choice(staying, (2, sum(map(len, cut))))
    changes = {
        "nodes": vertex_table(listed, random.standard_normal((len(listed), _WIDTH), np.float32), listed % 8),
        "edges": pa.table({"src": ends[0], "dst": ends[1]}),
        "remove_nodes": pa.table({"id": gone}),
        "remove_edges": pa.concat_tables(cut),
    }
    for name, table in changes.items():
        pyarrow.parquet.write_table(table, folder / f"{name}.parquet")


def timed(title: str, *words: object) -> None:
    start, blocks = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock
    _, peak = machine.run_tfcurva(*words, "--memory=4GiB")
    written = 512 * (resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock - blocks)
    out = Path(str(words[-1]).removeprefix("--out="))
    new = sum(status.st_size for status in map(Path.stat, out.iterdir()) if status.st_nlink == 1)
    seconds = time.perf_counter() - start
    sizes = f"{new / 1e6:,.0f} MB of new files, {written / 1e6:,.0f} MB written, peak {peak >> 20:,} MiB"
    print(f"{title}: {seconds:.1f} s, {sizes}", flush=True)


def compare_update(store: Path) -> None:
    folder = Path(WORK.value, "tables")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    write_tables(store, folder)
    timed(
        "import", "import", f"--nodes={folder / 'nodes'}", f"--edges={folder / 'edges'}", f"--out={folder / 'monday'}"
    )
    changes = [f"--{name}={folder / name}.parquet" for name in ("nodes", "edges", "remove_nodes", "remove_edges")]
    timed("update", "update", folder / "monday", *changes, f"--out={folder / 'tuesday'}")
    shutil.rmtree(folder)


def time_predictor(store: Path) -> None:
    run, memory = Path(WORK.value, "run"), tfcurva.info(store)["bytes"] // 10
    options = ["--model=sage", "--fanouts=10,10", "--hidden=256", "--epochs=1", "--nobaselines", "--overwrite"]
    machine.run_tfcurva("train", store, f"--model_dir={run}", f"--memory={memory}", *options)
    predictor, ids = (
        tfcurva.Predictor(run, memory=memory),
        np.random.default_rng(0).integers(VERTICES.value, size=_TIMED_CALLS),
    )
    answers, seconds = [], []
    for one in ids.tolist():
        start = time.perf_counter()
        answers.append(predictor.predict([one]))
        seconds.append(time.perf_counter() - start)
    median, high = 1000 * np.quantile(seconds, [0.5, 0.99])
    print(f"one id with {memory >> 20} MiB: median {median:.1f} ms, 99th percentile {high:.1f} ms", flush=True)

    are_right, end = [[0, 0] for _ in range(_THREADS)], time.monotonic() + _SECONDS

    def call(thread: int) -> None:
        random = np.random.default_rng(thread)
        while time.monotonic() < end:
            place = random.integers(len(ids))
            are_right[thread][np.array_equal(predictor.predict([ids[place]]), answers[place])] += 1

    threads, resident = [threading.Thread(target=call, args=[number]) for number in range(_THREADS)], []
    for thread in threads:
        thread.start()
    while time.monotonic() < end:
        time.sleep(10)
        resident.append(psutil.Process().memory_info().rss >> 20)
    for thread in threads:
        thread.join()
    wrong, right = np.sum(are_right, axis=0)
    print(f"{_THREADS} threads: {right:,} right and {wrong} wrong; resident MiB every 10 s: {resident}")


def main(_: list[str]) -> None:
    store = Path(WORK.value, f"generated-{VERTICES.value}")
    if not store.exists():
        tfcurva.generate(store, vertices=VERTICES.value, dim=_WIDTH)
    print(machine.describe(), flush=True)
    for name in PARTS.value:
        {"update": compare_update, "predictor": time_predictor}[name](store)


if __name__ == "__main__":
    app.run(main)

"""References that share no code with the package, and small helpers."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.stats
from absl import flags

REPOSITORY = Path(__file__).parent.parent
TINY_MEMORY = 20_000  # Less than the rings' own buffers, so nothing is cached.


def shared_data(name):
    path = REPOSITORY.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the real data set {name} is not in ../shared/data")
    return path


class RawStore:
    """Reads a store as docs/internals/store-format.md describes it."""

    def __init__(self, path):
        self.path = Path(path)
        self.manifest = json.loads((self.path / "manifest.json").read_text())

    def array(self, file):
        column = self.manifest["files"][file]
        dtype = np.dtype(ml_dtypes.bfloat16 if column["dtype"] == "bfloat16" else column["dtype"])
        groups = np.fromfile(self.path / file, np.uint8).reshape(-1, column["group_bytes"])
        rows = groups[:, : column["group_rows"] * column["width"] * dtype.itemsize].copy().view(dtype)
        return rows.reshape(-1, column["width"])[: column["rows"]]

    def ids(self):
        return np.concatenate(
            [
                self.array(entry["ids"])[:, 0] if "ids" in entry else entry["first_id"] + np.arange(entry["count"])
                for entry in self.manifest["vertex_types"]
            ]
        )

    def edges(self, number=0):
        """A list of (source id, target id), with the weight third if there is one."""
        entry, ids = self.manifest["edge_types"][number], self.ids()
        degrees = np.diff(self.array(entry["offsets"])[:, 0].astype(np.int64))
        sources = np.repeat(entry["first_source"] + np.arange(len(degrees)), degrees)
        columns = [ids[sources], ids[self.array(entry["neighbors"])[:, 0]]]
        if "weights" in entry:
            columns.append(self.array(entry["weights"])[:, 0])
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def feature(self, name="feature", types="vertex_types", number=0):
        return self.array(self.manifest[types][number]["features"][name]["values"])

    def checksums(self):
        return {name: column["xxh3"] for name, column in self.manifest["files"].items()}


def random_arrays(seed=0, vertices=300, edges=3000, width=5, classes=3):
    """Skewed, with repeated edges, self-loops and vertices that have no neighbours."""
    random = np.random.default_rng(seed)
    sources = (random.random(edges) ** 3 * vertices * 0.9).astype(np.int64)
    order = random.permutation(vertices)
    return {
        "edge_index": np.stack([sources, random.integers(vertices, size=edges)]),
        "feat": random.standard_normal((vertices, width), np.float32),
        "label": np.arange(vertices) % classes,
        "train": order[: vertices // 3],
        "valid": order[vertices // 3 : vertices // 2],
        "test": order[vertices // 2 :],
    }


def write_parquet(path, **columns):
    pyarrow.parquet.write_table(pa.table(columns), path)
    return path


def write_text(path, text):
    path.write_bytes(text.encode())
    return path


def assert_drawn_from(draws, probabilities):
    """A chi-square test. `probabilities` maps each possible outcome to its weight."""
    outcomes = [outcome for outcome, weight in probabilities.items() if weight > 0]
    values, counts = np.unique(draws, return_counts=True)
    observed = dict(zip(values.tolist(), counts.tolist(), strict=True))
    assert set(observed) <= set(outcomes)
    weights = np.array([probabilities[outcome] for outcome in outcomes], np.float64)
    table = np.array([[observed.get(outcome, 0) for outcome in outcomes], weights / weights.sum() * counts.sum()])
    # The test needs a few expected draws in each cell, so the rarest outcomes share one.
    table = table[:, np.argsort(table[1])]
    rare = max(np.count_nonzero(table[1] < 5), np.searchsorted(table[1].cumsum(), 5) + 1)
    table = np.column_stack([table[:, :rare].sum(axis=1), table[:, rare:]])
    assert table.shape[1] == 1 or scipy.stats.chisquare(*table).pvalue > 1e-4


def to_numpy(batches):
    import tensorflow as tf

    return [tf.nest.map_structure(np.asarray, batch) for batch in batches]


def run_python(*arguments, check=True, **options):
    if arguments[0] == "-c":  # A short program needs no collections, which take a quarter of TensorFlow's import.
        arguments = ("-c", f"import gc; gc.disable()\n{arguments[1]}", *arguments[2:])
    result = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    assert not check or result.returncode == 0, result.stderr
    return result


def run_example(name, *arguments):
    """Runs it in this process, which saves importing TensorFlow again."""
    known = set(flags.FLAGS)
    try:
        program = runpy.run_path(str(REPOSITORY / "examples" / f"{name}.py"))
        program["main"](flags.FLAGS([name, *map(str, arguments)]))
    finally:
        for flag in set(flags.FLAGS) - known:
            if flags.FLAGS.find_module_defining_flag(flag) == "<run_path>":
                delattr(flags.FLAGS, flag)


def interrupt(store, folder, monkeypatch, **settings):
    import tfcurva
    from tfcurva.training.progress import Progress

    begin = Progress.on_epoch_begin

    def stop(self, epoch, logs=None):
        if epoch == 1:
            raise KeyboardInterrupt
        begin(self, epoch, logs)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Progress, "on_epoch_begin", stop)
        tfcurva.train(store, model_dir=folder, **settings)


def import_acm(out):
    import tfcurva

    acm = shared_data("acm")
    return tfcurva.import_graph(
        out,
        nodes=f"paper={acm / 'p_label.txt'}",
        edges=[f"paper:by:author={acm / 'pa.txt'}", f"paper:on:subject={acm / 'ps.txt'}"],
        label_column="column1",
        feature_files=acm / "p_feat.npz",
        split_files=[f"{name}={acm / name}_60.npy" for name in ("train", "val", "test")],
        undirected=True,
    )

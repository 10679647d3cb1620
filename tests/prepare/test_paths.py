"""Characters that are syntax to a pattern, a URL or another system are plain in a path."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from support import RawStore, write_text

import tfcurva


@pytest.fixture(params=["why?", "back\\slash", "c:", "s3:x\\[a]*?'#%20"])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(request.param).mkdir()
    yield Path(request.param)
    assert [path.name for path in tmp_path.iterdir()] == [request.param]


def test_tables_are_read_and_stores_written_under_any_name(folder):
    (folder / f"{folder}.csv.gz").write_bytes(gzip.compress(b"src,dst\n0,1\n"))
    write_text(folder / "part-1.jsonl", '{"src": 1, "dst": 2}\n')
    np.save(folder / "pairs.npy", [[2, 0]])
    split = write_text(folder / "train.txt", "0\n")
    edges = [folder / f"{folder}.csv.gz", folder / "part-*.jsonl", folder / "pairs.npy"]
    tfcurva.import_graph(folder / folder, edges=edges, split_files=split)
    tfcurva.rewire(folder / folder, folder / "rewired", loops=1)
    tfcurva.verify(folder / "rewired")
    assert RawStore(folder / folder).edges() == [(0, 1), (1, 2), (2, 0)]


def test_arrays_are_read_and_packed_under_any_name(folder):
    for name, array in {"edge_index": [[0], [1]], "feat": np.eye(2), "train": [0]}.items():
        np.save(folder / f"{name}.npy", array)
    tfcurva.import_graph(folder / "store", arrays=folder)
    tfcurva.pack(folder / "store", folder / "packed", fanouts=[1], batch_size=1)
    np.testing.assert_array_equal(tfcurva.RingEngine(folder / "packed").read_features([0, 1]), np.eye(2))

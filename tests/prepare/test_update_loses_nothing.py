"""`update` keeps every value, says what it leaves out, and stays within `memory`."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support import RawStore, write_parquet, write_text

import tfcurva
from tfcurva.prepare import database
from tfcurva.prepare.update import removals
from tfcurva.store import edge_reader


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(name, text):
    return write_text(Path(name), text)


def test_values_beyond_an_8_bit_scale_are_kept_and_no_other_value_moves():
    values = np.random.default_rng(0).normal(size=(2000, 8)).astype(np.float32)
    values[:, 1] = 3
    tfcurva.import_graph("day0", arrays={"edge_index": [[0], [1]], "feat": values}, dtype="int8")
    expected = tfcurva.RingEngine("day0").read_features(np.arange(2000))
    changes = [(5, {}), (6, {0: 100.25, 1: 3.001}), (7, {0: -1e6, 4: -50}), (8, dict.fromkeys(range(8), 77.7))]
    wide = []
    for day, (vertex, beyond) in enumerate(changes, 1):
        expected[vertex] = expected[vertex + 100]
        expected[vertex, list(beyond)] = list(beyond.values())
        nodes = write_parquet(Path("n.parquet"), id=[vertex], feature=expected[[vertex]].tolist())
        result = tfcurva.update(f"day{day - 1}", f"day{day}", nodes=nodes)
        wide.append(result["rounding"]["feature"]["wide_columns"] if "rounding" in result else "all")
        np.testing.assert_array_equal(tfcurva.RingEngine(f"day{day}").read_features(np.arange(2000)), expected)
    assert wide == [[], ["0", "1"], ["0", "1", "4"], "all"]
    assert sum("float32 from now on" in text for text in result["notices"]) == 3


@pytest.mark.parametrize("undirected", [False, True])
def test_removals_in_many_pieces_match_a_set(monkeypatch, undirected):
    random = np.random.default_rng(0)
    edges, timed, untimed = (random.integers([20, 20, 3], size=(count, 3)) for count in (900, 300, 60))
    edges[:20, 0], edges[:20, 1] = range(20), range(20)

    def file(name, rows, columns=("src", "dst", "at")):
        return write_parquet(Path(f"{name}.parquet"), **dict(zip(columns, rows.T, strict=False)))

    def listed(rows):
        return {(*(sorted(row[:2]) if undirected else row[:2]), *row[2:]) for row in rows.tolist()}

    options = {"time_column": "at", "undirected": undirected}
    tfcurva.import_graph("old", edges=file("old", edges), **options)
    gone = listed(timed) | listed(untimed[:, :2])
    stays = [not gone & (listed(row[None]) | listed(row[None, :2])) for row in edges]
    tfcurva.import_graph("fresh", edges=file("fresh", edges[stays]), **options)
    monkeypatch.setattr(removals, "_ROW_BYTES", 1 << 18)  # 32 rows at once.
    monkeypatch.setattr(edge_reader, "_CHUNK_BYTES", 500)
    files = [file("timed", timed), file("untimed", untimed, ("src", "dst"))]
    result = tfcurva.update("old", "new", remove_edges=files)
    assert RawStore(Path("new")).edges() == RawStore(Path("fresh")).edges()
    assert f"lacked {len(gone - listed(edges) - listed(edges[:, :2]))} of the edges" in result["notices"][-1]


def test_removals_are_not_held_in_memory(monkeypatch):
    count = 400_000
    tfcurva.import_graph("old", arrays={"edge_index": [np.arange(1000), np.arange(1000)]})
    ends = np.random.default_rng(0).integers(1000, size=(2, count))
    gone = write_parquet(Path("gone.parquet"), src=ends[0], dst=ends[1])
    monkeypatch.setattr(database, "_CHUNK_BYTES", 1 << 20)
    tracemalloc.start()
    try:
        result = tfcurva.update("old", "new", remove_edges=gone)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result["num_edges"] == 1000 - len(set(ends[0][ends[0] == ends[1]])) and peak < 16 * count


def test_too_little_memory_for_all_types_together_is_refused_with_an_amount_that_is_enough():
    def tables(count):
        rows = {"id": np.arange(count), "words": ["999"] * count}
        return [f"{name}={write_parquet(Path(f'{name}.parquet'), **rows)}" for name in "ab"]

    edges = table("e.csv", "src,dst\n0,1\n")
    tfcurva.import_graph("old", nodes=tables(2), edges=f"a:to:b={edges}", index_lists=["words"])
    with pytest.raises(tfcurva.InputError, match="12,000 new and changed rows") as refusal:
        tfcurva.update("old", "new", nodes=tables(6000), memory="128MiB")
    enough = re.search(r"--memory of (.*) or more", str(refusal.value))[1]
    assert tfcurva.update("old", "new", nodes=tables(6000), memory=enough)["num_vertices"] == 12_000


@pytest.mark.parametrize("has_labels", [False, True])
def test_drawn_splits_are_those_of_a_fresh_import(has_labels):
    def nodes(name, keys, unlabelled=()):
        rows = (f"v{key},{key}.5" + has_labels * f",{'' if key in unlabelled else 'ab'[key % 2]}" for key in keys)
        return table(name, "\n".join(["id,x" + has_labels * ",label", *rows, ""]))

    options = {"edges": table("e.csv", "src,dst\nv0,v1\n"), "split_by_key": True}
    tfcurva.import_graph("old", nodes=nodes("old.csv", range(30)), **options)
    tfcurva.import_graph("fresh", nodes=nodes("fresh.csv", range(60), [27, 28, 40]), **options)
    tfcurva.update("old", "new", nodes=nodes("new.csv", range(25, 60), [27, 28, 40]))
    new, fresh = map(tfcurva.open_graph, ("new", "fresh"))
    assert {name: new.split(name).tolist() for name in new.splits} == {
        name: fresh.split(name).tolist() for name in fresh.splits
    }


def test_what_is_left_out_is_kept_as_a_notice_through_later_updates():
    nodes = table("n.csv", "id,x,note,label,split\n1,5.5,,a,train\n2,6.5,,b,test\n3,7.5,,,\n")
    edges = table("e.csv", "src,dst\n1,2\n")
    tfcurva.import_graph("day0", nodes=nodes, edges=edges)
    tfcurva.update("day0", "day1", nodes=table("c.csv", "id,x,note,label\n1,1.5,,a\n3,7.5,,a\n4,8.5,,b\n5,9.5,,\n"))
    tfcurva.update("day1", "day2", nodes=table("d.csv", "id,x,note\n1,1.5,late\n"))
    notices = " ".join(tfcurva.update("day2", "day3", edges=edges)["notices"])
    assert "1 new and 1 changed vertices of vertex join none" in notices and "'note' was empty at import" in notices


def test_held_out_edges_are_not_added_to_a_store_that_would_train_on_them():
    tfcurva.import_graph("old", edges=table("e.csv", "src,dst\n1,2\n"))
    with pytest.raises(tfcurva.InputError, match="row 2: the split is 'test', but the store's edges have none"):
        tfcurva.update("old", "new", edges=table("c.csv", "src,dst,split\n2,1,test\n"))

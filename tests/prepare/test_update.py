"""`update`, against one fresh import of the same rows."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from store_contents import by_keys
from support import RawStore, write_parquet, write_text

import tfcurva
from tfcurva.cli.main import main

NODES = pa.schema(
    {"name": "string", "x": "float32", "vector": pa.list_(pa.float32()), "tags": "string", "born": "int64"}
    | {"label": "string", "split": "string"}
)
EDGES = pa.schema({"a": "string", "b": "string", "amount": "float32", "weight": "float32", "at": "int64"})


class Ledger:
    """The rows of a graph that changes, as plain lists."""

    def __init__(self, folder, seed, spelling, **options):
        self.folder, self.random, self.spelling, self.days = folder, np.random.default_rng(seed), spelling, 0
        self.options = {"id_column": "name", "src_column": "a", "dst_column": "b", "roles": {"tags": "list"}} | options
        self.nodes = {node["name"]: node for node in map(self.node, range(0, 120, 2))}
        self.edges = [self.edge() for _ in range(200)]

    def node(self, number):
        random = self.random
        tags = "|".join(random.choice(list("pqrs"), random.integers(1, 3 + self.days), replace=self.days > 2))
        node = {
            "name": self.spelling.format(number),
            "x": None if random.random() < 0.1 * self.days else random.normal(),
        }
        node |= {"vector": random.normal(size=40).tolist(), "tags": tags, "born": int(random.integers(50))}
        return node | {
            "label": str(random.choice(list("mkab"[: 2 + self.days]))),
            "split": str(random.choice(["train", "test"])),
        }

    def edge(self):
        a, b = sorted(self.random.choice(sorted(self.nodes), 2).tolist())
        amount = None if self.random.random() < 0.1 * self.days else self.random.normal()
        return {"a": a, "b": b, "amount": amount, "weight": self.random.random(), "at": int(self.random.integers(99))}

    def table(self, name, rows, schema=None):
        path = self.folder / f"{name}{self.days}.parquet"
        pyarrow.parquet.write_table(pa.Table.from_pylist(list(rows), schema), path)
        return path

    def fresh(self):
        out, tables = self.folder / f"fresh{self.days}", {"nodes": self.table("all_nodes", self.nodes.values(), NODES)}
        tfcurva.import_graph(out, edges=self.table("all_edges", self.edges, EDGES), **tables, **self.options)
        return out

    def updated(self, store):
        random, self.days = self.random, self.days + 1
        gone = set(random.choice(sorted(self.nodes), random.integers(1, 5)).tolist())
        cut = {(edge["a"], edge["b"]) for edge in random.choice(self.edges, 5)}
        self.nodes = {name: node for name, node in self.nodes.items() if name not in gone}
        self.edges = [
            edge for edge in self.edges if not gone & {edge["a"], edge["b"]} and (edge["a"], edge["b"]) not in cut
        ]
        listed = {node["name"]: node for node in map(self.node, random.integers(-5, 130, size=12))}
        self.nodes |= listed
        added = [self.edge() for _ in range(20)]
        self.edges += added
        tables = {"nodes": self.table("nodes", listed.values(), NODES), "edges": self.table("edges", added, EDGES)}
        tables["remove_nodes"] = self.table("gone", [{"name": name} for name in gone])
        tables["remove_edges"] = self.table("cut", [{"a": a, "b": b} for a, b in cut])
        tfcurva.update(store, self.folder / f"day{self.days}", **tables)
        return self.folder / f"day{self.days}"


@settings(max_examples=8)
@given(
    seed=st.integers(0, 999),
    spelling=st.sampled_from(["{}", "v{}"]),
    direction=st.sampled_from([{}, {"undirected": True}, {"with_reverse": True}, {"reverse": True}]),
    times=st.sampled_from([{}, {"time_column": "at", "vertex_time_column": "born"}]),
    packed_on=st.integers(0, 3),
)
def test_any_series_of_updates_gives_the_graph_of_a_fresh_import(
    tmp_path_factory, seed, spelling, direction, times, packed_on
):
    ledger = Ledger(tmp_path_factory.mktemp("ledger"), seed, spelling, **direction, **times)
    store = first = ledger.fresh()
    before = by_keys(first)
    for day in range(3):
        if day == packed_on:
            tfcurva.pack(store, store := ledger.folder / "packed")
        store = ledger.updated(store)
    fresh = ledger.fresh()
    assert by_keys(store) == by_keys(fresh) and by_keys(first) == before
    tfcurva.verify(store)
    if times:
        batches = (
            next(iter(tfcurva.numpy_batches(one, fanouts=[-1], as_of=60, shuffle=False)))[0] for one in (store, fresh)
        )
        np.testing.assert_equal(
            *({key: batch[key] for key in ("offsets_0", "neighbors_0", "elapsed")} for batch in batches)
        )


def test_the_exact_predictions_are_those_of_a_fresh_import(tmp_path_factory):
    run = tmp_path_factory.mktemp("model") / "run"
    for seed in (0, 1):
        ledger = Ledger(folder := tmp_path_factory.mktemp("ledger"), seed, "v{}", undirected=bool(seed))
        store = ledger.fresh()
        if not run.exists():
            tfcurva.train(store, model_dir=run, model="sage", epochs=1, baselines=False, progress=False)
        tfcurva.pack(store, folder / "packed")
        store = ledger.updated(ledger.updated(folder / "packed"))
        for name, graph in {"updated": store, "fresh": ledger.fresh()}.items():
            tfcurva.predict(run, folder / f"{name}.npy", store=graph)
        np.testing.assert_allclose(np.load(folder / "updated.npy"), np.load(folder / "fresh.npy"), atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_features_are_shared_and_keep_their_packing(tmp_path, dtype, reader, caplog):
    tfcurva.generate(tmp_path / "plain", vertices=3000, dim=33)
    old = tmp_path / "old"
    tfcurva.pack(tmp_path / "plain", old, dtype=dtype, neighbor_mean=True)
    values = tfcurva.RingEngine(old).read_features(np.arange(3000))
    nodes = write_parquet(tmp_path / "n.parquet", id=[7, 3000], feature=values[[1, 2]].tolist(), label=[3, 4])
    main(["update", str(old), f"--nodes={nodes}", f"--out={tmp_path / 'new'}"])
    assert "neighbours' means" in caplog.text
    before, after = RawStore(old), RawStore(tmp_path / "new")
    feature, column = (raw.manifest["vertex_types"][0]["features"]["feature"] for raw in (before, after))
    assert (after.path / after.manifest["files"][column["values"]]["head"]).samefile(old / feature["values"])
    assert np.flatnonzero(
        before.array(feature["row_of_vertex"]) != after.array(column["row_of_vertex"])[:-1]
    ).tolist() == [7]
    assert "loose_rows" in json.loads((after.path / "manifest.json").read_text())["requires"]
    expected = values[[*range(7), 1, *range(8, 3000), 2]]
    for memory, plan in (("64MiB", "direct"), ("300KiB", "direct"), ("1MiB", "sweep")):
        graph = tfcurva.open_graph(after.path, memory, plan=plan, reader=reader)
        loader = tfcurva.numpy_batches(graph, fanouts=[], batch_size=50, shuffle=False)
        np.testing.assert_allclose(np.concatenate([batch["dense"] for batch, _ in loader]), expected, atol=1e-6)
    assert graph.splits == tfcurva.open_graph(old).splits


def test_related_tables_get_their_references_and_times_anew(tmp_path):
    def imported(name, orders, payments):
        (tmp_path / name).mkdir()
        write_text(tmp_path / name / "customers.csv", "customer_id,age\n1,30\n2,40\n")
        write_text(tmp_path / name / "orders.csv", f"order_id,customer_id,date\n{orders}")
        write_text(tmp_path / name / "payments.csv", f"payment_id,order_id,amount\n{payments}")
        tfcurva.import_graph(tmp_path / f"{name}.store", tables=tmp_path / name)
        return tmp_path / f"{name}.store"

    old = imported("old", "10,1,2024-01-01\n11,1,2024-01-02\n", "5,10,1.5\n")
    fresh = imported("fresh", "10,2,2024-02-01\n11,1,2024-01-02\n12,,2024-03-01\n", "5,10,1.5\n6,12,2.5\n")
    orders = write_text(tmp_path / "o.csv", "order_id,customer_id,date\n12,,2024-03-01\n10,2,2024-02-01\n")
    payments = write_text(tmp_path / "p.csv", "payment_id,order_id,amount\n6,12,2.5\n")
    tfcurva.update(old, tmp_path / "new", nodes=[f"orders={orders}", f"payments={payments}"])
    assert by_keys(tmp_path / "new") == by_keys(fresh)


def test_ends_without_a_table_are_new_vertices_and_an_edge_is_removed_at_one_time(tmp_path):
    def table(name, rows):
        return f"user:buys:item={write_text(tmp_path / name, f'src,dst,at{rows}')}"

    options = {"time_column": "at", "with_reverse": True}
    tfcurva.import_graph(tmp_path / "old", edges=table("a.csv", "\n1,5,10\n1,5,20\n"), **options)
    tfcurva.import_graph(tmp_path / "fresh", edges=table("b.csv", "\n1,5,20\n5,1,30\n"), **options)
    tfcurva.update(
        tmp_path / "old", tmp_path / "new", edges=table("c.csv", "\n5,1,30"), remove_edges=table("d.csv", "\n1,5,10")
    )
    assert by_keys(tmp_path / "new") == by_keys(tmp_path / "fresh")


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("edges", "src,dst\n1,2\n2,9\n", "row 3: there is no vertex with the id '9'"),
        ("remove_edges", "src,dst\n7,2\n", "row 2: there is no vertex with the id '7'"),
        ("remove_nodes", "id\n1\n8\n", "row 3: the store has no vertex with the id '8'"),
        ("nodes", "id,x,label,y\n1,2,0,3\n", "row 1: the store has no column 'y'"),
        ("nodes", "id,label\n1,0\n", "row 1: the column 'x' is lacking"),
        ("nodes", "id,x\n1,2\n1,3\n", "row 2: vertex '1' is listed again"),
        ("nodes", "id,x\n3,2\nfour,3\n", "row 3: the store's ids are integers"),
        ("nodes", "id,x,label\n1,2,1\n3,2,maybe\n", "row 3: the store's labels are finite numbers"),
        ("edges", "src,dst,weight\n1,2,3\n", "row 1: the store has no column 'weight'"),
    ],
)
def test_a_wrong_update_names_its_row_and_writes_nothing(tmp_path, kind, text, message):
    nodes, edges = (
        write_text(tmp_path / "n.csv", "id,x,label\n1,5,0\n2,6,1\n"),
        write_text(tmp_path / "e.csv", "src,dst\n1,2\n"),
    )
    tfcurva.import_graph(tmp_path / "old", nodes=nodes, edges=edges)
    with pytest.raises(tfcurva.InputError, match=f"changes.csv, {message}"):
        tfcurva.update(tmp_path / "old", tmp_path / "new", **{kind: write_text(tmp_path / "changes.csv", text)})
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["old"]


def test_a_trailing_separator_is_no_column_and_a_new_class_gets_a_notice(tmp_path, caplog):
    nodes = write_text(tmp_path / "n.csv", "id,age,label\nann,31.5,stays\nbob,45.5,leaves\n")
    tfcurva.import_graph(tmp_path / "old", nodes=nodes, edges=write_text(tmp_path / "e.csv", "src,dst\nann,bob\n"))
    changes = write_text(tmp_path / "c.csv", "id,age,label,\ncai,22.5,Stays,\ndan,9.5,waits,\n")
    result = tfcurva.update(tmp_path / "old", tmp_path / "new", nodes=changes)
    assert result["label"]["classes"] == ["leaves", "stays", "waits"]
    assert "'waits' is a new class" in caplog.text

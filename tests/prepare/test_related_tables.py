"""`import --tables`, on a small shop and on the Formula 1 database."""

import tomllib

import numpy as np
import pytest
from support import RawStore, shared_data, write_parquet, write_text

import tfcurva
from tfcurva.cli.main import main

TABLES = {
    "customers.csv": "id,label,birth_date,referrer_id\n1,gold,1990-01-01,\n2,new,1980-05-05,1\n3,new,1970-01-13,1\n",
    "products.csv": "sku,price\ntea,1.5\nrice,2.5\n",
    "orders.csv": "order_id,customer_id,ordered_at,shipped_at\n"
    "10,1,2024-01-02,2024-01-09\n11,3.0,2024-02-03,2024-02-04\n12,\\N,2024-03-04,\n",
    "order_items.csv": "order_id,sku,weight\n10,tea,2\n10,rice,1\n12,tea,5\n",
    "payments.csv": "paymentId,orderId,amount\n1,11,9.5\n2,10,3\n",
    "notes.txt": "Exported on a Monday.\n",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "shop").mkdir()
    for name, text in TABLES.items():
        write_text(tmp_path / "shop" / name, text)
    return tmp_path / "shop"


def edges_by_key(store):
    graph, raw = tfcurva.open_graph(store), RawStore(store)
    return {
        name: sorted(tuple(graph.keys(np.array(edge[:2])).tolist()) for edge in raw.edges(number))
        for number, name in enumerate(graph.edge_types)
    }


def days_of(store, name):
    raw = RawStore(store)
    (entry,) = (one for one in raw.manifest["vertex_types"] if one["name"] == name)
    return raw.array(entry["times"])[:, 0].astype("datetime64[us]").astype("datetime64[D]").astype(str).tolist()


def test_keys_references_and_times_are_found_and_printed(folder, tmp_path, capsys, caplog):
    main(["import", f"--tables={folder}", f"--out={tmp_path / 'store'}"])
    edges = edges_by_key(tmp_path / "store")
    assert {name: pairs for name, pairs in edges.items() if ":rev_" not in name} == {
        "orders:order_items:products": [(10, "rice"), (10, "tea"), (12, "tea")],
        "customers:referrer_id:customers": [(2, 1), (3, 1)],
        "orders:customer_id:customers": [(10, 1), (11, 3)],
        "payments:orderId:orders": [(1, 11), (2, 10)],
    }
    assert edges["customers:rev_customer_id:orders"] == [(1, 10), (3, 11)] and len(edges) == 8
    assert days_of(tmp_path / "store", "payments") == ["2024-02-03", "2024-01-02"]
    info = tfcurva.info(tmp_path / "store")
    assert set(info["times"]) == {
        "orders",
        "payments",
        "orders:order_items:products",
        "products:rev_order_items:orders",
    }
    assert info["label"] is None and not info["weighted"]
    assert "payments: 2 vertices, key paymentId; time from orderId\n  orderId -> orders" in capsys.readouterr().out
    assert "notes.txt" in caplog.text and "time" not in info["schema"]["customers"]


def test_a_draft_gives_the_same_store_and_writes_none_itself(folder, tmp_path):
    main(["import", f"--tables={folder}", f"--write_schema={tmp_path / 'shop.toml'}"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["shop", "shop.toml"]
    assert tomllib.loads((tmp_path / "shop.toml").read_text())["orders"]["time"] == ["ordered_at"]
    tfcurva.import_graph(tmp_path / "found", tables=folder)
    tfcurva.import_graph(tmp_path / "given", tables=folder, schema=tmp_path / "shop.toml")
    assert RawStore(tmp_path / "found").checksums() == RawStore(tmp_path / "given").checksums()
    with pytest.raises(tfcurva.InputError, match="--overwrite"):
        tfcurva.import_graph(tables=folder, write_schema=tmp_path / "shop.toml")


def test_a_schema_gives_composite_keys_and_skips_tables(folder, tmp_path):
    write_parquet(folder / "returns.parquet", order=[10.0, 12.0, None], item=["rice", "tea", "tea"], reason=["a"] * 3)
    schema = """
        payments.skip = true
        [order_items]
        key = ["order_id", "sku"]
        time_from = "order_id"
        references = {order_id = "orders", sku = "products"}
        [returns]
        time_from = "order,item"
        references = {"order,item" = "order_items"}"""
    info = tfcurva.import_graph(tmp_path / "store", tables=folder, schema=write_text(tmp_path / "s.toml", schema))
    assert "payments" not in info["vertex_types"]
    assert edges_by_key(tmp_path / "store")["returns:order,item:order_items"] == [(1, "10|rice"), (2, "12|tea")]
    assert days_of(tmp_path / "store", "returns") == ["2024-01-02", "2024-03-04", "NaT"]


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        (
            "payments.csv",
            "3,99,1",
            "payments.csv, row 4: column 'orderId' of table payments refers to '99'.*--on_dangling",
        ),
        ("order_items.csv", "10,salt,1", "order_items.csv, row 5: column 'sku' of table order_items.*'salt'"),
        (
            "orders.csv",
            "10,1,2024-05-05,",
            "orders.csv, row 5: vertex '10' is listed again, after .*row 2.*--on_repeated",
        ),
        ("orders.csv", "13,1,someday,", "orders.csv, row 5: 'someday' in column 'ordered_at'.*--date_format"),
        ("orders.csv", "13,1", "orders.csv, row 5: too few fields"),
    ],
)
def test_a_bad_row_is_named_with_the_way_out(folder, tmp_path, name, row, message):
    write_text(folder / name, f"{TABLES[name]}{row}\n")
    with pytest.raises(tfcurva.InputError, match=message):
        tfcurva.import_graph(tmp_path / "store", tables=folder, on_dangling="error")
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(("choice", "expected"), [("drop", []), ("add", [(3, 99)]), (None, [(3, 99)])])
def test_the_ways_out_of_a_dangling_key_work(folder, tmp_path, choice, expected):
    write_text(folder / "payments.csv", f"{TABLES['payments.csv']}3,99,1\n")
    info = tfcurva.import_graph(tmp_path / "store", tables=folder, on_dangling=choice)
    assert edges_by_key(tmp_path / "store")["payments:orderId:orders"] == [(1, 11), (2, 10), *expected]
    assert info["vertex_types"]["payments"] == 3


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("[order]", r"has a table \[order\]"),
        ("orders.key = 'number'", "no column 'number'"),
        ("orders.keys = 'order_id'", "the entry 'keys'"),
        ("orders.key = 1", "`key` must be"),
        ("orders.edges = true", "two references"),
        ("[orders]\n[payments]\nreferences.orderId = 'orders'", r"has the key \[\]"),
        ("[orders", "Cannot read the schema"),
    ],
)
def test_a_wrong_schema_is_refused(folder, tmp_path, schema, message):
    with pytest.raises(tfcurva.InputError, match=message):
        tfcurva.import_graph(tmp_path / "store", tables=folder, schema=write_text(tmp_path / "s.toml", schema))


def test_formula_1_imports_with_no_schema(tmp_path):
    info = tfcurva.import_graph(tmp_path / "f1", tables=shared_data("ergast-f1"))
    assert len(info["vertex_types"]) == 10 and info["num_vertices"] == 102_024
    references = {name: sorted(table.get("references", {}).values()) for name, table in info["schema"].items()}
    assert references["results"] == ["constructors", "drivers", "races", "status"]
    assert sum(map(len, references.values())) == 14
    assert info["schema"]["races"]["time"] == ["date", "time"] and len(info["times"]) == 6

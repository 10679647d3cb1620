"""A guess is settled by the values, read safely, or refused together with all other doubts."""

import io
import json
import re
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from support import RawStore, write_parquet, write_text

import tfcurva


def table(header, rows):
    return "".join(f"{line}\n" for line in [header, *(",".join(map(str, row)) for row in rows)])


def labels(values, header="id,label"):
    return table(header, enumerate(values, 1))


@pytest.fixture
def related(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tables").mkdir()

    def related(tables, **options):
        for name, text in tables.items():
            write_text(Path("tables", f"{name}.csv"), text)
        return tfcurva.import_graph("store", tables="tables", overwrite=True, **options)

    return related


def test_one_refusal_lists_all_doubts_and_its_draft_settles_them(related):
    customers = table("customer_id,born,score", [(n, f"01/{n % 12 + 1:02}/1990", f'"{n},5"') for n in range(40)])
    orders = [[n, n % 40, n + 0.5, "2025-01-20"] for n in range(200)]
    orders[7][2], orders[9][3], orders[11][0], orders[13] = "pending", "soon", 10, [13, 1]
    tables = {"customers": customers, "orders": table("order_id,customer_id,amount,ordered_at", orders)}
    with pytest.raises(tfcurva.InputError, match="6 things need settling") as refusal:
        related(tables)
    causes = ["row 15: too few", "'0,5'", "row 9: column 'amount'", "row 11: 'soon'", "listed again", "day-first"]
    assert [cause for cause in causes if cause not in str(refusal.value)] == []
    assert not Path("store").exists()

    info = related(tables, schema=re.search(r"--schema=(\S+)", str(refusal.value))[1])
    assert info["vertex_types"] == {"customers": 40, "orders": 199}
    born, score = info["column_details"]["customers"][1:]
    assert (born["high"] - born["low"], score["high"]) == (334, 39.5)
    write_text(Path("more.csv"), 'customer_id,born,score\n77,02/01/1991,"80,5"\n')
    born, score = tfcurva.update("store", "next", nodes="customers=more.csv")["column_details"]["customers"][1:]
    assert (born["high"] - born["low"], score["high"]) == (366, 80.5)


def test_a_draft_replaces_no_file(related):
    write_text(Path("store.schema.toml"), "mine")
    with pytest.raises(tfcurva.InputError, match=r"--schema=\S+store.schema2.toml"):
        related({"a": "a_id,x\n1,1\n2,2\n3,x\n", "b": "b_id,a_id\n1,1\n"})
    assert Path("store.schema.toml").read_text() == "mine"


def test_notices_stay_with_the_store(related):
    info = related({"a": "a_id,x\n1,1\n,2\n3,3\n3,3\n", "b": "b_id,a_id\n1,1\n2,9\n3,3\n", "lone": "k_id,v\n1,2\n"})
    assert info["vertex_types"] == {"a": 4, "b": 3, "lone": 1}
    said = "\n".join(tfcurva.info("store")["notices"])
    assert [
        words for words in ("key is empty", "repeated vertices: 1", "added vertices", ": lone") if words not in said
    ] == []


def test_a_key_that_is_written_two_ways_is_not_added(related):
    with pytest.raises(tfcurva.InputError, match=r"row 4: column 'sku' refers to 'TEA', but table goods has 'tea'"):
        related({"goods": "sku,price\ntea,1\nrice,2\n", "sales": "sale_id,sku\n1,tea\n2,rice\n3,TEA\n"})


def test_references_are_checked_against_the_values(related):
    random = np.random.default_rng(0)
    ids, codes = np.sort(random.choice(900, 500, replace=False)), ["JFK", "LAX", "SFO"]
    flights = [
        (one, random.integers(400), random.choice(codes), random.choice(ids), random.integers(1, 9), 1 + one % 3)
        for one in ids
    ]
    schema = related(
        {
            "dim_airports": table("faa,height", zip(codes, (4, 38, 4), strict=True)),
            "crews": table("crew_id,size", [(n, 5) for n in range(1, 60)]),
            "flights": table("id,flight,origin,onward_id,gate_id,plane_type_id", flights),
        }
    )["schema"]
    assert schema["flights"]["references"] == {"origin": "dim_airports", "onward_id": "flights", "gate_id": "gate"}


@pytest.mark.parametrize(
    ("column", "others", "parent"), [("buyer_id", 90, "kinds"), ("shelf_id", 90, "shelf"), ("buyer_id", 7, None)]
)
def test_a_few_small_numbers_refer_to_a_table_only_if_all_else_agrees(related, column, others, parent):
    tables = {"kinds": table("id", [[n] for n in range(1, 6)]), "staff": table("id", [[n] for n in range(1, others)])}
    schema = related(tables | {"sales": table(f"id,staff_id,{column}", [(n, 1, 3 + n % 3) for n in range(200, 220)])})[
        "schema"
    ]
    assert schema["sales"]["references"].get(column) == parent


def test_a_season_is_dated_by_its_year_and_not_by_its_players_first_day(related):
    people = table("playerID,debut", [(f"p{n}", f"{2000 + n}-04-11") for n in range(9)])
    info = related(
        {"people": people, "batting": table("playerID,yearID,runs", [(f"p{n}", 2000 + n, 5.5) for n in range(9)] * 2)}
    )
    assert (info["times"]["batting"], info["notices"]) == ("2000 to 2008", [])


def test_of_two_tables_with_one_key_the_older_is_the_parent(related):
    days = np.datetime64("2025-01-01") + np.arange(30)
    tables = {name: table("deal_id,at", enumerate(days + wait)) for name, wait in (("zbills", 5), ("asales", 0))}
    schema = related(tables)["schema"]
    assert (schema["zbills"].get("references"), schema["asales"].get("references")) == ({"deal_id": "asales"}, None)


def test_a_child_with_nearly_unique_references_keeps_all_its_rows(related):
    payments = [(f"o{n}", part) for n in range(40) for part in range(1 + (n % 20 == 0))]
    tables = {"x_orders_y": table("order_id,at", [(f"o{n}", "2025-01-20") for n in range(40)])}
    info = related(tables | {"x_order_payments_y": table("order_id,part", payments)})
    assert info["schema"]["x_order_payments_y"] == {"references": {"order_id": "x_orders_y"}, "time_from": ["order_id"]}
    assert info["vertex_types"]["x_order_payments_y"] == 42


def test_short_rows_are_padded_only_where_what_they_lack_is_mostly_empty(related):
    def with_notes(note):
        return {"a": "a_id\n1\n", "b": table("b_id,a_id,note", [(n, 1, note) for n in range(9)] + [(20, 1), (21, 1)])}

    assert related(with_notes(""))["vertex_types"]["b"] == 11
    with pytest.raises(tfcurva.InputError, match="row 11: too few fields"):
        related(with_notes("fine"))


def test_rows_are_numbered_on_across_shards_with_empty_rows(related):
    Path("tables/visits").mkdir()
    shards = {"visits/a": "a_id,x\n1,0.5\n,\n1,0.7\n", "visits/b": "a_id,x\n1,0.5\n"}
    assert related({"a": "a_id\n1\n", **shards})["vertex_types"]["visits"] == 3


@pytest.mark.parametrize(
    ("written", "options", "numbers"),
    [
        (["$7.25", '"$1,250.50"', "($3)", "-$2"], {}, [7.25, 1250.5, -3, -2]),
        (["7 %", "12.5%"], {}, [7, 12.5]),
        (["2 kg", "3", "?"], {}, [2, 3, 0]),
        (['"1,234,567"', "5"], {}, [1234567, 5]),
        (['"1.234,5 €"', "2 €"], {"decimal_comma": True}, [1234.5, 2]),
    ],
)
def test_amounts_are_numbers_here_and_in_an_update(imported, written, options, numbers):
    assert list(imported(nodes=labels(written, "id,x"), **options).values().values()) == [[one] for one in numbers]
    tfcurva.update("store", "next", nodes=write_text(Path("new.csv"), f"id,x\n9,{written[0]}\n"))
    assert tfcurva.to_networkx("next").nodes[9]["feature"].tolist() == numbers[:1]


@pytest.mark.parametrize(
    ("values", "role", "distinct"),
    [
        (["38", "40", "42", "S", "M"] * 9, "category", 5),
        (["1_12", "11_2"] * 9, "category", 2),
        (["|".join(f"t{n}" for n in range(40 + extra)) for extra in range(3)], "list", 42),
        (["2025-01-20", "0000-00-00", "infinity", "9999-12-31"], "date", None),
    ],
)
def test_no_value_of_a_column_is_lost(imported, values, role, distinct):
    column = imported(nodes=labels(values, "id,x")).info["column_details"]["vertex"][1]
    assert (column["role"], column["distinct"], column["missing"]) == (role, distinct, 0.75 * (role == "date"))
    assert role != "list" or column["width"] == distinct


@pytest.mark.parametrize(
    ("values", "options", "classes"),
    [
        ([-1, 0, 1] * 3, {}, {"-1": 3, "0": 3, "1": 3}),
        ([-1, 0, 1, 2, ""], {}, {"-1": 1, "0": 1, "1": 1, "2": 1}),
        ([-1, 0, 1, 2], {"task": "multiclass"}, {"-1": 1, "0": 1, "1": 1, "2": 1}),
        (["EU", "NA", "AS"], {}, {"AS": 1, "EU": 1, "NA": 1}),
        (["cat", "NA", "dog"], {}, {"cat": 1, "dog": 1}),
        ([0, 1, "?", "unknown", "unknown"], {}, {"0": 1, "1": 1}),
        (["yes", "Yes", "no", "?"], {}, {"Yes": 2, "no": 1}),
        (list(range(30)) * 9, {}, dict.fromkeys(map(str, range(30)), 9)),
    ],
)
def test_classes_are_those_that_were_meant(imported, values, options, classes):
    assert {
        str(name): count for name, count in imported(nodes=labels(values), **options).info["class_balance"].items()
    } == classes


def test_minus_one_marks_no_label_where_no_split_has_it(imported):
    nodes = table("id,label,split", [(1, 0, "train"), (2, 1, "test"), (3, 2, "train"), (4, -1, "")])
    assert imported(nodes=nodes).info["labelled"] == 3
    assert (
        tfcurva.update("store", "next", nodes=write_text(Path("new.csv"), "id,label,split\n5,-1,\n"))["labelled"] == 3
    )


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.integers(500, 5000, 300),
        lambda random: random.geometric(0.3, 600) - 1,
        lambda random: random.binomial(162, 0.5, 2000),
    ],
    ids=["prices", "counts", "wins"],
)
def test_whole_quantities_are_no_classes(imported, draw):
    values = draw(np.random.default_rng(0))
    store = imported(nodes=labels(values))
    assert store.info["label"]["task"] == "regression" and "quantity" in store.info["notices"][0]
    assert RawStore("store").feature("label")[:, 0].tolist() == values.tolist()


@pytest.mark.parametrize(
    ("edges", "nodes", "said"),
    [
        ("src,dst,type\n1,2,pays\n2,1,Pays\n", None, "edge types 'Pays' and 'pays' differ only in spelling"),
        ("src,dst\nzoë,zoe\u0308\n", None, "look alike"),
        (table("a,how,b", [(f"p{n}", "ab"[n % 2], f"p{n + 1}") for n in range(9)]), None, "--src_column"),
        ("user_id,movie_id\n1,2\n", "id\n1\n2\n", "--nodes=user=FILE"),
        ("src,dst\n1,2\n", "id;price\n1;1.234,5\n2;2.500,25\n", "--decimal_comma"),
        ("src,dst\n1,2\n", labels([0.01, "T", 0.05], "id,rain"), "row 3: column 'rain'"),
        ("src,dst\n1,2\n", labels(f"n{n}" for n in range(30)), "no two rows share a label"),
        ("src,dst\n1,2\n", labels([0, 1, 1, "#REF!"]), "row 5: the label '#REF!' is no number"),
        ("src,dst\n1,2\n", labels([0, 1, 2, -1]), "row 5: the label '-1' could be a class"),
        ("src,dst\n1,2\n", labels(["train", "trian"], "id,split"), "row 3: the split 'trian'"),
    ],
)
def test_what_the_values_leave_open_is_refused(imported, edges, nodes, said):
    with pytest.raises(tfcurva.InputError, match=said):
        imported(edges, nodes)


@pytest.mark.parametrize(
    ("header", "row", "types"),
    [
        ("user_id,movie_id", "1,1", {"user": 1, "movie": 1}),
        ("customer,product", "1,1", {"customer": 1, "product": 1}),
        ("user_id,friend_id", "1,1", {"vertex": 1}),
        ("follower_id,followee_id", "1,1", {"vertex": 1}),
        ("user1_id,user2_id", "1,1", {"vertex": 1}),
        ("date,amount,payer,payee", "2025-01-20,2.5,1,1", {"vertex": 1}),
    ],
)
def test_the_ends_and_their_types_follow_from_the_columns(imported, header, row, types):
    assert imported(f"{header}\n{row}\n").info["vertex_types"] == types


@pytest.mark.parametrize("kind", [pa.decimal128(38, 9), pa.decimal256(76, 38)])
def test_a_warehouses_decimals_are_exact_ids(imported, kind):
    ends = [0, 123456789012345678]
    src, dst = (pa.array([Decimal(one)], kind) for one in ends)
    assert imported(write_parquet(Path("e.parquet"), src=src, dst=dst)).edges == [tuple(ends)]


def test_bytes_are_text_and_rounded_ids_are_refused(imported):
    assert imported(write_parquet(Path("e.parquet"), src=["Zoë".encode()], dst=[b"o'neil"])).edges == [
        ("Zoë", "o'neil")
    ]
    with pytest.raises(tfcurva.InputError, match="lost its last digits"):
        imported(write_parquet(Path("e.parquet"), src=np.float32([123456789]), dst=np.float32([1])))


def test_a_zip_of_one_table_is_that_table(imported):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("edges.csv", "src,dst\n1,2\n")
        archive.writestr("__MACOSX/._edges.csv", "x")
    assert imported(packed.getvalue(), suffix=".csv.zip").edges == [(1, 2)]


@pytest.mark.parametrize("given", ["lake", "lake/*.parquet"])
def test_a_delta_table_is_refused(imported, given):
    Path("lake/_delta_log").mkdir(parents=True)
    write_text(Path("lake/_delta_log/0.json"), json.dumps({"remove": {"path": "a.parquet"}}))
    write_parquet(Path("lake/a.parquet"), src=[1], dst=[2])
    with pytest.raises(tfcurva.InputError, match="Delta Lake"):
        imported(Path(given))

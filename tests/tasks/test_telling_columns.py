"""Which of the seeds' own columns a plan leaves out, and which it only names."""

import numpy as np
import pyarrow as pa
import pytest
from support import write_parquet
from untrained import plan_of

import tfcurva
from tfcurva.tasks.telling_columns import COPY, FILLED_LATER, STRONG

COUNT = 600
IDS = np.arange(COUNT)
IS_OPEN = IDS >= 450  # These have no label.


def imported(folder, **columns):
    edges = write_parquet(folder / "edges.parquet", src=IDS, dst=np.roll(IDS, 1), **columns.pop("of_edges", {}))
    options = columns.pop("options", {})
    nodes = write_parquet(folder / "nodes.parquet", id=IDS, **columns)
    tfcurva.import_graph(folder / "store", nodes=nodes, edges=edges, **options)
    return folder / "store"


def columns_about(left):
    random = np.random.default_rng(1)
    noise = random.random(COUNT)
    return {
        "status": np.where(IS_OPEN, "open", np.where(left, "closed", "renewed")),
        "flag": pa.array(left * 7.5, mask=noise < 0.3),
        "refund": pa.array(10 + noise, mask=IS_OPEN | ~left),
        "rating": pa.array(left + 0.2 * random.normal(size=COUNT), mask=IS_OPEN),
        "score": left + noise / 2,
        "town": np.where(left, random.choice(["oslo", "rome"], COUNT), random.choice(["bern", "lima"], COUNT)),
        "age": left + random.normal(size=COUNT),
        "remark": pa.array(random.normal(size=COUNT), mask=IS_OPEN),
    }


@pytest.mark.parametrize("is_in_file", [False, True])
def test_copies_and_columns_that_come_with_the_label_go_and_evidence_stays(tmp_path, is_in_file):
    left = np.random.default_rng(0).random(COUNT) < 0.3
    own = {} if is_in_file else {"label": pa.array(left, mask=IS_OPEN)}
    store = imported(tmp_path, **columns_about(left), **own, of_edges={"refund": 1.5 * left, "length": IDS / 7})
    file = write_parquet(tmp_path / "labels.parquet", id=IDS[~IS_OPEN], label=left[~IS_OPEN])
    options = {"labels": file} if is_in_file else {}
    plan = plan_of(store, **options)
    assert plan.telling_columns == {
        **dict.fromkeys(["status", "flag"], COPY),
        **dict.fromkeys(["refund", "rating"], FILLED_LATER),
        **dict.fromkeys(["score", "town"], STRONG),
    }
    assert plan.column_names == {"score", "town", "age", "remark", "length"}
    assert plan_of(store, features=["status", "age"], **options).column_names == {"status", "age"}


def test_a_number_in_other_units_is_a_copy_and_a_close_estimate_is_not(tmp_path):
    random = np.random.default_rng(0)
    price = np.exp(random.normal(5, 2, COUNT))
    copies = {"cents": 100 * price, "cheapness": -np.log(price)}
    plan = plan_of(imported(tmp_path, **copies, last_year=price * random.normal(1, 0.02, COUNT), label=price))
    assert plan.telling_columns == dict.fromkeys(copies, COPY) | {"last_year": STRONG}


def test_a_flag_for_each_class_is_a_copy_and_that_of_one_class_is_evidence(tmp_path):
    classes = np.random.default_rng(0).integers(4, size=COUNT)
    flags = {f"is_{name}": classes == number for number, name in enumerate("abc")}
    store = imported(tmp_path, **flags, label=np.array(list("abcd"))[classes])
    table = plan_of(store).inputs.vertex_types[0]
    assert (table.column_names, table.learned_rows, table.degree_relations) == ([], COUNT, ["edge"])
    assert plan_of(store, features=["is_a"]).telling_columns == {}


def test_a_list_is_a_copy_only_if_it_is_no_more_than_the_label(tmp_path):
    label = np.random.default_rng(0).choice(["young", "old"], COUNT)
    lists = {"alone": [[one] for one in label], "tags": [["member", one] for one in label]}
    plan = plan_of(imported(tmp_path, **{name: pa.array(rows) for name, rows in lists.items()}, label=label))
    assert plan.telling_columns == {"alone": COPY, "tags": STRONG}


def test_one_of_several_flags_is_not_given_away(tmp_path):
    flags = np.random.default_rng(0).random((COUNT, 3)) < 0.4
    columns = {"second": np.where(flags[:, 1], "y", "n"), "x": IDS % 7 / 3}
    plan = plan_of(imported(tmp_path, **columns, label=flags.astype(int).tolist()))
    assert plan.column_names == {"x"}


def test_no_edge_shows_a_copy_of_its_label_to_other_edges(tmp_path):
    random = np.random.default_rng(0)
    stars, is_rotten = random.integers(1, 6, 2000), random.random(200) < 0.5
    ends = {"src": random.integers(100, size=2000), "dst": random.integers(200, size=2000)}
    items = write_parquet(tmp_path / "items.parquet", id=range(200), rotten=is_rotten, price=random.random(200))
    for name, liked in {"edge": stars > 3, "end": ~is_rotten[ends["dst"]]}.items():
        thumb = np.where(stars > 3, "up", "down")
        edges = write_parquet(tmp_path / "edges.parquet", **ends, stars=stars, thumb=thumb, liked=liked)
        tables = {"nodes": f"item={items}", "edges": f"user:rates:item={edges}"}
        tfcurva.import_graph(tmp_path / name, **tables, edge_label_column="liked", with_reverse=True)
    assert plan_of(tmp_path / "edge", edge_labels="all").column_names == {"stars", "rotten", "price"}
    assert plan_of(tmp_path / "end", edge_labels="all").column_names == {"stars", "thumb", "price"}


def test_each_labelled_type_is_examined(tmp_path):
    labels = np.random.default_rng(0).integers(2, size=COUNT)
    many = write_parquet(tmp_path / "a.parquet", id=IDS, x=IDS % 7 / 3, label=labels)
    few = write_parquet(tmp_path / "b.parquet", id=IDS[:99], x=IDS[:99] / 3, y=labels[:99] / 2, label=labels[:99])
    edges = write_parquet(tmp_path / "e.parquet", src=IDS, dst=IDS % 99)
    tfcurva.import_graph(tmp_path / "store", nodes=[f"a={many}", f"b={few}"], edges=f"a:to:b={edges}")
    assert plan_of(tmp_path / "store").telling_columns == {"y": COPY}

"""`update --tables`, rows that are sent twice, and references to several tables."""

import collections

import numpy as np
import pandas as pd
import pytest
from store_contents import by_keys
from support import write_text

import tfcurva
from tfcurva import InputError
from tfcurva.prepare.tables.id_lists import read_keys

SCHEMA = """
[members]
key = "member_id"
[rooms]
key = "room"
[sessions]
time = "at"
references = { member_id = "members" }
[bookings]
edges = true
time = "at"
references = { member_id = "members", room = "rooms" }
"""


def write_folder(folder, tables):
    folder.mkdir()
    for name, table in tables.items():
        if isinstance(table, str):
            write_text(folder / f"{name}.csv", table)
        else:
            table.to_csv(folder / f"{name}.csv", index=False)
    return folder


def club(random, rows):
    """Few distinct values, so that many rows are identical. Later rows name members that no table has yet."""
    days = np.sort(random.integers(6, size=rows))
    events = pd.DataFrame(
        {
            "at": pd.Timestamp("2025-03-01 10:00") + pd.to_timedelta(days, "D"),
            "member_id": random.integers(2 + days // 2),
            "minutes": random.choice([0.1, 30, np.nan], rows),
            "kind": random.choice(["gym", "pool"], rows),
        }
    )
    bookings = events.assign(room=random.choice(["red", "blue"], rows))
    return {"sessions": events, "bookings": bookings}, days


@pytest.mark.parametrize(("seed", "dtype"), [(0, "float32"), (1, "float16"), (2, "int8")])
def test_overlapping_days_give_the_store_of_all_their_rows(seed, dtype, tmp_path):
    events, days = club(np.random.default_rng(seed), 120)
    members = pd.DataFrame({"member_id": [0, 1, 2], "age": [20.5, 30, 40], "town": ["Ulm", "Ulm", "Hof"]})
    fixed, schema = {"rooms": "room,seats\nred,4\nblue,9\n"}, write_text(tmp_path / "schema.toml", SCHEMA)

    def between(first, last):
        return {name: table[(days >= first) & (days <= last)] for name, table in events.items()}

    def imported(name, tables):
        folder = write_folder(tmp_path / f"{name}-tables", tables | fixed)
        tfcurva.import_graph(tmp_path / name, tables=folder, schema=schema, dtype=dtype)
        return tmp_path / name

    store = imported("first", between(0, 1) | {"members": members[:2]})
    for number, tables in enumerate([between(1, 3), between(3, 5) | {"members": members[2:]}, between(0, 5)]):
        info = tfcurva.update(
            store, store := tmp_path / f"day{number}", tables=write_folder(tmp_path / f"{number}", tables)
        )
    assert "sessions has 120 of the rows already, so they are not added again." in info["notices"]
    assert "members:bookings:rooms has 120 of the edges already, so they are not added again." in info["notices"]
    assert not any("changes old rows" in text for text in info["notices"])
    found, expected = by_keys(store), by_keys(imported("whole", events | {"members": members}))
    assert found[1:] == expected[1:] and found[0].keys() == expected[0].keys()
    assert dtype == "int8" or found[0] == expected[0]  # Its scales are those of the first rows.


@pytest.mark.parametrize("undirected", [False, True])
def test_each_stored_copy_of_an_edge_absorbs_one_that_is_sent(undirected, tmp_path):
    old = write_text(tmp_path / "old.csv", "src,dst,weight\n1,2,1\n1,2,1\n2,3,5\n3,4,1\n")
    new = write_text(tmp_path / "new.csv", "src,dst,weight\n1,2,1\n1,2,1\n1,2,1\n2,3,6\n3,4,1\n")
    tfcurva.import_graph(tmp_path / "monday", edges=old, undirected=undirected)
    info = tfcurva.update(tmp_path / "monday", tmp_path / "tuesday", edges=new)
    edges = {edge[1:]: count for edge, count in by_keys(tmp_path / "tuesday")[1].items() if edge[1] < edge[2]}
    assert edges == {(1, 2, 1): 3, (2, 3, 5): 1, (2, 3, 6): 1, (3, 4, 1): 1}
    assert info["num_edges"] == 6 * (1 + undirected) and "has 3 of the edges already" in info["notices"][-1]


def test_unknown_references_and_tables(tmp_path):
    tables = {"members": "member_id,age\n1,20\n2,30\n", "visits": "member_id,minutes\n1,5\n2,6\n2,7\n"}
    store, out = tmp_path / "store", tmp_path / "out"
    tfcurva.import_graph(store, tables=write_folder(tmp_path / "tables", tables))
    today = write_folder(tmp_path / "today", {"visits": "member_id,minutes\n1,8\n9,8\n"})
    with pytest.raises(InputError, match=r"visits.csv, row 3: there is no members with the id '?9"):
        tfcurva.update(store, out, tables=today, on_dangling="error")
    dropped = tfcurva.update(store, out, tables=today, on_dangling="drop")
    assert (dropped["vertex_types"], dropped["num_edges"]) == ({"members": 2, "visits": 5}, 8)
    tfcurva.update(store, out, tables=today, overwrite=True)
    assert by_keys(out)[0]["members", 9]["age"] is None
    summed = write_folder(tmp_path / "summed", {"visits": "member_id,minutes\n1,8\nTotal,8\n"})
    with pytest.raises(InputError, match=r"visits.csv, row 3: .* this one is 'Total'"):
        tfcurva.update(store, tmp_path / "other", tables=summed)
    with pytest.raises(InputError, match="would be the table visit, but the store has only: members, visits"):
        tfcurva.update(store, tmp_path / "other", tables=write_folder(tmp_path / "slip", {"visit": "a\n1\n"}))


def references_of(store):
    return collections.Counter(edge[:3] for edge in by_keys(store)[1] if edge[0].startswith("notes:"))


@pytest.mark.parametrize("told", ["by a kind", "by a schema", "by the values"])
def test_a_column_may_refer_to_several_tables(told, tmp_path):
    post, photo = ("p", "f") if told == "by the values" else ("", "")
    kinds = ("P", "F") if told == "by a schema" else ("Blog::Post", "Photo")

    def notes(numbers):
        rows = [(number, kinds[number % 2], f"{(post, photo)[number % 2]}{1 + number % 3}") for number in numbers]
        table = pd.DataFrame(rows, columns=["id", "about_type", "about_id"])
        return table.drop(columns="about_type") if post else table

    tables = {
        name: pd.DataFrame({"id": [f"{prefix}{key}" for key in (1, 2, 3)], "size": [0.5, 1.5, 2.5]})
        for name, prefix in (("posts", post), ("photos", photo))
    }
    text = '[notes]\nkey = "id"\nreferences.about_id = ["P=posts", "F=photos"]\ntold_by.about_id = "about_type"'
    schema = write_text(tmp_path / "schema.toml", text) if told == "by a schema" else None
    folder = write_folder(tmp_path / "tables", tables | {"notes": notes(range(8))})
    tfcurva.import_graph(tmp_path / "store", tables=folder, schema=schema)
    tfcurva.update(
        tmp_path / "store", tmp_path / "next", tables=write_folder(tmp_path / "new", {"notes": notes([8, 9])})
    )
    assert references_of(tmp_path / "next") == collections.Counter(
        (f"notes:about_id:{('posts', 'photos')[number % 2]}", number, key if post else int(key))
        for number, key in enumerate(notes(range(10))["about_id"])
    )
    if not post:
        write_text(tmp_path / "untold.toml", '[notes]\nkey = "id"\nreferences.about_id = ["posts", "photos"]')
        with pytest.raises(InputError, match=r"notes.csv, row 2: .* more than one of posts or photos.*told_by"):
            tfcurva.import_graph(tmp_path / "untold", tables=folder, schema=tmp_path / "untold.toml")


@pytest.mark.parametrize("ids", [["1", "3"], ["ann", "bo"]])
def test_a_list_of_ids_may_have_a_separator_after_each(ids, tmp_path):
    listed = write_text(tmp_path / "ids.csv", "".join(f"{line},\n" for line in ["id", *ids]))
    assert read_keys(listed).tolist() == ids

import datetime
import hashlib
import zipfile

import numpy as np
import pytest
from support import RawStore, write_parquet, write_text

import tfcurva
from tfcurva.cli.main import main
from tfcurva.store.manifest import NO_CATEGORY, read_manifest
from tfcurva.store.summary import summary_lines

ROWS = 120
GENRES = ["war|comedy", "comedy", "drama|war|noir"]
# Each column's role, and its value in row i.
COLUMNS = {
    "id": ("key", str),
    "cents": ("number", lambda i: str(i * i * 101 + 7)),
    "score": ("number", lambda i: "\\N" if i % 4 == 1 else str(i / 8)),
    "sparse": ("number", lambda i: "\\N" if i % 3 else str(i + 0.5)),
    "zip": ("code", lambda i: str(10_000 + 17 * (i % 5))),
    "paid": ("number", lambda i: str(i % 2)),
    "accountId": ("key", lambda i: str(5000 + 13 * i)),
    "rank": ("key", lambda i: str(i * 7 % ROWS + 1)),
    "email": ("key", lambda i: f"u{i}@example.org"),
    "school": ("category", lambda i: ["high", "none", "NA"][i % 3]),
    "member": ("category", lambda i: ["yes", "no"][i % 2]),
    "genres": ("list", lambda i: GENRES[i % 3]),
    "joined": ("date", lambda i: "" if i == 2 else str(datetime.date(2024, 1, 1) + datetime.timedelta(i))),
    "review": ("text", lambda i: f"{['loved the', 'hated a'][i % 2]} film number {i} of them"),
    "nothing": ("ignored", lambda i: ""),
    "label": ("label", lambda i: "NULL" if i == 0 else "ab"[i % 3 > 0]),
}


def hashed(text):
    return int.from_bytes(hashlib.md5(text.encode()).digest()[8:], "little") >> 1


def write_csv(path, columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return write_text(path, "".join(",".join(row) + "\n" for row in rows))


def values_of(store, name, types="vertex_types", number=0):
    """A column's rows, found by its name, and its flags if it has any."""
    raw = RawStore(store)
    owner = raw.manifest[types][number]
    column = next(column for column in owner["columns"] if column["name"] == name)

    def rows(field):
        entry = (owner["features"] | owner["fields"])[field]
        order = raw.array(entry["row_of_vertex"])[:, 0] if "row_of_vertex" in entry else slice(None)
        return raw.array(entry["values"])[order]

    flags = rows("#missing")[:, column["flag"]].tolist() if "flag" in column else None
    return rows(column["field"])[:, column["start"] :][:, : column["width"]], flags


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    columns = {name: [value(i) for i in reversed(range(ROWS))] for name, (_, value) in COLUMNS.items()}
    path = {"src": columns["id"][1:], "dst": columns["id"][:-1]}
    edges = path | {name: columns[name][1:] for name in ("score", "genres", "joined", "review")}
    return {"nodes": write_csv(folder / "nodes.csv", columns), "edges": write_csv(folder / "edges.csv", edges)}


@pytest.fixture(scope="module")
def shop(tables, tmp_path_factory):
    store = tmp_path_factory.mktemp("shop")
    tfcurva.import_graph(store, **tables, with_reverse=True, split_by_key=True, roles={"joined": "date"})
    return store


@pytest.fixture
def load(tmp_path):
    def load(nodes, **options):
        nodes = write_text(tmp_path / "nodes.csv", nodes) if isinstance(nodes, str) else nodes
        edges = write_text(tmp_path / "edges.csv", "src,dst\n1,2\n")
        tfcurva.import_graph(tmp_path / "store", edges=edges, nodes=nodes, overwrite=True, **options)
        return tmp_path / "store"

    return load


def test_each_column_gets_its_role(shop):
    assert tfcurva.info(shop)["columns"]["vertex"] == {name: role for name, (role, _) in COLUMNS.items()}


def test_the_feature_holds_the_columns_of_numbers_and_no_more(shop):
    assert tfcurva.open_graph(shop).features == {"feature": 7}
    assert RawStore(shop).feature()[2].tolist() == [411, 0.25, 0, 10_034, 0, 5026, 15]


def test_a_missing_number_is_zero_with_a_flag(shop):
    for name, rows, flags in [("score", [0, 0, 0.25], [0, 1, 0]), ("sparse", [0.5, 0, 0], [0, 1, 1])]:
        stored, stored_flags = values_of(shop, name)
        assert (stored[:3, 0].tolist(), stored_flags[:3]) == (rows, flags)
    assert values_of(shop, "cents")[1] is None


def test_categories_and_lists_are_hashes_of_their_text(shop):
    schools, flags = values_of(shop, "school")
    assert (schools[:3, 0].tolist(), flags[:3]) == ([hashed("high"), hashed("none"), NO_CATEGORY], [0, 0, 1])
    slots = [[*map(hashed, genres.split("|")), NO_CATEGORY, NO_CATEGORY][:3] for genres in GENRES]
    assert values_of(shop, "genres")[0][:3].tolist() == slots


def test_a_date_is_its_day_and_its_place_in_the_year_and_week(shop):
    dates, flags = values_of(shop, "joined")
    year, week = 2 * np.pi / 366, 2 * np.pi / 7  # 2024 was a leap year, and began on a Monday.
    second_day = [19_724, np.sin(year), np.cos(year), np.sin(week), np.cos(week)]
    np.testing.assert_allclose(dates[:3], [[19_723, 0, 1, 0, 1], second_day, [0] * 5], atol=1e-6)
    assert flags[:3] == [0, 0, 1]


def test_texts_that_share_words_lie_closer(shop):
    reviews = values_of(shop, "review")[0]
    assert (reviews.dtype, reviews.shape) == (np.float16, (ROWS, 256))
    assert reviews[0] @ reviews[2] > reviews[0] @ reviews[1] + 0.3


@pytest.mark.parametrize("name", ["score", "genres", "joined", "review"])
def test_edges_and_their_reverses_get_the_same_rows_as_vertices(shop, name):
    rows, flags = values_of(shop, name)
    for relation in (0, 1):
        edge_rows, edge_flags = values_of(shop, name, "edge_types", relation)
        np.testing.assert_array_equal(edge_rows, rows[:-1])
        assert edge_flags == (flags and flags[:-1])


def test_pack_moves_the_fields_and_keeps_their_values(shop, tmp_path):
    tfcurva.pack(shop, tmp_path, fanouts=[2], batch_size=8, dtype="bfloat16")
    before, after = (tfcurva.open_graph(store) for store in (shop, tmp_path))
    assert after.schema.vertex_types[0].columns == before.schema.vertex_types[0].columns
    for name in ("#categories", "#dates", "#text", "#missing"):
        assert after.manifest.vertex_types[0].fields[name].row_of_vertex
        np.testing.assert_array_equal(*(store.read_field(np.arange(ROWS), name) for store in (before, after)))


def test_undirected_edges_keep_their_columns_and_rewired_ones_have_none(tables, tmp_path):
    tfcurva.import_graph(tmp_path / "both", edges=tables["edges"], undirected=True, roles={"joined": "date"})
    tfcurva.rewire(tmp_path / "both", tmp_path / "rewired", loops=3)
    raw = RawStore(tmp_path / "rewired")
    added = raw.feature("added", "edge_types")[:, 0].tolist()
    firsts = [hashed(GENRES[min(edge) % 3].split("|")[0]) for edge in raw.edges()]
    expected = [NO_CATEGORY if is_new else first for first, is_new in zip(firsts, added, strict=True)]
    assert sum(added) == 6 and values_of(raw.path, "genres", "edge_types")[0][:, 0].tolist() == expected
    assert all(np.array(values_of(raw.path, "score", "edge_types")[1])[np.flatnonzero(added)])


def test_the_summary_shows_columns_classes_and_degrees(shop):
    lines = [" ".join(line.split()) for line in summary_lines(tfcurva.info(shop))]
    assert {
        "score number 0 to 14.875 25% missing",
        "school category 2 values 33.3% missing",
        "joined date 2024-01-01 to 2024-04-29 0.833% missing",
        "classes: b 80 (67.2%), a 39 (32.8%)",
        "degrees of vertex: 1 to 2, mean 2.0; 0 with no neighbour",
    } <= set(lines)


def test_labelled_vertices_with_no_neighbour_are_counted(load):
    summary = tfcurva.info(load("id,label\n1,a\n2,b\n3,\n4,a\n"))
    assert (summary["labelled"], summary["labelled_without_neighbor"]) == (3, 2)
    assert summary["degrees"] == {"vertex": {"min": 0, "mean": 0.25, "max": 1, "no_neighbor": 3}}


def test_flags_override_roles_and_name_missing_values(tmp_path):
    nodes = "id,zip,at,x,land,a1,a2,label\n1,501.0,86400,-999.0,NA,1,1,x\n2,?,0,2,DE,1,1,y\n"
    tables = [f"--nodes={write_text(tmp_path / 'n.csv', nodes)}", f"--edges={write_text(tmp_path / 'e.csv', '1,2')}"]
    flags = "--roles=zip=category,AT=date --ignore_columns=a?,label,at2 --missing=-999,? --not_missing=NA"
    with pytest.raises(SystemExit, match="--ignore_columns names 'at2'"):
        main(["import", *tables, *flags.split(), f"--out={tmp_path / 'store'}"])
    main(["import", *tables, *flags.replace("a?", "a[12]").replace(",at2", "").split(), f"--out={tmp_path / 'store'}"])
    stored = {name: values_of(tmp_path / "store", name)[0][:, 0].tolist() for name in ("zip", "at", "x", "land")}
    lands = [hashed("NA"), hashed("DE")]
    assert stored == {"zip": [hashed("501"), NO_CATEGORY], "at": [1, 0], "x": [0, 2], "land": lands}
    summary = tfcurva.info(tmp_path / "store")
    assert (summary["features"], summary["label"]) == ({"feature": 1}, None)


def test_parquet_types_give_what_their_text_gives(load, tmp_path):
    moments = [datetime.datetime(2024, 3, 1, 10, tzinfo=datetime.UTC), None]
    typed = write_parquet(
        tmp_path / "n", id=[1, 2], v=[None, [1.0, 2.0]], x=[np.nan, 3], at=moments, tags=[["a", "b"], None]
    )
    text = "id,v,x,at,tags\n1,,NaN,2024-03-01T12:00:00+02:00,a|b\n2,[1 2],3,\\N,\n"
    assert RawStore(load(typed)).checksums() == RawStore(load(text)).checksums()
    assert (RawStore(tmp_path / "store").feature().tolist(), values_of(tmp_path / "store", "v")[1]) == (
        [[0, 0, 0], [1, 2, 3]],
        [1, 0],
    )


def test_shards_agree_on_a_column_that_one_of_them_leaves_empty(load, tmp_path):
    (tmp_path / "parts").mkdir()
    write_text(tmp_path / "parts" / "0.csv", "id,x,town\n1,,Ayr\n")
    write_text(tmp_path / "parts" / "1.csv", "id,x,pet\n2,5,cat\n")
    whole = RawStore(load("id,x,town,pet\n1,,Ayr,\n2,5,,cat\n")).checksums()
    assert RawStore(load(tmp_path / "parts")).checksums() == whole


def test_a_day_that_could_be_a_month_is_never_guessed(load):
    nodes = "id,born\n1,01/02/1970\n2,{}/01/1970\n"
    assert values_of(load(nodes.format(13)), "born")[0][:, 0].tolist() == [31, 12]
    with pytest.raises(tfcurva.InputError, match=r"row 2: '01/02/1970' in column 'born'.*--date_format=%d/%m/%Y"):
        load(nodes.format(12))
    assert values_of(load(nodes.format(12), date_format="%m/%d/%Y"), "born")[0][:, 0].tolist() == [1, 334]


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"x": "colour"}, "the roles are: number, code"),
        ({"x": "number"}, "row 3: column 'x' must hold a number, but holds 'soon'"),
        ({"x": "date"}, "row 3: 'soon' in column 'x' cannot be read as a time.*--date_format"),
    ],
)
def test_a_role_that_the_values_cannot_take_is_refused(load, roles, message):
    with pytest.raises(tfcurva.InputError, match=message):
        load("id,x\n1,\n2,soon\n", roles=roles)


def test_arrays_take_roles_by_the_names_of_their_features(tmp_path):
    arrays = {"edge_index": [[0], [1]], "feat": np.eye(2), "feat_year": [1999, 2004]}
    summary = tfcurva.import_graph(tmp_path, arrays=arrays, ignore_columns=["feature"], roles={"year": "side"})
    assert (summary["features"], summary["columns"]) == ({"year": 1}, {"vertex": {"year": "side"}})


def test_a_set_in_the_layout_of_hgb_is_read_from_its_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "Toy.zip", "w") as archive:
        archive.writestr("Toy/node.dat", "0\ta\t0\t1,2\n1\tb\t0\t3,4\n2\tc\t0\t5,6\n3\td\t1\n")
        archive.writestr("Toy/link.dat", "1\t3\t0\t1.0\n3\t1\t1\t1.0\n")
        archive.writestr("Toy/label.dat", "2\tc\t0\t2,0\n")
        archive.writestr("Toy/label.dat.test", "0\ta\t0\t1\n")
    tfcurva.import_graph(tmp_path / "store", dataset="hgb-toy", root=tmp_path)
    raw = RawStore(tmp_path / "store")
    assert (raw.feature().tolist(), raw.edges(0), raw.edges(1)) == ([[1, 2], [3, 4], [5, 6]], [(1, 3)], [(3, 1)])
    np.testing.assert_array_equal(raw.feature("label"), [[0, 1, 0], [np.nan] * 3, [1, 0, 1]])
    sizes = read_manifest(raw.path).split_sizes()
    assert (sizes["train"] + sizes["valid"], tfcurva.open_graph(raw.path).split("test").tolist()) == (1, [0])


def test_numbers_that_begin_after_the_first_rows_get_a_field_of_their_own(load):
    store = load("id,late\n" + "".join(f"{i},{i + 0.5 if i > 1100 else ''}\n" for i in range(1, 1200)))
    assert tfcurva.info(store)["column_details"]["vertex"][1]["field"] == "#numbers"
    assert values_of(store, "late")[0][-1].tolist() == [1199.5]

"""A value is read alike by `import`, `update`, a file of labels, `as_of` and the predictor.

Each case spells the same kinds of values in its own way. The first table shows how. The later ones hold only values
that, taken alone, would suggest another reading. The reference is the values before they were spelled.
"""

import csv
import datetime
import hashlib
import subprocess
import sys

import numpy as np
import pytest
from store_contents import by_keys
from support import write_parquet, write_text

import tfcurva
from tfcurva.batching.inputs import inputs_of
from tfcurva.columns.moments import parse_time
from tfcurva.inference.raw_values import RawValues
from tfcurva.prepare.tables.pair_lists import read_pairs

EPOCH, MICROSECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)
DATES = [
    ("%d/%m/%Y", {}),
    ("%m/%d/%Y", {}),
    ("%Y%m%d", {"date_format": "%Y%m%d"}),
    ("%m-%d-%Y %H:%M", {}),
    ("%Y-%d-%m", {"date_format": "%Y-%d-%m"}),
    ("%d %B %Y", {}),
    (1000, {}),
    (1_000_000, {}),
]
LISTS = [("|".join, "y, z"), (";".join, "y, z"), (",".join, "y;z"), (str, "y|z")]
NUMBERS = [
    (".", ["", "NA", "\\N"], {}),
    (",", ["-999", "-999,0"], {"decimal_comma": True, "missing": ["-999"]}),
    (".", ["-999.0", "unknown"], {"missing": ["-999", "unknown"]}),
]
VECTORS = [" ".join, lambda items: f"[{', '.join(items)}]", ";".join]


def microseconds(moment):
    return (moment - EPOCH) // MICROSECOND


def hashed(names):
    return tuple(int.from_bytes(hashlib.md5(name.encode()).digest()[-8:], "little") >> 1 for name in names)


class Spelling:
    def __init__(self, folder, case):
        self.folder, self.random = folder, np.random.default_rng(case)
        self.form, dates = DATES[case]
        self.join, self.odd_item = LISTS[case % len(LISTS)]
        self.point, self.gaps, numbers = NUMBERS[case % len(NUMBERS)]
        self.vector = VECTORS[case // 3]
        self.options = dates | numbers | {"roles": {"tags": "list", "day": "date"}, "time_column": "at"}

    def row(self, number, is_first):
        """Before March 1973, a number of milliseconds looks like one of seconds."""
        random = self.random
        year, day = (1973 + number % 2, random.integers(13, 29)) if is_first else (1972, random.integers(1, 13))
        tags = random.choice(list("abc"), 2, replace=False).tolist() if is_first else [self.odd_item]
        return {
            "id": number,
            "size": None if number % 4 == 3 else int(random.integers(-80, 80)) / 8,
            "pair": random.integers(100, 999, 2).tolist() if number % 7 else None,
            "tags": tags,
            "day": datetime.datetime(year, random.integers(1, 13), day),
            "label": None if number % 5 == 4 else int(random.integers(40)) + 0.25,
        }

    def number(self, value):
        return str(self.random.choice(self.gaps)) if value is None else str(value).replace(".", self.point)

    def date(self, moment):
        return moment.strftime(self.form) if isinstance(self.form, str) else str(microseconds(moment) // self.form)

    def spelled(self, row):
        pair = self.vector([f"{value}.5" for value in row["pair"]]) if row["pair"] else ""
        texts = {"pair": pair, "tags": self.join(row["tags"]), "day": self.date(row["day"])}
        return row | texts | {name: self.number(row[name]) for name in ("size", "label")}

    def table(self, name, rows):
        with (self.folder / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), delimiter="\t")
            writer.writeheader()
            writer.writerows(rows)
        return self.folder / name

    def tables(self, name, rows):
        edges = [{"src": row["id"], "dst": 0, "at": self.date(row["day"])} for row in rows]
        return {
            "nodes": self.table(f"{name}.n", list(map(self.spelled, rows))),
            "edges": self.table(f"{name}.e", edges),
        }


@pytest.fixture(scope="module", params=range(len(DATES)))
def case(request, tmp_path_factory):
    """The spelling, all rows, and the store after two updates."""
    spelling = Spelling(folder := tmp_path_factory.mktemp("spelling"), request.param)
    rows = [spelling.row(number, is_first=number < 40) for number in range(44)]
    rows[0]["day"] = datetime.datetime(1973, 1, 20)
    tfcurva.import_graph(folder / "0", **spelling.tables("0", rows[:40]), split_by_key=True, **spelling.options)
    tfcurva.update(folder / "0", folder / "1", **spelling.tables("1", rows[40:42]))
    tfcurva.update(folder / "1", folder / "2", **spelling.tables("2", rows[42:]))
    return spelling, rows, folder / "2"


def test_updates_store_the_values_that_were_meant_and_equal_a_fresh_import(case):
    spelling, rows, store = case
    vertices, edges, _ = contents = by_keys(store)
    for row in rows:
        stored = vertices["vertex", row["id"]]
        assert [stored["size"], stored["label"]] == [None if x is None else (x,) for x in (row["size"], row["label"])]
        assert stored["pair"] == (row["pair"] and tuple(value + 0.5 for value in row["pair"]))
        assert (stored["tags"], stored["day"][0]) == (hashed(row["tags"]), (row["day"] - EPOCH).days)
    assert set(edges) == {("edge", row["id"], 0, microseconds(row["day"])) for row in rows}
    fresh = spelling.folder / "fresh"
    tfcurva.import_graph(fresh, **spelling.tables("all", rows), split_by_key=True, **spelling.options)
    assert contents == by_keys(fresh)


def test_the_predictor_reads_a_value_as_it_is_spelled_or_as_python_has_it(case):
    spelling, rows, store = case
    graph = tfcurva.open_graph(store, "2MiB")
    table, raw = inputs_of(graph).vertex_types[0], RawValues(graph, None)
    assert [column.name for column in table.numbers] == ["size", "pair", "day"]
    for row in rows[30:]:
        pair = row["pair"] and [value + 0.5 for value in row["pair"]]
        for values in (spelling.spelled(row), row | {"pair": pair}):
            read = raw.rows(table, values)
            assert read["dense"][0, :4].tolist() == [row["size"] or 0, *(pair or [0, 0]), (row["day"] - EPOCH).days]
            assert read["missing"].tolist() == [[row["size"] is None, pair is None, False]]
            assert tuple(read["sparse"][0, : len(row["tags"])]) == hashed(row["tags"])


def test_a_moment_is_read_as_the_stores_times_were(case):
    spelling, rows, store = case
    graph, late = tfcurva.open_graph(store, "2MiB"), rows[40:]
    expected = [microseconds(row["day"]) for row in late]
    for spell in (spelling.date, datetime.datetime.date, datetime.datetime.isoformat, np.datetime64):
        assert [parse_time(spell(row["day"]), "--as_of", graph.manifest) for row in late] == expected
    pairs = spelling.table("pairs", [{"src": 1, "dst": 2, "time": spelling.date(row["day"])} for row in late])
    assert np.concatenate([*read_pairs(pairs, graph, graph.schema.relations[0], True)])[:, 2].tolist() == expected
    labels = [
        {"id": row["id"], "time": spelling.date(row["day"]), "label": spelling.number(label), "split": "train"}
        for row, label in zip(late, [0.5, None, 2.25, -3.5], strict=True)
    ]
    view = tfcurva.with_labels(graph, spelling.table("labels", labels))
    ((batch, read),) = tfcurva.numpy_batches(view, split="train", fanouts=[], shuffle=False)
    assert (batch["times"].tolist(), read.ravel().tolist()) == (expected[:1] + expected[2:], [0.5, 2.25, -3.5])


def timed_store(folder, *times, name="store"):
    tfcurva.import_graph(folder / name, edges=edges_at(folder, *times), time_column="time")
    return folder / name


def edges_at(folder, *times):
    return write_text(folder / "edges.csv", "src,dst,time\n" + "".join(f"a,b,{time}\n" for time in times))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("25/03/2024", ["05/06/2024", "05/13/2024"], "row 3: '05/13/2024'.*cannot be read"),
        ("2024-03-25", ["05/06/2024"], "row 2: '05/06/2024'.*day-first or month-first"),
        ("2024-03-25", ["20240326"], "row 2: '20240326'.*cannot be read"),
        ("1700000000000", ["1700000000"], "row 2: '1700000000'.*another unit"),
        ("1700000000", ["150000000000"], "row 2: '150000000000'.*another unit"),
    ],
)
def test_an_update_refuses_a_time_that_is_not_written_like_the_stores(tmp_path, old, new, message):
    with pytest.raises(tfcurva.InputError, match=message):
        tfcurva.update(timed_store(tmp_path, old), tmp_path / "new", edges=edges_at(tmp_path, *new))


def test_an_order_of_days_that_import_could_not_tell_is_settled_once(tmp_path):
    store = timed_store(tmp_path, "01/01/2024")
    with pytest.raises(tfcurva.InputError, match="could mean two"):
        parse_time("02/03/2024", "--as_of", tfcurva.open_graph(store).manifest)
    tfcurva.update(store, tmp_path / "1", edges=edges_at(tmp_path, "01/25/2024"))
    info = tfcurva.update(tmp_path / "1", tmp_path / "2", edges=edges_at(tmp_path, "02/03/2024"))
    assert info["times"] == {"edge": "2024-01-01 to 2024-02-03"}


def test_a_unix_time_that_tells_its_unit_is_a_moment_on_any_store(tmp_path):
    for number, time in enumerate(["1700000000000", "25/03/2024"]):
        manifest = tfcurva.open_graph(timed_store(tmp_path, time, name=str(number))).manifest
        assert parse_time(1_700_000_001.5, "--as_of", manifest) == 1_700_000_001_500_000
        with pytest.raises(tfcurva.InputError, match="--as_of is 20250202, which is not written like"):
            parse_time(20250202, "--as_of", manifest)


@pytest.mark.parametrize(
    ("first", "later", "options"),
    [
        (["war|film noir", "war"], ["film noir", "film noir|war", ""], {"task": "multilabel"}),
        (["0 2", "1"], ["1", "2"], {"index_lists": ["label"]}),
        (["1 0 0", "0 1 1"], ["", "0 0 1"], {}),
        (["-1", "+1"], ["1.0", "+1", "None"], {}),
        (["0", "1"], ["", "4.0", "NaN"], {}),
        (["cat", "dog"], ["ant", "NA", "dog"], {}),
    ],
)
def test_updated_labels_are_those_of_a_fresh_import(tmp_path, first, later, options):
    def nodes(labels, start=0):
        rows = "".join(f"{number},{label}\n" for number, label in enumerate(labels, start))
        return write_text(tmp_path / "nodes.csv", f"id,label\n{rows}")

    options |= {"edges": write_text(tmp_path / "edges.csv", "src,dst\n0,1\n"), "split_fractions": (0.4, 0.3, 0.3)}
    tfcurva.import_graph(tmp_path / "old", nodes=nodes(first), **options)
    updated = tfcurva.update(tmp_path / "old", tmp_path / "new", nodes=nodes(later, len(first)))
    tfcurva.import_graph(tmp_path / "fresh", nodes=nodes(first + later), **options)
    assert by_keys(tmp_path / "new") == by_keys(tmp_path / "fresh")
    assert sum(updated["splits"].values()) == updated["labelled"] > len(first)


@pytest.fixture(scope="module")
def small_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    nodes = write_text(folder / "n.csv", "id,tags,words,label,split\n0,a|b,0 3,a,train\n1,b|c,1,b,test\n")
    edges = write_text(folder / "e.csv", "src,dst,time\n0,1,2024-01-01\n")
    options = {"features": {"bag": ["words"]}, "index_lists": ["bag"], "roles": {"tags": "list"}, "time_column": "time"}
    tfcurva.import_graph(folder / "store", nodes=nodes, edges=edges, **options)
    return folder / "store"


def changes(folder, count, **columns):
    columns = {"tags": [["c", "a, b"]] * count, "words": ["2"] * count} | columns
    return write_parquet(folder / "changes.parquet", id=list(range(2, 2 + count)), **columns)


def test_a_files_own_lists_and_indices_are_read_on_any_store(small_store, tmp_path, caplog):
    tfcurva.update(small_store, tmp_path / "new", nodes=changes(tmp_path, 1, label=["a"]))
    vertex = by_keys(tmp_path / "new")[0]["vertex", 2]
    assert (vertex["tags"], vertex["words"]) == (hashed(["c", "a, b"]), (0, 0, 1, 0))
    assert "1 new vertices of vertex join none" in caplog.text
    graph = tfcurva.open_graph(small_store)
    table, raw = inputs_of(graph).vertex_types[0], RawValues(graph, None)
    read = raw.rows(table, {"tags": ["it's", 'a "b\\'], "words": "2"})
    assert (tuple(read["sparse"][0]), read["dense"].tolist()) == (hashed(["it's", 'a "b\\']), [[0, 0, 1, 0]])
    with pytest.raises(tfcurva.InputError, match="'words' must be a list of indices below 4"):
        raw.rows(table, {"tags": None, "words": [4]})


def test_many_new_classes_get_one_warning(small_store, tmp_path, caplog):
    names = [f"class{number:05}" for number in range(20_000)]
    info = tfcurva.update(small_store, tmp_path / "new", nodes=changes(tmp_path, len(names), label=names))
    assert info["label"]["classes"] == ["a", "b", *names] and caplog.text.count("is a new class") == 1


def test_the_limit_of_splits_counts_those_of_the_store_too(small_store, tmp_path):
    nodes = changes(tmp_path, 63, split=[f"s{number:02}" for number in range(63)])
    with pytest.raises(tfcurva.InputError, match="row 63: with the split 's62', there would be more than 64"):
        tfcurva.update(small_store, tmp_path / "new", nodes=nodes)


@pytest.mark.parametrize(
    "table",
    [
        "date,customerId,churned,split\n2024-03-03,0,1,train\n",
        "id,time,label,split\n0,03/04/2024,1,train\n",
        "id,time,label,split\n0,soon,1,train\n",
        'id,time,label,split\n0,2024-03-03,"0,5",train\n',
        "id,time,label,split\n0,2024-03-03,a,train\n1,2024-03-03,NA,train\n",
        "id,time,label,split\n0,2024-03-03,a,train\n1,2024-03-03,a,later\n",
        "id,time,label,split\nNULL,2024-03-03,a,train\n",
        "id,time,label,split\n0,2024-03-03,a,train\n1,2024-03-03,a,train,b\n",
    ],
)
def test_advice_on_a_file_of_labels_names_no_flag_of_import(small_store, tmp_path, caplog, table):
    try:
        tfcurva.with_labels(small_store, write_text(tmp_path / "labels.csv", table))
        said = caplog.text
    except tfcurva.InputError as error:
        said = str(error)
    assert "labels.csv" in said and "--" not in said.replace("--task", "")


def test_the_codecs_load_duckdb_only_to_read_a_value():
    program = "import sys, tfcurva.columns.moments, tfcurva.columns.encodings; print('duckdb' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"

import gzip

import numpy as np
import pytest
from support import RawStore, shared_data, write_parquet, write_text

import tfcurva

EDGES = "src,dst,weight\n3,1,0.5\n1,2,2\n1,3,1\n1,2,1.5\n2,2,4\n"
NODES = "id,x,name,y,label,split\n3,0.3,c,-3,dog,test\n1,0.1,a,1e-3,cat,train\n2,0.2,b,2,,val\n"


@pytest.fixture
def load(tmp_path):
    def load(edges=EDGES, nodes=None, **options):
        for name, text in (("edges", edges), ("nodes", nodes)):
            options[name] = write_text(tmp_path / f"{name}.csv", text) if isinstance(text, str) else text
        tfcurva.import_graph(tmp_path / "store", overwrite=True, **options)
        return RawStore(tmp_path / "store")

    return load


def test_tables_are_stored_as_given(load):
    raw = load(EDGES, NODES)
    assert raw.edges() == [(1, 2, 1.5), (1, 2, 2), (1, 3, 1), (2, 2, 4), (3, 1, 0.5)]
    np.testing.assert_array_equal(raw.feature(), np.float32([[0.1, 1e-3], [0.2, 2], [0.3, -3]]))
    assert (raw.feature("label")[:, 0].tolist(), raw.manifest["label"]["classes"]) == ([0, -1, 1], ["cat", "dog"])
    graph = tfcurva.open_graph(raw.path)
    assert {name: graph.split(name).tolist() for name in graph.splits} == {"train": [1], "valid": [2], "test": [3]}


def test_undirected_adds_only_the_reverses_that_are_lacking(load):
    assert load(undirected=True).edges() == sorted([*load().edges(), (2, 1, 1.5), (2, 1, 2)])


def test_reverse_flips_each_edge(load):
    assert load(reverse=True).edges() == sorted((target, source, weight) for source, target, weight in load().edges())


def lines(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


VARIANTS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "quotes": lambda text: lines(text, lambda line: ",".join(f'"{field}"' for field in line.split(","))),
    "spaces": lambda text: text.replace(",", ", "),
    "upper-case header": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "comments": lambda text: "# exported, by hand\n\n# twice\n" + text,
    "title": lambda text: "Export of May\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n") + "," * text.split("\n")[0].count(",") + "\n",
    "no last newline": lambda text: text.rstrip(),
    "rows reordered": lambda text: "\n".join(text.splitlines()[:1] + text.splitlines()[:0:-1]),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_gives_the_same_store(load, variant):
    assert load(VARIANTS[variant](EDGES), VARIANTS[variant](NODES)).checksums() == load(EDGES, NODES).checksums()


def test_parquet_and_gzip_give_the_same_store(load, tmp_path):
    edges = tmp_path / "it's [a] *.csv.gz"
    edges.write_bytes(gzip.compress(EDGES.encode()))
    columns = {"label": ["cat", None, "dog"], "split": ["train", "valid", "test"]}
    nodes = write_parquet(tmp_path / "nodes", id=[1, 2, 3], pair=[[0.1, 1e-3], [0.2, 2], [0.3, -3]], **columns)
    assert load(edges, nodes).checksums() == load(EDGES, NODES).checksums()


@pytest.mark.parametrize("text", ["1,2\n2,3\n", "1 2\n2 3\n", "from,to\n1,2\n2,3\n", "dst,src\n2,1\n3,2\n"])
def test_the_ends_are_src_and_dst_or_else_the_first_two_columns(load, text):
    assert load(text).edges() == [(1, 2), (2, 3)]


def test_other_columns_can_be_named(load):
    nodes = "row,key,kind,age,c1,c2,zone\n0,a,5,31,1,2,7\n1,b,3,32,3,4,8\n"
    options = {"src_column": "u", "dst_column": "v", "weight_column": "n", "id_column": "key", "label_column": "kind"}
    features = {"features": {"age": ["age"], "counts": ["c*"]}, "category_columns": ["zone"]}
    raw = load("n,v,u,stars\n2,b,a,4.5\n", nodes, **options, **features)
    assert raw.edges() == [(0, 1, 2)]
    assert raw.feature(types="edge_types").tolist() == [[4.5]]
    stored = {name: raw.feature(name).tolist() for name in ("age", "counts", "zone", "label")}
    assert stored == {"age": [[31], [32]], "counts": [[1, 2], [3, 4]], "zone": [[7], [8]], "label": [[5], [3]]}


def test_type_columns_keep_their_numbers(load):
    raw = load("src,dst,type\n1,2,2\n2,1,0\n", "id,kind\n1,shop\n2,buyer\n", vertex_type_column="kind")
    assert [raw.edges(number) for number in range(3)] == [[(2, 1)], [], [(1, 2)]]
    assert tfcurva.info(raw.path)["vertex_types"] == {"buyer": 1, "shop": 1}


def test_several_files_of_one_type_are_joined(load, tmp_path):
    edges = [write_text(tmp_path / f"e{i}.csv", f"src,dst\n{i},{1 - i}\n") for i in range(2)]
    nodes = [write_text(tmp_path / f"n{i}.csv", f"id,x\n{1 - i},{i}\n") for i in range(2)]
    raw = load(edges, nodes)
    assert (raw.edges(), raw.feature().tolist()) == ([(0, 1), (1, 0)], [[1], [0]])


def test_a_table_of_no_edges_is_ordinary(load):
    assert load("src,dst\n", NODES).edges() == []


@pytest.mark.parametrize(
    ("values", "task", "stored"),
    [
        (["0", "2", "-1"], "multiclass", [0, 2, -1]),
        (["1.0", "NaN", "0.0"], "multiclass", [1, -1, 0]),
        (["1", "-1", "1"], "multiclass", [1, 0, 1]),
        (["True", "False", ""], "multiclass", [1, 0, -1]),
        (["0.5", "2", ""], "regression", [0.5, 2, np.nan]),
    ],
)
def test_labels_are_read_for_what_they_are(load, values, task, stored):
    raw = load(EDGES, "id,label\n" + "".join(f"{row},{value}\n" for row, value in enumerate(values, 1)))
    assert raw.manifest["label"]["task"] == task
    np.testing.assert_array_equal(raw.feature("label")[:, 0], stored)


@pytest.mark.parametrize(
    ("edges", "nodes", "options", "message"),
    [
        (EDGES + "1,9,1\n", NODES, {}, r"edges.csv, row 7: vertex '9' is not in"),
        (EDGES + "1,01,1\n", NODES, {}, r"edges.csv, row 7: vertex '01' is not in"),
        (EDGES + "1,,1\n", None, {}, r"edges.csv, row 7: the id in column 'dst' is empty"),
        (EDGES + "1,2,-1\n", None, {}, r"edges.csv, row 7: a weight .* '-1'"),
        (EDGES + "1,2,heavy\n", None, {}, r"edges.csv, row 7: a weight .* 'heavy'"),
        ("Export,\nsrc,dst\n1,2\n", None, {}, r"edges.csv, row 2: this is a header"),
        (EDGES + "1,2,3,4\n1,2,3\n", None, {}, r"edges.csv.*Line: 7"),
        ("1,2\n3,4,5\n6,7,8\n", None, {}, r"edges.csv.*Line: 2"),
        ("SFO,LAX\nLAX,JFK\n", None, {}, r"edges.csv, row 1 looks like a header.*--noheader"),
        ("", None, {}, "edges.csv is empty"),
        ("src\n1\n", None, {}, "needs 2 columns"),
        (EDGES, None, {"src_column": "u"}, r"no column 'u' for --src_column"),
        (EDGES, NODES, {"label_column": "kind"}, r"No column 'kind' for --label_column"),
        (EDGES, NODES + "1,0,d,0,cat,train\n", {}, r"nodes.csv, row 5: vertex '1' is listed again, after .*row 3"),
        (EDGES, NODES + "4,nan,d,0,cat,train\n", {}, r"nodes.csv, row 5: column 'x' must hold a finite"),
        (EDGES, NODES + "4,0,d,twelve,cat,train\n", {}, r"nodes.csv, row 5: column 'y'"),
        (EDGES, "id;x\n1;0,5\n2;1,5\n3;2,5\n", {}, r"nodes.csv, row 2: column 'x'.*decimal point"),
        (EDGES, NODES, {"category_columns": ["x"]}, r"nodes.csv, row 2: vertex '3' needs an integer 'x'"),
        (EDGES, NODES + "4,1e6,d,0,cat,train\n", {"dtype": "float16"}, "too large for float16"),
    ],
)
def test_bad_input_names_the_file_and_row_and_leaves_nothing(load, tmp_path, edges, nodes, options, message):
    with pytest.raises(tfcurva.InputError, match=message):
        load(edges, nodes, **options)
    assert all(path.suffix == ".csv" for path in tmp_path.iterdir())


def test_what_looks_like_a_slip_is_kept_with_a_warning(load, caplog):
    assert load(EDGES, "id,label\n1,cat\n2,Cat\n3,dog\nTotal,\n").manifest["label"]["width"] == 3
    assert "'Cat' and 'cat' differ only in spelling" in caplog.text
    assert "'Total' is not" in caplog.text


def test_noheader_keeps_a_first_row_of_text(load):
    assert len(load("SFO,LAX\nLAX,JFK\n", header=False).edges()) == 2


def test_names_stay_text(load, tmp_path):
    name = "x'); DROP TABLE vertices; --\" \\"
    edges = write_parquet(tmp_path / "edges", src=[name], dst=["b"], type=[name])
    nodes = write_parquet(tmp_path / "nodes", id=[name, "b"], label=[name, "b"], split=[name, None], **{name: [1, 2]})
    graph = tfcurva.open_graph(load(edges, nodes).path)
    assert graph.edge_types == graph.keys(graph.split(name.lower())).tolist() == [name]


def test_real_flights_keep_their_codes_and_weights(load):
    folder = shared_data("us-flights")
    raw = load(folder / "flights-airport.csv", folder / "airports.csv", weight_column="count")
    assert (len(raw.ids()), len(raw.edges()), sum(edge[2] for edge in raw.edges())) == (3376, 5366, 7_009_728)
    assert len(set(tfcurva.open_graph(raw.path).ids(["0E0", "0E8"]))) == 2


def test_a_real_edge_list_with_comments_matches_its_counts(load):
    raw = load(shared_data("snap-wiki-vote") / "Wiki-Vote.txt")
    assert (len(raw.ids()), raw.ids().min(), raw.ids().max(), len(raw.edges())) == (7115, 3, 8297, 103_689)


def test_a_real_typed_graph_matches_its_counts(load):
    folder = shared_data("acm")
    edges = [f"paper:by:author={folder / 'pa.txt'}", f"paper:on:subject={folder / 'ps.txt'}"]
    raw = load(edges, [f"paper={folder / 'p_label.txt'}"], label_column="column1", undirected=True)
    summary = tfcurva.info(raw.path)
    assert summary["vertex_types"] == {"paper": 4019, "author": 7167, "subject": 60}
    assert list(summary["edge_types"].values()) == [2 * 13_407, 2 * 4019]
    np.testing.assert_array_equal(raw.feature("label")[:, 0], np.load(folder / "labels.npy"))

import gzip

import numpy as np
import pytest
from support import RawStore, write_parquet, write_text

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
    "padded title": lambda text: (
        "".join(row + "," * text.split("\n")[0].count(",") + "\n" for row in ("Export", "")) + text
    ),
    "lines of spaces": lambda text: text.replace("\n", "\n  \n", 2),
    "comments between rows": lambda text: text.replace("\n1,", "\n# checked\n1,", 1),
    "pipes": lambda text: text.replace(",", "|"),
    "empty rows": lambda text: text.replace("\n", "\n\n") + "," * text.split("\n")[0].count(",") + "\n",
    "no last newline": lambda text: text.rstrip(),
    "rows reordered": lambda text: "\n".join(text.splitlines()[:1] + text.splitlines()[:0:-1]),
}


@pytest.fixture(scope="module")
def plain_checksums(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    edges, nodes = write_text(folder / "edges.csv", EDGES), write_text(folder / "nodes.csv", NODES)
    tfcurva.import_graph(folder / "store", edges=edges, nodes=nodes)
    return RawStore(folder / "store").checksums()


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_gives_the_same_store(load, plain_checksums, variant):
    assert load(VARIANTS[variant](EDGES), VARIANTS[variant](NODES)).checksums() == plain_checksums


def test_parquet_and_gzip_give_the_same_store(load, tmp_path):
    edges = tmp_path / "it's [a] *.csv.gz"
    edges.write_bytes(gzip.compress(EDGES.encode()))
    columns = {"label": ["cat", None, "dog"], "split": ["train", "valid", "test"], "name": ["a", "b", "c"]}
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
        (["0", "1", "-1"], "multiclass", [1, 2, 0]),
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
        (EDGES + "1,9,1\n", NODES, {}, r"edges.csv, row 7: vertex '9' is not in.*--on_dangling"),
        (EDGES + "1,01,1\n", NODES, {}, r"edges.csv, row 7: vertex '01' is not in"),
        (EDGES + "1,,1\n", None, {}, r"edges.csv, row 7: the id in column 'dst' is empty"),
        (EDGES + "1,2,-1\n", None, {}, r"edges.csv, row 7: a weight .* '-1'"),
        (EDGES + "1,2,heavy\n", None, {}, r"edges.csv, row 7: a weight .* 'heavy'"),
        ("Export,May\nsrc,dst\n1,2\n", None, {}, r"edges.csv, row 2: this is a header"),
        (EDGES + "1,2,3,4\n1,2,3\n", None, {}, r"edges.csv, row 7: .*too many.*--on_ragged"),
        ("1,2\n3,4,5\n6,7,8\n", None, {}, r"edges.csv, row 2: .*too many"),
        ("SFO,LAX\nLAX,JFK\n", None, {}, r"edges.csv, row 1 looks like a header.*--noheader"),
        ("", None, {}, "edges.csv is empty"),
        ("src\n1\n", None, {}, "needs 2 columns"),
        (EDGES, None, {"src_column": "u"}, r"no column 'u' for --src_column"),
        (EDGES, None, {"src_column": "-99"}, r"no column '-99' for --src_column"),
        (EDGES, NODES, {"label_column": "kind"}, r"No column 'kind' for --label_column"),
        (
            EDGES,
            NODES + "1,0,d,0,cat,train\n",
            {},
            r"nodes.csv, row 5: vertex '1' is listed again, after .*row 3.*--on_repeated",
        ),
        (EDGES, NODES + "4,inf,d,0,cat,train\n", {}, r"nodes.csv, row 5: column 'x' must hold a finite.*--on_nan"),
        (EDGES, NODES + "4,0,d,twelve,cat,train\n", {}, r"nodes.csv, row 5: column 'y'"),
        (EDGES, "id;x\n1;0,5\n2;1,5\n3;2,5\n", {}, r"nodes.csv, row 2: column 'x'.*--decimal_comma"),
        (EDGES, "id;label\n1;0,5\n2;1,5\n3;2\n", {}, "--decimal_comma"),
        (EDGES, 'id,x\n1,"1,234"\n2,"2,000"\n3,"5,001"\n', {}, "row 2: column 'x'"),
        (EDGES, "id,x\n1,[1 2]\n2,[3]\n3,[4 5]\n", {}, r"row 3: there are 1 feature values.*--index_lists"),
        (EDGES, "id,x\n1,1 2\n2,-3\n3,\n", {"index_lists": ["x"]}, "row 3: indices must be"),
        (EDGES, NODES, {"index_lists": ["tags"]}, "--index_lists names 'tags'"),
        (EDGES, NODES, {"task": "regression"}, "row 2: the label 'dog' is no number, as a regression target"),
        (EDGES, "id,train_mask,test_mask\n1,1,0\n2,1,1\n3,0,0\n", {}, "row 3: vertex '2' needs true or false"),
        (EDGES, NODES, {"split_fractions": [0.5, 0.2, 0.1]}, "splits of its own"),
        (EDGES, NODES, {"on_nan": "mean"}, "--on_nan must be one of error, zero"),
        (EDGES, NODES, {"category_columns": ["x"]}, r"nodes.csv, row 2: vertex '3' needs an integer 'x'"),
        (EDGES, NODES + "4,1e6,d,0,cat,train\n", {"dtype": "float16"}, "too large for float16"),
    ],
)
def test_bad_input_names_the_file_and_row_and_leaves_nothing(load, tmp_path, edges, nodes, options, message):
    with pytest.raises(tfcurva.InputError, match=message):
        load(edges, nodes, **options)
    assert all(path.suffix == ".csv" for path in tmp_path.iterdir())


def test_what_looks_like_a_slip_gets_a_notice(load, caplog):
    assert load(EDGES, "id,label\n1,cat\n2,Cat\n3,dog\nTotal,\n").manifest["label"]["width"] == 2
    assert "'Cat' and 'cat' are one class" in caplog.text
    assert "row 5 looks like a row of totals, and is left out" in caplog.text


def test_noheader_keeps_a_first_row_of_text(load):
    assert len(load("SFO,LAX\nLAX,JFK\n", header=False).edges()) == 2


def test_names_stay_text(load, tmp_path):
    name = "x'); DROP TABLE vertices; --\" \\"
    edges = write_parquet(tmp_path / "edges", src=[name], dst=["b"], type=[name])
    nodes = write_parquet(tmp_path / "nodes", id=[name, "b"], label=[name, "b"], split=[name, None], **{name: [1, 2]})
    graph = tfcurva.open_graph(load(edges, nodes).path)
    assert graph.edge_types == graph.keys(graph.split(name.lower())).tolist() == [name]


def test_shards_give_the_same_store(load, tmp_path):
    for name, text in (("e", EDGES), ("n", NODES)):
        header, *rows = text.splitlines()
        (tmp_path / name / "may").mkdir(parents=True)
        for number, part in enumerate([rows[:2], [], rows[2:]]):
            write_text(tmp_path / name / "may" / f"part-{number}.csv", "\n".join([header, *part, ""]))
        write_text(tmp_path / name / "_SUCCESS", "ok")
        write_text(tmp_path / name / "may" / "part-9.csv", "")
    assert load(tmp_path / "e" / "*" / "part-*.csv", tmp_path / "n").checksums() == load(EDGES, NODES).checksums()


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_is_named_and_read_with_its_flag(load, tmp_path, encoding):
    (file := tmp_path / "other.csv").write_bytes("src,dst\nzoë,bo\n".encode(encoding))
    with pytest.raises(tfcurva.InputError, match="--encoding"):
        load(file)
    assert load(file, encoding=encoding).checksums() == load("src,dst\nzoë,bo\n").checksums()


def test_decimal_commas_are_read_with_their_flag(load):
    edges, nodes = (text.replace(",", ";").replace(".", ",") for text in (EDGES, NODES))
    assert load(edges, nodes, decimal_comma=True).checksums() == load(EDGES, NODES).checksums()


@pytest.mark.parametrize(
    ("option", "bad_edge", "bad_node", "edge", "node"),
    [
        ("on_dangling=drop", "1,9,1", "", "", ""),
        ("on_dangling=add", "1,9,1", "", "1,9,1", "9,,,,,"),
        ("on_repeated=first", "", "4,1,,1,,\n4,2,,2,,", "", "4,1,,1,,"),
        ("on_repeated=last", "", "4,1,,1,,\n4,2,,2,,", "", "4,2,,2,,"),
        ("on_ragged=drop", "1,2,3,4", "4,1", "", ""),
        ("on_nan=zero", "", "4,many,,1,,", "", "4,,,1,,"),
    ],
)
def test_each_flag_mends_its_fault_and_counts_it(load, caplog, option, bad_edge, bad_node, edge, node):
    mended = load(EDGES + bad_edge, NODES + bad_node, **dict([option.split("=")])).checksums()
    assert ": 1." in caplog.text
    assert mended == load(EDGES + edge, NODES + node).checksums()


@pytest.mark.parametrize("form", ['"{},{},{}"', '"[{}, {}, {}]"', "[{}. {}. {}.]", "{} {} {}", "{};{};{}"])
def test_a_field_may_hold_a_list(load, form):
    nodes = "id,x\n" + "".join(f"{i},{form.format(i, 0, -i)}\n" for i in (1, 2, 3))
    assert load(EDGES, nodes).feature().tolist() == [[1, 0, -1], [2, 0, -2], [3, 0, -3]]


def test_lists_of_indices_become_ones_in_csv_and_json(load, tmp_path):
    rows = '{"id": 1, "tags": [2, 0, 2], "x": 5}\n{"id": 2, "tags": [], "x": 6}\n{"id": 3, "tags": [1], "x": 7}\n'
    for nodes in ('id,tags,x\n1,"2,0,2",5\n2,,6\n3,1,7\n', write_text(tmp_path / "nodes.jsonl", rows)):
        raw = load(EDGES, nodes, index_lists=["tags"])
        assert (raw.feature("tags").tolist(), raw.feature().tolist()) == (
            [[1, 0, 1], [0, 0, 0], [0, 1, 0]],
            [[5], [6], [7]],
        )


@pytest.mark.parametrize(
    ("nodes", "options", "classes"),
    [
        ("id,is_a,is_b\n1,1,0\n2,,\n3,true,1\n", {"label_column": "is_*"}, None),
        ("id,a,b\n1,1,0\n2,,\n3,1,1\n", {"label_column": "a,b"}, None),
        ("id,label\n1,[1 0]\n2,\n3,[1 1]\n", {}, None),
        ("id,label\n1,0\n2,\n3,1 0\n", {"index_lists": ["label"]}, None),
        ("id,label\n1,film noir\n2,\n3,war|film noir\n", {"task": "multilabel"}, ["film noir", "war"]),
    ],
)
def test_multi_label_targets_come_in_several_forms(load, nodes, options, classes):
    raw = load(EDGES, nodes, **options)
    assert (raw.manifest["label"]["task"], raw.manifest["label"].get("classes")) == ("multilabel", classes)
    np.testing.assert_array_equal(raw.feature("label"), [[1, 0], [np.nan] * 2, [1, 1]])


def test_mask_columns_are_splits_and_no_features(load):
    graph = tfcurva.open_graph(load(EDGES, "id,x,train_mask,Val_Mask\n1,5,True,False\n2,6,0,1\n3,7,,0\n").path)
    assert (graph.features, graph.split("train").tolist(), graph.split("valid").tolist()) == ({"feature": 1}, [1], [2])

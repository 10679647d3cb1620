"""Values reach the store as they are, or the import says what happens to them."""

import bz2
import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from support import RawStore, write_parquet, write_text

import tfcurva

LATE = 21_000  # Past the rows from which DuckDB would guess JSON's types.


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("form", ["100000.0", "100000.00", "1e+05", "1.000000000000000000e+05"])
def test_an_id_that_went_through_a_float_is_its_integer(imported, form):
    split = write_text(Path("train.txt"), f"{form}\n")
    store = imported(f"src,dst\n7,{form}\n100000,7\n", split_files=split)
    assert (store.edges, store.values("split")) == ([(7, 100_000), (100_000, 7)], {7: None, 100_000: "train"})


def test_float_ids_in_parquet_are_integers(imported):
    assert imported(write_parquet(Path("e"), src=[1.0], dst=[2]), "id\n1\n2\n").edges == [(1, 2)]


def test_ids_that_only_look_like_numbers_or_nulls_stay_as_written(imported, caplog):
    assert imported("src,dst\n1.0,1.1\n1,0E8\n").edges == [("1", "0E8"), ("1.0", "1.1")]
    assert imported("src,dst\nNA,DE\nDE,FR\n").edges == [("DE", "FR"), ("NA", "DE")]
    assert "'NA' in column 'src' is kept as an id" in caplog.text
    assert imported("src,dst\nNULL,a\n", not_missing="NULL").edges == [("NULL", "a")]
    assert imported("src,dst\n0,1\n", missing="0").edges == [(0, 1)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        *((f"3,{word},a", "marks a missing value") for word in ("\\N", "NULL", "NaN", "NA", "#N/A")),
        ("#N/A,3,a", "marks a missing value"),
        ("#REF!,3,a", "a spreadsheet's error"),
        ("3,4,\\N", "the type is .* marks a missing value"),
        ("3,1.23457E+11,a", "lost its last digits"),
        ("3,1.2345678901234568e+17,a", "lost its last digits"),
    ],
)
def test_what_is_no_id_or_type_is_refused(imported, row, message):
    with pytest.raises(tfcurva.InputError, match=f"row 4: .*{message}"):
        imported(f"src,dst,type\n1,2,a\n2,3,a\n{row}\n")


def test_edges_that_lack_an_end_can_be_dropped(imported):
    assert imported("src,dst\n1,2\n2,\\N\n,3\n", on_dangling="drop").edges == [(1, 2)]


def test_a_word_among_targets_makes_no_classes_unless_asked(imported, caplog):
    nodes = "id,label\n1,0.5\n2,tbd\n3,2.25\n"
    with pytest.raises(tfcurva.InputError, match=r"row 3: the label 'tbd' is no number.*--missing.*--task=multiclass"):
        imported(nodes=nodes)
    assert imported(nodes=nodes, missing="tbd").info["label"]["task"] == "regression"
    assert imported(nodes=nodes, task="multiclass").info["label"]["width"] == 3
    assert imported(nodes="id,label\n1,1\n2,2\n3,3+\n").values("label") == {1: "1", 2: "2", 3: "3+"}
    assert "'3+' is a class beside numbers" in caplog.text


def test_jsons_late_fractions_and_late_keys_are_kept(imported):
    nodes = [{"id": i, "x": 1} for i in range(LATE)] + [{"id": "last", "x": 0.25, "label": "rare"}]
    store = imported(json_lines([{"src": 0, "dst": "last"}]), json_lines(nodes), suffix=".jsonl")
    assert (store.values()["last"], store.values("label")["last"]) == ([0.25], "rare")


@pytest.mark.parametrize(
    "key", ["01-02-03", "2024-01-02T03:04:05Z", "10:11", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", 10**22 + 1]
)
def test_jsons_ids_keep_their_text(imported, key):
    assert imported(json_lines([{"src": key, "dst": key}]), suffix=".jsonl").edges == [(str(key), str(key))]


def test_json_with_many_keys_or_mixed_values_is_a_table(imported):
    nodes = [{"id": i, **{f"x{j}": i + j for j in range(250)}} for i in (1, 2)]
    edges = [{"src": 1, "dst": 2, "weight": "n/a"}, {"SRC": 2, "dst": 1, "weight": 3}]
    store = imported(json_lines(edges), json_lines(nodes), suffix=".jsonl")
    assert (store.weights, store.values()[2]) == ([1, 3], list(range(2, 252)))


def test_a_bad_line_of_json_is_named(imported):
    with pytest.raises(tfcurva.InputError, match=r"edges\.jsonl, row 2: this is no JSON record"):
        imported('{"src": 1, "dst": 2}\n{"src": 2, "dst"\n{"src": 1, "dst": 2}\n', suffix=".jsonl")


@pytest.mark.parametrize(
    ("text", "options", "edges"),
    [
        ("src,dst\n#go,C#\n# note\nC#,F#\n", {}, [("#go", "C#"), ("C#", "F#")]),
        ("src,dst\na,b\n# seen, twice\n% so,so\n", {}, [("a", "b")]),
        ("src,dst\n#x,y\na,b\n", {"comments": True}, [("a", "b")]),
        ("1,2\n#3,4\n5,6\n", {}, [(1, 2), (5, 6)]),
        ("1 2\n# checked\n5 6\n", {}, [(1, 2), (5, 6)]),
        ("1,2 # checked\n5,6\n", {}, [(1, 2), (5, 6)]),
        ("#go,a\n# x,b\n", {"comments": False, "header": False}, [("# x", "b"), ("#go", "a")]),
        ("#gene1 gene2\na b\n", {"header": False}, [("a", "b")]),
    ],
)
def test_comments_are_left_out_and_ids_with_their_mark_are_kept(imported, text, options, edges):
    assert imported(text, **options).edges == edges


@pytest.mark.parametrize("text", ["#go,a\n#js,b\na,b\n", "#go,a\na,b\n"])
def test_first_lines_that_could_be_comments_or_rows_are_refused(imported, text):
    with pytest.raises(tfcurva.InputError, match=r"row 1.*--nocomments.*--comments"):
        imported(text, header=False)


def test_files_joined_with_their_headers_and_line_ends_are_one_table(imported):
    assert imported("src,dst\r\n1,2\r\n\ufeffsrc,dst\n2,3\r3,4\n").edges == [(1, 2), (2, 3), (3, 4)]


@pytest.mark.parametrize(("suffix", "pack"), [(".CSV.GZ", gzip.compress), (".csv.bz2", bz2.compress)])
def test_compression_is_known_by_its_suffix_in_any_case(imported, suffix, pack):
    assert imported(pack(b"src,dst\n1,2\n"), suffix=suffix).edges == [(1, 2)]


@pytest.mark.parametrize(("text", "suffix"), [("src,dst\n€,é\n", ".csv"), ('{"src": "€", "dst": "é"}', ".json")])
def test_any_encoding_can_be_named(imported, text, suffix):
    with pytest.raises(tfcurva.InputError, match="--encoding"):
        imported(text.encode("cp1252"), suffix=suffix)
    assert imported(text.encode("cp1252"), suffix=suffix, encoding="windows-1252").edges == [("€", "é")]


@pytest.mark.parametrize(
    ("edges", "nodes", "said"),
    [
        ('src,dst\n"1,000","2,000"\n', None, "'1,000' has separators"),
        ("src,dst\n1,2\n", "id,x\n1,16777217\n2,5\n", "whole numbers beyond 16,777,216"),
        ("src,dst\n1,2\n", "id,label\n1,16777217\n2,0.5\n", "such as 16777217"),
    ],
)
def test_a_value_that_may_not_be_what_was_meant_is_named(imported, caplog, edges, nodes, said):
    imported(edges, nodes)
    assert said in caplog.text


def test_large_integers_in_arrays_are_rounded_aloud(tmp_path, caplog):
    tfcurva.import_graph(tmp_path / "exact", arrays={"edge_index": [[0], [1]], "feat": [[1 << 30], [2]]})
    assert caplog.text == ""
    tfcurva.import_graph(tmp_path / "rounded", arrays={"edge_index": [[0], [1]], "feat": [[(1 << 30) + 1], [2]]})
    assert "`feat`: whole numbers beyond 16,777,216, such as 1073741825" in caplog.text


def test_dates_and_names_give_the_same_rows_however_they_are_spelt(imported):
    imported(nodes="id,day,town\n1,2024-05-03,Malmö\n2,2024-06-14,Malmö\n")
    plain = RawStore("store").checksums()
    imported(nodes='id,day,town\n1,3 May 2024,Malmo\u0308\n2,"June 14, 2024",Malmö\n')
    assert RawStore("store").checksums() == plain


def test_rows_of_side_files_go_to_ids_from_one(imported):
    np.save("x.npy", [[0.5], [1.5]])
    np.save("test.npy", [False, True])
    store = imported(feature_files="x.npy", split_files="test.npy")
    assert (store.values(), store.values("split")) == ({1: [0.5], 2: [1.5]}, {1: None, 2: "test"})


def test_pygs_num_nodes_keeps_the_vertices_with_no_edge(tmp_path):
    assert tfcurva.from_pyg(tmp_path / "a", {"edge_index": [[0], [1]], "num_nodes": 5})["num_vertices"] == 5
    with pytest.raises(tfcurva.InputError, match="has 2 rows, but there are 5 vertices"):
        tfcurva.from_pyg(tmp_path / "b", {"edge_index": [[0], [1]], "num_nodes": 5, "x": np.eye(2)})


def test_a_wide_table_is_read_in_little_memory_and_as_strictly(imported):
    header = "id," + ",".join(f"x{j}" for j in range(2500)) + ",label\n"
    rows = [f"{i}," + ",".join(str(i * j) for j in range(2500)) + f',"a, {i}"\n' for i in (1, 2)]
    store = imported(nodes=header + rows[0] + "# note\n\n" + rows[1], memory="256MiB")
    assert (store.values()[2], store.values("label")[2]) == (list(range(0, 5000, 2)), "a, 2")
    with pytest.raises(tfcurva.InputError, match="row 4: too few fields"):
        imported(nodes=header + "".join(rows) + "3,4\n")


@pytest.mark.parametrize(
    ("edges", "nodes", "advised", "not_advised"),
    [
        ("src,dst\n1,2,3\n2,3,4\n", None, "check the header", "--on_ragged"),
        ("src,dst\n1,2\n2,1\n", "n,m\n7,1\n8,2\n", "--id_column", "drop"),
        ("src,dst\n007,2\n", "id\n7\n2\n", "That has '7'", "--on_dangling"),
        ("src,dst\nann,bob\n", "ann,x\nbob,y\n", "taken for a header", "--on_dangling"),
        ("src,dst\n1,2\n", "Who,What\nid,x\n1,5\n2,6\n", "row 2: this is a header", "--on_nan"),
        ("src,dst,weight\n1,2,heavy\n", None, "--missing", "--roles"),
        ('src,dst\n"1,2\n2,3\n', None, "row 2: a quote is not closed", "--"),
    ],
)
def test_no_error_advises_a_flag_that_would_lose_rows_or_not_help(imported, edges, nodes, advised, not_advised):
    with pytest.raises(tfcurva.InputError, match=advised) as error:
        imported(edges, nodes)
    assert not_advised not in str(error.value)

"""Tables as other tools write them: each column gets its role, and a guess is said aloud."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from support import RawStore, write_text

import tfcurva
from tfcurva.cli.main import main

PAIRS = [(5, 8), (8, 6)]


@pytest.mark.parametrize(
    "text",
    [
        pd.DataFrame(PAIRS, columns=["source", "target"]).to_csv(),
        pd.DataFrame(PAIRS, columns=["buyer", "seller"]).to_csv(),
        pd.DataFrame(PAIRS).to_csv(),
        pd.DataFrame(PAIRS, columns=["u", "v"]).reset_index().to_csv(index=False),
        ",Unnamed: 0,u,v\n0,0,5,8\n1,1,8,6\n",
        '"","from","to"\n"1",5,8\n"2",8,6\n',
        '"from" "to"\n"1" 5 8\n"2" 8 6\n',
        "#,src,dst\n1,5,8\n2,8,6\n",
        "edge_id,u,v\n70,5,8\n71,8,6\n",
        "~id,~to,~from\n70,8,5\n71,6,8\n",
        "Target,Source\n8,5\n6,8\n",
    ],
)
def test_a_column_that_counts_rows_is_neither_an_end_nor_a_feature(imported, text):
    assert imported(text).edges == PAIRS
    assert RawStore("store").manifest["edge_types"][0]["features"] == {}


@pytest.mark.parametrize(
    "header",
    [
        ":START_ID(Town),:TYPE,Weight:double,:END_ID(Town)",
        "_start,_type,weight,_end",
        "~from,~label,weight:Double,~to",
        "subject,predicate,weight,object",
        "head,relation,weight,tail",
    ],
)
def test_the_names_of_other_tools_give_ends_types_and_weights(imported, caplog, header):
    store = imported(f"{header}\n5,road,3,8\n8,rail,2,6\n")
    assert (store.edges, store.types, store.weights, caplog.text) == (PAIRS, ["road", "rail"], [3, 2], "")


@pytest.mark.parametrize(
    "nodes",
    [
        ",node,age\n0,1,30\n1,0,40\n",
        ",user_id,age\n0,1,30\n1,0,40\n",
        ",age\n1,30\n0,40\n",
        "age,node_id\n30,1\n40,0\n",
        "age:int,userId:ID,shoe:IGNORE\n30,1,9\n40,0,8\n",
        "age:Int,~id\n30,1\n40,0\n",
    ],
)
def test_a_saved_index_is_the_id_only_if_nothing_else_is(imported, nodes):
    assert imported("src,dst\n0,1\n", nodes).values() == {1: [30], 0: [40]}


def test_the_index_in_pandas_parquet_is_no_feature(imported):
    pd.DataFrame({"id": [1, 2], "x": [0.5, 1.5]}, index=[7, 3]).to_parquet("n", index=True)
    assert imported(nodes=Path("n")).values() == {1: [0.5], 2: [1.5]}


def test_a_graph_databases_labels_and_id_spaces_are_vertex_types(imported):
    nodes = "~id,~label,age:Int\na,user,3\nb,shop,4\n"
    assert imported("~from,~to\na,b\n", nodes).edges == [(("user", "a"), ("shop", "b"))]
    assert imported("~from,~to\na,b\n", nodes, label_column="age").info["label"]["width"] == 5
    rated = ":START_ID(User),:END_ID(Film)\n1,1\n"
    tables = [write_text(Path(f"{name}.csv"), f":ID({name})\n1\n") for name in ("User", "Film")]
    assert imported(rated).edges == imported(rated, tables).edges == [(("User", 1), ("Film", 1))]


def test_gephis_type_is_a_direction_and_its_label_a_caption(imported, caplog):
    edges = "Source,Target,Type,Id,Label,Weight\n1,2,Undirected,0,,2.0\n2,3,{},1,,1.0\n"
    mixed = imported(edges.format("Directed"), "Id,Label\n1,Ayr\n2,Bath\n3,Cork\n")
    assert (mixed.edges, set(mixed.types), mixed.info["label"]) == ([(1, 2), (2, 1), (2, 3)], {"edge"}, None)
    assert "--noundirected" in caplog.text and "--label_column" in caplog.text
    assert len(imported(edges.format("Undirected")).edges) == 4
    assert RawStore("store").manifest["history"][0]["undirected"]
    assert imported(edges.format("Undirected"), undirected=False).edges == [(1, 2), (2, 3)]


def test_konects_first_line_is_followed(imported):
    assert imported("% sym unweighted\n% 1 2 2\n1\t2\n").edges == [(1, 2), (2, 1)]
    assert imported("% asym posweighted\n% 2 3 3\n1 2\t7\n2  3 9 \n").edges == [(1, 2), (2, 3)]
    assert imported("% bip unweighted\n1 1\n").edges == [(("left", 1), ("right", 1))]


@pytest.mark.parametrize(
    ("edges", "nodes", "said"),
    [
        ("when,who,whom\n9,1,2\n", None, "from column 'when' to column 'who', chosen by place"),
        ("u,v,from,to\n1,2,2020-01-01,2021-01-01\n", None, "from column 'u' to column 'v', chosen by place"),
        ("u,v,from,to\n1,2,1990,1999\n", None, "from column 'from' to column 'to', chosen by name"),
        ("src,dst\n1,2\n", "n,x,y\n1,3,4\n2,5,6\n", "the ids are taken from column 'n', chosen by place"),
        ("ann,bob\ncy,dee\n", None, "row 1 is taken for a header that names 'ann', 'bob'"),
    ],
)
def test_a_guess_is_said_aloud(imported, caplog, edges, nodes, said):
    imported(edges, nodes)
    assert said in caplog.text


@pytest.mark.parametrize("edges", ["1,2\n", "who,whom\n1,2\n", "src,dst,x\nann,bob,1\n", "x,source,target\n1,a,b\n"])
def test_a_plain_table_gets_no_warning(imported, caplog, edges):
    assert (len(imported(edges).edges), caplog.text) == (1, "")


def test_a_header_is_told_from_a_row_by_more_than_its_types(imported):
    assert imported("1,2,NA\n2,3,0.5\n3,4,1\n").edges == [(1, 2), (2, 3), (3, 4)]
    assert imported("src,dst\nID,NV\n", "ID,5,1\nNV,7,2\n").values() == {"ID": [5, 1], "NV": [7, 2]}
    assert imported("from,to,0.5\nto,be,2\n").edges == [("from", "to"), ("to", "be")]
    assert imported("# src,dst\na,b\n", "id,0,1\na,5,6\nb,7,8\n").values() == {"a": [5, 6], "b": [7, 8]}


def test_triples_with_no_header_take_their_types_from_a_flag(imported):
    store = imported("a\tlikes\tb\nb\towes\tc\n", header=False, edge_type_column="1")
    assert (store.edges, store.types) == ([("a", "b"), ("b", "c")], ["likes", "owes"])


def matrix_market(rows, **options):
    scipy.io.mmwrite(text := io.BytesIO(), scipy.sparse.coo_array(rows), **options)
    return text.getvalue()


def test_matrix_market_gives_its_entries_and_all_its_vertices(imported):
    store = imported(gzip.compress(matrix_market([[0, 0.5, 0], [2, 0, 0], [0, 0, 0]])), suffix=".mtx.gz")
    assert (store.edges, store.weights, list(store.graph)) == ([(1, 2), (2, 1)], [0.5, 2], [1, 2, 3])
    assert imported(matrix_market([[0, 1], [1, 0]], symmetry="symmetric", field="pattern")).edges == [(1, 2), (2, 1)]
    assert imported(matrix_market([[1, 0]])).info["vertex_types"] == {"row": 1, "column": 2}


@pytest.mark.parametrize(
    ("sizes", "message"), [("2 2 2", "as Matrix Market: Truncated"), ("9 9 900000000", "Raise --memory")]
)
def test_a_matrix_that_is_cut_short_or_too_large_is_named(imported, sizes, message):
    with pytest.raises(tfcurva.InputError, match=message):
        imported(f"%%MatrixMarket matrix coordinate real general\n{sizes}\n1 2 3\n", memory="256MiB")


def archive_of(member):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(member, "")
    return data.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n".join(nx.generate_graphml(nx.path_graph(2))), "is GraphML.*from_networkx.*read_graphml"),
        ("\n".join(nx.generate_gexf(nx.path_graph(2))), "is GEXF.*read_gexf"),
        ("\n".join(nx.generate_gml(nx.path_graph(2))), "is GML.*read_gml"),
        (json.dumps(nx.node_link_data(nx.path_graph(2))), "node-link JSON.*node_link_graph"),
        ('{"nodes": [{"id": 1}], "links": [{"source": 1, "target": 1}]}', "node-link JSON"),
        (pd.DataFrame(PAIRS).to_json(), "orient='records'"),
        (archive_of("xl/workbook.xml"), "xlsx.*as CSV"),
        (archive_of("edges.csv"), "zip archive"),
    ],
    ids=["graphml", "gexf", "gml", "networkx", "d3", "columns", "xlsx", "zip"],
)
def test_a_file_that_is_no_table_is_refused_with_its_format_and_the_way_in(imported, content, message):
    with pytest.raises(tfcurva.InputError, match=message):
        imported(content)


def test_partition_folders_are_columns(imported):
    for name, text in {
        "year=2020/e/type=a%2Fb/day=1/0.csv": "src,dst\n1,2\n",
        "year=2020/e/type=c/day=2/0.csv": "src,dst\n2,1\n",
        "n/split=train/0.csv": "id,kind\n1,cat\n",
        "n/split=__HIVE_DEFAULT_PARTITION__/0.csv": "id,kind\n2,dog\n",
    }.items():
        Path(name).parent.mkdir(parents=True)
        write_text(Path(name), text)
    for edges in ("./year=2020/e", "./year=2020/e/*/*/*.csv"):
        store = imported([edges], Path("n"), label_column="-1")
        assert (store.types, store.info["splits"]) == (["a/b", "c"], {"train": 1})
        assert store.values("label") == {1: "cat", 2: "dog"}
        assert store.info["columns"]["c"] == {"src": "key", "dst": "key", "type": "type", "day": "number"}


def test_a_column_flag_given_for_each_table_applies_to_its_own(imported):
    write_text(Path("users.csv"), "shop,user,x,y\n9,1,0,0\n")
    write_text(Path("shops.csv"), "user,shop\n1,9\n")
    write_text(Path("visits.csv"), "src,dst\n1,9\n")
    tables = ["import", "--nodes=user=users.csv", "--nodes=shop=shops.csv", "--edges=visits.csv", "--out=typed"]
    flags = ["--id_column=user", "--id_column=shop", "--ignore_columns=x", "--ignore_columns=y"]
    with pytest.raises(SystemExit, match="--id_column is given 3 times, and --nodes 2 times"):
        main([*tables, *flags, "--id_column=x"])
    with pytest.raises(SystemExit, match=r"No column 'x' for --label_column in shops\.csv"):
        main([*tables, *flags, "--label_column=", "--label_column=x"])
    main([*tables, *flags])
    assert list(tfcurva.to_networkx("typed").edges()) == [(("user", 1), ("shop", 9))]
    assert tfcurva.info("typed")["columns"]["user"] == {"shop": "number", "user": "key", "x": "ignored", "y": "ignored"}

import json
from pathlib import Path

import numpy as np
import pytest
from support import RawStore, shared_data, write_text

import tfcurva as g

VERTICES = "0\t71\t1.0\t0.5,-2\n1\t900\t3.0\t12\tjazz\n0\t5\t1\t7\n"
EDGES = "0\t71\t900\t2.5\t4\n0\t900\t71\t1.0\t3\n"


def schema(*vertex_attributes, edge_attributes=()):
    def attrs(attributes):
        return [{"dtype": dtype, "name": name, "capacity": 1} for name, dtype in dict(attributes).items()]

    vertices = [{"attrs": attrs(own), "vtype": number} for number, own in enumerate(vertex_attributes)]
    return json.dumps({"edges": [{"etype": 0, "attrs": attrs(edge_attributes)}], "vertexes": vertices})


SCHEMA = schema(
    {"taste": "DT_ARRAY_FLOAT"}, {"genre": "DT_INT64", "title": "DT_STRING"}, {}, edge_attributes={"stars": "DT_INT32"}
)


@pytest.fixture
def convert(tmp_path):
    def convert(vertices=VERTICES, edges=EDGES, schema=SCHEMA, **options):
        for name, text in (("v", vertices), ("e", edges)):
            (tmp_path / name).mkdir(exist_ok=True)
            write_text(tmp_path / name / "part-0", text)
            write_text(tmp_path / name / "_SUCCESS", "done")
        schema = write_text(tmp_path / "schema.json", schema)
        g.convert(tmp_path / "v", tmp_path / "e", schema, tmp_path / "binary", overwrite=True, **options)
        return RawStore(tmp_path / "binary")

    return convert


def test_text_is_stored_with_its_types_weights_and_attributes(convert, tmp_path, caplog):
    raw = convert()
    assert raw.edges() == [(71, 900, 2.5), (900, 71, 1)]
    assert raw.feature("taste").tolist() == [[7, 0], [0.5, -2]]
    assert (raw.feature("genre", number=1).tolist(), raw.feature("stars", "edge_types").tolist()) == (
        [[12]],
        [[4], [3]],
    )
    assert "title" in caplog.text
    arguments = g.define_service_args().parse_args(["--data_dir", str(tmp_path), "--zk_server=none", "--role=worker"])
    g.start_service_from_args(arguments)
    assert g.get_graph_meta() == (3, 2)
    assert set(g.ops.sample_vertices([], 50)[0].numpy().flat) == {5, 71, 900}


@pytest.mark.parametrize(
    "change", [lambda t: t.replace("\n", "\r\n"), lambda t: "\ufeff" + t, lambda t: t.replace("\n", "\n\n"), str.rstrip]
)
def test_text_as_people_save_it_gives_the_same_store(convert, change):
    assert convert(change(VERTICES), change(EDGES), "\ufeff" + SCHEMA).checksums() == convert().checksums()


def test_other_separators_give_the_same_store(convert):
    texts = (text.replace("\t", "|").replace(",", " ") for text in (VERTICES, EDGES))
    assert convert(*texts, field_separator="|", array_separator=" ").checksums() == convert().checksums()


@pytest.mark.parametrize(
    ("vertex", "edge", "message"),
    [
        ("1\t71\t1\t3\tx", "", "v/part-0, line 4: vertex 71 is listed again"),
        ("7\t8\t1", "", "line 4: the schema has no type '7'"),
        ("0\t8\t1", "", "line 4: there are 3 fields"),
        ("0\t8.5\t1\t1", "", "line 4: the id '8.5'"),
        ("0\t8\t-1\t1", "", "line 4: the weight '-1'"),
        ("0\t8\t1\t1,x", "", "line 4: value 2 of attribute 'taste'"),
        ("", "0\t5\t6\t1\t1", "e/part-0, line 3: vertex 6 is in no vertex file"),
        ("", "0\t5\t5\tnan\t1", "line 3: the weight 'nan'"),
        ("", "0\t5\t5\t1\t3000000000", "line 3: value 1 of attribute 'stars'"),
    ],
)
def test_a_bad_line_is_named(convert, vertex, edge, message):
    with pytest.raises(g.InputError, match=message):
        convert(VERTICES + vertex, EDGES + edge)


def test_a_cluster_is_refused_with_the_way_out(convert):
    with pytest.raises(g.InputError, match="worker_num"):
        convert(worker_num=2)
    with pytest.raises(RuntimeError, match="exactly one"):
        g.start_service_from_args(g.define_service_args().parse_args([]))


def test_ones_own_data_source_is_built_once(tmp_path):
    class Pair(g.DataSource):
        builds = 0

        def convert_to_schema(self):
            Path(self.schema_path).write_text(schema({}))

        def convert_to_txt(self):
            Pair.builds += 1
            Path(self.vertex_txt_path).write_text("0\t1\t1\n0\t2\t1\n")
            Path(self.edge_txt_path).write_text("0\t1\t2\t1\n")
            self.test_vertex_ids = [2]

    Pair(tmp_path, "pair")
    again = Pair(tmp_path, "pair")
    assert (Pair.builds, again.test_vertex_ids.tolist(), g.start_service(again.output_dir).num_edges) == (1, [2], 1)


def test_coras_vertex_types_tell_its_split(tmp_path):
    (tmp_path / "cora").mkdir()
    (tmp_path / "cora" / "raw").symlink_to(shared_data("planetoid"))
    summary = g.info(Path(g.get_data_source("cora", tmp_path).output_dir, "binary"))
    assert (list(summary["vertex_types"].values()), summary["num_edges"]) == ([1208, 500, 1000], 10_556 + 2708)
    assert g.get_evaluate_vertex_ids("cora", output_path=tmp_path).tolist() == list(range(140, 640))
    assert len(g.get_test_vertex_ids("cora", output_path=tmp_path)) == 1000


def test_ppis_layout_is_read(tmp_path):
    (raw := tmp_path / "ppi" / "raw").mkdir(parents=True)
    nodes = [{"id": i, "val": i == 2, "test": i == 3} for i in range(4)]
    links = [{"source": 0, "target": 1}, {"source": 2, "target": 3}]
    (raw / "ppi-G.json").write_text(json.dumps({"nodes": nodes, "links": links}))
    (raw / "ppi-class_map.json").write_text(json.dumps({str(i): [i % 2, 1] for i in range(4)}))
    np.save(raw / "ppi-feats.npy", np.c_[[1.0, 3, 5, 7]])
    store = RawStore(Path(g.get_data_source("ppi", tmp_path).output_dir, "binary"))
    assert (store.edges(0), store.edges(1)) == ([(2, 3), (3, 2)], [(0, 1), (1, 0)])
    assert store.feature("feature2", number=2).tolist() == [[-1], [1]]

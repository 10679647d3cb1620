"""The stores of earlier releases, which recorded no codecs."""

import datetime
import json

import numpy as np
import pytest
from store_contents import by_keys
from support import REPOSITORY, write_text

import tfcurva
from tfcurva.batching.inputs import inputs_of
from tfcurva.columns.moments import parse_time
from tfcurva.inference.raw_values import RawValues

RELEASED = REPOSITORY / "tests" / "released"
READINGS, SHOP = RELEASED / "readings-v2", RELEASED / "runs-v2" / "timed-store"
NODES = "id,size,age,tags,words,label\n"


@pytest.mark.parametrize(("name", "expected"), json.loads((READINGS / "identities.json").read_text()).items())
def test_a_store_keeps_the_identities_that_its_release_gave_it(name, expected):
    graph = tfcurva.open_graph(RELEASED / name)
    assert [graph.manifest.graph_identity(), *map(graph.keys_identity, range(len(graph.vertex_types)))] == expected


def test_the_first_releases_store_gets_its_ends_and_the_names_of_its_columns():
    schema = tfcurva.open_graph(RELEASED / "store-v1").schema
    assert [(one.sources, one.targets) for one in schema.relations] == [(("user",), ("user", "item"))] * 2
    assert [(one.name, one.start) for one in schema.vertex_types[0].columns] == [("a", 0), ("b", 1), ("c", 2)]


def test_an_update_follows_the_flags_and_the_split_of_the_old_import(tmp_path):
    rows = "".join(f'{n},"{n},25",-999.0,"[a, x]",2,film noir|war\n' for n in range(12, 30))
    edges = "12,0,15\n"
    tables = {"nodes": write_text(tmp_path / "n.csv", NODES + rows)}
    tables["edges"] = write_text(tmp_path / "e.csv", f"src,dst,step\n{edges}")
    tfcurva.update(READINGS / "store", tmp_path / "new", **tables)
    write_text(tables["nodes"], (READINGS / "nodes.csv").read_text() + rows.replace("[a, x]", "a;x"))
    write_text(tables["edges"], (READINGS / "edges.csv").read_text() + edges)
    options = {"decimal_comma": True, "missing": ["-999"], "index_lists": ["words"], "roles": {"tags": "list"}}
    options |= {"task": "multilabel", "undirected": True, "split_fractions": (0.5, 0.25, 0.25), "seed": 7}
    tfcurva.import_graph(tmp_path / "fresh", time_column="step", **tables, **options)
    assert by_keys(tmp_path / "new") == by_keys(tmp_path / "fresh")


def test_a_list_whose_separator_was_not_recorded_is_refused_if_in_doubt(tmp_path):
    with pytest.raises(tfcurva.InputError, match=r"row 2: .*'a;x' could mean two lists. Write it as \['a', 'b'\]"):
        tfcurva.update(
            READINGS / "store", tmp_path / "new", nodes=write_text(tmp_path / "n.csv", f"{NODES}1,2,3,a;x,4,")
        )
    graph = tfcurva.open_graph(READINGS / "store")
    table, raw = inputs_of(graph).vertex_types[0], RawValues(graph, None)
    values = {"size": "0,5", "age": 3, "words": "1"}
    (stored,) = graph.read_field(np.array([0]), "#categories").tolist()
    assert raw.rows(table, values | {"tags": "a|x"})["sparse"].tolist() == [stored]
    with pytest.raises(tfcurva.InputError, match="'tags' must be a list such as"):
        raw.rows(table, values | {"tags": "a;x"})


def test_only_an_unmistakable_time_is_read_where_its_form_was_not_recorded(tmp_path):
    manifest = tfcurva.open_graph(SHOP).manifest
    expected = int(datetime.datetime(2024, 3, 25, tzinfo=datetime.UTC).timestamp())
    for moment in ("25/03/2024", "2024-03-25", expected, expected * 1000):
        assert parse_time(moment, "--as_of", manifest) == expected * 10**6
    for moment in ("03/05/2024", 90_000_000_000, 20240325):
        with pytest.raises(tfcurva.InputError, match="such as 2025-03-31"):
            parse_time(moment, "--as_of", manifest)
    rows = "id,age,city,tags,joined,label\nx,1,Oslo,d,05/06/2025,stays\ny,1,Oslo,d,05/13/2025,stays\n"
    with pytest.raises(tfcurva.InputError, match=r"row 2: '05/06/2025'.*--date_format=%d/%m/%Y"):
        tfcurva.update(SHOP, tmp_path / "new", nodes=f"user={write_text(tmp_path / 'n.csv', rows)}")
    nodes = f"user={write_text(tmp_path / 'n.csv', rows.replace('05/13', '13/05'))}"
    info = tfcurva.update(SHOP, tmp_path / "new", nodes=nodes, date_format="%d/%m/%Y")
    assert info["times"]["user"] == "2024-01-01 to 2025-06-05"

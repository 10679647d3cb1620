"""A non-breaking space in a category is a plain one, except in a store that was imported before that was so."""

import hashlib

import pytest
from store_contents import by_keys
from support import REPOSITORY, write_text

import tfcurva
from tfcurva.batching.inputs import inputs_of
from tfcurva.inference.raw_values import RawValues
from tfcurva.store.manifest import NO_CATEGORY


def hashed(*names):
    return tuple(int.from_bytes(hashlib.md5(name.encode()).digest()[-8:], "little") >> 1 for name in names)


def as_predicted(store, values):
    graph = tfcurva.open_graph(store)
    (slots,) = RawValues(graph, None).rows(inputs_of(graph).vertex_types[0], values)["sparse"].tolist()
    return tuple(slot for slot in slots if slot != NO_CATEGORY)


@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u2007"])
def test_import_update_and_the_predictor_read_it_as_a_plain_space(imported, tmp_path, space):
    city, tags = f"{space}New{space}York{space}", f"film{space}noir{space}|{space}war"
    nodes = f"id,city,tags\n1,New York,film noir|war\n2,{city},{tags}\n3,not{space}known,war\n"
    info = imported(nodes=nodes, roles={"city": "category", "tags": "list"}, missing=["not known"]).info
    column = info["column_details"]["vertex"][1]
    assert (column["distinct"], column["missing"]) == (1, pytest.approx(1 / 3))
    assert list(column["names"].values()) == ["New York"]
    tfcurva.update("store", "next", nodes=write_text(tmp_path / "n.csv", f"id,city,tags\n4,{city},{tags}\n"))
    vertices = by_keys("next")[0]
    for key in (1, 2, 4):
        vertex = vertices["vertex", key]
        assert (vertex["city"], vertex["tags"]) == (hashed("New York"), hashed("film noir", "war"))
    assert vertices["vertex", 3]["city"] is None
    assert as_predicted("next", {"city": city, "tags": tags}) == hashed("New York", "film noir", "war")
    assert as_predicted("next", {"city": f"not{space}known", "tags": [f"film{space}noir"]}) == hashed("film noir")


def test_a_date_is_still_read_by_a_format_that_has_one(imported):
    nodes = "id,day\n1,3\u00a0May\u00a02024\n2,4\u00a0May\u00a02024\n"
    assert imported(nodes=nodes, date_format="%d\u00a0%b\u00a0%Y").info["columns"]["vertex"]["day"] == "date"


def test_an_earlier_releases_store_keeps_its_reading(tmp_path):
    store, tag = REPOSITORY / "tests" / "released" / "readings-v2" / "store", "film\u00a0noir"
    for day in range(2):
        nodes = write_text(tmp_path / "n.csv", f"id,size,age,tags,words,label\n{day},2,3,{tag},4,\n")
        tfcurva.update(store, store := tmp_path / f"day{day}", nodes=nodes)
        assert by_keys(store)[0]["vertex", day]["tags"] == hashed(tag)
    assert as_predicted(store, {"size": 1, "age": 3, "words": "1", "tags": tag}) == hashed(tag)

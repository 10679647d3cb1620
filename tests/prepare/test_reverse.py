import numpy as np
import pytest
from support import RawStore, write_text

import tfcurva


@pytest.fixture
def tables(tmp_path):
    buys = write_text(tmp_path / "buys.csv", "src,dst,weight,amount\n0,1,2,0.5\n0,0,1,1.5\n2,1,0,2.5\n2,1,3,3.5\n")
    knows = write_text(tmp_path / "knows.csv", "src,dst\n0,2\n")
    return [f"user:buys:item={buys}", f"user:knows:user={knows}"]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_each_relation_gets_a_reverse_with_its_weights_and_columns(tables, tmp_path, dtype):
    tfcurva.import_graph(tmp_path / "store", edges=tables, with_reverse=True, dtype=dtype)
    raw, schema = RawStore(tmp_path / "store"), tfcurva.open_graph(tmp_path / "store").schema
    assert [(one.name, one.sources, one.targets, one.reverse) for one in schema.relations] == [
        ("user:buys:item", ("user",), ("item",), "item:rev_buys:user"),
        ("user:knows:user", ("user",), ("user",), "user:rev_knows:user"),
        ("item:rev_buys:user", ("item",), ("user",), "user:buys:item"),
        ("user:rev_knows:user", ("user",), ("user",), "user:knows:user"),
    ]
    given, turned = (np.c_[raw.edges(n), raw.feature(types="edge_types", number=n).astype(float)] for n in (0, 2))
    assert sorted(given[:, [1, 0, 2, 3]].tolist()) == turned.tolist()
    assert schema.relation_numbers(["rev_buys", "knows", 0]) == [2, 1, 0]


def test_a_short_name_that_two_relations_share_is_refused(tables, tmp_path):
    tfcurva.import_graph(tmp_path / "store", edges=[tables[0], tables[1].replace("user:knows", "user:buys")])
    with pytest.raises(tfcurva.InputError, match="user:buys:item, user:buys:user"):
        tfcurva.open_graph(tmp_path / "store").schema.relation_numbers("buys")


def test_undirected_and_with_reverse_exclude_each_other(tables, tmp_path):
    with pytest.raises(tfcurva.InputError, match="Choose one"):
        tfcurva.import_graph(tmp_path / "store", edges=tables, with_reverse=True, undirected=True)

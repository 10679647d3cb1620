"""The core reads what `BatchSpec` writes, and refuses all else."""

import pytest

import tfcurva
from tfcurva.batching.spec import Array, BatchSpec, Draw, Hop, Items, Part, Read
from tfcurva.kernels import _engine

SPEC = BatchSpec(
    hops=(Hop("by_weight", (Draw(2, (0,)),)),),
    outputs=(
        Array("labels", "relations", 0),
        Read("ids", "float32", Items("edges", 0, 0), (Part("values", 2, "feature", (1, 0)),)),
    ),
    relations=(0,),
)


def maker_of(shop, text):
    return _engine.BatchMaker(tfcurva.open_graph(shop.path).native, text)


def test_an_outputs_name_decides_nothing(shop):
    seeds = shop.vertices[0]["id"]
    named = maker_of(shop, SPEC.text()).sample(seeds, 0, 0)
    renamed = maker_of(shop, SPEC.text().replace(b'"labels"', b'"a"').replace(b'"ids"', b'"b"')).sample(seeds, 0, 0)
    assert named["ids"].shape == (len(named["labels"]), 2) and len(named["labels"]) > len(seeds)
    assert (named["labels"].tolist(), named["ids"].tolist()) == (renamed["a"].tolist(), renamed["b"].tolist())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("batch ", "bunch ", "must start with 'batch'"),
        ("array ", "window ", "cannot hold a 'window'"),
        ("hop rule", 'hop before "5" rule', "has no `before`"),
        ("draw fanout", 'draw latest "1" fanout', "has no `latest`"),
        ("read name", 'read codec "int8" name', "has no `codec`"),
        ('hop rule "by_weight" ;', "", "cannot hold a 'draw' there"),
        ("by_weight", "oldest", "one of uniform, by_weight, with_replacement"),
        ('holds "relations"', 'holds "colours"', "one of seed_ids, seed_rows"),
        ('items "edges"', 'items "paths"', "one of seeds, vertices, edges"),
        ('items "edges"', 'items "pairs"', "needs pairs as seeds"),
        ('fanout "2"', 'fanout "-2"', "fanout must lie between"),
        ('fanout "2"', 'fanout "2.5"', "must be a 64-bit integer"),
        ('"2" relation "0"', '"2" relation "9"', "Unknown edge type 9"),
        ('type "0"', 'type "9"', "Unknown edge type 9"),
        ('type "0"', 'type "1"', "has no feature 'feature'"),
        ('type "0" hop "0"', 'type "0" hop "1"', "one of the batch's hops"),
        ('"relations" hop "0"', '"relations" hop "1"', "a hop that the batch lacks"),
        ('column "1"', 'column "2"', "has no column 2"),
        ('column "1"', "", "one for each place"),
        ('layout "blocks"', 'layout "dense"', "only trees"),
        ('column "0" ;', 'column "0"', "cut short"),
    ],
)
def test_the_core_refuses_what_it_does_not_know(shop, old, new, message):
    text = SPEC.text().decode()
    assert text.count(old) == 1
    with pytest.raises(ValueError, match=message):
        maker_of(shop, text.replace(old, new))

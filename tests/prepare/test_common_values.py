"""A column's `names`, against counts and hashes that plain Python makes of the same rows."""

import hashlib
from collections import Counter

import numpy as np
import pytest
from support import write_text

import tfcurva


def stored(text):
    return str(int.from_bytes(hashlib.md5(text.encode()).digest()[-8:], "little") >> 1)


def commonest(rows):
    counts = Counter(item for row in rows for item in set(row))
    ranked = sorted((-times, item) for item, times in counts.items() if times > 1)
    return [(stored(item), item[:60]) for _, item in ranked[:16]]


def names_in(store):
    owners = tfcurva.open_graph(store).manifest.owners
    return {(owner.name, one.name): list(one.names.items()) for owner in owners for one in owner.columns if one.names}


def table(header, *columns):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_names_are_the_commonest_values_of_vertices_and_edges(imported, seed):
    random = np.random.default_rng(seed)
    words = [*(f"w{number}" for number in range(30)), "Ä" * 70 + "a", "Ä" * 70 + "b", "l'eau"]
    kinds, ways = (random.choice([*words, ""], 90).tolist() for _ in range(2))
    tags = [random.choice(words, random.integers(4)).tolist() for _ in kinds]
    nodes = table("id,kind,tags,note", range(90), kinds, map("|".join, tags), kinds)
    edges = table("src,dst,way", range(90), random.integers(90, size=90), ways)
    imported(edges, nodes, roles={"kind": "category", "way": "category", "tags": "list", "note": "text"})
    assert names_in("store") == {
        ("vertex", "kind"): commonest([kind] for kind in kinds if kind),
        ("vertex", "tags"): commonest(tags),
        ("edge", "way"): commonest([way] for way in ways if way),
    }
    slots = tfcurva.open_graph("store").read_field(np.arange(90), "#categories")[:, 0]
    for number, text in names_in("store")["vertex", "kind"]:
        assert {kinds[row][:60] for row in np.flatnonzero(slots == int(number))} == {text}


def test_a_value_of_one_row_is_not_named_and_two_spellings_of_a_number_are_one(imported):
    nodes = "id,mail,tags,size\n1,ann,own|own|x,11\n2,bob,x,11.0\n3,NA,,S\n4,NA,,M\n"
    imported(nodes=nodes, roles={"mail": "category", "tags": "list", "size": "category"})
    assert names_in("store") == {("vertex", "tags"): [(stored("x"), "x")], ("vertex", "size"): [(stored("11"), "11")]}


def test_a_long_table_is_sampled_all_over_and_alike_each_time(tmp_path):
    rows = np.arange(120_000)
    columns = [f"s{row // 10_000}" for row in rows], [f"p{row % 12}" for row in rows]
    edges = write_text(tmp_path / "e.csv", table("src,dst,sorted,periodic", rows % 7, rows % 11, *columns))
    for name, memory in (("small", "128MiB"), ("large", "2GiB")):
        tfcurva.import_graph(tmp_path / name, edges=edges, memory=memory)
    names = names_in(tmp_path / "small")
    assert names == names_in(tmp_path / "large")
    for name, values in zip(("sorted", "periodic"), columns, strict=True):
        assert dict(names["edge", name]) == {stored(value): value for value in set(values)}


def test_names_outlast_reverses_updates_packing_and_rewiring(imported, tmp_path):
    nodes = table("id,x,kind", range(6), np.arange(6) / 4, "aabbbc")
    edges = table("src,dst,way", range(6), [1, 2, 3, 4, 5, 0], "uuvvvv")
    kinds, ways = commonest("aabbbc"), commonest("uuvvvv")
    imported(edges, nodes, with_reverse=True)
    assert list(names_in("store").values()) == [kinds, ways, ways]
    imported(edges, nodes, undirected=True)
    write_text(tmp_path / "n.csv", "id,x,kind\n6,0.5,z\n7,0.5,z\n")
    write_text(tmp_path / "e.csv", "src,dst,way\n6,7,z\n0,7,z\n")
    tfcurva.update("store", "updated", nodes="n.csv", edges="e.csv")
    tfcurva.rewire("updated", "rewired")
    tfcurva.pack("rewired", "packed")
    for store in ("store", "updated", "rewired", "packed"):
        assert list(names_in(store).values()) == [kinds, ways]

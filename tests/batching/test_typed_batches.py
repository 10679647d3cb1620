"""Typed batches, against brute force on the tables that were imported."""

from collections import Counter

import numpy as np
import pytest
from shop import BUYS, CLASSES, HAS, KNOWS, RELATIONS, SOLD_TO, degrees_of, weights_of
from support import assert_drawn_from, write_parquet

import tfcurva


def epoch(store, **options):
    return list(tfcurva.numpy_batches(store, **{"batch_size": 16, "seed": 0, **options}))


def drawn_lists(features, hop):
    """For each target and relation: the target's id, the relation, and the places of its edges in the hop."""
    blocks = tfcurva.Blocks(features)
    block = blocks.hop(hop)
    for target in range(len(block.offsets) - 1):
        places = np.arange(block.offsets[target], block.offsets[target + 1])
        assert (np.diff(block.relations[places]) >= 0).all()
        for relation in range(len(RELATIONS)):
            yield blocks.ids[target], relation, places[block.relations[places] == relation]


def stored_edges(shop, features, hop, relation, places):
    """The rows in a relation's table of some drawn edges, told by a column that is different for each edge."""
    blocks, table = tfcurva.Blocks(features), shop.edges[relation]
    row_of = {value: row for row, value in enumerate(table["amount" if relation == BUYS else "price"])}
    values = blocks.edges(hop, relation).dense[blocks.relation_rows(hop)[places], 0]
    return np.array([row_of[value] for value in values], int)


def test_each_type_has_its_own_rows_at_its_own_width(shop):
    users, items, _ = shop.vertices
    for features, labels in epoch(shop.path, fanouts=[2, 2]):
        blocks = tfcurva.Blocks(features)
        assert len(set(blocks.ids)) == len(blocks.ids) and set(blocks.types) == {0, 1, 2}
        ids = [blocks.ids[blocks.types == number] for number in range(3)]
        rows = [np.searchsorted(table["id"], chosen) for table, chosen in zip(shop.vertices, ids, strict=True)]
        for number, table in enumerate(shop.vertices):
            np.testing.assert_array_equal(table["id"][rows[number]], ids[number])
            np.testing.assert_array_equal(blocks.type_rows[blocks.types == number], np.arange(len(ids[number])))

        of_users, of_items, of_tags = map(blocks.vertices, range(3))
        age = users["age"][rows[0]]
        np.testing.assert_array_equal(of_users.dense, np.c_[users["x"][rows[0]], np.nan_to_num(age)])
        np.testing.assert_array_equal(of_users.missing, np.c_[np.zeros_like(age), np.isnan(age)])
        np.testing.assert_array_equal(of_users.sparse, users["zone"][rows[0], None])
        np.testing.assert_array_equal(of_items.dense, items["size"][rows[1]])
        np.testing.assert_array_equal(of_tags.positions, rows[2])
        assert of_items.missing is of_items.sparse is of_tags.dense is None

        np.testing.assert_array_equal(blocks.ids[blocks.seed_rows], features["batch_ids"])
        classes = users["label"][np.searchsorted(users["id"], features["batch_ids"])]
        np.testing.assert_array_equal(labels, np.eye(CLASSES)[classes])


def test_a_type_without_columns_gets_its_degree_in_each_relation_that_leaves_it(shop):
    ((features, _),) = epoch(shop.path, fanouts=[2], batch_size=100, features=["size"])
    blocks = tfcurva.Blocks(features)
    users = blocks.ids[blocks.types == 0]
    expected = np.stack([degrees_of(shop.edges[relation], users) for relation in (BUYS, KNOWS)], axis=1)
    np.testing.assert_array_equal(blocks.vertices(0).degrees, expected)
    assert blocks.vertices(0).dense is blocks.vertices(1).degrees is blocks.edges(0, BUYS).dense is None


@pytest.mark.parametrize(
    ("fanouts", "by_relation"),
    [
        ([3, 2], [[3] * 4, [2] * 4]),
        ([-1, -1], [[-1] * 4] * 2),
        ([{"knows": 1, "buys": -1}, {"item:sold_to:user": 2, "has": 1, "buys": 0}], [[-1, 1, 0, 0], [0, 0, 1, 2]]),
    ],
)
def test_each_vertex_draws_its_fanout_of_its_own_edges_from_each_relation(shop, fanouts, by_relation):
    for features, _ in epoch(shop.path, fanouts=fanouts):
        blocks = tfcurva.Blocks(features)
        for hop in range(2):
            for source, relation, places in drawn_lists(features, hop):
                table, fanout = shop.edges[relation], by_relation[hop][relation]
                leaving = table["src"] == source
                candidates = Counter(table["dst"][leaving & (weights_of(table) > 0)])
                drawn = Counter(blocks.ids[blocks.hop(hop).neighbors[places]])
                if fanout == -1 or leaving.sum() <= fanout:
                    assert drawn == candidates
                elif relation == BUYS:
                    assert drawn.total() == (fanout if candidates else 0) and set(drawn) <= set(candidates)
                else:
                    assert drawn.total() == fanout and drawn <= candidates


@pytest.mark.parametrize("fanout", [2, -1])
def test_each_drawn_edge_has_its_own_columns(shop, fanout):
    tills = set()
    for features, _ in epoch(shop.path, fanouts=[fanout, fanout]):
        blocks = tfcurva.Blocks(features)
        for hop in range(2):
            block = blocks.hop(hop)
            targets = np.repeat(blocks.ids[: len(block.offsets) - 1], np.diff(block.offsets))
            for relation in (BUYS, SOLD_TO):
                table, places = shop.edges[relation], np.flatnonzero(block.relations == relation)
                rows, columns = stored_edges(shop, features, hop, relation, places), blocks.edges(hop, relation)
                np.testing.assert_array_equal(blocks.relation_rows(hop)[places], np.arange(len(columns.dense)))
                np.testing.assert_array_equal(table["src"][rows], targets[places])
                np.testing.assert_array_equal(table["dst"][rows], blocks.ids[block.neighbors[places]])
                if relation == BUYS:
                    np.testing.assert_array_equal(columns.dense[:, 1], np.nan_to_num(table["rebate"][rows]))
                    np.testing.assert_array_equal(columns.missing[:, 1], np.isnan(table["rebate"][rows]))
                    assert (table["weight"][rows] > 0).all()
                else:
                    tills |= set(zip(table["till"][rows], columns.sparse[:, 0], strict=True))
            assert blocks.edges(hop, KNOWS).dense is blocks.edges(hop, HAS).dense is None
    assert len(tills) == len({name for name, _ in tills}) == len({code for _, code in tills}) == 2


@pytest.mark.parametrize("fanout", [2, -1])
def test_a_relations_shares_add_up_to_its_part_of_the_vertexs_weight(shop, fanout):
    ((features, _),) = epoch(shop.path, fanouts=[fanout], batch_size=100)
    shares = tfcurva.Blocks(features).hop(0).shares
    for source, relation, places in drawn_lists(features, 0):
        totals = [weights_of(table)[table["src"] == source].sum() for table in shop.edges]
        if not totals[relation]:
            assert len(places) == 0
            continue
        expected = np.full(len(places), totals[relation] / len(places))
        if relation == BUYS and (fanout == -1 or (shop.edges[BUYS]["src"] == source).sum() <= fanout):
            expected = shop.edges[BUYS]["weight"][stored_edges(shop, features, 0, BUYS, places)]
        np.testing.assert_allclose(shares[places], expected / sum(totals), rtol=1e-5)


def test_draws_follow_the_weights_and_never_take_an_edge_of_weight_zero(tmp_path):
    weights, sources = np.float32([0, 1, 5, 0, 0.5, 2, 0]), 2000
    ends = np.stack([np.repeat(np.arange(7, 7 + sources), 7), np.tile(np.arange(7), sources)])
    arrays = {"edge_index": ends, "weight": np.tile(weights, sources), "edge_feat": np.float32(ends.T)}
    tfcurva.import_graph(tmp_path / "store", arrays=arrays)
    (features,) = epoch(tmp_path / "store", fanouts=[3], batch_size=4096)
    blocks = tfcurva.Blocks(features)
    block = blocks.hop(0)
    drawn = blocks.ids[block.neighbors]
    assert_drawn_from(drawn, dict(enumerate(weights)))
    np.testing.assert_allclose(block.shares, np.full(3 * sources, 1 / 3))
    np.testing.assert_array_equal(blocks.edges(0).dense, np.c_[np.repeat(blocks.ids, np.diff(block.offsets)), drawn])


def test_two_relations_with_the_same_edges_draw_independently(tmp_path):
    edges = write_parquet(tmp_path / "edges", src=np.repeat(np.arange(4, 1004), 4), dst=np.tile(np.arange(4), 1000))
    tfcurva.import_graph(tmp_path / "store", edges=[f"a={edges}", f"b={edges}"])
    (features,) = epoch(tmp_path / "store", fanouts=[1], batch_size=2048)
    first, second = features["ids"][features["neighbors_0"]].reshape(-1, 2).T
    assert_drawn_from(4 * first + second, dict.fromkeys(range(16), 1))


def test_a_reverse_relation_carries_its_edges_columns(tmp_path):
    orders = write_parquet(tmp_path / "orders", src=[1, 1, 2], dst=[10, 20, 10], amount=[0.5, 1.5, 2.5])
    tfcurva.import_graph(tmp_path / "store", edges=f"user:buys:item={orders}", with_reverse=True)
    (features,) = epoch(tmp_path / "store", fanouts=[{"rev_buys": -1}], vertex_type="item", shuffle=False)
    blocks = tfcurva.Blocks(features)
    assert blocks.hop(0).offsets.tolist() == [0, 2, 3]
    assert blocks.ids[blocks.hop(0).neighbors].tolist() == [1, 2, 1]
    assert blocks.edges(0, 1).dense.tolist() == [[0.5], [2.5], [1.5]]
    assert blocks.edges(0, 0).dense.shape == (0, 1)


def test_a_plain_store_has_the_keys_and_the_draws_of_the_blocks_layout(graph):
    transform = tfcurva.MultiHopFeatureLabelTransform(
        [[0], [0]], [3, 2], "label", 3, dense_feature_names=["feature"], layout="blocks", graph=graph
    )
    config = {"split": "train", "batch_size": 16, "seed": 0}
    expected = tfcurva.dataset_pipeline(tfcurva.VertexDataset, transform.transform, repeat=False, **config)
    np.testing.assert_equal(epoch(graph, fanouts=[3, 2], **config), list(expected.as_numpy_iterator()))

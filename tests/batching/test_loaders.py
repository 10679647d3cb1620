"""`batches` and `numpy_batches`: the same batches on every plan, and errors that list the right words."""

import numpy as np
import pytest
from shop import import_shop
from support import run_python, to_numpy

import tfcurva

OPTIONS = {"split": "train", "fanouts": [{"buys": 3, "knows": -1}, 2], "batch_size": 16, "seed": 1}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """Larger than the small budgets below. Plain and packed."""
    folder = tmp_path_factory.mktemp("large")
    shop = import_shop(folder, users=4000, width=40, degree=12, splits=["train"] + ["test"] * 39)
    tfcurva.pack(shop.path, folder / "packed", fanouts=[3, 2])
    return shop.path, folder / "packed"


def two_epochs(load, graph, **options):
    batches = load(graph, **{**OPTIONS, **options})
    return [to_numpy(batches), to_numpy(batches)]


def assert_identical(actual, expected):
    def as_bytes(epochs):
        arrays = [{**features, "labels": labels} for batches in epochs for features, labels in batches]
        return [{key: (one.dtype, one.shape, one.tobytes()) for key, one in batch.items()} for batch in arrays]

    assert as_bytes(actual) == as_bytes(expected)


# Without columns of their own, the users get their degrees.
@pytest.mark.parametrize("features", [None, ["size", "amount", "price"]], ids=["all_columns", "degrees"])
def test_typed_batches_are_identical_across_loaders_budgets_plans_and_packing(stores, features):
    in_memory = tfcurva.open_graph(stores[0], "256MiB", plan="direct")
    expected, paths = two_epochs(tfcurva.numpy_batches, in_memory, features=features), set()
    assert len(expected[0]) == 7 and len(expected[0][0][0]["edge_dense_1_relation3"]) > 0
    budgets = [(400_000, "direct"), (400_001, "sweep"), ("1.5MB", "auto"), ("99MB", "sweep")]
    for store in stores:
        for memory, plan in budgets:
            graph = tfcurva.open_graph(store, memory, plan=plan)
            before = graph.stats()
            assert_identical(two_epochs(tfcurva.numpy_batches, graph, features=features), expected)
            paths.add(tuple(graph.stats()[key] > before[key] for key in ("windows", "bytes_written")))
    # Direct, swept in memory, and swept through scratch.
    assert paths == {(False, False), (True, False), (True, True)}
    for graph in (in_memory, tfcurva.open_graph(stores[1], "500KB", plan="sweep")):
        assert_identical(two_epochs(tfcurva.batches, graph, features=features), expected)


@pytest.mark.parametrize(
    "options", [{"start_epoch": 3, "seed": -5}, {"split": None, "shuffle": False, "vertex_type": "item", "fanouts": []}]
)
def test_both_loaders_take_their_keywords_alike(shop, options):
    assert_identical(*(two_epochs(load, shop.path, **options) for load in (tfcurva.numpy_batches, tfcurva.batches)))


def test_each_pass_is_the_next_epoch_and_holds_each_seed_once(shop):
    first, second = two_epochs(tfcurva.numpy_batches, shop.path)
    orders = [np.concatenate([features["batch_ids"] for features, _ in batches]) for batches in (first, second)]
    users = shop.vertices[0]
    assert sorted(orders[0]) == sorted(orders[1]) == users["id"][users["split"] == "train"].tolist()
    assert orders[0].tolist() != orders[1].tolist()
    assert_identical(two_epochs(tfcurva.numpy_batches, shop.path, start_epoch=1)[:1], [second])
    assert len(tfcurva.numpy_batches(shop.path, **OPTIONS)) == len(first)


def test_numpy_batches_sweep_without_tensorflow_and_may_be_left_midway(stores):
    code = """
import sys, tfcurva
graph = tfcurva.open_graph(sys.argv[1], "1MB", plan="sweep")
unfinished = iter(tfcurva.numpy_batches(graph, split="train", fanouts=[2, 2], batch_size=16))
assert tfcurva.Blocks(next(unfinished)[0]).num_hops == 2 and graph.stats()["windows"] > 0
assert not {"tensorflow", "keras"} & set(sys.modules)
"""
    run_python("-c", code, stores[1])


@pytest.mark.parametrize("load", [tfcurva.numpy_batches, tfcurva.batches])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spilt": "train"}, "no keyword 'spilt'. It takes: graph, split, batch_size, seed"),
        ({"split": "trian"}, "'trian'.*has: (train, test|test, train)"),
        ({"fanouts": [{"sells": 2}]}, "'sells'.*user:buys:item.*user:knows:user.*item:has:tag"),
        ({"fanouts": [{"buys": 2, "user:buys:item": 3}]}, "user:buys:item twice"),
        ({"fanouts": {"buys": 2}}, "an entry for each hop"),
        ({"fanouts": [{"buys": 0}]}, "must draw from some relation"),
        ({"fanouts": [2, -2]}, "positive integers, or -1"),
        ({"features": ["cost"]}, "'cost'.*x, age.*size.*amount"),
        ({"vertex_type": "shop"}, "'shop'.*user.*item.*tag"),
        ({"batch_size": 0}, "batch_size"),
        ({"seed": 0.5}, "seed"),
        ({"model": "sage"}, "one that `train` made"),
    ],
)
def test_a_wrong_word_is_an_error_that_lists_the_right_ones(shop, load, options, message):
    with pytest.raises(tfcurva.InputError, match=message):
        load(shop.path, **options)

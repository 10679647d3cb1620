import collections

import numpy as np
import pytest
from support import TINY_MEMORY, assert_drawn_from

import tfcurva


def ids_of(dataset):
    return np.concatenate([batch.numpy().reshape(-1) for batch in dataset]).tolist()


def test_an_endless_source_is_one_fresh_permutation_after_another(graph):
    dataset = tfcurva.VertexDataset([0], 200, graph=graph, seed=1, unknown_keyword=True)
    assert dataset.element_spec.shape == (1, 200)
    first, second = np.reshape(ids_of(dataset.take(3)), (2, 300)).tolist()
    assert sorted(first) == sorted(second) == list(range(300))
    assert first != second


def test_a_finite_source_gives_each_vertex_once_in_a_new_order_each_epoch(graph, arrays):
    dataset = tfcurva.VertexDataset(batch_size=32, graph=graph, split="train", repeat=False, seed=1)
    assert [batch.shape[1] for batch in dataset] == [32, 32, 32, 4]
    assert len(dataset) == 4
    first, second = ids_of(dataset), ids_of(dataset)
    assert sorted(first) == sorted(second) == sorted(arrays["train"])
    assert first != second
    in_order = tfcurva.VertexDataset(batch_size=32, graph=graph, split="train", repeat=False, shuffle=False)
    assert ids_of(in_order) == arrays["train"].tolist()


def test_every_order_of_a_small_set_is_as_likely(typed_store):
    dataset = tfcurva.VertexDataset("item", 3 * 6000, graph=typed_store, seed=0)
    orders = np.reshape(ids_of(dataset.take(1)), (-1, 3)) @ [10_000, 100, 1]
    assert_drawn_from(orders, dict.fromkeys([152535, 153525, 251535, 253515, 351525, 352515], 1))


def test_unequal_weights_give_weighted_draws_over_the_union_of_types(typed_store, reader):
    graph = tfcurva.open_graph(typed_store, TINY_MEMORY, reader=reader)
    drawn = ids_of(tfcurva.VertexDataset([0, 1], 5000, graph=graph, seed=0).take(4))
    assert_drawn_from(drawn, {10: 1, 20: 0, 30: 6, 40: 3, 15: 1, 25: 1, 35: 1})
    assert sorted(ids_of(tfcurva.VertexDataset([0], 3, graph=graph, repeat=False))) == [10, 20, 30, 40]
    assert sorted(ids_of(tfcurva.VertexDataset([0], 3, graph=graph, split="train", repeat=False))) == [10, 30, 40]


@pytest.mark.parametrize("source", [tfcurva.VertexDataset, lambda **_: tfcurva.TensorDataset(np.arange(300))])
def test_workers_get_disjoint_parts_that_cover_the_source(graph, source):
    config = {"graph": graph, "batch_size": 32, "repeat": False, "num_workers": 3}
    parts = [ids_of(tfcurva.dataset_pipeline(source, task_id=task, **config)) for task in range(3)]
    assert all(parts)
    assert collections.Counter(id for part in parts for id in part) == dict.fromkeys(range(300), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vertex_type": [3]}, "Unknown vertex type 3"),
        ({"vertex_type": ["shop"]}, "Unknown vertex type 'shop'"),
        ({"split": "dev"}, "Unknown split 'dev'"),
        ({"vertex_type": ["item"], "split": "test"}, "no vertex of the chosen"),
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 2**40}, "limit"),
    ],
)
def test_bad_settings_are_named(typed_store, options, message):
    with pytest.raises(ValueError, match=message):
        tfcurva.VertexDataset(**{"batch_size": 2, "graph": typed_store, **options})

import functools

import numpy as np
import pytest
import tensorflow as tf
from support import to_numpy

import tfcurva

SETTINGS = {"metapath": [[0], [0]], "fanouts": [3, 2], "dense_feature_names": ["feature"]}


def label_transform(graph, layout="blocks", cls=tfcurva.MultiHopFeatureLabelTransform):
    return cls(**SETTINGS, label_name="label", label_dim=3, layout=layout, graph=graph)


def pipeline(graph, transform=None, source=tfcurva.VertexDataset, **config):
    config = {"graph": graph, "batch_size": 16, "split": "train", "repeat": False, "seed": 5, **config}
    return tfcurva.dataset_pipeline(source, transform or label_transform(graph).transform, **config)


def own_function(transform):
    return lambda seeds: transform.transform(seeds)


def ops_of(dataset):
    return {node.op for node in tf.compat.v1.GraphDef.FromString(dataset._as_serialized_graph().numpy()).node}


def differ(first, second):
    return any(not np.array_equal(a, b) for a, b in zip(tf.nest.flatten(first), tf.nest.flatten(second), strict=True))


@pytest.fixture(scope="module", params=["dense", "sparse", "blocks"])
def plain_epoch(request, graph):
    """A layout, and its batches from a graph in memory."""
    batches = to_numpy(pipeline(graph, label_transform(graph, request.param).transform, dataset_prefetch_size=1))
    assert len(batches) == 7
    return request.param, batches


def assert_same_at_any_thread_count_and_path(graph, layout, expected):
    transform = label_transform(graph, layout)
    for threads in (1, 2, 8):
        options = tf.data.Options()
        options.threading.private_threadpool_size = threads
        for function in (transform.transform, own_function(transform)):
            dataset = pipeline(graph, function, dataset_num_parallel=threads).with_options(options)
            np.testing.assert_equal(to_numpy(dataset), expected)


def test_batches_are_the_same_at_any_thread_count_and_path(graph, plain_epoch):
    assert_same_at_any_thread_count_and_path(graph, *plain_epoch)


def test_so_are_those_of_a_small_budget(store, reader, plain_epoch):
    small = tfcurva.open_graph(store, 60_000, reader=reader)
    assert_same_at_any_thread_count_and_path(small, *plain_epoch)
    assert small.stats()["cache_hit_rate"] < 1


def test_each_iterator_is_the_next_epoch_and_no_seed_replays_another(graph):
    dataset = pipeline(graph)
    iter(dataset)  # Never read, so it uses up no epoch.
    epochs = [to_numpy(dataset), to_numpy(dataset.prefetch(1)), to_numpy(dataset.map(lambda *batch: batch))]
    np.testing.assert_equal(to_numpy(pipeline(graph).repeat(3)), [batch for epoch in epochs for batch in epoch])
    np.testing.assert_equal(to_numpy(pipeline(graph, start_epoch=2)), epochs[2])
    assert differ(epochs[0], epochs[1])
    assert differ(to_numpy(pipeline(graph, seed=6)), epochs[1])
    assert differ(to_numpy(pipeline(graph, seed=None)), to_numpy(pipeline(graph, seed=None)))


def test_fixed_seeds_are_sampled_afresh_each_epoch(graph):
    dataset = pipeline(graph, source=lambda **_: tfcurva.TensorDataset(list(range(20))))
    first, second = to_numpy(dataset), to_numpy(dataset)
    assert [features["batch_ids"].tolist() for features, _ in first] == [list(range(16)), list(range(16, 20))]
    assert differ(first, second)


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("taken", [0, 3, 7])
def test_a_checkpoint_resumes_with_the_same_batches_and_epochs(graph, tmp_path, own, taken):
    def build():
        return pipeline(graph, own_function(label_transform(graph)) if own else None)

    dataset = build()
    to_numpy(dataset)
    iterator = iter(dataset)
    for _ in range(taken):
        next(iterator)
    path = tf.train.Checkpoint(iterator=iterator).write(str(tmp_path / "position"))
    expected = to_numpy(iterator) + to_numpy(dataset)

    dataset = build()
    iterator = iter(dataset)
    tf.train.Checkpoint(iterator=iterator).read(path)
    np.testing.assert_equal(to_numpy(iterator) + to_numpy(dataset), expected)
    with pytest.raises(tf.errors.OpError, match=r"seed 5.*seed 6"):
        other = pipeline(graph, own_function(label_transform(graph)) if own else None, seed=6)
        tf.train.Checkpoint(iterator=iter(other)).read(path)


@pytest.mark.parametrize("decorate", [lambda function: function, tf.function])
def test_each_call_in_a_users_function_gets_its_own_repeatable_key(graph, decorate):
    transform = tfcurva.MultiHopNeighborTransform([[0]], [8], graph=graph)

    @decorate
    def twice(seeds):
        second = transform.transform(seeds) if tf.size(seeds) > 0 else transform.transform(seeds + 0)
        return transform.transform(seeds), second

    batches = to_numpy(pipeline(graph, twice))
    assert differ(*batches[0])
    np.testing.assert_equal(to_numpy(pipeline(graph, twice)), batches)


def test_the_engine_reads_ahead_but_never_bypasses_an_override(graph):
    class Doubled(tfcurva.MultiHopFeatureLabelTransform):
        @functools.wraps(tfcurva.MultiHopFeatureLabelTransform.transform)
        def transform(self, inputs):
            features, labels = super().transform(inputs)
            return features, 2 * labels

    plain, doubled = pipeline(graph), pipeline(graph, label_transform(graph, cls=Doubled).transform)
    assert "TfcurvaBatchDataset" in ops_of(plain) - ops_of(doubled)
    np.testing.assert_array_equal(next(iter(doubled))[1], 2 * next(iter(plain))[1])


def test_a_tuple_arrives_as_separate_arguments(graph):
    dataset = pipeline(
        graph, lambda a, b: a - b, lambda **_: tfcurva.TensorDataset(([5, 6, 7], [1, 1, 2])), batch_size=2
    )
    assert [batch.numpy().tolist() for batch in dataset] == [[4, 5], [5]]


def test_a_derived_source_is_not_batched_twice(graph):
    dataset = pipeline(graph, source=lambda **config: tfcurva.VertexDataset(**config).take(2))
    assert [len(labels) for _, labels in dataset] == [16, 16]


def test_a_bad_id_fails_at_its_own_batch(graph):
    iterator = iter(pipeline(graph, source=lambda **_: tfcurva.TensorDataset([1, 2, 999, 3]), batch_size=2))
    assert next(iterator)[0]["batch_ids"].numpy().tolist() == [1, 2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Unknown vertex id 999"):
        next(iterator)


def test_an_error_in_the_source_comes_after_the_batches_before_it(graph):
    def source(**_):
        return tf.data.Dataset.range(4).map(lambda i: tf.gather(tf.constant([7, 8, 9], tf.int64), i))

    iterator = iter(pipeline(graph, source=source, batch_size=1))
    assert [int(next(iterator)[0]["batch_ids"][0]) for _ in range(3)] == [7, 8, 9]
    with pytest.raises(tf.errors.InvalidArgumentError):
        next(iterator)


def test_an_empty_source_is_ordinary_and_no_batch_size_is_not(graph):
    assert to_numpy(pipeline(graph, source=lambda **_: tfcurva.TensorDataset([]))) == []
    with pytest.raises(ValueError, match="batch_size"):
        pipeline(graph, source=lambda **_: tfcurva.TensorDataset([1]), batch_size=None)


def test_batches_in_the_queue_take_their_memory_from_the_cache(tmp_path):
    tfcurva.generate(tmp_path / "store", vertices=20_000, dim=128)
    graph = tfcurva.open_graph(tmp_path / "store", "4MiB")
    before = graph.stats()["pinned_bytes"]
    transform = tfcurva.MultiHopFeatureTransform([[0]], [9], False, "feature", graph=graph)
    batch = next(iter(pipeline(graph, transform.transform, batch_size=100)))
    assert 0 < graph.stats()["pinned_bytes"] <= before - 2 * batch["dense"].numpy().nbytes
    np.testing.assert_array_equal(batch["dense"][:, 3], tfcurva.RingEngine(graph).read_features(batch["ids"][:, 3]))

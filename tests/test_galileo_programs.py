"""Forms that Galileo's own tests and examples use."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import RawStore, write_text

import tfcurva as g
import tfcurva.tf as gt

SCHEMA = json.dumps(
    {
        "vertexes": [{"vtype": 0, "attrs": [{"name": "taste", "dtype": "DT_ARRAY_FLOAT"}]}],
        "edges": [{"etype": 0, "attrs": []}],
    }
)
VERTICES, EDGES = "0\t1\t1\t0.5,2\n0\t2\t1\t3,4\n", "0\t1\t2\t1\n"
ROWS = np.random.default_rng(0).random((4, 5), np.float32)
PARTS = {"target": 1, "context": 1, "negative": 5}


def convert(folder, vertices=VERTICES, edges=EDGES, schema=SCHEMA):
    folder.mkdir(exist_ok=True)
    files = [write_text(folder / name, text) for name, text in (("v", vertices), ("e", edges), ("schema", schema))]
    g.convert(*files, folder / "binary")
    return folder / "binary"


def test_the_name_vtype_gives_each_vertexs_type(typed_store):
    g.start_service(typed_store)
    before, types, after = gt.ops.get_pod_feature(
        [[15, 40, 35, 10]], ["feature", "vtype", "city"], [1, 1, 1], [tf.float32, tf.uint8, tf.int64]
    )
    assert (types.dtype, types.numpy().tolist()) == (tf.uint8, [[1], [0], [1], [0]])
    assert (before.numpy().ravel().tolist(), after.numpy().ravel().tolist()) == ([1.5, 4, 3.5, 1], [0, 9, 0, 7])
    with pytest.raises(tf.errors.InvalidArgumentError, match="11"):
        gt.ops.get_pod_feature([[11]], ["vtype"], [1], [tf.uint8])


def test_a_stored_feature_named_vtype_wins(tmp_path):
    g.start_service(convert(tmp_path, schema=SCHEMA.replace("taste", "vtype")))
    assert gt.ops.get_pod_feature([[2]], ["vtype"], [2], [tf.float32])[0].numpy().tolist() == [[3, 4]]


def test_a_trailing_tab_is_no_field_but_a_further_value_is(tmp_path):
    with_tabs = convert(tmp_path / "tabs", VERTICES.replace("\n", "\t\n"), EDGES.replace("\n", "\t\t\r\n"))
    assert RawStore(with_tabs).checksums() == RawStore(convert(tmp_path / "plain")).checksums()
    with pytest.raises(g.InputError, match=r"line 1: there are 6 fields, but type 0 has 4"):
        convert(tmp_path / "more", edges="0\t1\t2\t1\t\t7\n")


def test_a_data_source_may_override_its_paths_as_properties(tmp_path):
    class Own(g.DataSource):
        raw_file_names = ("edges.txt",)

        @property
        def raw_dir(self):
            return str(tmp_path / "downloads")

        @property
        def output_dir(self):
            return str(tmp_path / "converted")

        def download(self):
            write_text(Path(self.raw_dir, "edges.txt"), EDGES)

        def convert_to_schema(self):
            write_text(Path(self.schema_path), SCHEMA)

        def convert_to_txt(self):
            write_text(Path(self.vertex_txt_path), VERTICES)
            self.edge_txt_path = self.raw_paths[0]

    Own(tmp_path, "own")
    assert RawStore(tmp_path / "converted" / "binary").edges() == [(1, 2)]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["converted", "downloads"]


@pytest.mark.parametrize("widths", [[5], [2, 3], [1, 2, 2]])
@pytest.mark.parametrize("mode", ["concat", "add"])
def test_the_combiner_takes_a_list_of_dense_features(widths, mode):
    parts = np.split(ROWS, np.cumsum(widths)[:-1], axis=1)
    for inputs in (parts, {"dense": parts}, (parts, None)):
        combiner = gt.FeatureCombiner(widths, hidden_dim=3, feature_combiner=mode)
        np.testing.assert_allclose(combiner(inputs), ROWS @ combiner.get_weights()[0], atol=1e-5)


def test_the_combiner_takes_lists_of_both_kinds_and_refuses_a_list_that_is_neither():
    categories = np.array([[0, 1], [2, 0], [1, 1], [0, 0]])
    combiner = gt.FeatureCombiner([2, 3], [2, 1], 4, hidden_dim=3)
    listed = combiner(([ROWS[:, :2], ROWS[:, 2:]], [categories[:, :1], categories[:, 1:]]))
    np.testing.assert_array_equal(listed, combiner((ROWS, categories)))
    with pytest.raises(ValueError, match=r"a list of 3.*widths \[2, 3\]"):
        gt.FeatureCombiner([2, 3], hidden_dim=3)([ROWS] * 3)


@pytest.mark.parametrize("name", ["mean", "mean-2k", "meanpool", "maxpool", "gcn"])
def test_sparse_aggregators_take_a_python_list_of_indices(name):
    aggregator, parents = gt.get_aggregator_sparse(name)(4), [0, 2, 2, 1]
    listed = aggregator((ROWS[:3], ROWS, parents))
    np.testing.assert_array_equal(listed, aggregator((ROWS[:3], ROWS, np.array(parents))))


class Encoder(gt.Unsupervised):
    def __init__(self, inner, outer):
        super().__init__()
        self.inner, self.outer = gt.SAGELayer(16, activation=inner), gt.SAGELayer(16, activation=outer)

    def target_encoder(self, inputs):
        hops = gt.BipartiteTransform([1, 1]).transform({"feature": inputs})
        return tf.squeeze(self.outer(self.inner(hops))[-1]["src_feature"], -2)

    context_encoder = target_encoder


@pytest.mark.parametrize(("inner", "outer"), [("relu", None), (None, tf.nn.relu), (None, None)])
def test_an_activation_makes_the_loss_a_softmax_and_that_is_said_once(inner, outer, caplog):
    model, random = Encoder(inner, outer), np.random.default_rng(0)
    batch = {key: random.random((2, count, 3, 5), np.float32) for key, count in PARTS.items()}
    target, *others = (model.target_encoder(tf.constant(trees)).numpy() for trees in batch.values())
    logits = np.sum(target * np.concatenate(others, 1), -1)
    if inner or outer:
        expected = np.log(np.exp(logits).sum(1)) - logits[:, 0]
    else:
        expected = np.logaddexp(0, logits * [-1, 1, 1, 1, 1, 1]).sum(1)
    for _ in range(2):
        assert float(model(batch)["loss"]) == pytest.approx(expected.mean(), rel=1e-5)
    assert sum("softmax" in message for message in caplog.messages) == bool(inner or outer)


@pytest.mark.parametrize("outer", [None, "relu"])
def test_an_unsupervised_encoder_with_relu_learns_from_bags_of_words(outer, tmp_path, capsys):
    """A context is of its target's topic, and a negative of any of 20. Chance is an MRR of 0.41."""
    random = np.random.default_rng(0)
    topics = random.integers(20, size=(80, 32, 7))
    topics[..., 1] = topics[..., 0]
    chances = 0.1 + 0.5 * (random.random((20, 300)) < 0.05)
    trees = np.float32(random.random((*topics.shape, 1, 300)) < chances[topics][..., None, :]).repeat(3, -2)
    data = tf.data.Dataset.from_tensor_slices(dict(zip(PARTS, np.split(trees, [1, 2], 2), strict=True)))
    trainer = gt.KerasTrainer(Encoder, model_args={"inner": "relu", "outer": outer}, seed=0)
    run = {"model_dir": tmp_path, "inputs_fn": lambda mode, **_: data.skip(8) if mode == "train" else data.take(8)}
    trainer.train(**run, num_epochs=2, learning_rate=0.01, train_verbose=0, save_checkpoint_epochs=0)
    loss, mrr = trainer.evaluate(**run)
    assert mrr > 0.6
    assert capsys.readouterr().out == f"evaluation: loss {loss:.4f}, mrr {mrr:.4f}\n"


def test_a_model_that_overwrites_the_list_of_its_layers_is_refused(tmp_path):
    class Model(keras.Model):
        def __init__(self):
            super().__init__()
            self.head = gt.Dense(1)
            self._layers = [gt.Dense(2)]

        def call(self, inputs):
            return {"loss": tf.reduce_sum(self.head(self._layers[0](inputs)))}

    with pytest.raises(g.InputError, match=r"weights of `head` in Model.*`self._layers`"):
        gt.KerasTrainer(Model).train(model_dir=tmp_path, inputs_fn=lambda **_: tf.data.Dataset.from_tensors(ROWS))


def test_the_store_records_the_string_attributes_that_it_left_out(tmp_path):
    schema = SCHEMA.replace('"attrs": []', '"attrs": [{"name": "remark", "dtype": "DT_STRING"}]')
    store = convert(tmp_path, edges="0\t1\t2\t1\thello\n", schema=schema)
    assert any(text.endswith("left out: remark") for text in g.open_graph(store).manifest.notices)

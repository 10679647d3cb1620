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
        self.inner, self.outer = gt.SAGELayer(4, activation=inner), gt.SAGELayer(4, activation=outer)

    def target_encoder(self, inputs):
        hops = gt.BipartiteTransform([1, 1]).transform({"feature": inputs})
        return tf.squeeze(self.outer(self.inner(hops))[-1]["src_feature"], -2)

    context_encoder = target_encoder


@pytest.mark.parametrize(
    ("inner", "outer", "warning"),
    [
        ("relu", "relu", "ends in relu"),
        (None, tf.nn.relu, "ends in relu"),
        ("relu", None, "which Galileo ignores"),
        (tf.nn.relu, None, None),
    ],
)
def test_relu_in_an_unsupervised_encoder_is_warned_of_once(inner, outer, warning, caplog):
    model = Encoder(inner, outer)
    model.compile(keras.optimizers.SGD())
    batch = dict.fromkeys(("target", "context", "negative"), tf.ones((2, 1, 3, 5)))
    tf.function(model.train_step, autograph=False).get_concrete_function(batch)
    warnings = [message for message in caplog.messages if "relu" in message]
    assert [warning in message for message in warnings] == ([True] if warning else [])

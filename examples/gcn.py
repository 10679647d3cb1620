"""A full-batch GCN (Kipf and Welling, 2017), for a graph that fits in memory: python examples/gcn.py --store=cora"""

import keras
import numpy as np
import tensorflow as tf
from absl import app, flags

import tfcurva as g
import tfcurva.tf as gt

STORE = flags.DEFINE_string("store", None, "A store with labels and splits, whose ids count from 0.", required=True)
MODEL_DIR = flags.DEFINE_string("model_dir", "runs/gcn", "Receives checkpoints.")
STEPS = flags.DEFINE_integer("steps", 50, "Each takes the whole graph.")


class Gcn(gt.Supervised):
    def __init__(self, classes: int) -> None:
        super().__init__(keras.losses.CategoricalCrossentropy(from_logits=True), label_dim=1, num_classes=classes)
        self.inner, self.outer = gt.GCNLayer(64, activation="relu"), gt.GCNLayer(classes, dropout_rate=0.5)

    def encoder(self, features: dict[str, tf.Tensor]) -> tf.Tensor:
        return tf.gather(self.outer({**features, "features": self.inner(features)}), features["rows"])


def whole_graph(graph: g.Graph, split: str) -> tf.data.Dataset:
    ids = np.arange(graph.num_vertices)
    neighbours, index = gt.ops.get_full_neighbors(ids, [])
    rows, labels = gt.ops.get_pod_feature([ids], ["feature", "label"], [0, 1], [tf.float32, tf.int64])
    features = {  # Each vertex also gets an edge to itself.
        "edge_srcs": tf.concat([tf.repeat(ids, index[:, 1]), ids], 0),
        "edge_dsts": tf.concat([neighbours, ids], 0),
        "features": rows,
        "rows": graph.split(split),
    }
    return tf.data.Dataset.from_tensors({"features": features, "labels": tf.gather(labels, features["rows"])})


def main(_: list[str]) -> None:
    graph = g.start_service(STORE.value)
    trainer = gt.KerasTrainer(Gcn, model_args={"classes": graph.num_classes}, seed=0)
    train, test = whole_graph(graph, "train"), whole_graph(graph, "test")
    trainer.train(model_dir=MODEL_DIR.value, inputs_fn=lambda **_: train, batch_num=STEPS.value, learning_rate=0.01)
    print("test accuracy:", trainer.evaluate(model_dir=MODEL_DIR.value, inputs_fn=lambda **_: test)[1])


if __name__ == "__main__":
    app.run(main)

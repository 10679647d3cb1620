"""Attention within and across metapaths (Wang and colleagues, 2019): python examples/han.py --store=acm

It takes the ACM graph of HeCo (Wang and colleagues, 2021):

    tfcurva import --out=acm --undirected --nodes=paper=p_label.txt --label_column=1 --feature_file=p_feat.npz
        --edges=paper:by:author=pa.txt --edges=paper:on:subject=ps.txt
        --split_file=train=train_60.npy --split_file=val=val_60.npy --split_file=test=test_60.npy
"""

from typing import Any

import keras
import tensorflow as tf
from absl import app, flags

import tfcurva as g
import tfcurva.tf as gt

STORE = flags.DEFINE_string("store", None, "An undirected typed store with labels and splits.", required=True)
MODEL_DIR = flags.DEFINE_string("model_dir", "runs/han", "Receives checkpoints.")
EPOCHS = flags.DEFINE_integer("epochs", 30, "Passes over the training vertices.")
SEED = flags.DEFINE_integer("seed", 0, "Decides weights and draws.")
HEADS, WIDTH, WALKS = 8, 64, 16


class Attention(g.BaseMessagePassing):
    """Each head takes a mean of a seed's neighbours, weighted by how well each suits the seed."""

    def __init__(self) -> None:
        super().__init__()
        self.own_score, self.other_score = gt.Dense(HEADS), gt.Dense(HEADS)

    def message_and_aggregate(self, inputs: dict[str, tf.Tensor], training: bool | None = None) -> tf.Tensor:
        seeds, others, parents = inputs["src_feature"], inputs["dst_feature"], inputs["parents"]
        scores = tf.nn.leaky_relu(tf.gather(self.own_score(seeds), parents) + self.other_score(others))
        shares = tf.repeat(g.scatter_softmax(scores, parents, dim=0), WIDTH // HEADS, axis=1)
        return tf.nn.elu(seeds + g.scatter_sum(shares * others, parents, dim=0, dim_size=tf.shape(seeds)[0]))


class Han(gt.Supervised):
    def __init__(self, metapaths: int, classes: int) -> None:
        super().__init__(
            keras.losses.CategoricalCrossentropy(from_logits=True), "categorical_accuracy", WIDTH, 1, classes
        )
        self.project = keras.Sequential(
            [gt.Dense(WIDTH, kernel_regularizer=keras.regularizers.L2(0.001)), keras.layers.Dropout(0.5)]
        )
        self.within = [Attention() for _ in range(metapaths)]
        self.across = keras.Sequential([gt.Dense(WIDTH, "tanh"), gt.Dense(1, use_bias=False)])

    def encoder(self, features: dict[str, tf.Tensor]) -> tf.Tensor:
        rows, views = self.project(tf.math.l2_normalize(features["dense"], -1)), []
        for path, attend in enumerate(self.within):
            walks = features["walks"][path]
            seeds = tf.gather(rows, walks[0, :, 0])
            parents = tf.tile(tf.range(tf.shape(seeds)[0]), [WALKS])
            others = tf.gather(rows, tf.reshape(walks[..., 1], [-1]))
            views.append(attend({"src_feature": seeds, "dst_feature": others, "parents": parents})[0]["src_feature"])
        stacked = tf.stack(views, 1)
        return tf.reduce_sum(tf.nn.softmax(self.across(stacked), 1) * stacked, 1)


def main(_: list[str]) -> None:
    graph = g.start_service(STORE.value)
    metapaths = [[[name], [name]] for name in graph.edge_types]  # There and back, as in paper, author, paper.

    def transform(seeds: tf.Tensor) -> dict[str, Any]:
        ends = tf.stack([gt.ops.sample_seq_by_random_walk(seeds, path, WALKS)[:, ::2] for path in metapaths])
        ids, rows = tf.unique(tf.reshape(ends, [-1]))
        (dense,) = gt.ops.get_pod_feature([ids], ["feature"], [0], [tf.float32])
        (labels,) = gt.ops.get_pod_feature([seeds], ["label"], [1], [tf.int64])
        return {
            "features": {"dense": dense, "walks": tf.reshape(rows, [len(metapaths), WALKS, -1, 2])},
            "labels": labels,
        }

    def inputs(mode: str, **config: Any) -> tf.data.Dataset:
        split = "train" if mode == "train" else "test"
        return gt.dataset_pipeline(gt.VertexDataset, transform, split=split, repeat=False, **config)

    sizes = {"metapaths": len(metapaths), "classes": graph.num_classes}
    trainer = gt.KerasTrainer(Han, model_args=sizes, seed=SEED.value)
    run = {"model_dir": MODEL_DIR.value, "inputs_fn": inputs, "batch_size": 64}
    trainer.train(**run, num_epochs=EPOCHS.value, learning_rate=0.005, save_checkpoint_epochs=10)
    print("test accuracy:", trainer.evaluate(**run)[1])


if __name__ == "__main__":
    app.run(main)

"""Embeddings from features and edges, without labels: python examples/unsupervised_sage.py --store=cora"""

from typing import Any

import tensorflow as tf
from absl import app, flags

import tfcurva as g
import tfcurva.tf as gt

STORE = flags.DEFINE_string("store", None, "A store with features.", required=True)
MODEL_DIR = flags.DEFINE_string("model_dir", "runs/unsupervised_sage", "The embeddings go to predict_results in it.")
SPARSE = flags.DEFINE_bool("sparse", False, "Carry each distinct vertex of a batch once.")
EPOCHS = flags.DEFINE_integer("epochs", 6, "Passes over the vertices.")
SEED = flags.DEFINE_integer("seed", 0, "Decides weights and draws.")
WIDTH = 128
TREES = {"metapath": [[0], [0]], "fanouts": [5, 5], "dense_feature_names": ["feature"]}


class Sage(gt.Unsupervised):
    def __init__(self) -> None:
        super().__init__()
        self.inner = gt.SAGELayer(WIDTH, "gcn", dropout_rate=0.5, activation=tf.nn.relu)
        self.outer = gt.SAGELayer(WIDTH, "gcn", dropout_rate=0.5)

    def target_encoder(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        hops = gt.BipartiteTransform(TREES["fanouts"]).transform({**inputs, "feature": inputs["dense"]})
        trees = tf.shape(inputs["indices" if SPARSE.value else "ids"])[:-1]
        return tf.reshape(self.outer(self.inner(hops))[-1]["src_feature"], tf.concat([trees, [WIDTH]], 0))

    context_encoder = target_encoder


def inputs(mode: str, **config: Any) -> tf.data.Dataset:
    if mode == "train":
        kind = gt.MultiHopFeatureNegSparseTransform if SPARSE.value else gt.MultiHopFeatureNegTransform
        transform = kind(**TREES, vertex_type=[], negative_num=5).transform
        return gt.dataset_pipeline(gt.VertexDataset, transform, repeat=False, **config)
    transform = gt.MultiHopFeatureTransform(**TREES, layout="sparse" if SPARSE.value else "dense").transform
    return gt.dataset_pipeline(gt.VertexDataset, transform, repeat=False, shuffle=False, **config).map(with_ids)


def with_ids(trees: dict[str, tf.Tensor]) -> dict[str, Any]:
    roots = tf.gather(trees["ids"], trees["indices"][:, 0]) if SPARSE.value else trees["ids"][:, 0]
    return {"target": trees, "target_ids": roots}


def main(_: list[str]) -> None:
    g.start_service(STORE.value)
    trainer = gt.KerasTrainer(Sage, seed=SEED.value)
    run = {"model_dir": MODEL_DIR.value, "inputs_fn": inputs, "batch_size": 64}
    trainer.train(**run, num_epochs=EPOCHS.value, learning_rate=0.003)
    trainer.predict(**run)


if __name__ == "__main__":
    app.run(main)

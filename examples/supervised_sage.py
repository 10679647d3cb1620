"""GraphSAGE in Galileo's style, on dense or sparse batches: python examples/supervised_sage.py --store=cora"""

from typing import Any

import keras
import tensorflow as tf
from absl import app, flags

import tfcurva as g
import tfcurva.tf as gt

STORE = flags.DEFINE_string("store", None, "A store with labels and splits.", required=True)
MODEL_DIR = flags.DEFINE_string("model_dir", "runs/supervised_sage", "Receives checkpoints.")
SPARSE = flags.DEFINE_bool("sparse", False, "Carry each distinct vertex of a batch once.")
EPOCHS = flags.DEFINE_integer("epochs", 10, "Passes over the training vertices.")
FANOUTS = [5, 5]


class Sage(gt.Supervised):
    def __init__(self, classes: int) -> None:
        super().__init__(keras.losses.CategoricalCrossentropy(from_logits=True))
        layer = gt.SAGESparseLayer if SPARSE.value else gt.SAGELayer
        self.inner, self.outer = layer(64, activation="relu"), layer(classes, dropout_rate=0.5)

    def encoder(self, features: dict[str, tf.Tensor]) -> tf.Tensor:
        if SPARSE.value:
            edges = gt.RelationTransform(FANOUTS).transform(features)
            rows = self.inner({**edges, "feature": features["dense"]})
            return tf.gather(self.outer({**edges, "feature": rows}), edges["target_indices"])
        hops = gt.BipartiteTransform(FANOUTS).transform({"feature": features["dense"]})
        return self.outer(self.inner(hops))[-1]["src_feature"][:, 0]


def main(_: list[str]) -> None:
    graph = g.start_service(STORE.value)
    kind = gt.MultiHopFeatureLabelSparseTransform if SPARSE.value else gt.MultiHopFeatureLabelTransform
    transform = kind([[0], [0]], FANOUTS, "label", graph.num_classes, dense_feature_names=["feature"]).transform

    def inputs(mode: str, **config: Any) -> tf.data.Dataset:
        split = "train" if mode == "train" else "test"
        return gt.dataset_pipeline(gt.VertexDataset, transform, split=split, repeat=False, **config)

    trainer = gt.KerasTrainer(Sage, model_args={"classes": graph.num_classes}, seed=0)
    run = {"model_dir": MODEL_DIR.value, "inputs_fn": inputs, "batch_size": 64}
    trainer.train(**run, num_epochs=EPOCHS.value, learning_rate=0.01)
    print("test accuracy:", trainer.evaluate(**run)[1])


if __name__ == "__main__":
    app.run(main)

"""A TF-GNN model on tfcurva's batches: TF_USE_LEGACY_KERAS=1 python examples/tfgnn_sage.py --store=cora"""

import tensorflow_gnn as tfgnn
import tf_keras
from absl import app, flags

import tfcurva

STORE = flags.DEFINE_string("store", None, "A store with labels and splits.", required=True)
EPOCHS = flags.DEFINE_integer("epochs", 10, "Passes over the training vertices.")


def main(_: list[str]) -> None:
    graph, layers = tfcurva.start_service(STORE.value), tfgnn.keras.layers
    transform = tfcurva.MultiHopFeatureLabelTransform(
        [[0], [0]], [10, 10], "label", graph.num_classes, dense_feature_names=["feature"], layout="blocks"
    ).transform
    config = {"repeat": False, "batch_size": 128, "seed": 0}
    train, test = (
        tfcurva.dataset_pipeline(tfcurva.VertexDataset, transform, split=split, **config).map(tfcurva.to_graph_tensor)
        for split in ("train", "test")
    )
    tf_keras.utils.set_random_seed(0)
    hidden = inputs = tf_keras.Input(type_spec=train.element_spec[0])
    for hop in ("hop_1", "hop_0"):
        pool = layers.SimpleConv(tf_keras.layers.Activation("linear"), "mean", receiver_feature=None)
        update = layers.NodeSetUpdate({hop: pool}, layers.NextStateFromConcat(tf_keras.layers.Dense(64, "relu")))
        hidden = layers.GraphUpdate(node_sets={"vertex": update})(hidden)
    model = tf_keras.Model(inputs, tf_keras.layers.Dense(graph.num_classes)(layers.StructuredReadout("seed")(hidden)))
    model.compile(
        tf_keras.optimizers.Adam(0.01), tf_keras.losses.CategoricalCrossentropy(from_logits=True), ["accuracy"]
    )
    model.fit(train, epochs=EPOCHS.value, verbose=2)
    print("test accuracy:", model.evaluate(test, verbose=0)[1])


if __name__ == "__main__":
    app.run(main)

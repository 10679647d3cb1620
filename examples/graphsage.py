"""Trains GraphSAGE on a store with plain Keras: python examples/graphsage.py --store=cora"""

import keras
from absl import app, flags

import tfcurva

STORE = flags.DEFINE_string("store", None, "A store with labels and splits, as `tfcurva import` writes.", required=True)
MEMORY = flags.DEFINE_string("memory", None, "The most memory for the graph, such as 2GiB.")
EPOCHS = flags.DEFINE_integer("epochs", 20, "Passes over the training vertices.")
FANOUTS = [10, 10]


def main(_: list[str]) -> None:
    graph = tfcurva.open_graph(STORE.value, memory=MEMORY.value)
    transform = tfcurva.MultiHopFeatureLabelTransform(
        metapath=[[0], [0]],
        fanouts=FANOUTS,
        label_name="label",
        label_dim=graph.num_classes,
        dense_feature_names=["feature"],
        layout="blocks",
        graph=graph,
    )
    train, valid, test = (
        tfcurva.dataset_pipeline(tfcurva.VertexDataset, transform.transform, split=split, repeat=False, batch_size=1024)
        for split in ("train", "valid", "test")
    )
    model = tfcurva.GraphSAGE(graph.num_classes, FANOUTS)
    model.compile(keras.optimizers.Adam(0.01))
    model.fit(train, validation_data=valid, epochs=EPOCHS.value, shuffle=False)
    print("test accuracy:", model.evaluate(test, verbose=0, return_dict=True)["accuracy"])


if __name__ == "__main__":
    app.run(main)

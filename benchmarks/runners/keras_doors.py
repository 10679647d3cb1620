"""Times the Keras interfaces as a user writes them: `dataset_pipeline` with a trainer, and `batches` with `fit`."""

import functools
import tempfile
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from protocol import DROPOUT, JOB, LEARNING_RATE, Clock, by_epoch, held_out

import tfcurva


class Sage(tfcurva.Supervised):
    def __init__(self, classes: int) -> None:
        super().__init__(keras.losses.CategoricalCrossentropy(from_logits=True))
        layer = tfcurva.SAGESparseLayer if JOB["layout"] == "edges" else tfcurva.SAGELayer
        self.inner = layer(JOB["hidden"], JOB["aggregator"], activation="relu")
        self.outer = layer(classes, JOB["aggregator"], dropout_rate=DROPOUT)

    def encoder(self, features: dict[str, tf.Tensor]) -> tf.Tensor:
        if JOB["layout"] == "edges":
            edges = tfcurva.RelationTransform(JOB["fanouts"]).transform(features)
            rows = self.inner({**edges, "feature": features["dense"]})
            return tf.gather(self.outer({**edges, "feature": rows}), edges["target_indices"])
        hops = tfcurva.BipartiteTransform(JOB["fanouts"]).transform({**features, "feature": features["dense"]})
        return self.outer(self.inner(hops))[-1]["src_feature"][:, 0]


def transform_of(graph: tfcurva.Graph) -> Any:
    options = {"dense_feature_names": ["feature"], "layout": JOB["layout"].replace("edges", "sparse"), "graph": graph}
    metapath = [[0]] * len(JOB["fanouts"])
    return tfcurva.MultiHopFeatureLabelTransform(metapath, JOB["fanouts"], "label", graph.num_classes, **options)


def main() -> None:
    clock, marks = Clock(lambda: model.get_weights()), []
    graph = tfcurva.open_graph(JOB["store"], JOB["memory"])
    transform = transform_of(graph).transform

    def end_epoch(epoch: int, _: Any) -> None:
        marks.append({**graph.stats(), **clock.read()})
        model.stop_training = epoch + 1 == JOB["epochs"]

    def inputs(**config: Any) -> tf.data.Dataset:
        return tfcurva.dataset_pipeline(tfcurva.VertexDataset, transform, split="train", repeat=False, **config)

    timer = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: clock.count_step(), on_epoch_end=end_epoch
    )
    epochs = JOB["epochs"] + 1  # The last one timed must pay for the next one's window, as every other does.
    if JOB["trainer"] == "fit":
        model = tfcurva.GraphSAGE(graph.num_classes, JOB["fanouts"], JOB["hidden"], JOB["aggregator"], DROPOUT)
        model.compile(keras.optimizers.Adam(LEARNING_RATE))
        dataset = tfcurva.batches(graph, split="train", fanouts=JOB["fanouts"], batch_size=JOB["batch_size"])
        model.fit(dataset, epochs=epochs, shuffle=False, callbacks=[timer], verbose=0)
    else:
        trainer = getattr(tfcurva, JOB["trainer"])(Sage, model_args={"classes": graph.num_classes})
        model, options = trainer.model, {"batch_size": JOB["batch_size"], "learning_rate": LEARNING_RATE}
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(model_dir=folder, inputs_fn=inputs, num_epochs=epochs, callbacks=[timer], **options)

    @functools.cache
    def batches_of(split: str) -> list[tuple[Any, Any]]:
        ids, size = held_out(graph.split(split), split), JOB["batch_size"]
        made = (transform(ids[start : start + size]) for start in range(0, len(ids), size))
        return [batch if isinstance(batch, tuple) else (batch["features"], batch["labels"]) for batch in made]

    def accuracy(weights: Any, split: str) -> float:
        model.set_weights(weights)
        logits_of = getattr(model, "encoder", model)
        hits = [np.argmax(logits_of(batch), 1) == np.argmax(labels, 1) for batch, labels in batches_of(split)]
        return float(np.concatenate(hits).mean())

    clock.report(by_epoch(marks), accuracy)


main()

"""Trains the model of `tfcurva train` on many small graphs in turn, tracing it only once."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tfcurva


class QuickSage:
    """The graphs must agree in their features' width, their classes and the size of their training split."""

    def __init__(self, layers: int, hidden: int, steps: int) -> None:
        self._fanouts, self._hidden, self._steps = [10] * layers, hidden, steps
        self._model: keras.Model | None = None

    def scores(self, store: Path, seed: int) -> tuple[float, float]:
        """Accuracy on `valid` and `test`, at the fifth step that does best on `valid`, or else at the last."""
        graph = tfcurva.open_graph(store)
        transform = tfcurva.MultiHopFeatureLabelTransform(
            [[]] * len(self._fanouts),
            self._fanouts,
            "label",
            graph.num_classes,
            False,
            "feature",
            layout="blocks",
            graph=graph,
        ).transform
        held_out = {name: transform(graph.split(name), seed=seed) for name in ("valid", "test") if name in graph.splits}
        size = graph.splits["train"]
        data = tfcurva.dataset_pipeline(tfcurva.VertexDataset, transform, split="train", batch_size=size, seed=seed)
        model = self._model or self._build(graph, data.element_spec, held_out["test"])
        keras.utils.set_random_seed(seed)
        for weight in model.weights:
            weight.assign((keras.initializers.GlorotUniform() if weight.ndim == 2 else tf.zeros)(weight.shape))
        for variable, start in zip(model.optimizer.variables, self._fresh_optimizer, strict=True):
            variable.assign(start)
        best, best_weights = 0.0, None
        for step, batch in enumerate(data.take(self._steps), 1):
            self._train(batch)
            if "valid" in held_out and step % 5 == 0 and (valid := float(self._accuracy(held_out["valid"]))) > best:
                best, best_weights = valid, model.get_weights()
        model.set_weights(best_weights or model.get_weights())
        return best, float(self._accuracy(held_out["test"]))

    def _build(self, graph: tfcurva.Graph, spec: tuple, batch: tuple) -> keras.Model:
        l2 = min(1 / graph.splits["train"], 0.01)
        model = self._model = tfcurva.GraphSAGE(graph.num_classes, self._fanouts, self._hidden, l2=l2)
        model.compile(keras.optimizers.Adam(0.01), keras.losses.CategoricalCrossentropy(True, label_smoothing=0.2))
        model(batch[0])
        model.optimizer.build(model.trainable_weights)
        self._fresh_optimizer = list(map(np.array, model.optimizer.variables))
        spec = tf.nest.map_structure(lambda one: tf.TensorSpec([None, *one.shape[1:]], one.dtype), spec)
        self._train = tf.function(model.train_step, input_signature=[spec])
        self._accuracy = tf.function(
            lambda batch: tf.reduce_mean(keras.metrics.categorical_accuracy(batch[1], model(batch[0]))), [spec]
        )
        return model

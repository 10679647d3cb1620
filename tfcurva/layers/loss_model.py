"""Keras's steps for a model whose `call` returns a dict with its own `loss`, as Galileo's models do."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.layers.graph_model import GraphModel
from tfcurva.layers.objectives import get_metric

_KERAS_KEYWORDS = ("name", "dtype", "trainable", "autocast")


class _Averages:
    """Holds metrics that appear only at the first step, when Keras no longer lets a model take on state."""

    def __init__(self) -> None:
        self.by_name: dict[str, keras.metrics.Metric] = {}


class LossModel(GraphModel):
    """Minimises `loss`, sets `logits` aside, and averages every other entry over examples.

    An entry that has a metric in `self._own_metrics` is reported from that metric instead.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{key: value for key, value in kwargs.items() if key in _KERAS_KEYWORDS})
        self._own_metrics: dict[str, keras.metrics.Metric] = {}
        self._averages = _Averages()
        self._input_specs: Any = None

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return [*self._averages.by_name.values(), *self._own_metrics.values()]

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        outputs = super().__call__(inputs, *args, **kwargs)
        if self._input_specs is None:
            object.__setattr__(self, "_input_specs", keras.tree.map_structure(_describe, inputs))
        return outputs

    def get_build_config(self) -> dict[str, Any] | None:
        # Keras would record shapes alone, and rebuild on floats where the model needs indices.
        return None if self._input_specs is None else {"inputs": self._input_specs}

    def build_from_config(self, config: dict[str, Any]) -> None:
        specs = keras.tree.map_structure(_to_spec, config["inputs"])
        tf.function(lambda inputs: self(inputs), autograph=False).get_concrete_function(specs)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        super().compile(*args, **kwargs)
        if self.loss is not None or self._compile_metrics is not None:
            raise ValueError(
                f"{type(self).__name__} computes its own loss and metrics. Give them to its constructor, as "
                "`loss_name` and `metric_names`, and compile it with an optimizer alone."
            )

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss, logs = self._score(data, training=True)
            scaled = self.optimizer.scale_loss(loss / _replicas())  # The optimizer sums the replicas' gradients.
        self.optimizer.apply(tape.gradient(scaled, self.trainable_weights), self.trainable_weights)
        return logs

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        return self._score(data, training=False)[1]

    def predict_step(self, data: Any) -> Any:
        return self(as_batch(data), training=False)

    def _add_own_metrics(self, names: Any) -> None:
        is_list = isinstance(names, Sequence) and not isinstance(names, str)
        for name in filter(None, names if is_list else [names]):
            metric = get_metric(name)
            if not isinstance(metric, keras.metrics.Metric):
                metric = keras.metrics.MeanMetricWrapper(metric, name=metric.__name__)
            metric.name = name if isinstance(name, str) else metric.name
            self._own_metrics[metric.name] = metric

    def _update_own_metrics(self, *values: tf.Tensor) -> dict[str, tf.Tensor]:
        """Counts a batch towards the whole pass, and returns each metric's value on that batch alone."""
        results = {}
        for name, metric in self._own_metrics.items():
            metric.update_state(*values)
            empty = [tf.zeros(variable.shape, variable.dtype) for variable in metric.variables]
            results[name] = metric.stateless_result(metric.stateless_update_state(empty, *values))
        return results

    def _score(self, data: Any, training: bool) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        batch = as_batch(data)
        outputs = self(batch, training=training)
        if not isinstance(outputs, Mapping) or "loss" not in outputs:
            raise ValueError(
                "To train or evaluate, the model must return a dict with `loss`, or be compiled with a loss. "
                "A batch with `target` asks a Supervised model for predictions instead."
            )
        # Galileo's models often pass the loss that they return to `add_loss` as well.
        others = [extra for extra in self.losses if extra is not outputs["loss"]]
        loss = tf.add_n([tf.cast(tf.reduce_mean(outputs["loss"]), "float32"), *map(tf.reduce_sum, others)])
        examples = _count_examples(batch)
        loss = tf.where(examples > 0, loss, 0.0)  # The mean of no rows is NaN.
        for name, value in {"loss": loss, **{k: v for k, v in outputs.items() if k not in ("loss", "logits")}}.items():
            if name not in self._own_metrics:
                if name not in self._averages.by_name:
                    self._averages.by_name[name] = keras.metrics.Mean(name)
                mean = tf.reduce_mean(tf.cast(value, "float32"))
                self._averages.by_name[name].update_state(tf.where(examples > 0, mean, 0.0), examples)
        return loss, self.get_metrics_result()


class ForeignModel(LossModel):
    """Gives these steps to any model that returns a dict with `loss`."""

    def __init__(self, model: keras.Model) -> None:
        super().__init__()
        self.model = model

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        return self.model(inputs, training=training)


def apply_loss(loss: Any, *arguments: Any) -> tf.Tensor:
    """This replica's own loss. A Keras loss object has already divided it among all replicas."""
    return loss(*arguments) * (_replicas() if isinstance(loss, keras.losses.Loss) else 1)


def _replicas() -> int:
    return tf.distribute.get_strategy().num_replicas_in_sync


def as_batch(data: Any) -> Any:
    """Turns the `(features, labels)` of the blocks layout into Galileo's dict."""
    return dict(zip(("features", "labels", "sample_weight"), data, strict=False)) if isinstance(data, tuple) else data


def _count_examples(batch: Any) -> tf.Tensor:
    if isinstance(batch, Mapping):
        for key in ("labels", keys.SEED_IDS, keys.SEED_ROWS, keys.TREE_ROWS, "target", "features"):
            if key in batch:
                return _count_examples(batch[key])
    return tf.shape(tf.experimental.numpy.atleast_1d(keras.tree.flatten(batch)[0]))[0]


def _describe(tensor: Any) -> str:
    """Its type and shape as one string, which no serialiser takes apart. The first axis may vary."""
    tensor = tensor if hasattr(tensor, "shape") else tf.convert_to_tensor(tensor)
    lengths = ["?" if axis == 0 or length is None else str(length) for axis, length in enumerate(tensor.shape)]
    return " ".join([keras.backend.standardize_dtype(tensor.dtype), *lengths])


def _to_spec(description: str) -> tf.TensorSpec:
    dtype, *lengths = description.split()
    return tf.TensorSpec([None if length == "?" else int(length) for length in lengths], dtype)

"""The bases of Galileo's supervised and unsupervised models."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfcurva.galileo.layers.objectives import get_loss, get_metric
from tfcurva.layers.loss_model import LossModel

_KERAS_KEYWORDS = ("name", "dtype", "trainable", "autocast")


class BaseModule(abc.ABC):
    """The hooks that turn a batch's entries into tensors."""

    @abc.abstractmethod
    def unpack_sample(self, inputs: Mapping[str, Any]) -> tuple: ...

    def convert_ids_tensor(self, inputs: Any) -> tf.Tensor:
        return tf.reshape(tf.cast(inputs, tf.int64), [-1])

    def convert_features_tensor(self, inputs: Any) -> Any:
        return inputs if isinstance(inputs, Mapping) else tf.convert_to_tensor(inputs)


class ModuleModel(LossModel):
    """The Keras side of `Supervised` and `Unsupervised`: their loss, their metrics, and building when loaded."""

    def __init__(self, loss: Any, metric_names: Any, **kwargs: Any) -> None:
        super().__init__(**{key: value for key, value in kwargs.items() if key in _KERAS_KEYWORDS})
        self._loss_function = get_loss(loss)
        self._input_specs: Any = None
        is_list = isinstance(metric_names, Sequence) and not isinstance(metric_names, str)
        for name in filter(None, metric_names if is_list else [metric_names]):
            metric = get_metric(name)
            if not isinstance(metric, keras.metrics.Metric):
                metric = keras.metrics.MeanMetricWrapper(metric, name=metric.__name__)
            metric.name = name if isinstance(name, str) else metric.name
            self._own_metrics[metric.name] = metric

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

    def _replica_loss(self, *arguments: Any) -> tf.Tensor:
        """This replica's own loss. A Keras loss object has already divided it among all replicas."""
        replicas = tf.distribute.get_strategy().num_replicas_in_sync
        return self._loss_function(*arguments) * (replicas if isinstance(self._loss_function, keras.losses.Loss) else 1)

    def _update_own_metrics(self, *values: tf.Tensor) -> dict[str, tf.Tensor]:
        """Counts a batch towards the whole pass, and returns each metric's value on that batch alone."""
        results = {}
        for name, metric in self._own_metrics.items():
            metric.update_state(*values)
            empty = [tf.zeros(variable.shape, variable.dtype) for variable in metric.variables]
            results[name] = metric.stateless_result(metric.stateless_update_state(empty, *values))
        return results


class ForeignModel(LossModel):
    """Lets a trainer run any model that returns a dict with `loss`."""

    def __init__(self, model: keras.Model) -> None:
        super().__init__()
        self.model = model

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        return self.model(inputs, training=training)


def as_prediction(ids: tf.Tensor, encoded: tf.Tensor) -> dict[str, tf.Tensor]:
    """One row for each id. An encoder that ends in `tf.squeeze` has no known rank, and no batch axis for one seed."""
    count = tf.size(ids)
    width = encoded.shape[-1] if (encoded.shape.rank or 0) > 1 else None
    return {"ids": ids, "embeddings": tf.reshape(encoded, [count, width or tf.size(encoded) // tf.maximum(count, 1)])}


def _describe(tensor: Any) -> str:
    """Writes a tensor's type and shape as one string, which no serialiser takes apart. The first axis may vary."""
    tensor = tensor if hasattr(tensor, "shape") else tf.convert_to_tensor(tensor)
    lengths = ["?" if axis == 0 or length is None else str(length) for axis, length in enumerate(tensor.shape)]
    return " ".join([keras.backend.standardize_dtype(tensor.dtype), *lengths])


def _to_spec(description: str) -> tf.TensorSpec:
    dtype, *lengths = description.split()
    return tf.TensorSpec([None if length == "?" else int(length) for length in lengths], dtype)

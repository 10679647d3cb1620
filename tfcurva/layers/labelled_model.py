"""The base of models that map a batch's features to logits."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfcurva.layers.graph_model import GraphModel
from tfcurva.layers.objectives import LabelledAccuracy


class LabelledModel(GraphModel):
    """Trains on pairs or on Galileo's dicts. `compile()` defaults to softmax cross-entropy and accuracy."""

    def compile(self, optimizer: Any = "adam", loss: Any = None, *args: Any, **kwargs: Any) -> None:
        if loss is None:
            loss = keras.losses.CategoricalCrossentropy(from_logits=True)
            if not args and kwargs.get("metrics") is None:
                kwargs["metrics"] = [LabelledAccuracy()]
        super().compile(optimizer, loss, *args, **kwargs)

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        return super().train_step(_as_pair(data))

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        return super().test_step(_as_pair(data))


def features_of(batch: Any) -> Mapping[str, Any]:
    return batch.get("features", batch) if isinstance(batch, Mapping) else batch[0]


def _as_pair(data: Any) -> Any:
    return (data["features"], data["labels"]) if isinstance(data, Mapping) and "labels" in data else data

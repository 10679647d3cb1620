"""The base of models that map a batch's features to logits."""

from collections.abc import Mapping
from typing import Any

import keras

from tfcurva.layers.graph_model import GraphModel
from tfcurva.layers.objectives import LabelledAccuracy


class LabelledModel(GraphModel):
    """`compile()` defaults to softmax cross-entropy and accuracy."""

    def compile(self, optimizer: Any = "adam", loss: Any = None, *args: Any, **kwargs: Any) -> None:
        if loss is None:
            loss = keras.losses.CategoricalCrossentropy(from_logits=True)
            if not args and kwargs.get("metrics") is None:
                kwargs["metrics"] = [LabelledAccuracy()]
        super().compile(optimizer, loss, *args, **kwargs)


def features_of(batch: Any) -> Mapping[str, Any]:
    return batch.get("features", batch) if isinstance(batch, Mapping) else batch[0]

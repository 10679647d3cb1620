"""What the jobs need of any model that `train` makes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfcurva.batching.inputs import Inputs, Table
from tfcurva.batching.summaries.known_labels import LABELS_FILE, KnownLabels
from tfcurva.layers.labelled_model import LabelledModel
from tfcurva.models.architecture import Architecture
from tfcurva.models.registry import is_users


class JobModel(LabelledModel):
    """From blocks to `[B, num_classes]` logits, or regression values. It is built as soon as it is made.

    Attributes:
        batch_inputs: What `batches` must read for it.
        fanouts, neighborhood: The fanouts that it trains with, and those that it answers from.
        own_table: The columns that it takes of a pair's own edge, if any.
        takes_ids: Whether it reads a batch's ids.
        known_labels: The training labels that its summaries are of, if any.
    """

    own_table: Table | None = None
    takes_ids = False
    known_labels: KnownLabels | None = None

    def __init__(self, architecture: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.autocast = False  # Raw numbers are scaled before they are narrowed.
        self.architecture = Architecture(**architecture)
        self.batch_inputs = Inputs.from_config(self.architecture.inputs)
        self.num_classes, self.hidden = self.architecture.num_classes, self.architecture.hidden

    @property
    def fanouts(self) -> tuple[Any, ...]:
        return tuple(self.architecture.fanouts)

    @property
    def neighborhood(self) -> tuple[Any, ...]:
        return tuple(self.architecture.neighborhood)

    @property
    def needs_autograph(self) -> bool:
        """Our own layers branch on no tensor, and converting their code would take most of the time of tracing."""
        return is_users(self.architecture.model)

    def vertex_model(self) -> "JobModel":
        """The part that gives an output for each vertex."""
        return self

    @property
    def takes_pooled(self) -> bool:
        """Whether it also takes batches that have `pooled` in place of their last hop."""
        return False

    @property
    def losses(self) -> list[tf.Tensor]:
        return [*super().losses, *self.vertex_model().penalties()]

    def penalties(self) -> list[tf.Tensor]:
        """What its weights add to the loss."""
        return []

    def weight_penalty(self, weights: list[keras.Variable]) -> list[tf.Tensor]:
        """One term for all of them. A Keras regularizer on each would trace several times as many ops."""
        if not (weights and self.architecture.l2):
            return []
        return [self.architecture.l2 * tf.add_n([tf.nn.l2_loss(weight.value) for weight in weights])]

    def save_assets(self, folder: str) -> None:
        if self.known_labels is not None:
            self.known_labels.write(Path(folder, LABELS_FILE))

    def load_assets(self, folder: str | None) -> None:
        if folder and Path(folder, LABELS_FILE).exists():
            self.known_labels = KnownLabels.read(Path(folder, LABELS_FILE))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "architecture": self.architecture.to_config()}

    def build(self, input_shape: Any) -> None:
        pass

    def embed(self, inputs: Any) -> tf.Tensor:
        raise NotImplementedError

    def of_rows(self, places: tf.Tensor, *ends: tf.Tensor) -> tf.Tensor:
        """Computes the seeds' outputs from what `vertex_model` gave for their ends. It needs `shares_rows`."""
        return ends[0]

    def in_target_units(self, outputs: tf.Tensor) -> tf.Tensor:
        outputs = tf.cast(outputs, tf.float32)
        scale, shift = np.float32(self.architecture.output_scale), np.float32(self.architecture.output_shift)
        return outputs if np.all(scale == 1) and np.all(shift == 0) else outputs * scale + shift

"""The model of `train`: an encoder, a convolution for each hop, and dense layers."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Blocks
from tfcurva.errors import InputError
from tfcurva.layers.conv import fused_sage
from tfcurva.layers.conv.base import Convolution
from tfcurva.layers.conv.rowwise import RowwiseConv
from tfcurva.layers.conv.sage_maths import Pooled
from tfcurva.layers.labelled_model import features_of
from tfcurva.models.graph_encoder import GraphEncoder
from tfcurva.models.job_model import JobModel
from tfcurva.models.registry import model_class


@keras.saving.register_keras_serializable(package="tfcurva")
class ConvolutionStack(JobModel):
    """Applies one convolution to each block, the last hop first. Every layer but the last ends in relu."""

    def __init__(self, architecture: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(architecture, **kwargs)
        plan = self.architecture
        self.encoder = GraphEncoder(self.batch_inputs, plan, dtype=self.dtype_policy)
        classes = [model_class(plan.model)] * len(plan.fanouts) + [RowwiseConv] * plan.dense_layers
        self.convolutions: list[Convolution] = []
        width = self.encoder.width
        for depth, layer_class in enumerate(classes):
            layer = self._new_layer(layer_class, is_first=depth == 0, is_last=depth == len(classes) - 1)
            edge_shape = (None, self.encoder.edge_width) if self.encoder.edge_width else None
            layer.build((None, None, None, None, edge_shape), (None, width))
            self.convolutions.append(layer)
            width = layer.units
        self.built = True

    def call(self, inputs: Any, training: bool | None = None) -> tf.Tensor:
        return self.in_target_units(self._seed_rows(inputs, self.convolutions, training))

    def embed(self, inputs: Any) -> tf.Tensor:
        """The seeds' rows as the last layer takes them. With one layer, those are their encoded features."""
        return self._seed_rows(inputs, self.convolutions[:-1], training=False)

    def penalties(self) -> list[tf.Tensor]:
        # On the learned rows, this kind of penalty would make each step go over all of them.
        learned = {id(encoder.learned) for encoder in self.encoder.vertex_encoders}
        weights = [one for one in self.trainable_weights if id(one) not in learned and one.name != "gamma"]
        return self.weight_penalty(weights)

    def _new_layer(self, layer_class: type, is_first: bool, is_last: bool) -> Convolution:
        plan = self.architecture
        options = {} if layer_class is RowwiseConv else plan.options
        try:
            return layer_class(
                plan.num_classes if is_last else plan.hidden,
                activation=None if is_last else "relu",
                dropout=plan.input_dropout if is_first else plan.dropout,
                residual=plan.residual,
                normalization=plan.normalization and not is_last,
                num_relations=len(self.batch_inputs.relations),
                dtype=self.dtype_policy,
                **options,
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"The model {plan.model} cannot be made with the options {options}: {error}") from None

    def _seed_rows(self, inputs: Any, layers: list[Convolution], training: bool | None) -> tf.Tensor:
        blocks = self._blocks_of(inputs)
        scaling = None
        if layers and self._folds_scaling:
            scaling = self.encoder.vertex_encoders[0].linear_scaling(blocks.vertices())
        rows = tf.cast(blocks.vertices().dense, tf.float32) if scaling else self.encoder.vertex_rows(blocks)
        pooled = None if blocks.pooled is None else _pooled_by_engine(blocks, rows)
        for depth, layer in enumerate(layers):
            hop = len(self.fanouts) - 1 - depth
            if not fused_sage.can_fuse(layer):
                rows = layer(self.encoder.block(blocks, hop) if hop >= 0 else None, rows, training=training)
                continue
            pooled = pooled or fused_sage.pool(layer, blocks.hop(hop), rows, bool(training))
            rows, pooled, scaling = fused_sage.convolve(layer, pooled, scaling, bool(training)), None, None
        return tf.gather(rows, blocks.seed_rows)

    @property
    def _folds_scaling(self) -> bool:
        if not self.convolutions:
            return False
        first = self.convolutions[0]
        return not self.encoder.projections and fused_sage.can_fuse(first) and not first.dropout.rate

    @property
    def takes_pooled(self) -> bool:
        return self._folds_scaling and self.encoder.vertex_encoders[0].is_linear

    def _blocks_of(self, inputs: Any) -> Blocks:
        blocks = Blocks(features_of(inputs))
        if self.fanouts and blocks.num_hops != len(self.fanouts):
            raise InputError(f"The model has {len(self.fanouts)} layers, but the batch has {blocks.num_hops} hops.")
        if blocks.pooled is not None and not self.takes_pooled:
            raise InputError("This model's first layer needs each neighbour's row, but the batch has only their mean.")
        lacks_types = len(self.batch_inputs.vertex_types) > 1 and blocks.types is None
        has_edges = self.fanouts and blocks.hop(0).offsets is not None
        lacks_relations = len(self.batch_inputs.relations) > 1 and has_edges and blocks.hop(0).relations is None
        if has_edges and self.batch_inputs.has_totals and blocks.totals(0) is None:
            raise InputError("The model takes blocks with times. `tfcurva.batches(graph, model=model)` makes them.")
        if lacks_types or lacks_relations:
            raise InputError("The model takes typed blocks. `tfcurva.batches(graph, model=model)` makes them.")
        return blocks


def _pooled_by_engine(blocks: Blocks, rows: tf.Tensor) -> Pooled:
    counts: Any = blocks.pooled_counts  # A store's means come with a degree for each relation.
    counts = counts[:, None] if len(counts.shape) == 1 else tf.reduce_sum(counts, 1, keepdims=True)
    return Pooled(rows, blocks.pooled, counts)

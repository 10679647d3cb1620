"""The model of links and of labels on edges: any model of vertices, and a head on the rows of each pair's ends."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Blocks
from tfcurva.batching.inputs import table_from
from tfcurva.errors import InputError
from tfcurva.layers.dense import RowDense
from tfcurva.layers.dropout import Dropout
from tfcurva.layers.labelled_model import features_of
from tfcurva.layers.link_scorers import SCORERS
from tfcurva.layers.objectives import LinkLoss
from tfcurva.layers.recurrence import Recurrence
from tfcurva.models.architecture import PairHead
from tfcurva.models.job_model import JobModel
from tfcurva.models.own_model import new_vertex_model
from tfcurva.models.stack import ConvolutionStack
from tfcurva.models.statistics import Statistics
from tfcurva.models.table_encoder import TableEncoder


class PairModel(JobModel):
    """Its `vertex_model` gives each vertex a row of `hidden` values."""

    def __init__(self, architecture: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(architecture, **kwargs)
        plan = self.architecture
        self.head = PairHead(**(plan.pairs or {}))
        self.own_table = table_from(self.head.own_table) if self.head.own_table else None
        as_rows: dict[str, Any] = {"num_classes": plan.hidden, "output_scale": 1.0, "output_shift": 0.0}
        self.ends = new_vertex_model(dataclasses.replace(plan, pairs=None, **as_rows))
        self.takes_ids = self.ends.takes_ids

    def vertex_model(self) -> JobModel:
        return self.ends

    @property
    def takes_pooled(self) -> bool:
        return self.ends.takes_pooled

    def embed(self, inputs: Any) -> tf.Tensor:
        return self.ends(inputs, training=False)

    def _rows_of(self, inputs: Any, training: bool | None) -> tuple[Blocks, list[tf.Tensor]]:
        """Returns the batch, and the rows of its sources, of its targets and of its negatives."""
        blocks = Blocks(features_of(inputs))
        if blocks.pair_relations is None:
            raise InputError("The model takes batches of pairs: `tfcurva.batches(split_edges(...), model=model)`.")
        rows, count = self.ends(inputs, training=training), tf.size(blocks.pair_relations)
        parts = tf.split(rows, [count, count, tf.shape(rows)[0] - 2 * count], num=3)
        return blocks, [tf.ensure_shape(part, [None, rows.shape[1]]) for part in parts]


@keras.saving.register_keras_serializable(package="tfcurva")
class LinkModel(PairModel):
    """Gives `[B, 1 + N]`: each source's score with its own target, and then with each of the batch's negatives."""

    def __init__(self, architecture: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(architecture, **kwargs)
        self.scorer = SCORERS[str(self.head.scorer)](
            self.hidden, self.head.first_turned_place + self.head.num_relations
        )
        self.recurrence = None
        if self.batch_inputs.has_totals and isinstance(self.ends, ConvolutionStack):
            self.recurrence = Recurrence(self.ends.encoder.edge_width, len(self.batch_inputs.relations))
            self.takes_ids = True
        self.built = True

    def call(self, inputs: Any, training: bool | None = None) -> tf.Tensor:
        blocks, (sources, targets, negatives) = self._rows_of(inputs, training)
        scores = self.scorer.with_negatives(sources, blocks.pair_relations, targets, negatives)
        if training and self.head.ranks_sources:
            self.add_loss(self._loss_of_facts(sources, blocks.pair_relations, targets, negatives))
        if training and self.head.query_l2:
            queries = [self.scorer.queries(end, blocks.pair_relations) for end in (sources, targets)]
            num_pairs = tf.cast(tf.maximum(tf.size(blocks.pair_relations), 1), tf.float32)
            self.add_loss(self.head.query_l2 * tf.reduce_sum(tf.square(queries)) / num_pairs)
        if self.recurrence is None:
            return scores
        count, seed_ids = tf.size(blocks.pair_relations), tf.gather(blocks.ids, blocks.seed_rows)
        candidates = tf.concat([seed_ids[count : 2 * count, None], tf.tile(seed_ids[None, 2 * count :], [count, 1])], 1)
        block = self.ends.encoder.block(blocks, 0)
        return scores + self.recurrence.scores(block, blocks.ids, blocks.seed_rows[:count], candidates)

    def _loss_of_facts(
        self, sources: tf.Tensor, places: tf.Tensor, targets: tf.Tensor, negatives: tf.Tensor
    ) -> tf.Tensor:
        """That of telling each target's source from the negatives, and the cubed penalty."""
        scorer, turned = self.scorer, places + self.head.first_turned_place
        losses = LinkLoss().call(None, scorer.with_negatives(targets, turned, sources, negatives))
        if self.head.cubed_penalty:
            cubes = (
                2 * (scorer.cubes(sources) + scorer.cubes(targets))
                + scorer.relation_cubes(places)
                + scorer.relation_cubes(turned)
            )
            losses += self.head.cubed_penalty * cubes
        return tf.reduce_sum(losses) / tf.cast(tf.maximum(tf.size(losses), 1), tf.float32)

    def of_rows(self, places: tf.Tensor, *ends: tf.Tensor) -> tf.Tensor:
        return self.scorer.paired(ends[0], places, ends[1])[:, None]


@keras.saving.register_keras_serializable(package="tfcurva")
class EdgeLabelModel(PairModel):
    """Two dense layers on both ends' rows, their product, the relation, and the edge's own columns if it takes any."""

    def __init__(self, architecture: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(architecture, **kwargs)
        plan, self.own_encoder = self.architecture, None
        if self.own_table is not None:
            self.own_encoder = TableEncoder(self.own_table, Statistics.from_config(self.head.own_statistics), 0, 0.0)
        own_width = 0 if self.own_encoder is None else self.own_encoder.width
        self.hidden_layer = RowDense(plan.hidden, "relu", dtype="float32")
        self.hidden_layer.build((None, 3 * plan.hidden + self.head.num_relations + own_width))
        self.dropout = Dropout(plan.dropout, dtype="float32")
        self.output_layer = RowDense(plan.num_classes, dtype="float32")
        self.output_layer.build((None, plan.hidden))
        self.built = True

    def call(self, inputs: Any, training: bool | None = None) -> tf.Tensor:
        blocks, (sources, targets, _) = self._rows_of(inputs, training)
        parts = [sources, targets, sources * targets, tf.one_hot(blocks.pair_relations, self.head.num_relations)]
        if self.own_encoder is not None:
            parts.append(self.own_encoder(blocks.pairs()))
        hidden = self.dropout(self.hidden_layer(tf.concat(parts, 1)), training=training)
        return self.in_target_units(self.output_layer(hidden))

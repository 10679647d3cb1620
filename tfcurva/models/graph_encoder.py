"""Gives a batch's vertices, and each hop's edges, rows of one width whatever their types."""

from typing import Any

import keras
import tensorflow as tf

from tfcurva.batching.blocks import Block, Blocks
from tfcurva.batching.inputs import Inputs, numbered
from tfcurva.layers.dense import RowDense
from tfcurva.models.architecture import Architecture
from tfcurva.models.statistics import Statistics
from tfcurva.models.table_encoder import TableEncoder
from tfcurva.ops.scatter.reductions import take_rows

_LOG_OF_USUAL_TOTAL = 2.5


class GraphEncoder(keras.layers.Layer):
    """Encodes each table's columns. With several vertex types, a matrix for each takes its rows to width `hidden`.

    Each relation's columns have places of their own in an edge's row, in which other relations' edges hold zeros.
    With times, the last place tells how many edges its draw chose from.

    Attributes:
        width, edge_width: The widths of a vertex's row and of an edge's, which is 0 if edges have no rows.
    """

    def __init__(self, inputs: Inputs, plan: Architecture, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.batch_inputs, hidden = inputs, plan.hidden
        self.vertex_encoders, self.edge_encoders = (
            [
                TableEncoder(table, Statistics.from_config(config), hidden, plan.learned_l2)
                for table, config in zip(getattr(inputs, kind), plan.statistics[kind], strict=True)
            ]
            for kind in ("vertex_types", "relations")
        )
        self.projections = []
        for encoder in self.vertex_encoders if len(self.vertex_encoders) > 1 else ():
            # A matrix after bare learned rows adds nothing, and would grow to undo their penalty.
            is_bare = encoder.learned is not None and encoder.width == hidden
            self.projections.append(
                keras.layers.Identity(dtype=self.dtype_policy) if is_bare else RowDense(hidden, dtype=self.dtype_policy)
            )
            self.projections[-1].build((None, max(encoder.width, 1)))
        self.width = hidden if self.projections else max(self.vertex_encoders[0].width, 1)
        self._columns_width = sum(encoder.width for encoder in self.edge_encoders if encoder.table.has_values)
        self.edge_width = self._columns_width + inputs.has_totals
        # Without columns, the number of a type's rows follows from a batch's values, and XLA needs it beforehand.
        self.supports_jit = all(encoder.width for encoder in self.vertex_encoders)
        self.built = True

    def vertex_rows(self, blocks: Blocks) -> tf.Tensor:
        if not self.projections:
            return self._encoded(blocks, None)
        by_type = [project(self._encoded(blocks, number)) for number, project in enumerate(self.projections)]
        return _interleave(by_type, blocks.types, blocks.type_rows)

    def block(self, blocks: Blocks, hop: int) -> Block:
        block = blocks.hop(hop)
        if blocks.full_degrees is not None:
            block = block._replace(degrees=tf.reduce_sum(blocks.full_degrees, 1))
        return block._replace(edge_rows=self._edge_rows(blocks, hop)) if self.edge_width else block

    def _encoded(self, blocks: Blocks, number: int | None) -> tf.Tensor:
        encoder = self.vertex_encoders[number or 0]
        if encoder.width:
            return encoder(blocks.vertices(number))
        # A type that has nothing at all is one constant.
        if number is not None:
            return tf.ones([tf.reduce_sum(tf.cast(blocks.types == number, tf.int32)), 1])
        read = [blocks.seed_rows, *(blocks.hop(hop).neighbors for hop in range(blocks.num_hops))]
        return tf.ones([tf.reduce_max(tf.concat([[-1], *read], 0)) + 1, 1])

    def _edge_rows(self, blocks: Blocks, hop: int) -> tf.Tensor:
        parts = [self._edge_columns(blocks, hop)] if self._columns_width else []
        if self.batch_inputs.has_totals:
            parts.append(tf.math.log1p(blocks.totals(hop))[:, None] / _LOG_OF_USUAL_TOTAL - 1)
        return tf.concat(parts, 1)

    def _edge_columns(self, blocks: Blocks, hop: int) -> tf.Tensor:
        width = self._columns_width
        if len(self.edge_encoders) == 1:
            return self.edge_encoders[0](blocks.edges(hop))
        # All edges without columns share the first part, which is one row of zeros.
        parts, part_of_relation, start = [tf.zeros([1, width])], [], 0
        for (number, table), encoder in zip(numbered(self.batch_inputs.relations), self.edge_encoders, strict=True):
            part_of_relation.append(len(parts) if table.has_values else 0)
            if table.has_values:
                end = start + encoder.width
                parts.append(tf.pad(encoder(blocks.edges(hop, number)), [[0, 0], [start, width - end]]))
                start = end
        owners = tf.gather(part_of_relation, blocks.hop(hop).relations)
        return _interleave(parts, owners, tf.where(owners > 0, blocks.relation_rows(hop), 0))


def _interleave(parts: list[tf.Tensor], owners: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Item `i` gets `parts[owners[i]][rows[i]]`."""
    starts = tf.cumsum([tf.shape(part)[0] for part in parts], exclusive=True)
    return take_rows(tf.concat(parts, 0), tf.gather(starts, owners) + rows)

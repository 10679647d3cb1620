"""Scores of links, from the rows of their two ends."""

from typing import Any

import keras
import tensorflow as tf

from tfcurva.ops.link_loss import product_scores

_RELATION_SPREAD = 0.1
_TINY = 1e-12  # The slope of a root is infinite at 0.


class LinkScorer(keras.layers.Layer):
    """`query(source, relation) . target`, where the query is the source's own row. Subclasses change that.

    Attributes:
        is_inner_product: Whether that formula holds, so that an index of the targets' rows can serve it.
        values_per_score: How many floats `against` holds for each score.
    """

    is_inner_product = True
    values_per_score = 1

    def __init__(self, width: int, num_relations: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.width = width
        self.create_weights(num_relations)
        self.built = True

    def create_weights(self, num_relations: int) -> None:
        pass

    def queries(self, sources: tf.Tensor, relations: tf.Tensor) -> tf.Tensor:
        return sources

    def paired(self, sources: tf.Tensor, relations: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        """`[B]`, for each source with its own target."""
        return tf.reduce_sum(self.queries(sources, relations) * targets, 1)

    def against(self, sources: tf.Tensor, relations: tf.Tensor, candidates: tf.Tensor) -> tf.Tensor:
        """`[B, N]`, for each source with every candidate."""
        return tf.matmul(self.queries(sources, relations), candidates, transpose_b=True)

    def with_negatives(
        self, sources: tf.Tensor, relations: tf.Tensor, targets: tf.Tensor, negatives: tf.Tensor
    ) -> tf.Tensor:
        """`[B, 1 + N]`: `paired`, and then `against`."""
        if not self.is_inner_product:
            own = self.paired(sources, relations, targets)
            return tf.concat([own[:, None], self.against(sources, relations, negatives)], 1)
        queries = self.queries(sources, relations)
        return product_scores(tf.reduce_sum(queries * targets, 1), queries, negatives)

    def _add_relation_rows(self, num_relations: int, mean: float, name: str) -> keras.Variable:
        initializer = keras.initializers.RandomNormal(mean, _RELATION_SPREAD)
        return self.add_weight((num_relations, self.width), initializer, name=name)


class DistMult(LinkScorer):
    """`sum(source * relation * target)` (Yang et al., 2015)."""

    def create_weights(self, num_relations: int) -> None:
        self.relation_rows = self._add_relation_rows(num_relations, 1.0, "relation_rows")

    def queries(self, sources: tf.Tensor, relations: tf.Tensor) -> tf.Tensor:
        return sources * _rows_of(self.relation_rows, relations)

    def cubes(self, rows: tf.Tensor) -> tf.Tensor:
        """`[B]`: the sum of the cubed sizes of each row's numbers."""
        squares = self._squares(rows)
        return tf.reduce_sum(squares * tf.sqrt(squares + _TINY), 1)

    def relation_cubes(self, relations: tf.Tensor) -> tf.Tensor:
        return _rows_of(self.cubes(self.relation_rows.value), relations)

    def _squares(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.square(rows)


class ComplEx(DistMult):
    """The real part of `sum(source * relation * conj(target))` (Trouillon et al., 2016). It tells the two ways apart.

    A row's first half is its real part.
    """

    def queries(self, sources: tf.Tensor, relations: tf.Tensor) -> tf.Tensor:
        real, imaginary = tf.split(sources, 2, axis=1)
        by_real, by_imaginary = tf.split(_rows_of(self.relation_rows, relations), 2, axis=1)
        return tf.concat([real * by_real - imaginary * by_imaginary, real * by_imaginary + imaginary * by_real], 1)

    def _squares(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.add(*tf.split(tf.square(rows), 2, axis=1))


class Perceptron(DistMult):
    """DistMult's score, plus `w . relu(A source + B target + relation)`."""

    is_inner_product = False

    def create_weights(self, num_relations: int) -> None:
        super().create_weights(num_relations)
        self.values_per_score = self.width
        self.relation_biases = self._add_relation_rows(num_relations, 0.0, "relation_biases")
        self.source_kernel = self.add_weight((self.width, self.width), name="source_kernel")
        self.target_kernel = self.add_weight((self.width, self.width), name="target_kernel")
        self.output_kernel = self.add_weight((self.width,), name="output_kernel")

    def paired(self, sources: tf.Tensor, relations: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        hidden = self._of_sources(sources, relations) + tf.matmul(targets, self.target_kernel)
        return super().paired(sources, relations, targets) + self._output(hidden)

    def against(self, sources: tf.Tensor, relations: tf.Tensor, candidates: tf.Tensor) -> tf.Tensor:
        hidden = self._of_sources(sources, relations)[:, None] + tf.matmul(candidates, self.target_kernel)[None]
        return super().against(sources, relations, candidates) + self._output(hidden)

    def _of_sources(self, sources: tf.Tensor, relations: tf.Tensor) -> tf.Tensor:
        return tf.matmul(sources, self.source_kernel) + _rows_of(self.relation_biases, relations)

    def _output(self, hidden: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.nn.relu(hidden) * self.output_kernel, -1)


SCORERS = {"dot": LinkScorer, "distmult": DistMult, "complex": ComplEx, "mlp": Perceptron}


def _rows_of(table: keras.Variable, relations: tf.Tensor) -> tf.Tensor:
    return tf.gather(tf.convert_to_tensor(table), relations)

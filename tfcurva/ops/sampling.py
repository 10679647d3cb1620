"""The ops that read a graph: one batch or query at a time."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfcurva.batching.spec import BoundSpec
from tfcurva.errors import InputError
from tfcurva.ops.keys import resolve_key
from tfcurva.ops.library import kernels
from tfcurva.store.graph import Graph, as_ids

Tensors = dict[str, tf.Tensor]


def as_id_tensor(ids: Any) -> tf.Tensor:
    if not any(tf.is_tensor(part) for part in (ids if isinstance(ids, (list, tuple)) else [ids])):
        return tf.constant(as_ids(ids))
    ids = tf.convert_to_tensor(ids)
    if not ids.dtype.is_integer:
        raise InputError(f"Vertex ids must be integers, but are {ids.dtype.name}. `graph.ids(keys)` translates keys.")
    return tf.cast(ids, tf.int64)


def flat_ids(ids: Any) -> tf.Tensor:
    return tf.reshape(as_id_tensor(ids), [-1])


def sample_batch(spec: BoundSpec, seeds: Any, seed: Any = None) -> Tensors:
    """Samples and reads one batch now, on the direct plan. Returns the core's outputs by name."""
    outputs = kernels.tfcurva_sample_batch(
        as_id_tensor(seeds),
        resolve_key(seed),
        graph=spec.graph.description,
        request=spec.text,
        names=list(spec.outputs),
        output_types=[tf.as_dtype(dtype) for dtype, _ in spec.outputs.values()],
    )
    return dict(zip(spec.outputs, outputs, strict=True))


def query(
    graph: Graph, text: bytes, inputs: Sequence[tf.Tensor], types: Sequence[tf.DType], key: Any = (0, 0)
) -> list[tf.Tensor]:
    """Runs one of kernels/core/queries/query.cc, whose results are flat. A `key` of None draws afresh."""
    return list(
        kernels.tfcurva_query(resolve_key(key), list(inputs), graph=graph.description, query=text, output_types=types)
    )

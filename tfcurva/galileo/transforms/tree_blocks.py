"""Galileo's trees in other terms: as blocks, and as the ids of their seeds. Needs no graph."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.blocks import Block, Blocks, is_blocks, plain_blocks
from tfcurva.errors import InputError
from tfcurva.galileo.transforms.fanouts import get_fanouts_list


def blocks_of_trees(features: Mapping[str, Any], fanouts: Sequence[Any]) -> dict[str, tf.Tensor]:
    """From the dense or the sparse layout. All trees' rows lie level after level, so each hop's targets come first."""
    if keys.DENSE not in features or not all(isinstance(fanout, int) and fanout > 0 for fanout in fanouts):
        raise InputError("The model takes blocks. `tfcurva.batches(graph, model=model)` makes them.")
    trees = features[keys.DENSE]
    if keys.TREE_ROWS in features:
        trees = tf.gather(trees, features[keys.TREE_ROWS])
    sizes, width = get_fanouts_list(fanouts), trees.shape[-1]
    if fanouts and trees.shape[-2] != sum(sizes):
        raise InputError(f"Fanouts {list(fanouts)} make trees of {sum(sizes)}, but the batch has {trees.shape[-2]}.")
    trees = tf.reshape(trees, [-1, trees.shape[-2], width])
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    rows = tf.concat([tf.reshape(trees[:, start:end], [-1, width]) for start, end in bounds], 0)
    count, hops, counts = tf.shape(trees)[0], [], tf.zeros([1], tf.int32)
    for fanout, size in zip(fanouts, sizes, strict=False):
        counts = tf.concat([counts, tf.fill([count * size], fanout)], 0)
        hops.append(Block(tf.cumsum(counts), count + tf.range(tf.reduce_sum(counts))))
    return plain_blocks(rows, tf.range(count), hops)


def seed_ids(batch: Mapping[str, Any]) -> tf.Tensor:
    """Of a batch in any layout."""
    if "target" in batch:
        return tf.reshape(batch["target"], [-1])
    features = batch.get("features", batch)
    if is_blocks(features):
        return tf.gather(Blocks(features).ids, Blocks(features).seed_rows)
    if keys.TREE_ROWS in features:
        return tf.gather(features[keys.IDS], tf.reshape(features[keys.TREE_ROWS][..., 0], [-1]))
    return features[keys.IDS][:, 0]

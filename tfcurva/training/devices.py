"""Readies a dataset for where its model runs: few distinct shapes for XLA, and batches copied ahead to a GPU."""

import tensorflow as tf

from tfcurva.transforms.buckets import pad_to_buckets


def first_gpu() -> str | None:
    return "/GPU:0" if tf.config.get_visible_devices("GPU") else None


def feed(dataset: tf.data.Dataset, jit_compile: bool) -> tf.data.Dataset:
    """Must come last in a pipeline."""
    if jit_compile:
        dataset = dataset.map(pad_to_buckets)
    gpu = first_gpu()
    return dataset.apply(tf.data.experimental.prefetch_to_device(gpu, buffer_size=1)) if gpu else dataset

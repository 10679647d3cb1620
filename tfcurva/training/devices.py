"""Readies a process and its datasets for where the model runs: on a GPU that others use too, or under XLA."""

import contextlib

import tensorflow as tf

from tfcurva.datasets.buckets import pad_to_buckets


def first_gpu() -> str | None:
    return "/GPU:0" if tf.config.get_visible_devices("GPU") else None


def share_gpus() -> None:
    """Takes each GPU's memory as it is needed. By default, TensorFlow's first op takes nearly all of it."""
    for gpu in tf.config.list_physical_devices("GPU"):
        # TensorFlow refuses once it has run an op, and where the user has given the GPU a limit.
        with contextlib.suppress(RuntimeError, ValueError):
            tf.config.experimental.set_memory_growth(gpu, True)


def multiply_exactly() -> None:
    """TensorFloat-32 keeps 10 bits of each factor, too few for raw numbers in a model that does not centre them."""
    tf.config.experimental.enable_tensor_float_32_execution(False)


def feed(dataset: tf.data.Dataset, jit_compile: bool, one_device: bool = True) -> tf.data.Dataset:
    """Must come last in a pipeline."""
    options = tf.data.Options()
    # An op that draws afresh has no state to lose, yet it would keep the position from being saved.
    options.experimental_external_state_policy = tf.data.experimental.ExternalStatePolicy.IGNORE
    dataset = dataset.with_options(options)
    if jit_compile:
        dataset = dataset.map(pad_to_buckets)
    gpu = first_gpu() if one_device else None
    return dataset.apply(tf.data.experimental.prefetch_to_device(gpu, buffer_size=1)) if gpu else dataset

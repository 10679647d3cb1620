"""Galileo's sources that need no graph: a range, a tensor and text files."""

import os
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfcurva.datasets.keywords import checks_spelling, refuse_split
from tfcurva.datasets.settings import Shard, ShardedDataset, choose_seed
from tfcurva.errors import InputError, check_integer

_SHUFFLED_LINES = 1000
_LINES_PARSED_AT_ONCE = 1024
_SEPARATORS = ",;\t"
_PADDING = r"^\x{feff}|[\s,;]+$"  # A byte-order mark, and the empty cells with which spreadsheets fill a row.


def RangeDataset(start: int, end: int, step: int = 1, **config: Any) -> tf.data.Dataset:
    """The int64 numbers from `start` up to, and without, `end`."""
    refuse_split("`RangeDataset`", config)
    return tf.data.Dataset.range(start, end, step)


def TensorDataset(tensor: Any, **config: Any) -> tf.data.Dataset:
    """The slices of `tensor` along its first axis, in order."""
    refuse_split("`TensorDataset`", config)
    is_empty_list = isinstance(tensor, list) and not tensor  # TensorFlow would take it for floats.
    return tf.data.Dataset.from_tensor_slices(tf.zeros([0], tf.int64) if is_empty_list else tensor)


@checks_spelling("seed", "num_workers", "task_id")
def TextLineDataset(
    input_file: str | os.PathLike,
    input_file_num_cols: int,
    file_pattern: str = "*.csv",
    shuffle: bool = False,
    repeat: bool = False,
    **config: Any,
) -> tf.data.Dataset:
    """int64 `[input_file_num_cols]` for each line of headerless CSV, with commas, semicolons or tabs.

    Empty lines are passed over.

    Args:
        input_file: A file, or a directory of files that match `file_pattern`.
        shuffle: Shuffles the files, and lines within a buffer of 1,000.
        repeat: Whether to go on without end.
        **config: `seed`, and `num_workers` and `task_id`. Workers get whole files, or lines if files are too few.
    """
    refuse_split("`TextLineDataset`", config)
    path, shard, seed = Path(input_file), Shard.from_config(config), choose_seed(config)
    columns = check_integer("input_file_num_cols", input_file_num_cols)
    files = [str(file) for file in (sorted(path.glob(file_pattern)) if path.is_dir() else [path]) if file.is_file()]
    if not files:
        raise InputError(f"{path} is neither a file nor a directory with files that match {file_pattern!r}.")
    by_file = len(files) >= shard.count
    dataset = tf.data.Dataset.from_tensor_slices(files[shard.index :: shard.count] if by_file else files)
    if shuffle and by_file:
        dataset = dataset.shuffle(len(files), seed)
    dataset = dataset.flat_map(lambda file: _read(file, columns))
    dataset = ShardedDataset(dataset, shard) if by_file else shard.apply(dataset)
    if shuffle:
        dataset = dataset.shuffle(_SHUFFLED_LINES, seed)
    return dataset.repeat() if repeat else dataset


def _read(file: tf.Tensor, columns: int) -> tf.data.Dataset:
    field = r'\s*"?[+-]?\d{1,19}"?\s*'
    row = "|".join(separator.join([field] * columns) for separator in _SEPARATORS)

    def parse(numbers: tf.Tensor, lines: tf.Tensor) -> tf.Tensor:
        lines = tf.strings.regex_replace(lines, _PADDING, "")
        is_bad = (lines != "") & ~tf.strings.regex_full_match(lines, row)
        first = tf.argmax(is_bad)
        place = [file, ", line ", tf.strings.as_string(numbers[first])]
        message = tf.strings.join([*place, f": expected {columns} integers, but found: ", lines[first]])
        with tf.control_dependencies([tf.Assert(~tf.reduce_any(is_bad), [message])]):
            kept = tf.strings.regex_replace(tf.boolean_mask(lines, lines != ""), '[,;"]', " ")
        return tf.reshape(tf.strings.to_number(tf.strings.split(kept).flat_values, tf.int64), [-1, columns])

    return tf.data.TextLineDataset(file).enumerate(1).batch(_LINES_PARSED_AT_ONCE).map(parse).unbatch()

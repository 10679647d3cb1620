"""Learned rows follow their vertices to another store, by the users' own keys, which `train` saves beside them.

A vertex that is new there starts from the mean of its known neighbours' rows, or else from zeros.
"""

import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import scipy.sparse

from tfcurva.batching.inputs import Inputs
from tfcurva.batching.lookups import Adjacency
from tfcurva.errors import InputError
from tfcurva.models.architecture import Architecture
from tfcurva.models.job_model import JobModel
from tfcurva.models.learned_rows import LearnedRows, copy_other_weights, learned_tables
from tfcurva.store.columns import stretches
from tfcurva.store.directory import atomic_file
from tfcurva.store.graph import Graph
from tfcurva.store.keys import ABSENT, KeyMap

KEYS_PATTERN = "learned_keys_*.parquet"
_CHUNK_ROWS = 1 << 16
_MOST_NEIGHBORS, _NEW_ROWS_AT_ONCE = 128, 512


def write_keys(folder: Path, graph: Graph, inputs: Inputs) -> None:
    for number, table in enumerate(inputs.vertex_types):
        if not table.learned_rows:
            continue
        keys = graph.key_maps[number].keys
        schema = pa.table({"key": keys.at(np.arange(1))}).schema
        with atomic_file(_file(folder, number)) as partial, pyarrow.parquet.ParquetWriter(partial, schema) as writer:
            for stretch in stretches(0, table.learned_rows, _CHUNK_ROWS):
                rows = np.arange(*stretch)
                writer.write_table(pa.table({"key": keys.at(rows)}))


class LearnedKeys:
    """Holds a run's files of keys open, so that they stay its own if another run is trained into its folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files = {file: pa.OSFile(os.fsencode(file)) for file in folder.glob(KEYS_PATTERN)}

    def chunks(self, type_number: int) -> Iterator[np.ndarray]:
        if (file := _file(self._folder, type_number)) not in self._files:
            raise InputError(
                f"{file} is missing, so the learned rows cannot be matched with another store. Put it back."
            )
        for chunk in pyarrow.parquet.ParquetFile(self._files[file]).iter_batches(_CHUNK_ROWS):
            yield chunk["key"].to_numpy(zero_copy_only=False)


def move_weights(keys: LearnedKeys, trained: JobModel, model: JobModel, graph: Graph) -> None:
    """Gives a trained model's weights to the same model for another graph."""
    copy_other_weights(trained, model)
    targets = {number: LearnedRows(table) for number, table in learned_tables(model).items()}
    is_known = {}
    for number, table in learned_tables(trained).items():
        old, new = (one.batch_inputs.vertex_types[number] for one in (trained, model))
        if old.keys_identity == new.keys_identity:
            LearnedRows(table).copy_to(targets[number])
            is_known[number] = np.ones(new.learned_rows, bool)
        else:
            key_map = graph.key_maps[model.batch_inputs.stored_number(graph, number)]
            is_known[number] = _move_rows(keys.chunks(number), LearnedRows(table), targets[number], key_map)
    types = graph.schema.vertex_types
    firsts = {number: types[model.batch_inputs.stored_number(graph, number)].first for number in targets}
    adjacency = Adjacency(graph, [], _MOST_NEIGHBORS)
    for number, target in targets.items():
        new_rows = np.flatnonzero(~is_known[number])
        for start in range(0, len(new_rows), _NEW_ROWS_AT_ONCE):
            rows = new_rows[start : start + _NEW_ROWS_AT_ONCE]
            offsets, neighbors = adjacency.lists(firsts[number] + rows)
            values, counted = np.zeros((len(neighbors), target.width), np.float32), np.zeros(len(neighbors), np.float32)
            for other, first in firsts.items():
                edges = np.flatnonzero((neighbors >= first) & (neighbors < first + targets[other].count))
                edges = edges[is_known[other][neighbors[edges] - first]]
                values[edges], counted[edges] = targets[other].read(neighbors[edges] - first), 1
            pooling = scipy.sparse.csr_array((counted, np.arange(len(neighbors)), offsets), (len(rows), len(neighbors)))
            target.write(rows, pooling @ values / pooling.sum(axis=1).clip(1)[:, None])
        target.finish()


def for_vertices_of(graph: Graph, plan: Architecture) -> Architecture:
    """The same model, with a learned row for each vertex of this graph."""
    inputs = Inputs.from_config(plan.inputs)
    for number, table in enumerate(inputs.vertex_types):
        if table.learned_rows:
            stored = inputs.stored_number(graph, number)
            table.learned_rows = graph.schema.vertex_types[stored].count
            table.keys_identity = graph.keys_identity(stored)
    return dataclasses.replace(plan, inputs=inputs.to_config())


def _move_rows(keys: Iterator[np.ndarray], source: LearnedRows, target: LearnedRows, key_map: KeyMap) -> np.ndarray:
    """Returns which of the target's rows were found."""
    is_found, start = np.zeros(target.count, bool), 0
    for places in map(key_map.keys.find, keys):
        kept = np.flatnonzero(places != ABSENT)
        target.write(places[kept], source.read(start + kept))
        is_found[places[kept]] = True
        start += len(places)
    return is_found


def _file(folder: Path, number: int) -> Path:
    return folder / KEYS_PATTERN.replace("*", str(number))

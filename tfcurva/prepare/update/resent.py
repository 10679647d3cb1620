"""Finds the rows of an update that the store has already. Identical rows are real events too, so each absorbs one."""

import copy
from collections.abc import Mapping

import numpy as np

from tfcurva.prepare.database import chunk_rows
from tfcurva.prepare.update.columns import FittedRows
from tfcurva.store import hashing
from tfcurva.store.columns import stretches
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.graph import Graph
from tfcurva.store.keys import ABSENT
from tfcurva.store.rounding import encoded


def resent_edges(stored: EdgeChunk, sent: EdgeChunk) -> np.ndarray:
    """Marks those of `sent` that have a twin, with the same ends, weight and columns."""

    def identities(chunk: EdgeChunk) -> np.ndarray:
        marks = hashing.of_arcs(chunk.sources, chunk.targets)
        for name in sorted(stored.features):
            marks = _with_values(marks, chunk.features[name].astype(stored.features[name].dtype))
        return marks if stored.weights is None else _with_values(marks, np.array(chunk.weights, np.float32)[:, None])

    return _absorbed(identities(stored), identities(sent))


def resent_vertices(
    store: Graph,
    number: int,
    times: np.ndarray | None,
    parents: Mapping[int, np.ndarray],
    inputs: FittedRows,
    count: int,
) -> np.ndarray:
    """The same for `count` rows of a table without a key. `parents` has a position or ABSENT for each, by relation."""
    entry, first = store.manifest.vertex_types[number], store.schema.vertex_types[number].first
    stored, sent = np.zeros(entry.count, np.uint64), np.zeros(count, np.uint64)
    if times is not None and entry.times:
        sent += hashing.mixed(times)
        for start, stop in stretches(0, entry.count, chunk_rows(stored.itemsize)):
            stored[start:stop] += hashing.mixed(store.read_file(entry.times, start, stop)[:, 0])
    for relation, own in parents.items():
        sent += hashing.of_arcs(own, np.full(count, relation)) * (own != ABSENT)
        for chunk in store.edges(relation, only=()):
            rows, far = (chunk.targets, chunk.sources) if _is_turned(store) else (chunk.sources, chunk.targets)
            here = (rows >= first) & (rows < first + entry.count)
            stored[rows[here] - first] += hashing.of_arcs(far[here], np.full(here.sum(), relation))
    suspects = np.flatnonzero(np.isin(stored, sent))
    stored = stored[suspects]
    for name, rows in inputs.fields.items():
        sent = _with_values(sent, _as_read_back(store, number, name, rows))
        for start, stop in stretches(0, len(suspects), chunk_rows(rows[:1].nbytes)):
            ids = store.key_maps[number].ids.at(suspects[start:stop])
            old = np.empty((len(ids), 0), rows.dtype)
            if name in entry.stored:
                old = store.read_field(ids, name)[:, : store.schema.vertex_types[number].fields[name].width]
            old = inputs.widenings[name](old) if name in inputs.widenings else old
            stored[start:stop] = _with_values(stored[start:stop], old.astype(rows.dtype))
    return _absorbed(stored, sent)


def _is_turned(store: Graph) -> bool:
    return bool(store.manifest.history[0].get("reverse"))


def _as_read_back(store: Graph, number: int, name: str, rows: np.ndarray) -> np.ndarray:
    """With the rounding that storing them would bring."""
    if (feature := store.manifest.vertex_types[number].stored.get(name)) is None:
        return rows
    column = store.manifest.files[feature.values]
    if column.rounding:
        return column.rounding.decode(next(encoded([rows], copy.copy(column.rounding))))
    return rows.astype(column.stored_dtype).astype(rows.dtype)


def _with_values(marks: np.ndarray, rows: np.ndarray) -> np.ndarray:
    bits = np.ascontiguousarray(rows).view(f"u{rows.itemsize}")
    for column in bits.T:
        marks = hashing.of_arcs(marks, column)
    return marks


def _absorbed(stored: np.ndarray, sent: np.ndarray) -> np.ndarray:
    """Of the sent rows with one identity, the first so many as the store has."""
    order, stored = np.argsort(sent, kind="stable"), np.sort(stored)
    ordered, is_absorbed = sent[order], np.empty(len(sent), bool)
    copies = np.searchsorted(stored, ordered, "right") - np.searchsorted(stored, ordered)
    is_absorbed[order] = np.arange(len(sent)) - np.searchsorted(ordered, ordered) < copies
    return is_absorbed

"""Writes one vertex type's features again, in a new order and perhaps a narrower type."""

from collections.abc import Iterator

import numpy as np

from tfcurva.prepare.pack.shuffle import RowMover
from tfcurva.prepare.spool import row_chunks
from tfcurva.store.manifest import LABEL, Feature, VertexType
from tfcurva.store.open_store import OpenStore
from tfcurva.store.rounding import encoded, fit_rounding
from tfcurva.store.writer import ROUNDED, StoreWriter

_OUTDATED = (1 << 32) - 1  # The destination of a row that an update has replaced or removed.


class FeatureMover:
    """Copies features from `store` to a writer that has its other files. Without `narrows`, no value changes."""

    def __init__(self, store: OpenStore, writer: StoreWriter, narrows: bool, chunk_bytes: int) -> None:
        self._store, self._source, self._writer, self._narrows = store, store.manifest, writer, narrows
        self._rows = RowMover(chunk_bytes, writer.scratch)

    def move(self, vertex_type: VertexType, rows: np.ndarray) -> None:
        """`rows` has each vertex's new row."""
        row_file = self._writer.add_row_column(vertex_type, row_chunks(rows))
        vertex_type.packed_rows = None
        features, vertex_type.features = vertex_type.features, {}
        fields, vertex_type.fields = vertex_type.fields, {}
        vertex_type.features.update({LABEL: features[LABEL]} if LABEL in features else {})
        for name, feature in (features | fields).items():
            if name != LABEL:
                self._move_one(vertex_type, name, feature, self._destinations(feature, rows))
                vertex_type.stored[name].row_of_vertex = row_file
        # Their order is a model's input.
        vertex_type.features = {name: vertex_type.features[name] for name in features}

    def _destinations(self, feature: Feature, rows: np.ndarray) -> np.ndarray:
        if not feature.row_of_vertex:
            return rows
        old_rows = self._store.read_file(feature.row_of_vertex, 0, len(rows))
        destinations = np.full(self._source.files[feature.values].rows, _OUTDATED, rows.dtype)
        destinations[old_rows[:, 0]] = rows
        return destinations

    def _move_one(self, vertex_type: VertexType, name: str, feature: Feature, destinations: np.ndarray) -> None:
        column, writer = self._source.files[feature.values], self._writer

        def stored() -> Iterator[np.ndarray]:
            return self._rows.read(self._store.files / feature.values, self._store.files.with_held_head(column))

        def narrowed() -> Iterator[np.ndarray]:
            return (writer.narrow(name, column.values_of(chunk)) for chunk in stored())

        if not self._narrows or (column.rounding and writer.dtype == ROUNDED):
            rounding, chunks = column.rounding, stored()
        else:
            is_rounded = writer.rounds(name) and column.holds_floats
            rounding = fit_rounding(name, narrowed(), column.rows) if is_rounded else None
            chunks = encoded(narrowed(), rounding)
        if len(destinations) > vertex_type.count:
            chunks, destinations = _without_outdated(chunks, destinations), destinations[destinations != _OUTDATED]
        writer.add_stored_feature(vertex_type, name, self._rows.permute(chunks, destinations), rounding)


def _without_outdated(chunks: Iterator[np.ndarray], destinations: np.ndarray) -> Iterator[np.ndarray]:
    start = 0
    for chunk in chunks:
        yield chunk[destinations[start : start + len(chunk)] != _OUTDATED]
        start += len(chunk)

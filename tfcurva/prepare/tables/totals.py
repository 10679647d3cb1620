"""Finds a vertex's column that counts or sums its events of all time, as a customer's `order_count` does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfcurva.prepare.database import chunk_rows
from tfcurva.store.columns import stretches
from tfcurva.store.edge_reader import read_edges
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.manifest import EDGE_TIME, NEVER, NO_TIME, EdgeType, Owner, RawColumn, VertexType
from tfcurva.store.timelines import times_of_vertices
from tfcurva.store.times import known_from
from tfcurva.store.writer import StoreWriter

_MOST_VERTICES, _LEAST_VERTICES = 20_000, 30  # The first of a type stand for it.
_MOST_COLUMNS, _MOST_SUMMED, _WIDEST_FIELD = 64, 16, 256
_SAME = 0.99  # A correlation. A total may differ a little, by refunds or deleted rows.


class Total(NamedTuple):
    column: str
    relation: str
    delay: int


def find_total(writer: StoreWriter, owner: VertexType, columns: list[RawColumn], slack: int) -> Total | None:
    """One whose events go on for more than `slack` after their vertex. An order's total of its items is none."""
    count, numbers = min(owner.count, _MOST_VERTICES), _single_numbers(writer, owner, columns)[:_MOST_COLUMNS]
    if not numbers or count < _LEAST_VERTICES:
        return None
    manifest = writer.manifest
    first = manifest.positions[manifest.vertex_types.index(owner)].start
    own = _values(writer, owner, numbers, 0, count)
    for relation in (one for one in manifest.edge_types if owner.name in (*one.source_types, *one.target_types)):
        for end in ("sources", "targets"):
            sums, longest = None, 0
            for vertices, times, values in _events(writer, relation, end, owner):
                born = times_of_vertices(writer.directory, manifest, vertices)
                is_later = (born != NO_TIME) & (times - slack > known_from(born, owner.period))
                after = known_from(times[is_later], "D") - born[is_later] + 1
                longest = max(longest, int(after.max(initial=0)) if owner.times else NEVER)
                kept = vertices - first < count
                found = np.stack([np.bincount(vertices[kept] - first, one, count) for one in values[kept].T], 1)
                sums = found if sums is None else sums + found
            if sums is not None and longest and (is_active := sums[:, 0] > 0).sum() >= _LEAST_VERTICES:
                alike = _standardised(own[is_active]).T @ _standardised(sums[is_active])
                if alike.max() > _SAME:
                    return Total(numbers[alike.max(axis=1).argmax()].name, relation.name, longest)
    return None


def _events(
    writer: StoreWriter, relation: EdgeType, end: str, owner: VertexType
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Chunks of the owner's vertices at that end, the times, and a 1 and the numbers of each edge or of its source."""
    manifest = writer.manifest
    own = manifest.positions[manifest.vertex_types.index(owner)]
    sources = [one for one in manifest.vertex_types if one.name in relation.source_types]
    is_reference = EDGE_TIME not in relation.fields
    types = relation.source_types if end == "sources" else relation.target_types
    if owner.name not in types or (is_reference and (end == "sources" or len(sources) != 1 or not sources[0].times)):
        return
    event: Owner = sources[0] if is_reference else relation
    numbers = _single_numbers(writer, event, event.columns)[:_MOST_SUMMED]

    def of_sources(chunk: EdgeChunk) -> tuple[np.ndarray, np.ndarray]:
        rows = chunk.sources - manifest.positions[manifest.vertex_types.index(sources[0])].start
        values = _values(writer, event, numbers, rows[0], rows[-1] + 1)[rows - rows[0]]
        return times_of_vertices(writer.directory, manifest, chunk.sources), values

    def of_edges(chunk: EdgeChunk) -> tuple[np.ndarray, np.ndarray]:
        columns = [chunk.features[str(one.field)][:, one.start] for one in numbers]
        return chunk.times, np.array(columns, np.float64).reshape(len(numbers), len(chunk.sources)).T

    for chunk in read_edges(
        writer.directory, manifest, relation, only=[EDGE_TIME, *(str(one.field) for one in numbers)]
    ):
        vertices = getattr(chunk, end)
        times, values = of_sources(chunk) if is_reference else of_edges(chunk)
        kept = (vertices >= own.start) & (vertices < own.stop) & (times != NO_TIME)
        yield vertices[kept], times[kept], np.c_[np.ones(len(values)), values][kept]


def _single_numbers(writer: StoreWriter, owner: Owner, columns: list[RawColumn]) -> list[RawColumn]:
    numbers = [one for one in columns if one.role in ("number", "code") and one.width == 1 and one.field]
    return [one for one in numbers if writer.manifest.files[owner.stored[str(one.field)].values].width <= _WIDEST_FIELD]


def _values(writer: StoreWriter, owner: Owner, columns: list[RawColumn], start: int, stop: int) -> np.ndarray:
    values = np.empty((stop - start, len(columns)))
    for field in {str(column.field) for column in columns}:
        places = {place: one.start for place, one in enumerate(columns) if one.field == field}
        file = owner.stored[field].values
        for low, high in stretches(start, stop, chunk_rows(8 * writer.manifest.files[file].width)):
            values[low - start : high - start, list(places)] = writer.read_back(file, low, high)[
                :, list(places.values())
            ]
    return values


def _standardised(values: np.ndarray) -> np.ndarray:
    """Each column has a mean of 0 and a length of 1. Tails are tamed, so that no one hub makes a correlation."""
    centred = np.arcsinh(values) - np.arcsinh(values).mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-6)

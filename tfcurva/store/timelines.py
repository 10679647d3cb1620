"""Orders each list of a relation by time, so that what came before a seed is found by one binary search."""

from collections.abc import Callable

import numpy as np

from tfcurva.store.columns import map_values
from tfcurva.store.edge_reader import read_edges
from tfcurva.store.edge_writer import AnyColumn, EdgeChunk, whole_lists
from tfcurva.store.held_files import Folder
from tfcurva.store.manifest import EDGE_LABEL, EDGE_SPLIT, EDGE_TIME, NO_TIME, EdgeType, Manifest, Timeline
from tfcurva.store.times import known_from, widened


def times_of_vertices(store: Folder, manifest: Manifest, positions: np.ndarray, as_known: bool = False) -> np.ndarray:
    """With `as_known`, a bare date gives the end of its day."""
    times = np.full(len(positions), NO_TIME)
    for entry, own in zip(manifest.vertex_types, manifest.positions, strict=True):
        if entry.times and len(here := np.flatnonzero((positions >= own.start) & (positions < own.stop))):
            times[here] = map_values(store / entry.times, manifest.files[entry.times])[positions[here] - own.start]
            times[here] = known_from(times[here], entry.period if as_known else None)
    return times


def times_of_edges(store: Folder, manifest: Manifest, relation: EdgeType, chunk: EdgeChunk) -> np.ndarray:
    """Their `times` in a `Timeline`."""
    of_targets = times_of_vertices(store, manifest, chunk.targets, as_known=True)
    own = (
        known_from(chunk.times, relation.period) if EDGE_TIME in relation.fields else np.full_like(of_targets, NO_TIME)
    )
    return np.where((own == NO_TIME) & (relation.dated_by == [EDGE_TIME]), NO_TIME, np.maximum(of_targets, own))


def write_timeline(
    store: Folder,
    manifest: Manifest,
    relation: EdgeType,
    new_column: Callable[[str, str], AnyColumn],
    finish: Callable[[AnyColumn], str],
) -> Timeline | None:
    """`new_column(role, dtype)` opens a column, and `finish` gives its file. None if every edge can always be seen."""
    has_own_times = EDGE_TIME in relation.fields
    has_timed_targets = any(one.times and one.name in relation.target_types for one in manifest.vertex_types)
    if not relation.count or not (has_own_times or has_timed_targets or relation.hides_undated):
        return None
    times = new_column("timeline_times", "int64")
    neighbors = new_column("timeline_neighbors", manifest.files[relation.neighbors].dtype)
    has_inputs = bool(set(relation.stored) - {EDGE_TIME, EDGE_LABEL, EDGE_SPLIT})
    rows = new_column("timeline_rows", "uint32" if relation.count <= 1 << 32 else "uint64") if has_inputs else None
    time_range, has_timeless, is_reference = None, False, not has_own_times
    for chunk in whole_lists(read_edges(store, manifest, relation, only=[EDGE_TIME])):
        seen_from = times_of_edges(store, manifest, relation, chunk)
        order = np.lexsort((seen_from, chunk.sources))
        if rows is not None:
            rows.append(times.rows + order)
        times.append(seen_from[order])
        neighbors.append(chunk.targets[order])
        time_range = widened(time_range, seen_from)
        has_timeless = has_timeless or bool(seen_from.min() == NO_TIME)
        is_reference = is_reference and bool(np.diff(chunk.sources).all())
    rows_file = None if rows is None else finish(rows)
    return Timeline(finish(times), finish(neighbors), has_timeless, is_reference, rows_file, time_range)

"""`update`: the next store, from this one and tables of what has changed."""

import copy
import graphlib
import os
from typing import Any

import numpy as np

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.options import refuse_unknown, takes
from tfcurva.prepare.database import Database, open_database
from tfcurva.prepare.formats.file_arguments import Files, as_list
from tfcurva.prepare.options import ReadOptions
from tfcurva.prepare.related.schema import TableSchema
from tfcurva.prepare.spool import row_chunks
from tfcurva.prepare.tables.time_column import coarsest
from tfcurva.prepare.update import rewritten
from tfcurva.prepare.update.changes import MEMORY_SHARE, Changes
from tfcurva.prepare.update.edges import ChangedEdges, EdgeMerger
from tfcurva.prepare.update.keyless import number_keyless_rows
from tfcurva.prepare.update.numbering import Numbering
from tfcurva.prepare.update.removals import Removals
from tfcurva.prepare.update.resolving import Resolver
from tfcurva.prepare.update.vertices import VertexWriter
from tfcurva.store.edge_reader import read_edges
from tfcurva.store.graph import Graph, open_for_job
from tfcurva.store.inspection import info
from tfcurva.store.keys import ABSENT
from tfcurva.store.manifest import EDGE_TIME, NO_TIME, EdgeType
from tfcurva.store.memory import memory_bytes
from tfcurva.store.open_store import OpenStore
from tfcurva.store.schema import short_name
from tfcurva.store.timelines import times_of_vertices
from tfcurva.store.writer import StoreWriter, write_store

_MOST_EARLIER_NOTICES = 100


@takes(ReadOptions)
def update(
    store: str | os.PathLike,
    out: str | os.PathLike,
    *,
    tables: str | os.PathLike | None = None,
    nodes: Files = (),
    edges: Files = (),
    remove_nodes: Files = (),
    remove_edges: Files = (),
    on_dangling: str | None = None,
    memory: str | int | None = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Writes the store with these changes at `out`, and returns its `info`. The old one stays as it is.

    Removals come first, so an edge is changed by removing and adding it. docs/guides/updating.md has the details.

    Args:
        store: The store to start from.
        out: The directory of the new store.
        tables: For a store of related tables, a folder with a file for each table that has new or changed rows.
        nodes: New and changed vertices, with the columns of the import: FILE or TYPE=FILE.
        edges: New edges, likewise.
        remove_nodes: A list of the ids of vertices to remove, with their edges: FILE or TYPE=FILE.
        remove_edges: The two ends, and optionally the time, of edges to remove: FILE or TYPE=FILE.
        on_dangling: For a reference to an unknown vertex: error, drop the edge, or add the vertex with all its values
            missing. By default `add` for related tables, and otherwise `error`.
        memory: The most memory to use, such as 2GiB. By default, half of what is free.
        overwrite: Replaces a store that is in the way.
    """
    refuse_unknown(update, options)
    files = {"nodes": nodes, "edges": edges, "remove_nodes": remove_nodes, "remove_edges": remove_edges}
    if tables is None and not any(map(as_list, files.values())):
        raise InputError("Give at least one of --tables, --nodes, --edges, --remove_nodes and --remove_edges.")
    budget = memory_bytes(memory)
    with write_store(out, made_by={"stage": "update"}, overwrite=overwrite) as writer:
        old = open_for_job(store, budget)  # Only now, so that it has the changes of an update that this one waited for.
        with open_database(writer.scratch, int(budget * MEMORY_SHARE)) as database:
            changes = Changes(database, old, options | {"on_dangling": on_dangling}, files, tables)
            number_keyless_rows(old, changes)
            _write_changed(writer, old, changes)
        _prepend_history(writer.manifest.history, old.manifest.history)
    return info(out)


def _write_changed(writer: StoreWriter, old: Graph, changes: Changes) -> None:
    kept = old.manifest.without_means()
    writer.manifest.label, writer.manifest.edge_label = kept.label, kept.edge_label
    writer.manifest.split, writer.manifest.codec = kept.split, kept.codec
    resolver = Resolver(old, changes, writer.manifest)
    changed_vertices = [resolver.vertices(number) for number in range(len(kept.vertex_types))]
    changed_edges = resolver.edges()
    if kept.files != old.manifest.files:
        notice("The neighbours' means were of the old graph. `pack --neighbor_mean` makes them again.")
    _add_keys(writer, old, resolver.numberings)
    vertex_writers = []
    for number, entry in enumerate(kept.vertex_types):
        vertex_writer = VertexWriter(old, number, writer, resolver.numberings[number], changed_vertices[number])
        vertex_writer.write(entry)
        vertex_writers.append(vertex_writer)
    new_positions, keeps_times = _new_positions(resolver.numberings), all(one.is_same for one in vertex_writers)
    writer.manifest.edge_types = copy.deepcopy(kept.edge_types)
    for owner in writer.manifest.owners:
        owner.period = coarsest([owner.period, changes.period_of(owner)])
    # An edge that takes its time from its ends must wait for theirs, which wait for the references.
    parents = [_passing_types(relation, changes.schema) for relation in kept.edge_types]
    for is_waiting in (False, True):
        for number, changed in enumerate(changed_edges):
            if bool(parents[number]) == is_waiting:
                _inherit_times(writer, changed, parents[number])
                _write_relation(writer, old, changes.database, number, changed, new_positions, keeps_times)
        if not is_waiting:
            _write_times(writer, old, vertex_writers, changes.schema)
    writer.add_timelines()
    for vertex_writer in vertex_writers:
        vertex_writer.write_splits()
    if time_range := writer.manifest.time_range:
        for vertex_writer in vertex_writers:
            vertex_writer.mark_rewritten(time_range[1])
        for relation, changed in zip(writer.manifest.edge_types, changed_edges, strict=True):
            for chunk in (one for one in changed.added if EDGE_TIME in one.features):
                rewritten.mark_late(relation.name, relation, chunk.features, chunk.times, time_range[1])
    for new, owner in zip(writer.manifest.owners, kept.owners, strict=True):
        new.codecs = owner.codecs | changes.findings_of(owner)


def _passing_types(relation: EdgeType, schema: dict[str, TableSchema]) -> list[str]:
    """The vertex types whose time the edges of a related table take, or those of its reverse."""
    tables = (schema.get(short_name(name), TableSchema()) for name in (relation.name, relation.reverse or ""))
    passing = [table.references[column] for table in tables if table.edges for column in table.time_from]
    return passing if EDGE_TIME in relation.fields else []


def _inherit_times(writer: StoreWriter, changed: ChangedEdges, types: list[str]) -> None:
    manifest = writer.manifest
    spans = [own for entry, own in zip(manifest.vertex_types, manifest.positions, strict=True) if entry.name in types]
    for chunk in changed.added if spans else ():
        ends = np.stack([chunk.sources, chunk.targets])
        times = times_of_vertices(writer.directory, manifest, ends.reshape(-1)).reshape(ends.shape)
        passes = np.any([(ends >= own.start) & (ends < own.stop) for own in spans], axis=0)
        inherited = np.where(passes, times, NO_TIME).max(axis=0)
        chunk.features[EDGE_TIME] = np.where(chunk.times == NO_TIME, inherited, chunk.times)[:, None]


def _prepend_history(history: list[dict[str, Any]], earlier: list[dict[str, Any]]) -> None:
    """Updates in a row are one entry with their latest notices, so that a year of them does not swell the manifest."""
    if earlier[-1]["stage"] == "update":
        (own,), earlier, last = history, earlier[:-1], earlier[-1]
        others = [text for text in last.get("notices", ()) if text not in own["notices"]]
        own["notices"][:0] = others[-_MOST_EARLIER_NOTICES:]
    history[:0] = earlier


def _add_keys(writer: StoreWriter, old: OpenStore, numberings: list[Numbering]) -> None:
    keys_are_ids = old.manifest.keys_are_ids
    for one in numberings:
        is_shared = (other is not one and (other.find(one.added_keys) != ABSENT).any() for other in numberings)
        keys_are_ids = keys_are_ids and not any(is_shared)
    for entry, numbering in zip(old.manifest.vertex_types, numberings, strict=True):
        if entry.count and not numbering.count:
            raise InputError(f"The update removes every vertex of the type {entry.name}. Import what is left instead.")
        writer.add_vertex_type(entry.name, numbering.key_chunks(), keys_are_ids=keys_are_ids)


def _new_positions(numberings: list[Numbering]) -> np.ndarray | None:
    if all(one.is_same for one in numberings):
        return None
    rows = (np.where(one.new_of_old == ABSENT, ABSENT, one.first + one.new_of_old)[:-1] for one in numberings)
    return np.concatenate([part.astype(np.int32) for part in rows])


def _write_relation(
    writer: StoreWriter,
    old: OpenStore,
    database: Database,
    number: int,
    changed: ChangedEdges,
    new_positions: np.ndarray | None,
    keeps_times: bool,
) -> None:
    entry, new = old.manifest.edge_types[number], writer.manifest.edge_types[number]
    if not changed and new_positions is None:
        new.timeline = entry.timeline if keeps_times else None
        writer.share(old.files, old.manifest, new.files())
        return
    if entry.non_edges:
        notice(f"The public set's non-edges of {entry.name} were of the old graph, and are dropped.")
    new.timeline, new.non_edges, new.columns = None, None, changed.columns or entry.columns
    writer.exact_features |= set(entry.features)
    removals = Removals(database, changed.removed, is_undirected=entry.reverse == entry.name)
    merger = EdgeMerger(changed, removals, new_positions, is_undirected=entry.reverse == entry.name)
    writer.write_edges(new, merger.merged(read_edges(old.files, old.manifest, entry)), weighted=bool(entry.weights))
    is_made_reverse = entry.reverse in [other.name for other in writer.manifest.edge_types[:number]]
    if (num_not_found := removals.finish()) and not is_made_reverse:
        notice(f"{entry.name} lacked {num_not_found} of the edges that were to be removed.")
    if merger.num_resent and not is_made_reverse:
        notice(f"{entry.name} has {merger.num_resent:,} of the edges already, so they are not added again.")


def _write_times(
    writer: StoreWriter, old: OpenStore, vertex_writers: list[VertexWriter], schema: dict[str, TableSchema]
) -> None:
    """A time that came from a row's parents is taken from them again, since they may have changed."""
    parents = {name: [one for own in table.time_from for one in table.parents(own)] for name, table in schema.items()}
    names = [entry.name for entry in writer.manifest.vertex_types]
    for name in graphlib.TopologicalSorter({name: parents.get(name, []) for name in names}).static_order():
        number, table = names.index(name), schema.get(name, TableSchema())
        entry = writer.manifest.vertex_types[number]
        if not old.manifest.vertex_types[number].times and not table.time_from:
            continue
        times = vertex_writers[number].times()
        if table.time_from:
            inherited = _latest_parents(writer, number, table)
            times = np.where(times == NO_TIME, inherited, times) if table.time else inherited
        writer.add_vertex_times(entry, row_chunks(times))


def _latest_parents(writer: StoreWriter, number: int, table: TableSchema) -> np.ndarray:
    """For each vertex of a type, the latest time of the parents from which it takes its own."""
    entry, first = writer.manifest.vertex_types[number], writer.manifest.positions[number].start
    times = np.full(entry.count, NO_TIME)
    passing = [f"{entry.name}:{own.replace(':', '_')}:{one}" for own in table.time_from for one in table.parents(own)]
    for relation in (one for one in writer.manifest.edge_types if one.name in passing):
        for chunk in writer.read_edges_back(relation):
            of_parents = times_of_vertices(writer.directory, writer.manifest, chunk.targets)
            np.maximum.at(times, chunk.sources - first, of_parents)
    return times

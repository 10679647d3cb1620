"""A view in which each row of a table of events, such as a purchase, is an edge between two rows that it refers to."""

import copy
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfcurva.batching.lookups import Adjacency
from tfcurva.errors import InputError
from tfcurva.prepare.edge_sorting import StagedEdges, staged_edges
from tfcurva.store.edge_writer import CsrWriter, EdgeChunk
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import EDGE_TIME, EdgeType, Feature, Manifest
from tfcurva.store.timelines import times_of_vertices, write_timeline
from tfcurva.store.turned_views import reverse_name
from tfcurva.store.views import NEARLY_ALL_MEMORY, ScratchColumn, ScratchFiles, view_of


def with_events(graph: Graph, links: Any) -> tuple[Graph, Any]:
    """The graph and the `links` as they are, unless those name a table of events, as `TABLE` or `COLUMN:TABLE:COLUMN`.

    Then the graph has that relation and its reverse in place of the table's references, and the name is in full.
    """
    name = links[0] if isinstance(links, (list, tuple)) and len(links) == 1 else links
    relations = graph.schema.relations
    if not isinstance(name, str) or any(name in (one.name, one.short_name) for one in relations):
        return graph, links
    parts = name.split(":")
    table = parts[len(parts) // 2]
    if len(parts) not in (1, 3) or table not in graph.vertex_types:
        return graph, links
    ends = _references(graph, table, parts[::2] if len(parts) == 3 else None)
    name = f"{relations[ends[0]].short_name}:{table}:{relations[ends[1]].short_name}"
    return _view(graph, table, name, ends), [name]


def _references(graph: Graph, table: str, named: list[str] | None) -> tuple[int, int]:
    """An end is named by its column, or by the table that it refers to."""
    relations = graph.schema.relations
    leaving = [number for number, one in enumerate(relations) if one.sources == (table,) and one.count]
    references = [number for number in leaving if not relations[number].short_name.startswith("rev_")]
    pairs = list(itertools.permutations(references, 2) if named else itertools.combinations(references, 2))
    for side, name in enumerate(named or ()):
        pairs = [pair for pair in pairs if name in (relations[pair[side]].short_name, *relations[pair[side]].targets)]
    if len(pairs) == 1:
        return pairs[0]
    columns = [relations[number].short_name for number in references]
    if len(columns) < 2:
        raise InputError(f"{table} is a table with fewer than two references, so its rows are no links.")
    raise InputError(
        f"The rows of {table} refer to {', '.join(columns)}. Name the two that a link joins, the source first, as in "
        f"--links={columns[0]}:{table}:{columns[-1]}."
    )


def _view(graph: Graph, table: str, name: str, ends: tuple[int, int]) -> Graph:
    manifest = copy.deepcopy(graph.manifest.without_means())
    events = manifest.vertex_types[graph.vertex_types.index(table)]
    sources, targets = (manifest.edge_types[number].target_types for number in ends)
    entries = [
        EdgeType(own, 0, 0, 0, "", "", source_types=first, target_types=second, reverse=other, period=events.period)
        for own, other, first, second in (
            (name, reverse_name(name), sources, targets),
            (reverse_name(name), name, targets, sources),
        )
    ]
    origin = [manifest.files[manifest.edge_types[number].neighbors].xxh3 for number in ends]
    files = ScratchFiles(f"{origin} {events.times and manifest.files[events.times].xxh3}")
    with staged_edges(graph, _joined(graph, ends)) as staged:
        for is_turned, entry in enumerate(entries):
            _write(graph, manifest, entry, staged, bool(is_turned), bool(events.times), files)
    others = [one for one in manifest.edge_types if table not in (*one.source_types, *one.target_types)]
    manifest.edge_types = others + entries
    manifest.files |= files.described
    view = view_of(graph, manifest, files.columns, NEARLY_ALL_MEMORY)
    view.kept_alive.append(graph)
    return view


def _joined(graph: Graph, ends: tuple[int, int]) -> Iterator[EdgeChunk]:
    """A row that lacks either reference is no link."""
    second = Adjacency(graph, [ends[1]])
    for chunk in graph.edges(ends[0], only=()):
        rows, firsts = np.unique(chunk.sources, return_index=True)
        offsets, targets = second.lists(rows)
        places = np.repeat(firsts, np.diff(offsets))
        times = times_of_vertices(graph.files, graph.manifest, chunk.sources[places])
        yield EdgeChunk(chunk.targets[places], targets, None, {EDGE_TIME: times[:, None]})


def _write(
    graph: Graph,
    manifest: Manifest,
    entry: EdgeType,
    staged: StagedEdges,
    is_turned: bool,
    has_times: bool,
    files: ScratchFiles,
) -> None:
    def new_column(role: str, dtype: str) -> ScratchColumn:
        return ScratchColumn(graph.scratch, dtype, 1)

    csr, times = CsrWriter(new_column, graph.num_vertices, weighted=False), new_column("times", "int64")
    for chunk in staged.ordered(is_turned, by_time=False):
        csr.append(chunk)
        times.append(chunk.times)
    csr.finish(entry, files.add)
    if has_times:
        entry.fields, entry.dated_by = {EDGE_TIME: Feature(files.add(times))}, [EDGE_TIME]
    manifest.files |= files.described
    entry.timeline = write_timeline(graph.files, manifest, entry, new_column, files.add)

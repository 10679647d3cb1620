"""Views that have some relations turned round too, just as `import --with_reverse` would have stored them."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from tfcurva.notices import notice
from tfcurva.store.edge_writer import CsrWriter, EdgeChunk
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import EdgeType, Feature, Manifest
from tfcurva.store.timelines import write_timeline
from tfcurva.store.variants import variant_of
from tfcurva.store.views import ScratchColumn, ScratchFiles, append_by_name

_PREFIX = "rev_"
# Every job sorts the edges again, which up to this size takes seconds. It is no share of `memory`, so that no model
# depends on that.
_MOST_BYTES = 256 << 20
_SORTING_SHARE, _LEAST_SORTING_BYTES, _COPIES_IN_SORT = 0.25, 8 << 20, 4
_BUCKETS = 1 << 16


def reverse_name(name: str) -> str:
    """`item:rev_buys:user` for `user:buys:item`."""
    parts = name.split(":")
    return f"{parts[2]}:{_PREFIX}{parts[1]}:{parts[0]}" if len(parts) == 3 else _PREFIX + name


def is_quick_to_turn(graph: Graph, numbers: Sequence[int]) -> bool:
    entries = [graph.manifest.edge_types[number] for number in numbers]
    return sum(entry.count * _edge_bytes(graph.manifest, entry) for entry in entries) <= _MOST_BYTES


def with_relations(graph: Graph, names: Sequence[str]) -> Graph:
    """The graph with those of a model's relations that it lacks, if they are the reverses of others of them."""
    lacking = set(names) - set(graph.edge_types)
    numbers = [place for place, name in enumerate(graph.edge_types) if name in names and reverse_name(name) in lacking]
    if not numbers or graph.manifest.pairs:  # Pairs would not be hidden in a reverse that comes after them.
        return graph
    if not is_quick_to_turn(graph, numbers):
        notice(
            f"The model draws along the reverses of {', '.join(graph.edge_types[number] for number in numbers)}, which "
            f"{graph.path} lacks, so each job first sorts those edges. Import it with --with_reverse to spare that."
        )
    return with_turned(graph, numbers)


def with_turned(graph: Graph, numbers: Sequence[int]) -> Graph:
    """The reverses of these relations come after all the others."""
    manifest = graph.manifest.without_means()  # They cover the edges of one direction alone.
    files = ScratchFiles(f"{manifest.fingerprint()} turned {list(numbers)}")
    for number in numbers:
        manifest.edge_types.append(_turned(graph, number, manifest, files))
        manifest.edge_types[number].reverse = manifest.edge_types[-1].name
    return variant_of(graph, manifest, files)


def _turned(graph: Graph, number: int, manifest: Manifest, files: ScratchFiles) -> EdgeType:
    def new_column(role: str, dtype: str) -> ScratchColumn:
        return ScratchColumn(graph.scratch, dtype, 1)

    def rewritten(features: dict[str, Feature]) -> dict[str, Feature]:
        written = (name for name in features if name in columns)
        return {name: dataclasses.replace(features[name], values=files.add(columns[name])) for name in written}

    given = manifest.edge_types[number]
    csr = CsrWriter(new_column, graph.num_vertices, bool(given.weights))
    columns: dict[str, ScratchColumn] = {}
    for chunk in _sorted_by_target(graph, number):
        csr.append(dataclasses.replace(chunk, sources=chunk.targets, targets=chunk.sources))
        append_by_name(columns, chunk.features, graph.scratch)
    entry = dataclasses.replace(
        given,
        name=reverse_name(given.name),
        reverse=given.name,
        source_types=given.target_types,
        target_types=given.source_types,
        features=rewritten(given.features),
        fields=rewritten(given.fields),
        non_edges=None,
    )
    csr.finish(entry, files.add)
    manifest.files |= files.described
    entry.timeline = write_timeline(graph.files, manifest, entry, new_column, files.add)
    return entry


def _sorted_by_target(graph: Graph, number: int) -> Iterator[EdgeChunk]:
    """Makes one pass over the edges for each range of targets whose edges fit in a share of `memory`."""
    room = max(int(graph.memory * _SORTING_SHARE), _LEAST_SORTING_BYTES)
    most_edges = max(room // _COPIES_IN_SORT // _edge_bytes(graph.manifest, graph.manifest.edge_types[number]), 1)
    width, counts = graph.num_vertices // _BUCKETS + 1, np.zeros(_BUCKETS, np.int64)
    for chunk in graph.edges(number, only=()):
        counts += np.bincount(chunk.targets // width, minlength=_BUCKETS)
    pass_of_bucket = (np.cumsum(counts) - counts) // most_edges
    for turn in np.unique(pass_of_bucket[counts > 0]):
        parts = (chunk.where(pass_of_bucket[chunk.targets // width] == turn) for chunk in graph.edges(number))
        edges = EdgeChunk.joined(list(parts))
        yield edges.at(np.argsort(edges.targets, kind="stable"))


def _edge_bytes(manifest: Manifest, entry: EdgeType) -> int:
    return 16 + 4 * bool(entry.weights) + sum(4 * manifest.files[one.values].width for one in entry.stored.values())

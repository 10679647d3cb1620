"""`Events`: a store's timed rows or edges that belong to the vertices of one type, read back as a table."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfcurva.batching.lookups import Adjacency
from tfcurva.columns.encodings import SECONDS_PER_DAY
from tfcurva.errors import InputError
from tfcurva.prepare.labelling.question import Question
from tfcurva.prepare.tables.number_roles import LARGEST_EXACT_INTEGER
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.graph import Graph
from tfcurva.store.key_arrays import key_array
from tfcurva.store.manifest import (
    CATEGORIES,
    EDGE_LABEL,
    EDGE_TIME,
    MISSING_FLAGS,
    NO_CATEGORY,
    NO_TIME,
    Owner,
    RawColumn,
)
from tfcurva.store.timelines import times_of_vertices
from tfcurva.store.times import as_datetimes

OWNER, TIME = "#owner", EDGE_TIME


class Link(NamedTuple):
    """The column `via` of the table `name`, which is one end of a relation."""

    name: str
    via: str
    relation: int
    is_source: bool
    are_edges: bool


def links_to(graph: Graph, vertex_type: str) -> list[Link]:
    """Of all tables with times."""
    links, manifest = [], graph.manifest
    timed = [entry.name for entry in manifest.vertex_types if entry.times]
    for number, relation in enumerate(graph.schema.relations):
        if relation.reverse in graph.edge_types[:number]:
            continue
        if relation.has_own_times:
            ends = _end_columns(graph, relation.name)
            ends = ends[::-1] if manifest.history[0].get("reverse") else ends
            sides = zip(ends, (relation.sources, relation.targets), (True, False), strict=True)
            own = [
                Link(relation.short_name, end, number, side, True) for end, types, side in sides if vertex_type in types
            ]
            links += own[:1] if relation.reverse == relation.name else own  # It is stored from both ends.
        elif relation.targets == (vertex_type,) and len(relation.sources) == 1 and relation.sources[0] in timed:
            links.append(Link(relation.sources[0], relation.short_name, number, False, False))
    return links


class Events:
    """`link` says whose they are.

    Attributes:
        table: The store's entry for them.
        columns: Those of their table, by name.
    """

    def __init__(self, graph: Graph, vertex_type: str, link: Link) -> None:
        self._graph, self.link = graph, link
        (number,) = graph.schema.vertex_type_numbers(vertex_type)
        self._owners = graph.manifest.positions[number]
        relation = graph.manifest.edge_types[link.relation]
        self.table: Owner = (
            relation if link.are_edges else graph.manifest.vertex_types[graph.vertex_types.index(link.name)]
        )
        self.columns = {column.name: column for column in self.table.columns}
        self._references: dict[str, int] = {}
        if link.are_edges:
            ends = _end_columns(graph, relation.name)
            self._other_end = next((end for end in ends if end != link.via), None)
        else:
            for other, one in enumerate(graph.schema.relations):
                if one.sources == (link.name,) and one.reverse not in graph.edge_types[:other]:
                    self._references.setdefault(one.short_name, other)

    @staticmethod
    def find(graph: Graph, vertex_type: str, name: str | None, via: str | None) -> "Events":
        links = links_to(graph, vertex_type)
        tables = list(dict.fromkeys(link.name for link in links))
        if not tables:
            raise InputError(f"No table of {graph.path} has times and refers to {vertex_type}, so there are no events.")
        if name not in tables and (name is not None or len(tables) > 1):
            raise InputError(
                f"--events must name a table that has times and refers to {vertex_type}, but is {name}. There are: "
                f"{', '.join(tables)}."
            )
        links = [link for link in links if name in (None, link.name)]
        if len(chosen := [link for link in links if via in (None, link.via)]) != 1:
            columns = " and ".join(link.via for link in links)
            raise InputError(f"{links[0].name} refers to {vertex_type} by {columns}. Name one as --via.")
        return Events(graph, vertex_type, chosen[0])

    def batches(self, names: Sequence[str] = ()) -> Iterator[pa.RecordBatch]:
        """Those with a time. `OWNER` is a row of the vertex type, and a category is its hash."""
        graph, link = self._graph, self.link
        for chunk in graph.edges(link.relation, only=None if names else [TIME]):
            times = chunk.times if link.are_edges else times_of_vertices(graph.files, graph.manifest, chunk.sources)
            owners = (chunk.sources if link.is_source else chunk.targets) - self._owners.start
            is_kept = (times != NO_TIME) & (owners >= 0) & (owners < len(self._owners))
            chunk, columns = chunk.where(is_kept), {OWNER: owners[is_kept], TIME: times[is_kept]}
            if len(chunk.sources):
                yield pa.record_batch(columns | {name: self._values(name, chunk, columns[TIME]) for name in names})

    def is_hashed(self, name: str) -> bool:
        return self.columns[name].field == CATEGORIES

    def check(self, name: str) -> None:
        """Raises unless the store can give back a column's values."""
        column, files = self.columns[name], self._graph.manifest.files
        if self._is_key(name) or self._is_time(name) or self._is_weight(name) or self._is_number_label(name):
            return
        cause = None
        if column.field is None or column.role in ("text", "list") or (column.role != "date" and column.width > 1):
            cause = f"keeps no single value of it, since its role is {column.role}"
        elif files[self.table.stored[column.field].values].dtype not in ("float32", "int64"):
            cause = "has rounded its values. Import it with --dtype=float32"
        elif column.role in ("key", "code", "side") and (column.high or 0) > LARGEST_EXACT_INTEGER:
            cause = f"keeps only 7 of its digits. Import it with --roles={name}=category"
        if cause:
            raise InputError(f"--label reads the column {name!r} of {self.link.name}, but the store {cause}.")

    def _is_key(self, name: str) -> bool:
        if self.link.are_edges:
            return name in (self.link.via, self._other_end)
        own = self._graph.manifest.history[0].get("id_columns", {}).get(self.link.name, ())
        return name in (*self._references, *own)

    def _is_time(self, name: str) -> bool:
        return name == next((one.name for one in self.table.columns if one.role == "time"), None)

    def _is_weight(self, name: str) -> bool:
        return self.link.are_edges and self.columns[name].role == "weight"

    def _is_number_label(self, name: str) -> bool:
        label = self._graph.manifest.edge_label
        return self.link.are_edges and self.columns[name].role == "label" and label is not None and label.width == 1

    def _values(self, name: str, chunk: EdgeChunk, times: np.ndarray) -> Any:
        if self._is_key(name):
            return self._keys(name, chunk)
        if self._is_time(name):
            return as_datetimes(times)
        if self._is_weight(name):
            return np.ones(len(times), np.float32) if chunk.weights is None else chunk.weights
        if self._is_number_label(name):
            return pa.array(chunk.features[EDGE_LABEL][:, 0], from_pandas=True)
        column = self.columns[name]
        values = self._field(str(column.field), chunk)[:, column.start]
        is_missing = values == NO_CATEGORY if self.is_hashed(name) else self._flags(column, chunk)
        if column.role == "date":
            values = (values.astype(np.float64) * SECONDS_PER_DAY).round().astype("datetime64[s]")
        return pa.array(values, mask=is_missing)

    def _flags(self, column: RawColumn, chunk: EdgeChunk) -> np.ndarray | None:
        return None if column.flag is None else self._field(MISSING_FLAGS, chunk)[:, column.flag] > 0

    def _field(self, name: str, chunk: EdgeChunk) -> np.ndarray:
        graph = self._graph
        return chunk.features[name] if self.link.are_edges else graph.read_field(graph.ids_at(chunk.sources), name)

    def _keys(self, name: str, chunk: EdgeChunk) -> pa.Array:
        graph, places = self._graph, None
        if name in self._references:
            offsets, positions = Adjacency(graph, [self._references[name]]).lists(chunk.sources)
            places = pa.array(offsets[:-1], mask=np.diff(offsets) == 0)
            types = graph.schema.relations[self._references[name]].targets
        else:
            is_source = not self.link.are_edges or self.link.is_source == (name == self.link.via)
            relation = graph.schema.relations[self.link.relation]
            positions, types = (chunk.sources, relation.sources) if is_source else (chunk.targets, relation.targets)
        keys = key_array(graph, graph.ids_at(positions), types)
        return keys if places is None else keys.take(places)


def active_ids(graph: Graph, question: Question, time: int) -> np.ndarray:
    """The ids that a question with `active` asks about at a time."""
    (number,) = graph.schema.vertex_type_numbers(question.vertex_type)
    is_active = np.zeros(graph.manifest.vertex_types[number].count, bool)
    for batch in Events.find(graph, question.vertex_type, question.events, question.via).batches():
        times = batch[TIME].to_numpy()
        is_active[batch[OWNER].to_numpy()[(times >= time - (question.active or 0)) & (times < time)]] = True
    return graph.key_maps[number].ids.at(np.flatnonzero(is_active))


def _end_columns(graph: Graph, relation: str) -> list[str]:
    """The names that a relation's two ends had in its table."""
    return graph.manifest.history[0].get("end_columns", {}).get(relation, ["src", "dst"])

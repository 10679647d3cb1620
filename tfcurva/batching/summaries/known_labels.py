"""`KnownLabels`: the training labels that summaries are of. They go by the users' own keys, and so suit any store."""

import dataclasses
import functools
import json
import secrets
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from tfcurva.errors import InputError
from tfcurva.store.edge_writer import CsrWriter, EdgeChunk
from tfcurva.store.graph import Graph
from tfcurva.store.keys import ABSENT
from tfcurva.store.manifest import LABEL, EdgeType, Feature, Label, Timeline, VertexType
from tfcurva.store.views import ScratchColumn, ScratchFiles, row_numbers, view_of

LABELS_FILE = "kept_labels.parquet"
MOST_LABEL_PLACES = 64
_MOST_SHARE_OF_MEMORY, _BYTES_FOR_READS = 0.125, 1 << 20


class PlacedLabels(NamedTuple):
    """The labels on one store.

    Attributes:
        graph: Has them as a field of its vertices or, with times or of pairs, as a relation for each end.
        positions: The vertices that have one in that field, ascending.
    """

    graph: Graph
    positions: np.ndarray


class KnownLabels:
    """A table with each end's type, row and key, any `time`, and the `label`: a class's number, or a list of values."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self._facts = json.loads(table.schema.metadata[b"facts"])
        self.label = Label(**self._facts["label"])
        self.are_classes, self.width = self.label.task == "multiclass", table["label"].type.list_size
        self.has_times, self.of_pairs = "time" in table.column_names, "key_1" in table.column_names

    @staticmethod
    def of(view: Graph, positions: np.ndarray, times: np.ndarray | None, values: np.ndarray) -> "KnownLabels":
        """`positions` is `[count, ends]`. A missing one among several values counts as their mean."""
        firsts = np.array([owner.first for owner in view.schema.vertex_types])
        columns = {} if times is None else {"time": pa.array(times)}
        for end, own in enumerate(positions.T):
            types, (distinct, places) = np.searchsorted(firsts, own, "right") - 1, np.unique(own, return_inverse=True)
            keys = view.keys(view.ids_at(distinct))
            columns[f"type_{end}"], columns[f"row_{end}"] = pa.array(types.astype(np.uint8)), own - firsts[types]
            columns[f"key_{end}"] = pa.array(map(str, keys) if keys.dtype == object else keys).take(places)
        values = values[:, :MOST_LABEL_PLACES].astype(np.float32)
        means = np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0).clip(1)
        filled = np.where(np.isnan(values), means, values).astype(np.float32)
        columns["label"] = pa.FixedSizeListArray.from_arrays(filled.reshape(-1), values.shape[1])
        facts = {
            "label": vars(view.manifest.label),
            "types": [[name, view.keys_identity(number)] for number, name in enumerate(view.vertex_types)],
        }
        return KnownLabels(pa.table(columns, metadata={"facts": json.dumps(facts)}))

    @staticmethod
    def read(file: Path) -> "KnownLabels":
        try:
            with file.open("rb") as stream:
                return KnownLabels(pyarrow.parquet.read_table(stream))
        except (OSError, pa.ArrowException):
            raise InputError(
                f"{file} is missing or damaged, and has labels that the model takes. Put it back."
            ) from None

    def write(self, file: Path) -> None:
        with file.open("wb") as stream:
            pyarrow.parquet.write_table(self._table, stream)

    def types(self, end: int) -> set[str]:
        return {self._facts["types"][place][0] for place in self._table[f"type_{end}"].unique().to_pylist()}

    @functools.cached_property
    def telling_classes(self) -> list[int]:
        """The commonest. Of two, one tells the other."""
        classes, counts = np.unique(self._values().astype(np.int64), return_counts=True)
        commonest = np.sort(classes[np.argsort(-counts, kind="stable")[:MOST_LABEL_PLACES]]).tolist()
        return commonest[1:] if len(commonest) == 2 else commonest

    def on(self, graph: Graph, horizon: int | None, shows_none: bool = False) -> PlacedLabels:
        """Without those of vertices that the graph lacks."""
        ends = np.stack([self._positions(graph, end) for end in range(1 + self.of_pairs)], axis=1)
        kept = np.flatnonzero((ends != ABSENT).all(axis=1) & (not shows_none))
        ends, values, files = ends[kept], self._values()[kept], ScratchFiles(secrets.token_hex())
        vertices, relations = VertexType("vertex", graph.num_vertices, 0, graph.num_vertices - 1), []
        positions = np.empty(0, np.int64)
        if self.has_times or self.of_pairs:
            # A label whose horizon ends just at a seed's time is known, but one of that very time is not.
            times = self._table["time"].to_numpy()[kept] + max((horizon or 0) - 1, 0) if self.has_times else None
            ways = [ends, ends[:, ::-1]][: ends.shape[1]]
            relations = [_as_relation(graph, way, times, values, files) for way in ways]
        else:
            positions, firsts = np.unique(ends[:, 0], return_index=True)
            rows = np.concatenate([np.full((1, self.width), np.nan, np.float32), values[firsts]])
            numbers = row_numbers(graph.scratch, range(graph.num_vertices), positions)
            vertices.features[LABEL] = Feature(_written(graph, rows, files), files.add(numbers))
        parts = {"vertex_types": [vertices], "edge_types": relations, "files": files.described}
        manifest = dataclasses.replace(graph.manifest, label=None, seeds=None, **parts)  # type: ignore[arg-type]
        size = 2 * sum(column.size for column in files.described.values()) + _BYTES_FOR_READS
        return PlacedLabels(
            view_of(graph, manifest, files.columns, min(size / graph.memory, _MOST_SHARE_OF_MEMORY)), positions
        )

    def _values(self) -> np.ndarray:
        return self._table["label"].combine_chunks().flatten().to_numpy().reshape(-1, self.width)

    def _positions(self, graph: Graph, end: int) -> np.ndarray:
        types, rows = (self._table[f"{part}_{end}"].to_numpy() for part in ("type", "row"))
        positions, known = np.full(len(types), ABSENT), self._facts["types"]
        for place in np.unique(types).tolist():
            (name, identity), here = known[place], np.flatnonzero(types == place)
            is_alone = len(known) == len(graph.vertex_types) == 1
            number = 0 if is_alone else graph.schema.vertex_type_numbers(name)[0]
            found = rows[here]
            if identity != graph.keys_identity(number):
                _, firsts, places = np.unique(found, return_index=True, return_inverse=True)
                keys = self._table[f"key_{end}"].take(here[firsts]).to_numpy()
                found = graph.key_maps[number].keys.find(keys)[places]
            positions[here] = np.where(found == ABSENT, ABSENT, graph.schema.vertex_types[number].first + found)
        return positions


def _as_relation(
    graph: Graph, ends: np.ndarray, times: np.ndarray | None, values: np.ndarray, files: ScratchFiles
) -> EdgeType:
    """With times, nothing looks at the far ends, so each list can lie in the order of time."""
    sources, targets = ends[:, 0], ends[:, -1] if times is None else ends[:, 0]
    order = np.lexsort((targets if times is None else times, sources))
    csr = CsrWriter(lambda _, dtype: ScratchColumn(graph.scratch, dtype, 1), graph.num_vertices, weighted=False)
    if len(order):
        csr.append(EdgeChunk(sources[order], targets[order]))
    relation = EdgeType(LABEL, 0, 0, 0, "", "", fields={LABEL: Feature(_written(graph, values[order], files))})
    csr.finish(relation, files.add)
    if times is not None:
        relation.timeline = Timeline(_written(graph, times[order, None], files), relation.neighbors, False, False)
    return relation


def _written(graph: Graph, rows: np.ndarray, files: ScratchFiles) -> str:
    column = ScratchColumn(graph.scratch, rows.dtype.name, rows.shape[1])
    column.append(rows)
    return files.add(column)

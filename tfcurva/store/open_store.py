"""A store that the core has open, read by positions and fields. `Graph` adds what users ask by their own keys."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from tfcurva.errors import InputError
from tfcurva.kernels import _engine
from tfcurva.store.columns import map_values, read_rows
from tfcurva.store.description import describe_graph
from tfcurva.store.keys import ABSENT, KeyMap
from tfcurva.store.manifest import Manifest
from tfcurva.store.schema import Schema

_SEEDS_AT_ONCE = 1 << 18


class OpenStore:
    """The package's interface to a store. The manual shows none of it, so it may change from release to release.

    Attributes:
        description: What an op carries to find this store in the core, or to open it in another process.
        native: The core's graph.
    """

    def __init__(self, path: Path, manifest: Manifest, **settings: Any) -> None:
        self.path, self.manifest, self.settings = path, manifest, settings
        self.schema = Schema(path, manifest)
        self.size = sum(column.size for column in manifest.files.values())
        # Mapped now, so that they stay this store's if another takes its path.
        self.key_maps = [KeyMap(path, manifest, entry) for entry in manifest.vertex_types]
        split_files = [file for entry in manifest.vertex_types for file in entry.splits.values()]
        self._split_ids = {file: map_values(path / file, manifest.files[file]) for file in split_files}
        self.description = describe_graph(path, manifest, **settings)
        self.native = _engine.Graph(self.description)  # Last, because it checks that the path still holds this store.
        self.kept_alive: list[Any] = []  # What a view of a store needs for as long as it is open.
        self.spare_memory = 0  # What it leaves of the memory that the user gave, for embedding tables.
        self.base: Any = None  # The graph that it is a view of.

    def split_parts(self, name: str) -> list[np.ndarray]:
        """The mapped ids of a split, for each vertex type that has it."""
        self.check_split(name)
        if self.manifest.seeds:
            rows = "pairs" if self.manifest.pairs else "rows of labels"
            raise InputError(f"The splits of this graph are of {rows}, not of vertices. `batches` gives them.")
        return [self._split_ids[entry.splits[name]] for entry in self.manifest.vertex_types if name in entry.splits]

    def sources_of(self, relation: int, edges: np.ndarray) -> np.ndarray:
        """The positions of the vertices that these edges of a relation leave."""
        entry = self.manifest.edge_types[relation]
        offsets = map_values(self.path / entry.offsets, self.manifest.files[entry.offsets])
        return entry.first_source + np.searchsorted(offsets, edges.astype(offsets.dtype), "right") - 1

    def column_names(self, vertex_type: str, feature: str) -> list[str]:
        """In lower case, for a feature that came from a table."""
        columns = [one for entry in self.manifest.vertex_types if entry.name == vertex_type for one in entry.columns]
        return [one.name.lower() for one in sorted(columns, key=lambda one: one.start) if one.field == feature]

    def keys_identity(self, type_number: int) -> str:
        """The same for types that have the same vertices, by their users' keys, in the same order."""
        entry = self.manifest.vertex_types[type_number]
        files = [entry.keys, entry.key_offsets] if entry.keys or entry.first_key is not None else [entry.ids]
        checksums = [self.manifest.files[file].xxh3 for file in files if file]
        first = entry.first_id if entry.first_key is None else entry.first_key
        return xxhash.xxh3_64_hexdigest(json.dumps([entry.count, checksums or first]).encode())

    def ids_at(self, positions: np.ndarray) -> np.ndarray:
        ids = np.empty(len(positions), np.int64)
        for key_map, entry in zip(self.key_maps, self.schema.vertex_types, strict=True):
            here = (positions >= entry.first) & (positions < entry.first + entry.count)
            ids[here] = key_map.ids.at(positions[here].astype(np.int64) - entry.first)
        return ids

    def positions_of(self, ids: np.ndarray) -> np.ndarray:
        positions = np.empty(len(ids), np.int64)
        for key_map, entry in zip(self.key_maps, self.schema.vertex_types, strict=True):
            rows = key_map.ids.find(ids)
            positions[rows != ABSENT] = entry.first + rows[rows != ABSENT]
        return positions

    def read_file(self, file: str, start: int, stop: int) -> np.ndarray:
        return read_rows(self.path / file, self.manifest.files[file], start, stop)

    def seed_chunks(self, split: str, file: str) -> Iterator[np.ndarray]:
        """The rows of one column of the table of seeds, for one split."""
        self.check_split(split)
        first, count = self.manifest.seeds.splits[split]  # type: ignore[union-attr]
        for start in range(first, first + count, _SEEDS_AT_ONCE):
            yield self.read_file(file, start, min(start + _SEEDS_AT_ONCE, first + count))

    def types_of(self, ids: np.ndarray) -> np.ndarray:
        return np.argmax([key_map.ids.find(ids) != ABSENT for key_map in self.key_maps], axis=0).astype(np.uint8)

    def read_field(self, ids: np.ndarray, name: str) -> np.ndarray:
        """`(len(ids), width)` in the order asked: float32, or int64 for a field of integers."""
        integers = all(field.holds_integers for field in self.schema.vertex_fields(name))
        return self.native.read_feature(ids, name, self.schema.vertex_field_width(name), integers)

    def check_split(self, name: str) -> None:
        splits = self.manifest.split_sizes()
        if name not in splits:
            raise InputError(f"Unknown split {name!r}. {self.path} has: {', '.join(splits) or 'none'}.")

"""A store that the core has open, read by positions and fields. `Graph` adds what users ask by their own keys."""

import functools
import json
import uuid
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import xxhash

from tfcurva.errors import InputError
from tfcurva.kernels import _engine
from tfcurva.store.columns import map_values, read_rows, stretches
from tfcurva.store.description import describe_graph
from tfcurva.store.edge_reader import read_edges
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.held_files import HeldFiles
from tfcurva.store.keys import ABSENT, KeyMap
from tfcurva.store.manifest import Manifest
from tfcurva.store.memory import memory_bytes
from tfcurva.store.schema import Schema

_SEEDS_AT_ONCE = 1 << 18


class OpenStore:
    """The package's interface to a store. The manual shows none of it, so it may change from release to release.

    Attributes:
        description: What an op carries to find this store in the core, or to open it in another process.
        native: The core's graph.
        files: Every read goes through these. `path` only names the store, which may since have been replaced.
    """

    def __init__(self, path: Path, manifest: Manifest, memory: int, plan: str, scratch: Path, **settings: Any) -> None:
        self.path, self.manifest, self.schema = path, manifest, Schema(path, manifest)
        self.memory, self.plan, self.scratch, self._settings = memory, plan, scratch, settings
        self.size = sum(column.size for column in manifest.files.values())
        self.description = describe_graph(path, manifest, memory=memory, **settings)
        self.native = _engine.Graph(self.description)
        self.files = HeldFiles(path, self.native)
        self.kept_alive: list[Any] = []  # What a view of a store needs for as long as it is open.
        self.spare_memory = 0  # What it leaves of the memory that the user gave, for embedding tables.
        self.base: Any = None  # The graph that it is a view of.
        self.ignores_times = False  # Whether what cannot heed times may draw around seeds that have them.

    def opened_with(self, manifest: Manifest, memory: int, **settings: Any) -> Self:
        """A graph on the same files, as another manifest describes them."""
        graph = type(self)(self.path, manifest, memory, self.plan, self.scratch, **(self._settings | settings))
        graph.ignores_times = self.ignores_times
        return graph

    def reopened(self, memory: str | int | None = None) -> Self:
        """The same store, with readers and a cache of its own. By default it has as much `memory` as this one."""
        budget = self.memory if memory is None else memory_bytes(memory)
        graph = self.opened_with(self.manifest, budget, owner=uuid.uuid4().hex)
        graph.base, graph.kept_alive = self.base, list(self.kept_alive)
        return graph

    @functools.cached_property
    def key_maps(self) -> list[KeyMap]:
        return [KeyMap(self.files, self.manifest, entry) for entry in self.manifest.vertex_types]

    def split_parts(self, name: str) -> list[np.ndarray]:
        """The mapped ids of a split, for each vertex type that has it."""
        self.check_split(name)
        if self.manifest.seeds:
            rows = "pairs" if self.manifest.pairs else "rows of labels"
            raise InputError(f"The splits of this graph are of {rows}, not of vertices. `batches` gives them.")
        return [self._mapped(entry.splits[name]) for entry in self.manifest.vertex_types if name in entry.splits]

    def edges(self, relation: int, only: Collection[str] | None = None) -> Iterator[EdgeChunk]:
        """A relation's edges in their stored order. `only` is as for `read_edges`."""
        return read_edges(self.files, self.manifest, self.manifest.edge_types[relation], only=only)

    def sources_of(self, relation: int, edges: np.ndarray) -> np.ndarray:
        """The positions of the vertices that these edges of a relation leave."""
        entry = self.manifest.edge_types[relation]
        offsets = self._mapped(entry.offsets)
        return entry.first_source + np.searchsorted(offsets, edges.astype(offsets.dtype), "right") - 1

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
        return read_rows(self.files / file, self.files.with_held_head(self.manifest.files[file]), start, stop)

    def seed_chunks(self, split: str, file: str) -> Iterator[np.ndarray]:
        """The rows of one column of the table of seeds, for one split."""
        self.check_split(split)
        first, count = self.manifest.seeds.splits[split]  # type: ignore[union-attr]
        for start, stop in stretches(first, first + count, _SEEDS_AT_ONCE):
            yield self.read_file(file, start, stop)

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

    def _mapped(self, file: str) -> np.ndarray:
        return map_values(self.files / file, self.manifest.files[file])

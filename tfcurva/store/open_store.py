"""A store that the core has open: what the rest of the package uses of a `Graph`."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.errors import InputError
from tfcurva.kernels import _engine
from tfcurva.store.description import describe_graph
from tfcurva.store.keys import ABSENT, KeyMap
from tfcurva.store.manifest import Manifest
from tfcurva.store.schema import Schema


class OpenStore:
    """It is not public, so it can change from release to release, which a `Graph` cannot.

    Attributes:
        description: What an op carries to find this store in the core, or to open it in another process.
        native: The core's graph.
    """

    def __init__(self, path: Path, manifest: Manifest, **settings: Any) -> None:
        self.path, self.manifest, self.settings = path, manifest, settings
        self.schema = Schema(path, manifest)
        self.description = describe_graph(path, manifest, **settings)
        self.native = _engine.Graph(self.description)

    @cached_property
    def key_maps(self) -> list[KeyMap]:
        return [KeyMap(self.path, self.manifest, entry) for entry in self.manifest.vertex_types]

    def ids_at(self, positions: np.ndarray) -> np.ndarray:
        ids = np.empty(len(positions), np.int64)
        for key_map, entry in zip(self.key_maps, self.schema.vertex_types, strict=True):
            here = (positions >= entry.first) & (positions < entry.first + entry.count)
            ids[here] = key_map.ids.at(positions[here].astype(np.int64) - entry.first)
        return ids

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

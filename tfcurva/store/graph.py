"""An open store, and the default one that `graph=` falls back on."""

import gc
import json
import os
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.errors import InputError, StoreError
from tfcurva.store.keys import ABSENT, as_keys
from tfcurva.store.manifest import LABEL, MANIFEST_NAME, Manifest, read_manifest
from tfcurva.store.memory import memory_bytes
from tfcurva.store.open_store import OpenStore
from tfcurva.store.schema import TypeNames

DEFAULT_Q_DEPTH = 128
_PLANS = ("auto", "direct", "sweep")


class Graph(OpenStore):
    """A store that is open for sampling. `open_graph` returns one; it closes when nothing refers to it.

    Attributes:
        path: The store's directory.
        memory: The most bytes that the engine holds for this graph.
        plan, scratch: As `open_graph` set them.
        num_vertices, num_edges: Edges count as stored, so an undirected one counts twice.
        vertex_types, edge_types: Names. A type's number is its position.
        features: Each vertex feature's width, by name. The label is not among them.
        splits: Each split's size, by name.
        num_classes: The `label_dim` that suits the label, or None if there is no label.
    """

    def __init__(self, path: Path, manifest: Manifest, memory: int, plan: str, scratch: Path, **settings: Any) -> None:
        super().__init__(path, manifest, memory, plan, scratch, **settings)
        self.num_vertices, self.num_edges = manifest.num_vertices, manifest.num_edges
        self.vertex_types = [vertex_type.name for vertex_type in manifest.vertex_types]
        self.edge_types = [edge_type.name for edge_type in manifest.edge_types]
        self.features = manifest.feature_widths(manifest.vertex_types)
        self.features.pop(LABEL, None)
        self.splits = manifest.split_sizes()
        self.num_classes = manifest.label.width if manifest.label else None

    def __repr__(self) -> str:
        return f"<tfcurva.Graph {self.path}: {self.num_vertices:,} vertices, {self.num_edges:,} edges>"

    @property
    def reader(self) -> str:
        """The reader in use: `io_uring` or `pread`."""
        return self.native.reader()

    def split(self, name: str) -> np.ndarray:
        """The int64 ids of the vertices in a named split."""
        return np.concatenate(self.split_parts(name))

    def ids(self, keys: Sequence[Any] | np.ndarray, type: TypeNames | None = None) -> np.ndarray:
        """The int64 ids of the vertices with these keys of yours. Give `type` where two types share a key."""
        keys = as_keys(keys)
        flat = keys.reshape(-1)
        ids, found = np.zeros(len(flat), np.int64), np.zeros(len(flat), bool)
        for number in range(len(self.vertex_types)) if type is None else self.schema.vertex_type_numbers(type):
            key_map = self.key_maps[number]
            rows = key_map.keys.find(flat)
            here = rows != ABSENT
            if (twice := here & found).any():
                raise InputError(f"Several vertex types have the key {flat[twice].tolist()[0]!r}. Pass `type=`.")
            ids[here] = key_map.ids.at(rows[here])
            found |= here
        if not found.all():
            of_type = "" if type is None else f" of type {' or '.join(map(repr, np.ravel(type).tolist()))}"
            raise InputError(f"{self.path} has no vertex{of_type} with the key {flat[~found].tolist()[0]!r}.")
        return ids.reshape(keys.shape)

    def keys(self, ids: Sequence[int] | np.ndarray) -> np.ndarray:
        """Your own keys for these ids: int64 if every type's keys are integers, and otherwise objects."""
        ids = as_ids(ids)
        flat = ids.reshape(-1)
        has_text = any(entry.key_offsets for entry in self.manifest.vertex_types)
        keys, found = np.zeros(len(flat), object if has_text else np.int64), np.zeros(len(flat), bool)
        for key_map in self.key_maps:
            rows = key_map.ids.find(flat)
            here = rows != ABSENT
            keys[here] = key_map.keys.at(rows[here])
            found |= here
        if not found.all():
            raise InputError(f"Unknown vertex id {flat[~found][0]}: {self.path} has no such vertex.")
        return keys.reshape(ids.shape)

    def stats(self) -> dict[str, float]:
        """Totals since the graph was opened, over every op, pipeline and engine that uses it."""
        counters = self.native.counters()
        for name in [name for name in counters if name.endswith("_nanoseconds")]:
            counters[name.replace("nanoseconds", "seconds")] = counters.pop(name) / 1e9
        counters["cache_hit_rate"] = counters["feature_rows_cached"] / max(counters["feature_rows"], 1)
        return counters


_latest_opened: "weakref.WeakValueDictionary[tuple, Graph]" = weakref.WeakValueDictionary()
_default_graph: Graph | None = None


def open_graph(
    path: str | os.PathLike,
    memory: str | int | None = None,
    *,
    plan: str = "auto",
    scratch: str | os.PathLike | None = None,
    reader: str = "auto",
    q_depth: int = DEFAULT_Q_DEPTH,
    ignore_times: bool = False,
) -> Graph:
    """Opens a store.

    Args:
        path: The store's directory.
        memory: The most that the engine may hold, such as `"2GiB"`. A store that fits is loaded on first use.
            By default, the budget of this store if it is open already, or else half of the free memory.
        plan: How pipelines read: `direct`, `sweep`, or `auto` for whichever moves less.
        scratch: Where the sweep spills. By default beside the store or, if that is read-only, in the
            temporary directory.
        reader: `io_uring`, `pread`, or `auto` for the first where the system allows it.
        q_depth: The most reads in flight on each ring.
        ignore_times: Lets Galileo's transforms and the graph ops show a vertex that has a time its later edges too.
            `batches` and the jobs heed times all the same.
    """
    graph = open_for_job(path, memory, plan=plan, scratch=scratch, reader=reader, q_depth=q_depth)
    graph.ignores_times = ignore_times
    identity = (graph.path, graph.manifest.fingerprint(), reader, q_depth)
    if getattr(_latest_opened.get(identity), "memory", None) != graph.memory:
        _latest_opened[identity] = graph
    return graph


def open_for_job(
    path: str | os.PathLike,
    memory: str | int | None = None,
    *,
    plan: str = "auto",
    scratch: str | os.PathLike | None = None,
    reader: str = "auto",
    q_depth: int = DEFAULT_Q_DEPTH,
) -> Graph:
    """`open_graph` for the package's own use. The caller never sees this graph, so no later one takes its budget."""
    path = Path(path).resolve()
    manifest = read_manifest(path)
    if plan not in _PLANS:
        raise InputError(f"`plan` must be one of {', '.join(_PLANS)}, but is {plan!r}.")
    if scratch is None:
        scratch = path.parent if os.access(path.parent, os.W_OK) else tempfile.gettempdir()
    if not Path(scratch).is_dir():
        raise InputError(f"`scratch` must be a directory, but {scratch} is not one.")
    if memory is None and (identity := (path, manifest.fingerprint(), reader, q_depth)) in _latest_opened:
        gc.collect()  # Keras's models form cycles, in which a graph that is no longer in use can linger.
        memory = getattr(_latest_opened.get(identity), "memory", None)  # The core then shares that graph.
    settings = {"reader": reader, "q_depth": q_depth, "manifest_checksum": _recorded_checksum(path, manifest)}
    return Graph(path, manifest, memory_bytes(memory), plan, Path(scratch).resolve(), **settings)


def _recorded_checksum(path: Path, manifest: Manifest) -> str:
    """The manifest's own checksum, by which the core tells, on any machine, whether `path` still holds this store."""
    checksum = json.loads((path / MANIFEST_NAME).read_bytes())["xxh3"]
    if read_manifest(path) != manifest:
        raise StoreError(f"{path} was replaced while it was being opened. Open it again.")
    return checksum


def set_default_graph(graph: Graph | None) -> None:
    global _default_graph
    _default_graph = graph


def default_graph() -> Graph | None:
    return _default_graph


def resolve_graph(graph: Graph | str | os.PathLike | None) -> Graph:
    """What a `graph=` argument stands for."""
    graph = _default_graph if graph is None else graph
    if graph is None:
        raise InputError("There is no graph. Pass `graph=tfcurva.open_graph(path)`, or call `start_service(path)`.")
    return graph if isinstance(graph, Graph) else open_graph(graph)


def as_ids(ids: Any) -> np.ndarray:
    """Vertex ids as int64. Floats and text are refused, not rounded or parsed."""
    array = np.asarray(ids)
    if array.size and array.dtype.kind not in "iu":
        raise InputError(
            f"Vertex ids must be 64-bit integers, but are {array.dtype}. `graph.ids(keys)` translates your own keys."
        )
    return array.astype(np.int64, copy=False)

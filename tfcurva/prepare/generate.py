"""A synthetic graph of any size, written in bounded memory: skewed, with communities, and learnable."""

import itertools
import os
import shutil
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfcurva.errors import InputError, check_integer
from tfcurva.kernels import _engine
from tfcurva.prepare.database import chunk_rows
from tfcurva.store.columns import numpy_dtype, stretches
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.inspection import info
from tfcurva.store.manifest import DEFAULT_FEATURE, LABEL, SPLIT_NAMES, Label, VertexType
from tfcurva.store.memory import format_bytes
from tfcurva.store.rounding import encoded, fit_rounding
from tfcurva.store.writer import StoreWriter, write_store

_HOMOPHILY = 0.7  # The share of edges that are made to stay within their community.
_EVEN_SHARE = 0.6  # The share of edges that leave all vertices equally. The rest leave in proportion to popularity.
_HEAD_RANKS = 10  # Flattens the head of the power law, so that the largest hub does not swallow a small graph.
_SURVEYED_CHUNKS = 8
_SIGNAL = 1.6  # A class centre's distance from the origin, in standard deviations of the noise.


def generate(
    out: str | os.PathLike,
    *,
    vertices: int = 10_000,
    degree: int = 15,
    dim: int = 32,
    seed: int = 0,
    classes: int = 8,
    skew: float = 0.8,
    dtype: str = "float32",
    train_vertices: int | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes a store of `vertices * degree` directed edges, which may repeat, and returns its `info`.

    A vertex's label is its community. Its own features tell that weakly and its neighbours' tell it well. Ids say
    nothing of rank, community or split.

    Args:
        out: The directory of the new store.
        vertices: How many there are.
        degree: The mean number of edges that leave a vertex.
        dim: The width of the features.
        seed: Decides the graph.
        classes: The number of communities, which are the labels.
        skew: From 0, for even degrees, up to below 1. The vertex of rank r is a neighbour in proportion to r ** -skew.
        dtype: How features are stored: float32, float16, bfloat16 or int8.
        train_vertices: The size of the train split. By default 2 % of a large graph, and 0.5 % each validate and test.
        overwrite: Replaces a store that is in the way.
    """
    sizes = {"vertices": vertices, "degree": degree, "dim": dim, "classes": classes}
    for name, value in sizes.items():
        check_integer(name, value, 0 if name == "degree" else 1)
    if not 0 <= skew < 1 or not 0 <= seed < 1 << 63:
        raise InputError(f"`skew` must lie in [0, 1) and `seed` must not be negative, but they are {skew} and {seed}.")
    if vertices * max(degree, 1) > _engine.MAX_ROWS:
        raise InputError(f"A store holds at most {_engine.MAX_ROWS} vertices, and as many edges of one type.")
    splits = _split_ranges(vertices, train_vertices)
    if not 0 < splits[0].stop <= splits[-1].stop <= vertices:
        most = vertices - len(splits[1]) - len(splits[2])
        raise InputError(f"`train_vertices` must lie between 1 and {most}, but is {train_vertices}.")
    settings = sizes | {"seed": seed, "skew": skew}
    model = _Model(vertices, min(classes, vertices), skew, seed)
    with write_store(out, made_by={"stage": "generate", **settings}, overwrite=overwrite, dtype=dtype) as writer:
        needed = vertices * (degree * 4 + dim * numpy_dtype(dtype).itemsize + 12)
        if needed > (free := shutil.disk_usage(writer.scratch).free):
            raise InputError(f"This graph needs {format_bytes(needed)} of disk, but {out} has {format_bytes(free)}.")
        vertex_type = writer.add_vertex_type("vertex", range(vertices), keys_are_ids=True)
        _write_features(writer, vertex_type, model.features(dim))
        writer.add_vertex_feature(vertex_type, LABEL, (labels[:, None] for labels in model.labels(8)))
        writer.manifest.label = Label("multiclass", model.classes)
        for name, members in zip(SPLIT_NAMES, splits, strict=True):
            writer.add_split(vertex_type, name, model.split(members))
        writer.add_edge_type("edge", model.edges(degree))
    return info(out)


def _write_features(writer: StoreWriter, vertex_type: VertexType, chunks: Iterator[np.ndarray]) -> None:
    if not writer.rounds(DEFAULT_FEATURE):
        writer.add_vertex_feature(vertex_type, DEFAULT_FEATURE, chunks)
        return
    # All rows are drawn alike, so the first give the scales, and no float32 copy need wait on the disk.
    head = list(itertools.islice(chunks, _SURVEYED_CHUNKS))
    rounding = fit_rounding(DEFAULT_FEATURE, head, sum(map(len, head)))
    writer.add_stored_feature(vertex_type, DEFAULT_FEATURE, encoded(itertools.chain(head, chunks), rounding), rounding)


def _split_ranges(count: int, train: int | None) -> list[range]:
    if train is None:
        train = max(count // 50, min(count // 5, 2000), 1)
    held_out = max(count // 200, min(count // 10, 1000))
    return [range(train), range(train, train + held_out), range(train + held_out, train + 2 * held_out)]


def _chunks(members: range, row_bytes: int) -> Iterator[np.ndarray]:
    step = chunk_rows(row_bytes)
    return (np.arange(*stretch) for stretch in stretches(members.start, members.stop, step))


class _Model:
    """A vertex's rank is its place in popularity, and its community is `rank % classes`."""

    def __init__(self, count: int, classes: int, skew: float, seed: int) -> None:
        self.classes = classes
        self._count, self._power = count, 1 - skew
        self._low, self._high = _HEAD_RANKS**self._power, (count + _HEAD_RANKS) ** self._power
        self._random = np.random.default_rng(seed)
        self._rank_seed, self._split_seed = self._random.integers(1 << 63, size=2).tolist()

    def labels(self, row_bytes: int) -> Iterator[np.ndarray]:
        for ids in _chunks(range(self._count), row_bytes):
            yield (self._ranks(ids) % self.classes).astype(np.int32)

    def features(self, dim: int) -> Iterator[np.ndarray]:
        centres = self._random.standard_normal((self.classes, dim), np.float32)
        centres *= _SIGNAL / np.linalg.norm(centres, axis=1, keepdims=True)
        for labels in self.labels(4 * dim):
            yield centres[labels] + self._random.standard_normal((len(labels), dim), np.float32)

    def split(self, members: range) -> Iterator[np.ndarray]:
        return (_engine.permute(places, self._count, self._split_seed, False) for places in _chunks(members, 8))

    def edges(self, degree: int) -> Iterator[EdgeChunk]:
        for ids in _chunks(range(self._count), 16 * max(degree, 1)):
            ranks = self._ranks(ids)
            degrees = self._edges_before(ranks + 1, degree) - self._edges_before(ranks, degree)
            ends = np.repeat(np.arange(len(ids)), degrees)
            drawn = (self._low + self._random.random(len(ends)) * (self._high - self._low)) ** (1 / self._power)
            drawn = np.clip((drawn - _HEAD_RANKS).astype(np.int64), 0, self._count - 1)
            akin = drawn - drawn % self.classes + ranks[ends] % self.classes
            drawn = np.where((self._random.random(len(ends)) < _HOMOPHILY) & (akin < self._count), akin, drawn)
            pairs = np.sort(ends * self._count + _engine.permute(drawn, self._count, self._rank_seed, False))
            yield EdgeChunk(ids[ends], pairs % self._count)

    def _ranks(self, ids: np.ndarray) -> np.ndarray:
        return _engine.permute(ids, self._count, self._rank_seed, True)

    def _edges_before(self, ranks: np.ndarray, degree: int) -> np.ndarray:
        """How many edges leave the vertices of lower rank. Rounding this, not each degree, makes the total exact."""
        popularity = ((ranks + _HEAD_RANKS) ** self._power - self._low) / (self._high - self._low)
        edges = degree * (_EVEN_SHARE * ranks + (1 - _EVEN_SHARE) * popularity * self._count)
        return np.rint(edges).astype(np.int64)

"""Finds the relations that would give another's edges away, because they mostly join the same pairs of vertices."""

from collections.abc import Callable, Sequence

import numpy as np

from tfcurva.store import hashing
from tfcurva.store.columns import map_values
from tfcurva.store.edge_splits import are_among
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.manifest import EDGE_TIME
from tfcurva.store.open_store import OpenStore
from tfcurva.store.schema import Relation

_SAMPLED_EDGES = 1024
_MOSTLY = 0.45  # A half, less three standard errors of such a sample.


def with_mirrors(store: OpenStore, numbers: Sequence[int]) -> list[list[int]]:
    """For each relation, its own number and then those of its mirrors, among which are its reverses.

    Two relations are mirrors if half of the edges of either one join vertices that the other joins too, in either
    direction. It takes one pass over each relation that could be one, and holds only a sample of each.
    """
    relations = store.schema.relations
    suspects = [
        (own, other)
        for own in numbers
        for other, described in enumerate(relations)
        if other != own and described.name != relations[own].reverse and _may_meet(relations[own], described)
    ]
    measured = sorted({number for pair in suspects for number in pair})
    shares = np.zeros((len(relations),) * 2)
    if measured:
        samples = [_hashes_of_pairs(_sample(store, number)) for number in measured]
        for number in measured:
            shares[measured, number] = _shares_found(samples, store, number, _hashes_of_pairs)
    families = []
    for own in numbers:
        found = {own, *np.flatnonzero(np.maximum(shares[own], shares[:, own]) >= _MOSTLY).tolist()}
        reverses = {relations[number].reverse for number in found}
        found |= {number for number, described in enumerate(relations) if described.name in reverses}
        families.append([own, *sorted(found - {own})])
    return families


def mirrors_itself(store: OpenStore, number: int) -> bool:
    """Whether most edges of a relation with times are listed both ways, at the same time."""

    def hashes(chunk: EdgeChunk) -> np.ndarray:
        return hashing.of_arcs(chunk.sources, chunk.targets) ^ hashing.mixed(chunk.times)

    relation = store.schema.relations[number]
    if relation.reverse == relation.name or not set(relation.sources) & set(relation.targets):
        return relation.reverse == relation.name
    sample = _sample(store, number, [EDGE_TIME])
    turned = EdgeChunk(sample.targets, sample.sources, None, sample.features)
    return bool(_shares_found([hashes(turned)], store, number, hashes, [EDGE_TIME])[0] >= _MOSTLY)


def _may_meet(one: Relation, other: Relation) -> bool:
    ends = [(other.sources, other.targets), (other.targets, other.sources)]
    can_meet = any(set(one.sources) & set(sources) and set(one.targets) & set(targets) for sources, targets in ends)
    return can_meet and one.count > 0 and other.count > 0


def _sample(store: OpenStore, number: int, fields: Sequence[str] = ()) -> EdgeChunk:
    entry = store.manifest.edge_types[number]
    rows = np.sort(np.random.default_rng(0).choice(entry.count, min(entry.count, _SAMPLED_EDGES), replace=False))

    def read(file: str) -> np.ndarray:
        return map_values(store.files / file, store.manifest.files[file])[rows].astype(np.int64)

    values = {name: read(entry.fields[name].values)[:, None] for name in fields}
    return EdgeChunk(store.sources_of(number, rows), read(entry.neighbors), None, values)


def _hashes_of_pairs(chunk: EdgeChunk) -> np.ndarray:
    return hashing.of_unordered_pairs(chunk.sources, chunk.targets)


def _shares_found(
    samples: list[np.ndarray],
    store: OpenStore,
    number: int,
    hashes_of: Callable[[EdgeChunk], np.ndarray],
    fields: Sequence[str] = (),
) -> np.ndarray:
    """For each sample of hashes, the share of it that the relation's edges have."""
    wanted, sizes = np.concatenate(samples), np.array([len(sample) for sample in samples])
    is_found = np.zeros(len(wanted), bool)
    for chunk in store.edges(number, only=fields):
        is_found |= are_among(wanted, np.sort(hashes_of(chunk)))
    return np.add.reduceat(is_found, np.cumsum(sizes) - sizes, dtype=np.int64) / sizes

"""How often an epoch visits each vertex, and from which training vertices, in one pass over the topology per hop.

Hotness is the count that sampling offline would approach, worked out exactly. A sampled epoch meets the rows at
the edge of the cache only a few times, so its counts rank them poorly, and it cannot tell a rare row from one that
is never reached.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from tfcurva.errors import ALL_NEIGHBORS
from tfcurva.store.columns import read_rows, stretches
from tfcurva.store.edge_reader import degrees_between
from tfcurva.store.held_files import Folder
from tfcurva.store.manifest import Manifest

NO_SIGNATURE = np.uint32(2**32 - 1)
_DROPPED_HOP_WEIGHT = 1e-6


class Topology:
    def __init__(self, store: Folder, manifest: Manifest, chunk_edges: int) -> None:
        self._store, self._manifest, self._chunk_edges = store, manifest, chunk_edges
        self._chunk_vertices = max(chunk_edges // 16, 1)

    def expected_visits(self, seeds: np.ndarray, fanouts: Sequence[int]) -> np.ndarray:
        """For each position, how often an epoch of blocks meets it before repeats in a batch are merged."""
        visits = np.zeros(self._manifest.num_vertices, np.float32)
        visits[seeds] = 1
        for fanout in fanouts:
            self._add_hop(visits, fanout, 1.0)
        return visits

    def visits_from_edges(self, fanouts: Sequence[int]) -> np.ndarray:
        """The same where both ends of every edge are seeds."""
        visits = self.degrees()
        for _, targets in self._edges_from(self.degrees(), idle=0):
            np.add.at(visits, targets, np.float32(1))
        for fanout in fanouts:
            self._add_hop(visits, fanout, 1.0)
        return visits

    def folded_visits(self, seeds: np.ndarray, valid: np.ndarray, fanouts: Sequence[int]) -> np.ndarray:
        """The visits of a model that drops its last hop, which then only orders the rows that no other hop reaches.

        Validation's seeds count too: such a model reads so few rows that theirs would otherwise add much to a pass.
        """
        visits = self.expected_visits(np.concatenate([seeds, valid]), fanouts[:-1])
        for fanout in fanouts[-1:]:
            self._add_hop(visits, fanout, _DROPPED_HOP_WEIGHT)
        return visits

    def _add_hop(self, visits: np.ndarray, fanout: int, weight: float) -> None:
        rates = self.degrees()  # Becomes, in place, the visits that a vertex passes along each of its edges.
        most = rates.max(initial=1) if fanout == ALL_NEIGHBORS else fanout
        np.divide(most * weight, np.maximum(rates, most, out=rates), out=rates)
        rates *= visits
        for sources, targets in self._edges_from(rates, idle=0):
            np.add.at(visits, targets, rates[sources])

    def signatures(self, seeds: np.ndarray, hashes: np.ndarray, hops: int) -> np.ndarray:
        """For each position, the least of the `hashes` of the seeds within reach: one MinHash of that set."""
        least = np.full(self._manifest.num_vertices, NO_SIGNATURE)
        np.minimum.at(least, seeds, hashes)
        for _ in range(hops):
            before = least.copy()
            for sources, targets in self._edges_from(before, idle=NO_SIGNATURE):
                np.minimum.at(least, targets, before[sources])
        return least

    def _read(self, file: str, start: int, stop: int) -> np.ndarray:
        return read_rows(self._store / file, self._manifest.files[file], start, stop)[:, 0]

    def degrees(self) -> np.ndarray:
        degrees = np.empty(self._manifest.num_vertices, np.float32)
        for start, stop in stretches(0, len(degrees), self._chunk_vertices):
            degrees[start:stop] = degrees_between(self._store, self._manifest, start, stop)
        return degrees

    def _edges_from(self, values: np.ndarray, idle: float | np.uint32) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields (sources, targets) of the edges that leave a vertex whose value is not `idle`."""
        for relation in self._manifest.edge_types:
            for low, high in stretches(0, relation.num_sources, self._chunk_vertices):
                first = relation.first_source + low
                offsets = self._read(relation.offsets, low, high + 1).astype(np.int64)
                active = np.flatnonzero(values[first : first + high - low] != idle)
                for start, stop in stretches(offsets[0], offsets[-1] if len(active) else 0, self._chunk_edges):
                    begins, ends = (np.clip(offsets[active + side], start, stop) - start for side in (0, 1))
                    counts = ends - begins
                    places = np.arange(counts.sum()) + np.repeat(begins - (np.cumsum(counts) - counts), counts)
                    yield np.repeat(first + active, counts), self._read(relation.neighbors, start, stop)[places]


def minhash_values(members: np.ndarray, seed: int = 1) -> np.ndarray:
    """What datasketch's first permutation makes of each member, for all at once. It takes one set at a time."""
    import datasketch  # Slow to import, and only this option needs it.

    (factor,), (shift,) = datasketch.MinHash(num_perm=1, seed=seed, scheme="affine32").permutations
    mixed = members.astype(np.uint32)
    for bits, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):  # MurmurHash3's finaliser comes first.
        mixed = (mixed ^ mixed >> np.uint32(bits)) * np.uint32(multiplier)
    return mixed * factor + shift

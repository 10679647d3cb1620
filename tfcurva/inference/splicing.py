"""Makes the batch of a vertex that the store lacks, from one that was sampled around its neighbours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.inputs import LATEST, Inputs, numbered
from tfcurva.batching.spec import Draw
from tfcurva.errors import ALL_NEIGHBORS
from tfcurva.inference.raw_values import Rows

Batch = dict[str, np.ndarray]
_NO_ID = -1
_NO_AGE, _OLDEST = -1, np.iinfo(np.int64).max
# An edge of a hop. It stands for `mass` of the `total` edges that its target has in its relation. `age` is the time
# for which it has been visible, and `row` its place among that relation's columns.
_EDGE = np.dtype(
    [(name, np.int64) for name in ("target", "neighbor", "relation", "age", "row")]
    + [("mass", float), ("total", float)]
)


@dataclass
class NewEdge:
    """From the new vertex. Relations go by their places among the model's.

    Attributes:
        reverse: The relation in which its neighbour has the same edge back, if the model is to see that.
    """

    neighbor_id: int
    weight: float
    relation: int
    rows: Rows
    reverse: int | None = None
    reverse_rows: Rows = field(default_factory=dict)


class Splicer:
    """The new vertex is row 0. `around` has a hop fewer than the model, a seed for each edge, and `seed_degrees`.

    The result is the batch that the engine would draw if the store had the vertex, with one exception. Where a
    neighbour has more edges than its even draw takes, that draw stays, and the new edge joins it with its true share.
    """

    def __init__(self, inputs: Inputs, around: Batch, edges: list[NewEdge]) -> None:
        self._inputs, self._around, self._edges = inputs, around, edges
        self._neighbors = around[keys.SEED_ROWS] + 1

    def batch(self, type_number: int, rows: Rows, draws: Sequence[Mapping[int, Draw]]) -> Batch:
        """`rows` are the new vertex's own. `draws` has each hop's, by relation."""
        batch: Batch = {keys.SEED_ROWS: np.zeros(1, np.int32), keys.SEED_IDS: np.array([_NO_ID])}
        self._add_vertices(batch, type_number, rows)
        for hop, by_relation in enumerate(draws):
            self._add_hop(batch, hop, by_relation)
        return batch

    def _add_vertices(self, batch: Batch, type_number: int, rows: Rows) -> None:
        around, inputs = self._around, self._inputs
        types = np.r_[type_number, around.get(keys.TYPES, np.zeros(len(around[keys.IDS])))].astype(np.int32)
        batch |= {keys.IDS: np.r_[_NO_ID, around[keys.IDS]], keys.TYPES: types, keys.TYPE_ROWS: _ranks(types)}
        self._ages = np.full(len(types), _OLDEST)
        for place, (number, _) in enumerate(numbered(inputs.vertex_types)):
            if (ages := around.get(keys.of_vertices(keys.AGES, number))) is not None:
                self._ages[1:][types[1:] == place] = _or_oldest(ages)
        gained = np.zeros((len(types), len(inputs.relations)), np.float32)
        for edge, neighbor in zip(self._edges, self._neighbors, strict=True):
            gained[0, edge.relation] += self._ages[neighbor] > 0
            if edge.reverse is not None:
                gained[neighbor, edge.reverse] += 1
        if keys.FULL_DEGREES in around:
            degrees = np.r_[0, around[keys.FULL_DEGREES].sum(axis=1)] + gained.sum(axis=1)
            batch[keys.FULL_DEGREES] = degrees[:, None].astype(np.float32)
        names = [table.name for table in inputs.relations]
        for place, (number, table) in enumerate(numbered(inputs.vertex_types)):
            for part in keys.TABLE_PARTS:
                old = around.get(key := keys.of_vertices(part, number))
                if old is None and part == keys.MISSING and place == type_number and part in rows:
                    old = np.zeros((np.count_nonzero(types == place) - 1, rows[part].shape[1]), np.float32)
                if old is None:
                    continue
                own = rows.get(part, np.zeros((1, *old.shape[1:]), old.dtype))
                batch[key] = np.concatenate([own, old]) if place == type_number else old
                if part == keys.DEGREES:
                    columns = [names.index(name) if len(names) > 1 else 0 for name in table.degree_relations]
                    batch[key] = batch[key] + gained[types == place][:, columns]

    def _add_hop(self, batch: Batch, hop: int, draws: Mapping[int, Draw]) -> None:
        old, (new, new_rows) = self._old_edges(hop, draws), self._new_edges(hop, draws, batch[keys.IDS])
        for place in draws:
            new["row"][new["relation"] == place] += np.count_nonzero(old["relation"] == place)
        edges = self._redrawn(old, new, draws)
        targets, relations = edges["target"], edges["relation"]
        num_targets = len(self._old(keys.OFFSETS, hop, np.zeros(1)))
        indices = {
            keys.OFFSETS: np.searchsorted(targets, np.arange(num_targets + 1)),
            keys.NEIGHBORS: edges["neighbor"],
        }
        if len(self._inputs.relations) > 1:
            indices |= {keys.RELATIONS: relations, keys.RELATION_ROWS: _ranks(relations)}
        floats = {
            keys.SHARES: edges["mass"] / np.bincount(targets, edges["mass"])[targets],
            keys.TOTALS: edges["total"],
        }
        batch |= {keys.of_hop(name, hop): values.astype(np.int32) for name, values in indices.items()}
        batch |= {keys.of_hop(name, hop): values.astype(np.float32) for name, values in floats.items()}
        for place, (number, _) in enumerate(numbered(self._inputs.relations)):
            num_old, kept = np.count_nonzero(old["relation"] == place), edges["row"][relations == place]
            for part in keys.TABLE_PARTS:
                stored = self._around.get(keys.of_edges(part, hop - 1, number))
                added = [rows[part] for rows in new_rows.get(place, ()) if part in rows]
                if stored is None and added:  # None were drawn, or else these are flags, and no old edge has a gap.
                    stored = np.zeros((num_old, *added[0].shape[1:]), added[0].dtype)
                if stored is not None:
                    batch[keys.of_edges(part, hop, number)] = np.concatenate([stored, *added])[kept]

    def _old_edges(self, hop: int, draws: Mapping[int, Draw]) -> np.ndarray:
        counts = np.diff(self._old(keys.OFFSETS, hop, np.zeros(1, np.int64)))
        edges = np.zeros(counts.sum(), _EDGE)
        edges["target"] = targets = 1 + np.repeat(np.arange(len(counts)), counts)
        edges["neighbor"] = 1 + self._old(keys.NEIGHBORS, hop, targets)
        edges["relation"] = relations = self._old(keys.RELATIONS, hop, np.zeros_like(targets))
        edges["row"], edges["age"] = _ranks(relations), self._ages[edges["neighbor"]]
        for place, (number, _) in enumerate(numbered(self._inputs.relations)):
            if (ages := self._around.get(keys.of_edges(keys.AGES, hop - 1, number))) is not None:
                edges["age"][relations == place] = np.minimum(edges["age"][relations == place], _or_oldest(ages))
        degrees = np.zeros((len(self._ages), len(self._inputs.relations)))
        seed_degrees = self._around[keys.SEED_DEGREES]
        degrees[self._neighbors] = seed_degrees if degrees.shape[1] > 1 else seed_degrees.sum(axis=1, keepdims=True)
        edges["total"] = self._old(keys.TOTALS, hop, degrees[targets, relations])
        # A target's edges keep their shares of its whole mass. Where a draw is full, it stands for its total.
        _, groups, sizes = np.unique(targets * degrees.shape[1] + relations, return_inverse=True, return_counts=True)
        fanouts = np.array([draws[place].fanout if place in draws else 0 for place in range(degrees.shape[1])])
        gains = np.where(sizes[groups] == fanouts[relations], np.maximum(edges["total"] / sizes[groups], 1), 1)
        masses = np.bincount(targets, gains * self._old(keys.WEIGHTS, hop, np.ones(len(edges))))
        edges["mass"] = masses[targets] * self._old(keys.SHARES, hop, 1 / counts[targets - 1])
        return edges

    def _new_edges(
        self, hop: int, draws: Mapping[int, Draw], ids: np.ndarray
    ) -> tuple[np.ndarray, dict[int, list[Rows]]]:
        """Those that the hop can see, each list in the store's order, and each relation's columns of them."""
        listed = sorted(zip(self._edges, self._neighbors.tolist(), strict=True), key=lambda pair: ids[pair[1]])
        ways: list[tuple] = [(0, row, edge.relation, edge.weight, edge.rows) for edge, row in listed]
        ways += [(row, 0, edge.reverse, edge.weight, edge.reverse_rows) for edge, row in listed if hop]
        edges = []
        columns: dict[int, list[Rows]] = {place: [] for place in draws}
        for target, neighbor, relation, weight, rows in ways:
            age = min(self._ages[neighbor], rows.get(keys.AGES, [_OLDEST])[0])
            if relation in draws and weight > 0 and (age == _OLDEST or 0 < age <= (draws[relation].window or age)):
                edges.append((target, neighbor, relation, age, len(columns[relation]), weight, 0))
                columns[relation].append(rows)
        return np.array(edges, _EDGE), columns

    def _redrawn(self, old: np.ndarray, new: np.ndarray, draws: Mapping[int, Draw]) -> np.ndarray:
        """The hop's edges by target and relation. Each list that gained an edge is drawn again."""
        edges = np.concatenate([old, new])
        lists = edges["target"] * len(self._inputs.relations) + edges["relation"]
        changed, gains = np.unique(lists[len(old) :], return_counts=True)
        order = np.argsort(lists, kind="stable")
        bounds = np.searchsorted(lists[order], np.c_[changed, changed + 1].reshape(-1))
        pieces = np.split(edges[order], bounds)  # Every second one is a list that changed.
        for place, gained in zip(range(1, len(pieces), 2), gains.tolist(), strict=True):
            pieces[place] = self._drawn(pieces[place], gained, draws[pieces[place]["relation"][0]])
        return np.concatenate(pieces)

    def _drawn(self, edges: np.ndarray, gained: int, draw: Draw) -> np.ndarray:
        """What a target draws of one relation, from the edges that it drew before and then those that it gained."""
        edges["total"] = edges["total"][0] + gained
        if draw.fanout == ALL_NEIGHBORS or len(edges) <= draw.fanout:
            return edges
        edges, mass = edges[np.argsort(-edges["age"], kind="stable")], edges["mass"].sum()
        if self._inputs.time and self._inputs.time.draws == LATEST and edges["age"][-1] != _OLDEST:
            edges = edges[-draw.fanout :]
        elif edges["total"][0] == len(edges):  # The whole list is known.
            points = (2 * np.arange(draw.fanout) + 1) * mass / (2 * draw.fanout)
            edges = edges[np.searchsorted(np.cumsum(edges["mass"]), points, "right")]
        else:
            return edges
        edges["mass"] = mass / draw.fanout
        return edges

    def _old(self, name: str, hop: int, otherwise: np.ndarray) -> np.ndarray:
        return self._around.get(keys.of_hop(name, hop - 1), otherwise)


def _or_oldest(ages: np.ndarray) -> np.ndarray:
    return np.where(ages == _NO_AGE, _OLDEST, ages)


def _ranks(owners: np.ndarray) -> np.ndarray:
    """Each item's place among those of its owner."""
    order = np.argsort(owners, kind="stable")
    ranks = np.empty(len(owners), np.int32)
    ranks[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
    return ranks

"""Makes the batch of a vertex that the store lacks, from one that was sampled around its neighbours."""

from dataclasses import dataclass

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.inputs import Inputs, numbered
from tfcurva.inference.raw_values import Rows

Batch = dict[str, np.ndarray]
_NO_ID = -1


@dataclass
class NewEdge:
    """From the new vertex. Relations go by their places among the model's.

    Attributes:
        reverse: The relation in which its neighbour has the same edge back, if the model is to see that.
    """

    neighbor_id: int
    relation: int
    reverse: int | None
    rows: Rows
    reverse_rows: Rows


class Splicer:
    """The new vertex is row 0. `around` has a hop fewer than the model, a seed for each edge, and `seed_degrees`."""

    def __init__(self, inputs: Inputs, around: Batch, edges: list[NewEdge]) -> None:
        self._inputs, self._around, self._edges = inputs, around, edges
        self._neighbors = around[keys.SEED_ROWS] + 1

    def batch(self, type_number: int, rows: Rows, drawn_relations: list[list[int]]) -> Batch:
        """`rows` are the new vertex's own. Each hop draws from the listed relations."""
        batch = {keys.SEED_ROWS: np.zeros(1, np.int32), keys.SEED_IDS: np.array([_NO_ID])}
        self._add_vertices(batch, type_number, rows)
        for hop, relations in enumerate(drawn_relations):
            self._add_hop(batch, hop, relations)
        return batch

    def _add_vertices(self, batch: Batch, type_number: int, rows: Rows) -> None:
        around, inputs = self._around, self._inputs
        types = np.r_[type_number, around.get(keys.TYPES, np.zeros(len(around[keys.IDS])))].astype(np.int32)
        batch |= {keys.IDS: np.r_[_NO_ID, around[keys.IDS]], keys.TYPES: types, keys.TYPE_ROWS: _ranks(types)}
        gained = np.zeros((len(types), len(inputs.relations)), np.float32)
        for edge, neighbor in zip(self._edges, self._neighbors, strict=True):
            gained[0, edge.relation] += 1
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

    def _add_hop(self, batch: Batch, hop: int, drawn: list[int]) -> None:
        # Each new edge as its target's row, its neighbour's, its relation and its values.
        listed = list(zip(self._edges, self._neighbors, strict=True))
        new = [(0, row, edge.relation, edge.rows) for edge, row in listed if edge.relation in drawn]
        new += [(row, 0, edge.reverse, edge.reverse_rows) for edge, row in listed if hop and edge.reverse in drawn]
        new_targets, new_neighbors, new_relations = (
            np.array([one[place] for one in new], np.int64) for place in range(3)
        )
        counts = np.diff(self._old(keys.OFFSETS, hop, np.zeros(1, np.int64)))
        old_targets = 1 + np.repeat(np.arange(len(counts)), counts)
        targets = np.r_[old_targets, new_targets]
        relations = np.r_[self._old(keys.RELATIONS, hop, np.zeros_like(old_targets)), new_relations]
        order = np.lexsort((relations, targets))
        indices = {
            keys.OFFSETS: np.searchsorted(targets[order], np.arange(len(counts) + 2)),
            keys.NEIGHBORS: np.r_[1 + self._old(keys.NEIGHBORS, hop, old_targets), new_neighbors][order],
            keys.RELATIONS: relations[order],
            keys.RELATION_ROWS: _ranks(relations[order]),
        }
        batch |= {keys.of_hop(name, hop): values.astype(np.int32) for name, values in indices.items()}

        # A new edge stands for itself, and each drawn one for its share of its target's old degree.
        degrees = np.ones(len(batch[keys.IDS]))
        degrees[self._neighbors] = self._around[keys.SEED_DEGREES].sum(axis=1)
        old_shares = self._old(keys.SHARES, hop, 1 / counts[old_targets - 1])
        masses = np.r_[old_shares * degrees[old_targets], np.ones(len(new))]
        own_totals = np.bincount(new_relations[new_targets == 0], minlength=len(self._inputs.relations))
        floats = {
            keys.SHARES: masses / np.bincount(targets, masses)[targets],
            keys.TOTALS: np.r_[self._old(keys.TOTALS, hop, np.zeros(len(old_targets))), own_totals[new_relations]],
        }
        batch |= {keys.of_hop(name, hop): values[order].astype(np.float32) for name, values in floats.items()}

        for place, (number, _) in enumerate(numbered(self._inputs.relations)):
            own_order = np.argsort(targets[relations == place], kind="stable")
            for part in keys.TABLE_PARTS:
                old = self._around.get(keys.of_edges(part, hop - 1, number))
                rows = [one[3][part] for one in new if one[2] == place and part in one[3]]
                if old is None and rows:  # None were drawn, or else these are flags, and no old edge has a gap.
                    old = np.zeros((len(own_order) - len(rows), *rows[0].shape[1:]), rows[0].dtype)
                if old is not None:
                    batch[keys.of_edges(part, hop, number)] = np.concatenate([old, *rows])[own_order]

    def _old(self, name: str, hop: int, otherwise: np.ndarray) -> np.ndarray:
        return self._around.get(keys.of_hop(name, hop - 1), otherwise)


def _ranks(owners: np.ndarray) -> np.ndarray:
    """Each item's place among those of its owner."""
    order = np.argsort(owners, kind="stable")
    ranks = np.empty(len(owners), np.int32)
    ranks[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
    return ranks

"""`Blocks`: a batch in the blocks layout, by meaning rather than by key. It holds tensors, arrays or shapes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tfcurva.batching import keys
from tfcurva.errors import InputError


class Block(NamedTuple):
    """One hop. Target `t` is row `t` of the sources, and drew the rows `neighbors[offsets[t]:offsets[t + 1]]`.

    Attributes:
        offsets: `[T + 1]`, int32.
        neighbors: `[E]`, int32.
        shares: `[E]`, how much of its target's whole neighbourhood an edge stands for. A target's shares sum to 1.
            None if they are all alike.
        relations: `[E]`, each edge's relation, ascending within a target. None if there is one relation.
        edge_rows: `[E, width]`, the edges' encoded features, or None.
        degrees: `[U]`, the sources' degrees in the whole graph, for a convolution with `needs_degrees`.
    """

    offsets: Any
    neighbors: Any
    shares: Any = None
    relations: Any = None
    edge_rows: Any = None
    degrees: Any = None


class TableRows(NamedTuple):
    """The stored columns of a batch's vertices of one type, or of a hop's edges of one relation."""

    dense: Any = None
    sparse: Any = None
    missing: Any = None
    degrees: Any = None
    positions: Any = None
    ages: Any = None
    new_row: Any = None


class Blocks:
    """Reads the features of a batch. Hop 0 is the seeds' own, so a model starts with the last."""

    def __init__(self, batch: Mapping[str, Any]) -> None:
        if not is_blocks(batch):
            found = ", ".join(batch) if isinstance(batch, Mapping) else type(batch).__name__
            raise InputError(
                f"Blocks need `{keys.SEED_ROWS}`, but the batch has {found}. For a model of `train`, make the batches "
                "with `tfcurva.batches(graph, model=model)`."
            )
        self._batch = batch
        self.pooled, self.pooled_counts = batch.get(keys.POOLED), batch.get(keys.POOLED_COUNTS)
        self.num_hops = sum(map(keys.is_offsets, batch)) + (self.pooled is not None)
        self.seed_rows = batch[keys.SEED_ROWS]
        self.seed_degrees: Any = batch.get(keys.SEED_DEGREES)
        self.ids: Any = batch.get(keys.IDS)
        self.types, self.type_rows = batch.get(keys.TYPES), batch.get(keys.TYPE_ROWS)
        self.full_degrees = batch.get(keys.FULL_DEGREES)
        self.pair_relations: Any = batch.get(keys.PAIR_RELATIONS)
        self.summaries: Any = batch.get(keys.SUMMARIES)
        self.summary_missing: Any = batch.get(keys.SUMMARY_MISSING)

    def hop(self, number: int) -> Block:
        """That hop's block. A model adds the edges' rows and the degrees."""
        names = (keys.OFFSETS, keys.NEIGHBORS, keys.SHARES, keys.RELATIONS)
        return Block(*(self._batch.get(keys.of_hop(name, number)) for name in names))

    def weights(self, hop: int) -> Any:
        """The stored weights of that hop's edges, or None."""
        return self._batch.get(keys.of_hop(keys.WEIGHTS, hop))

    def relation_rows(self, hop: int) -> Any:
        """Each edge's row among that hop's edges of its relation."""
        return self._batch.get(keys.of_hop(keys.RELATION_ROWS, hop))

    def vertices(self, type_number: int | None = None) -> TableRows:
        """Give the type's number where there are several types."""
        parts = (*keys.TABLE_PARTS, keys.NEW_ROW)
        return TableRows(*(self._batch.get(keys.of_vertices(part, type_number)) for part in parts))

    def totals(self, hop: int) -> Any:
        """`[E]`: how many edges of its relation each edge's target could see. None where seeds have no times."""
        return self._batch.get(keys.of_hop(keys.TOTALS, hop))

    def edges(self, hop: int, relation_number: int | None = None) -> TableRows:
        """Give the relation's number where there are several relations."""
        return TableRows(*(self._batch.get(keys.of_edges(part, hop, relation_number)) for part in keys.TABLE_PARTS))

    def pairs(self) -> TableRows:
        """The columns of each pair's own edge."""
        return TableRows(*(self._batch.get(keys.of_pairs(part)) for part in keys.TABLE_PARTS))


def is_blocks(batch: Any) -> bool:
    return isinstance(batch, Mapping) and (keys.SEED_ROWS in batch or keys.of_hop(keys.OFFSETS, 0) in batch)


def with_labels_apart(outputs: Mapping[str, Any]) -> Any:
    """`(features, labels)` as `model.fit` takes them, or the features alone if there are no labels."""
    features = {name: value for name, value in outputs.items() if name != keys.LABELS}
    return (features, outputs[keys.LABELS]) if keys.LABELS in outputs else features

"""How much a whole model needs each column: by how much its loss rises when that is shuffled among the rows."""

import collections
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tfcurva.batching import keys
from tfcurva.explanation.names import Names
from tfcurva.explanation.places import Batch, Slot, places_of_model
from tfcurva.explanation.search import effects_of
from tfcurva.inference.answerer import Answerer
from tfcurva.store.graph import Graph

_MOST_BYTES, _SHARE_OF_MEMORY = 64 << 20, 8


def importance(
    answerer: Answerer, view: Graph, batches: Iterable[Batch], losses: Callable[[Any, Any], np.ndarray], trials: int
) -> list[dict[str, Any]]:
    """The greatest first. The `batches` have their labels, and it takes as many as fit in a share of `memory`."""
    held, room = [], min(view.memory // _SHARE_OF_MEMORY, _MOST_BYTES)
    for batch in batches:
        held.append((batch, batch.pop(keys.LABELS)))
        if (room := room - sum(array.nbytes for array in batch.values())) < 0:
            break
    names, slots = Names(view), collections.defaultdict[tuple[str, str], list[Slot]](list)
    for placed in places_of_model(names, answerer.model.architecture, {}):
        slots[placed.table, placed.column] += placed.slots
    for place, summary in enumerate(answerer.summaries.figures if answerer.summaries else ()):
        slots[names.of_summary(summary)] += [Slot(key, place, 0) for key in (keys.SUMMARIES, keys.SUMMARY_MISSING)]

    def loss(columns: Sequence[tuple[str, str]]) -> float:
        chosen = [slot for column in columns for slot in slots[column]]
        parts = [losses(labels, answerer.forward(_shuffled(batch, chosen))) for batch, labels in held]
        return float(np.concatenate(parts).mean())

    plain = loss([])
    rises = effects_of(list(slots), lambda columns: loss(columns) - plain, trials)
    return [
        {"table": table, "column": column, "value": rises[table, column]}
        for table, column in sorted(rises, key=rises.__getitem__, reverse=True)
    ]


def _shuffled(batch: Batch, slots: list[Slot]) -> Batch:
    """Arrays of one length get the same order, so a value stays with its missing flag."""
    present = [slot for slot in slots if slot.key in batch]
    changed = {key: batch[key].copy() for key in {slot.key for slot in present}}
    orders = {len(rows): np.random.default_rng(0).permutation(len(rows)) for rows in changed.values()}
    for key, places, _ in present:
        changed[key][:, places] = batch[key][:, places][orders[len(batch[key])]]
    return batch | changed

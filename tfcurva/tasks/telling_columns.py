"""Finds the seeds' own columns that alone tell their labels, and leaves out those that only repeat the answer."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tfcurva.batching.blocks import TableRows
from tfcurva.batching.inputs import UNUSED, Inputs, Table, relations_from
from tfcurva.notices import notice
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import NO_CATEGORY
from tfcurva.tasks.planning import Plan
from tfcurva.tasks.samples import LabelledRows

COPY, FILLED_LATER, STRONG = "copy", "filled later", "strong"
_DOES = {
    COPY: "merely copies the label",
    FILLED_LATER: "tells the label, and is mostly empty where there is none",
    STRONG: "alone nearly tells the label",
}
_LEAST_ROWS, _LEAST_OF_CLASS = 40, 10
# Shares of a constant's error that a column removes, on rows that its rule was not fitted to.
_TELLS_ALL, _TELLS_MOST, _TELLS_HALF = 0.95, 0.9, 0.5
_MOST_STRAY_STEPS = 0.01
_MUCH_EMPTIER = 0.25


class _Column(NamedTuple):
    name: str
    values: np.ndarray  # Ranks, in which the empty rows come last.
    is_empty: np.ndarray
    has_several_items: bool  # In every row.


def telling_columns(view: Graph, samples: Iterable[LabelledRows]) -> dict[str, str]:
    """By its name, what each such column is: a `COPY`, `FILLED_LATER`, or else just `STRONG`."""
    found: dict[str, str] = {}
    kind = view.manifest.label.task if view.manifest.label else ""
    for sample in samples:
        if len(sample.labels) >= _LEAST_ROWS:
            found |= {name: what for name, what in _judged(sample, kind) if found.get(name, STRONG) == STRONG}
    return found


def giveaways(telling: dict[str, str]) -> list[str]:
    return [name for name, what in telling.items() if what != STRONG]


def without_columns(view: Graph, inputs: Inputs, names: Collection[str]) -> Inputs:
    """No type or relation keeps a column of these names, so no neighbour passes its copy on."""

    def cut(table: Table) -> Table:
        numbers, categories = (
            [one for one in part if one.name not in names] for part in (table.numbers, table.categories)
        )
        has_missing = table.has_missing and bool(numbers)
        return dataclasses.replace(table, numbers=numbers, categories=categories, has_missing=has_missing)

    types = [cut(table) for table in inputs.vertex_types]
    for number, (before, table) in enumerate(zip(inputs.vertex_types, types, strict=True)):
        if before.has_columns and not table.has_columns:
            table.numbers = []
            if not inputs.time:  # As for a type that never had a column.
                table.degree_relations = relations_from(view.schema, table.name)
                table.learned_rows = view.schema.vertex_types[number].count
                table.keys_identity = view.keys_identity(number)
    return dataclasses.replace(inputs, vertex_types=types, relations=[cut(table) for table in inputs.relations])


def name_telling_columns(plan: Plan) -> None:
    taken = plan.column_names
    for name, what in plan.telling_columns.items():
        if name not in taken and what != STRONG:
            notice(f"The column {name!r} {_DOES[what]}, so it is left out. To use it, name it in --features.")
        elif name in taken:
            notice(
                f"The column {name!r} {_DOES[what]}, and is an input. If it is not known when you predict, leave it "
                "out with `import --ignore_columns` or `train --features`."
            )


def _judged(sample: LabelledRows, kind: str) -> Iterator[tuple[str, str]]:
    shuffled = np.random.default_rng(0).permutation(len(sample.labels))  # So ties are in random order.
    targets, are_classes = _targets(sample.labels[shuffled], kind), kind != "regression"
    columns = list(_columns(sample.table, sample.rows, shuffled))
    # An array without names for its columns is there because its owner chose it as the features.
    may_go = {column.name for column in columns} & sample.named_columns
    dummies = _dummies(columns, targets[:, 0]) if kind == "multiclass" else []
    for column in columns:
        best, is_copy = 0.0, column.name in dummies
        for rows in (slice(None), ~column.is_empty) if column.is_empty.any() else (slice(None),):
            values, told = column.values[rows], targets[rows]
            shares = _shares_explained(values, told, are_classes)
            best = max(best, shares.max())
            is_copy = is_copy or any(_copies(values, one, are_classes) for one in told.T[shares > _TELLS_ALL])
        # A list may hold a single label among its items, but is more than a copy of it.
        is_copy = is_copy and (kind == "multilabel" or not column.has_several_items)
        if column.name in may_go and is_copy:
            yield column.name, COPY
        elif column.name in may_go and best > _TELLS_HALF and _is_filled_later(sample, column, best):
            yield column.name, FILLED_LATER
        elif best > _TELLS_MOST:
            yield column.name, STRONG


def _targets(labels: np.ndarray, kind: str) -> np.ndarray:
    """A column for each thing that could be told: the class, each flag and their set, or each number's rank."""
    if kind == "multiclass":
        return labels.argmax(axis=1)[:, None]
    if kind == "multilabel":
        return np.c_[labels, _ranks(labels)].astype(np.int32)
    return np.stack([_ranks(values) for values in labels.T], axis=1)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values, or equal rows, have one rank."""
    is_single = values.size == len(values)
    return np.unique(values.reshape(-1) if is_single else values, axis=0, return_inverse=True)[1].reshape(-1)


def _columns(table: Table, rows: TableRows, chosen: np.ndarray | slice) -> Iterator[_Column]:
    for columns, stored in ((table.numbers, rows.dense), (table.categories, rows.sparse)):
        end = 0
        for number, column in enumerate(columns):
            start, end = end, end + column.width
            if column.role == UNUSED:
                continue
            values = stored[chosen, start:end]
            if stored is rows.sparse:
                is_empty = values[:, 0] == NO_CATEGORY
            else:
                is_empty = ~values.any(axis=1) & (column.role in ("text", "date"))
                is_empty |= False if rows.missing is None else rows.missing[chosen, number] > 0
            has_several = stored is rows.sparse and bool(((values != NO_CATEGORY).sum(axis=1) > 1).all())
            yield _Column(column.name, np.where(is_empty, len(values), _ranks(values)), is_empty, has_several)


def _shares_explained(values: np.ndarray, targets: np.ndarray, are_classes: bool) -> np.ndarray:
    """For each target, by the rule that gives each row the label of the next one in the column's order."""
    if len(values) < _LEAST_ROWS:
        return np.zeros(targets.shape[1])
    steps = np.diff(targets[np.argsort(values, kind="stable")], axis=0)
    if are_classes:
        # Even a perfect column changes the label once between any two classes.
        sizes = [np.bincount(one) for one in targets.T]
        unavoidable = np.array([np.count_nonzero(one) - 1 for one in sizes])
        error = np.count_nonzero(steps, axis=0) - unavoidable
        by_chance = np.array([len(values) - one @ one / len(values) for one in sizes]) - unavoidable
        is_common = by_chance >= _LEAST_OF_CLASS
    else:
        error, by_chance = np.square(steps, dtype=float).sum(axis=0), 2 * len(steps) * targets.var(axis=0)
        is_common = np.count_nonzero(targets != np.median(targets, axis=0), axis=0) >= _LEAST_OF_CLASS
    return np.where(is_common, 1 - error / by_chance.clip(1e-9), 0.0)


def _copies(values: np.ndarray, target: np.ndarray, are_classes: bool) -> bool:
    """Whether a column that tells this target says nothing more: each label has one value, or they rise together."""
    pairs, counts = np.unique(np.c_[target, values], axis=0, return_counts=True)
    starts = np.flatnonzero(np.diff(pairs[:, 0], prepend=-1))
    sizes, commonest = np.add.reduceat(counts, starts), np.maximum.reduceat(counts, starts)
    repeats = sizes > 1
    if sizes[repeats].sum() > len(values) / 2 and np.mean(commonest[repeats] / sizes[repeats]) > _TELLS_ALL:
        return True
    strays = (np.mean(np.diff(way[np.lexsort((way, values))]) < 0) for way in (target, -target))
    is_as_fine = len(np.unique(values)) > len(starts) / 2
    return not are_classes and is_as_fine and bool(min(strays) <= _MOST_STRAY_STEPS)


def _dummies(columns: list[_Column], classes: np.ndarray) -> list[str]:
    """The columns that each flag one class, if together they spell the label out."""
    common = np.flatnonzero(np.bincount(classes) >= _LEAST_OF_CLASS)
    flagged = {}
    for column in columns if len(common) > 2 else ():
        for members in (column.values == 0, column.values != 0):
            if members.any() and np.array_equal(members, classes == classes[members.argmax()]):
                flagged[column.name] = classes[members.argmax()]
    return list(flagged) if np.isin(common, list(flagged.values())).sum() >= len(common) - 1 else []


def _is_filled_later(sample: LabelledRows, column: _Column, share_explained: float) -> bool:
    """A column that tells only part of the label must also be far emptier without a label than with one."""
    rows = sample.unlabelled()
    if rows is None:
        return False
    empty = next(one.is_empty.mean() for one in _columns(sample.table, rows, slice(None)) if one.name == column.name)
    return bool(empty > 0.5 and (share_explained > _TELLS_ALL or empty > column.is_empty.mean() + _MUCH_EMPTIER))

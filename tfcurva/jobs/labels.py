"""`labels`: the labels of a forecast, from one aggregate and a horizon. Needs no TensorFlow."""

import collections
import dataclasses
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfcurva.columns.moments import parse_time
from tfcurva.errors import InputError
from tfcurva.inference.files import check_parquet_out, write_tables
from tfcurva.notices import keeping, notice
from tfcurva.prepare.labelling.events import Events
from tfcurva.prepare.labelling.question import METADATA_KEY, Question
from tfcurva.prepare.labelling.windows import Windows
from tfcurva.prepare.tables.listed_vertices import database_beside
from tfcurva.store.graph import Graph, open_for_job
from tfcurva.store.key_arrays import key_array
from tfcurva.store.times import Moment, Span, as_text, parse_span


def labels(
    store: Graph | str | os.PathLike,
    out: str | os.PathLike,
    *,
    label: str,
    horizon: Span,
    vertex_type: int | str | None = None,
    events: str | None = None,
    via: str | None = None,
    every: Span | None = None,
    times: Sequence[Moment] = (),
    active: Span | None = None,
    memory: str | int | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes `id`, `time` and `label` for each id that exists by each cut-off. `train` needs no other option for it.

    Args:
        store: An open graph, or a store's directory.
        out: `NAME.parquet`.
        label: One SQL aggregate over an id's events in the horizon, such as `count(*) = 0` or `sum(amount)`.
        horizon: How far a label looks ahead, such as `28d`.
        vertex_type: The table whose ids are asked about, if the store has several.
        events: The table of events, if several with times refer to that one.
        via: The column by which the events refer to it, if they have two such.
        every: The time between cut-offs. By default, the horizon.
        times: The cut-offs themselves, such as 2025-01-01,2025-02-01.
        active: Asks only about the ids that had an event within this span before the cut-off, such as `180d`.
        memory: The most memory to use, such as `2GiB`. By default, half of what is free.
        overwrite: Whether to replace what is at `out`.

    Returns:
        The `question`, the number of `rows`, their `balance` at each cut-off, the `files`, and any `notices`.
    """
    check_parquet_out(Path(out), overwrite)
    if every is not None and len(times):
        raise InputError("Give --every or --times, but not both.")
    graph = store if isinstance(store, Graph) else open_for_job(store, memory)
    if vertex_type is None and len(graph.vertex_types) > 1:
        raise InputError(f"Say whose labels to make, with --vertex_type: {', '.join(graph.vertex_types)}.")
    (number,) = graph.schema.vertex_type_numbers(vertex_type or 0)
    name, span = graph.vertex_types[number], parse_span(horizon, "--horizon")
    found = Events.find(graph, name, events, via)
    recent = None if active is None else parse_span(active, "--active")
    question = Question(name, found.link.name, found.link.via, label, span, recent)
    given = [
        parse_time(one, "--times", graph.manifest) for one in (times.split(",") if isinstance(times, str) else times)
    ]
    with keeping([]) as notices, database_beside(graph) as database:
        windows, balance = Windows(database, graph, found, question), _Balance()
        cut_offs = windows.cut_offs(span if every is None else parse_span(every, "--every"), given)
        description: dict[str, Any] = {}

        def tables() -> Iterator[pa.Table]:
            for time in cut_offs:
                for rows, values in (balance.add(time, *batch.columns) for batch in windows.labels(time)):
                    keys = key_array(graph, graph.key_maps[number].ids.at(rows), [name])
                    yield pa.table({"id": keys, "time": np.full(len(rows), time, "datetime64[us]"), "label": values})
            balance.check()
            description[METADATA_KEY] = dataclasses.replace(question, task=balance.task).to_config()

        write_tables(Path(out), tables(), description)
    results = {"question": str(question), "rows": balance.rows.total(), "balance": balance.by_time()}
    return results | {"files": [str(out)], "notices": notices}


class _Balance:
    """Counts the labels of each cut-off."""

    def __init__(self) -> None:
        self.rows: collections.Counter[int] = collections.Counter()
        self._sums: dict[int, float] = collections.defaultdict(float)
        self._classes: dict[int, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        self._bounds: set[Any] = set()
        self._missing, self._are_flags = 0, True

    @property
    def task(self) -> str:
        return "multiclass" if self._classes or self._are_flags else "regression"

    def add(self, time: int, rows: pa.Array, values: pa.Array) -> tuple[np.ndarray, pa.Array]:
        """Returns those that have a label."""
        is_text = pa.types.is_string(values.type)
        is_known = values.is_valid() if is_text else pc.is_finite(values).fill_null(False)
        self._missing += is_known.false_count
        rows, values = rows.filter(is_known), values.filter(is_known)
        self.rows[time] += len(rows)
        self._bounds |= set(pc.min_max(values).as_py().values()) - {None}
        if is_text:
            self._classes[time].update({one["values"]: one["counts"] for one in values.value_counts().to_pylist()})
        else:
            self._sums[time] += float(values.to_numpy().sum())
            self._are_flags &= bool(np.isin(values.to_numpy(), (0, 1)).all())
        return rows.to_numpy(), values

    def check(self) -> None:
        if not self.rows.total():
            raise InputError("No id has a label at any cut-off. Check --times and --active, and what --label gives.")
        if self._missing:
            notice(
                f"The aggregate has no value for {self._missing:,} rows, as a mean of no events has none. They are "
                "left out, so the model will answer as if there is an event. coalesce() gives them a value."
            )
        if len(self._bounds) == 1:
            notice(f"Every label is {next(iter(self._bounds))}, so there is nothing to learn.")

    def by_time(self) -> dict[str, dict[str, Any]]:
        def shares(time: int, count: int) -> dict[str, float]:
            if self._classes:
                return {f"share of {name}": own / count for name, own in self._classes[time].most_common(5)}
            return {"share of 1" if self._are_flags else "mean": self._sums[time] / count}

        return {as_text(time): {"rows": count, **shares(time, count)} for time, count in self.rows.items() if count}

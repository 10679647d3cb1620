"""`summarize`: a store's summaries as a table, for any other learner. Needs no TensorFlow."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tfcurva.batching.inputs import inputs_of
from tfcurva.batching.summaries.choice import choose_summaries
from tfcurva.batching.summaries.known_labels import KnownLabels
from tfcurva.batching.summaries.names import summary_names
from tfcurva.batching.summaries.seeds import SeedFinder, training_labels
from tfcurva.columns.moments import parse_time
from tfcurva.errors import InputError
from tfcurva.inference.files import check_parquet_out, write_tables
from tfcurva.inference.subjects import ListedRows, Subjects
from tfcurva.notices import keeping, notice
from tfcurva.prepare.label_files import LabelSource
from tfcurva.store.graph import Graph, open_for_job
from tfcurva.store.pair_views import LISTED
from tfcurva.store.times import Moment, Span, as_datetimes, parse_span
from tfcurva.tasks.samples import labelled_rows
from tfcurva.tasks.telling_columns import giveaways, telling_columns, without_columns

_VALUES_AT_ONCE = 1 << 21


def summarize(
    store: Graph | str | os.PathLike,
    out: str | os.PathLike,
    *,
    vertex_type: int | str | None = None,
    labels: str | os.PathLike | None = None,
    horizon: Span | None = None,
    as_of: Moment | None = None,
    features: Sequence[str] | None = None,
    memory: str | int | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes exact figures of each vertex's edges and neighbours, with its `id` and any `time`.

    Where the labels come with their splits, it has the neighbours' training labels too. No row sees its own.

    Args:
        store: An open graph, or a store's directory.
        out: `NAME.parquet`.
        vertex_type: Whose summaries to write, if the store has several types. By default, the one with labels.
        labels: A table of `id` and `time`, whose rows each get the summaries as of that time. By default, all vertices.
        horizon: How far a label looks ahead, such as `28d`. The windows are 1, 4 and 16 times as long.
        as_of: The time of all rows. By default each vertex's own, or else just after all that the store has.
        features: The columns or features to summarize. By default, all that can be inputs.
        memory: The most memory to use, such as `2GiB`. By default, half of what is free.
        overwrite: Whether to replace what is at `out`.

    Returns:
        The number of `rows`, the names of the `summaries`, the `files`, and any `notices`.
    """
    check_parquet_out(Path(out), overwrite)
    graph = store if isinstance(store, Graph) else open_for_job(store, memory)
    time = None if as_of is None else parse_time(as_of, "--as_of", graph.manifest)
    if (time is not None or horizon is not None) and graph.manifest.time_range is None:
        raise InputError(
            f"--as_of and --horizon go with times, which {graph.path} lacks. Import it with --time_column."
        )
    span = None if horizon is None else 0 if str(horizon) == "0" else parse_span(horizon, "--horizon")
    type_name = _vertex_type(graph, vertex_type)
    source = None if labels is None else LabelSource.of(graph, labels, type_name, horizon=horizon, as_of=as_of)

    with keeping([]) as notices:
        # What the labels tell is taken first, so that their view is gone before the other one takes `memory`.
        left_out, known = _from_labels(
            source.view(graph) if source and source.has_splits(graph) else graph, source, time
        )
        subjects = (
            ListedRows(source.listed(graph, time), LISTED)
            if source
            else Subjects.of_types(graph, graph.schema.vertex_type_numbers(type_name), time)
        )
        view, named = subjects.graph, [features] if isinstance(features, str) else features
        left_out -= set(named or ())
        inputs = without_columns(view, inputs_of(view, named, subjects.as_of), left_out)
        for name in sorted(left_out):
            notice(f"The column {name!r} gives the label away, so it is left out. To use it, name it in --features.")
        summaries = choose_summaries(view, inputs, known, span, [type_name])
        if not summaries:
            raise InputError(
                f"No edge leaves a {type_name} of {graph.path}, so there is nothing to summarize. Import it with "
                "--with_reverse or --undirected."
            )
        finder, names = SeedFinder(view, inputs, subjects.as_of), summary_names(graph, summaries, known)
        summarizer = finder.summarizer(summaries, known)

        def tables() -> Iterator[pa.Table]:
            end = 0
            for rows in summarizer.chunks(
                lambda *ends: finder.places(subjects.seeds(*ends)),
                subjects.count,
                True,
                _VALUES_AT_ONCE // len(summaries),
            ):
                start, end = end, end + len(rows)
                columns = (pa.array(column, from_pandas=True) for column in rows.T.copy())
                keys = subjects.columns(start, end)
                keys.pop("type", None)
                if inputs.time and not subjects.has_times:
                    keys["time"] = pa.array(as_datetimes(np.asarray(finder.places(subjects.seeds(start, end))[1])))
                yield pa.table(keys | dict(zip(names, columns, strict=True)))

        write_tables(Path(out), tables(), {})
    return {"rows": subjects.count, "summaries": names, "files": [str(out)], "notices": notices}


def _vertex_type(graph: Graph, given: int | str | None) -> str:
    candidates = graph.schema.labelled_types() or range(len(graph.vertex_types))
    if given is None and len(candidates) > 1:
        raise InputError(f"Say whose summaries to write, with --vertex_type: {', '.join(graph.vertex_types)}.")
    return graph.vertex_types[candidates[0] if given is None else graph.schema.vertex_type_numbers(given)[0]]


def _from_labels(view: Graph, source: LabelSource | None, as_of: int | None) -> tuple[set[str], KnownLabels | None]:
    """The columns that give the label away, and the training labels. A file's take the place of the store's."""
    if not view.splits.get("train") or view.manifest.label is None or (source and not view.manifest.seeds):
        return set(), None
    as_of = None if source else as_of
    inputs = inputs_of(view, None, as_of)
    telling = telling_columns(view, labelled_rows(view, inputs))
    return set(giveaways(telling)), training_labels(SeedFinder(view, inputs, as_of))

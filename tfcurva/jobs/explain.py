"""`explain`: which tables and columns a model goes by, and the reasons for single answers."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tfcurva.errors import InputError, check_integer
from tfcurva.explanation.lists import reasons_for_source
from tfcurva.explanation.reasons import Explainer, Reason
from tfcurva.inference.files import check_parquet_out, write_tables
from tfcurva.inference.single import SingleAnswers
from tfcurva.inference.subjects import key_columns
from tfcurva.jobs.options import OPTIONS_OF_JOBS, ExplainOptions, Opening
from tfcurva.notices import keeping, notice
from tfcurva.options import pick, refuse_unknown, takes
from tfcurva.runs.explaining import importance_of, measured_split
from tfcurva.runs.trained import Trained
from tfcurva.store.key_arrays import have_text_keys
from tfcurva.tasks.options import Query

_MEASURED_SUBJECTS, _TRIALS, _SUBJECTS_AT_ONCE = 4096, 192, 1024
_FIELDS = pa.schema(
    {
        "rank": pa.int32(),
        "table": pa.string(),
        "column": pa.string(),
        "reason": pa.string(),
        "contribution": pa.float64(),
        "rows": pa.list_(pa.string()),
    }
)


@takes(*OPTIONS_OF_JOBS["explain"])
def explain(model_dir: str | os.PathLike, out: str | os.PathLike | None = None, **options: Any) -> dict[str, Any]:
    """Measures which columns the model needs. With `out`, it also writes the reasons for each answer of `predict`.

    A reason's `contribution` is how much lower the answer would be if that input were as it is for most. For a model
    of links, the answer for a vertex is its first recommendation.

    Args:
        model_dir: That of `train`.

    Returns:
        `importance`: each `table` and `column` with its `value`, the greatest first. With `out`, also the number of
        answers that were `explained`, and the `files`.
    """
    refuse_unknown(explain, options)
    how, query = pick(ExplainOptions, options | {"out": out}), pick(Query, options)
    count, results = check_integer("reasons", how.reasons), dict[str, Any]()
    if out is not None:
        check_parquet_out(Path(out), how.overwrite)
    elif query.vertices is not None or query.pairs is not None:
        raise InputError("The reasons for single answers are written to a file. Name it, as in --out=reasons.parquet.")
    trained = Trained.open(model_dir, **vars(pick(Opening, options)))
    with keeping([]) as notices:
        if out is not None:
            results |= {"explained": 0, "files": [str(out)]}
            of_lists = trained.task.makes_lists and query.pairs is None
            parts = (_of_sources if of_lists else _of_subjects)(trained, query, count)
            write_tables(Path(out), _tables(parts, results), {})
        return {"importance": _importance(trained, is_needed=out is None), **results, "notices": notices}


def _importance(trained: Trained, is_needed: bool) -> list[dict[str, Any]]:
    """Tomorrow's store may lack the labels, which single answers can do without."""
    try:
        view = trained.task.view(trained.graph)
        view.check_split(measured_split(view))
    except InputError as error:
        if is_needed:
            raise
        notice(f"The importance of the columns is left out, since it needs the labels. {error}")
        return []
    if measured_split(view) != "valid":
        notice("There is no `valid` split, so the importance is measured on `train`.")
    return importance_of(trained.task, trained.plan, trained.answerer, view, _MEASURED_SUBJECTS, _TRIALS)


_Part = tuple[dict[str, pa.Array], list[list[Reason]], pa.Schema]  # Some subjects' keys, their reasons, and its fields.


def _of_subjects(trained: Trained, query: Query, count: int) -> Iterator[_Part]:
    subjects = trained.task.subjects(trained.graph, trained.plan, query)
    reasons = Explainer(trained.answerer, subjects.graph, trained.target.explained).of_subjects(subjects, count)
    for start, end in subjects.stretches(_SUBJECTS_AT_ONCE):
        keys = subjects.columns(start, end)
        if len(subjects.types) == 1:
            keys.pop("type", None)
        yield keys, list(itertools.islice(reasons, end - start)), _FIELDS


def _of_sources(trained: Trained, query: Query, count: int) -> Iterator[_Part]:
    graph, single = trained.graph, SingleAnswers(trained.answerer, trained.graph)
    wanted = trained.task.wanted(graph, trained.plan, None, query.relation, query.as_of)
    recommender = single.recommender(wanted, None)
    explainer, relation = Explainer(trained.answerer, graph, trained.target.explained), recommender.relation
    fields = _FIELDS.append(pa.field("item", pa.string() if have_text_keys(graph, relation.targets) else pa.int64()))
    chosen = None if query.vertices is None else recommender.find_sources(query.keys(), query.vertex_type)
    for sources in recommender.blocks(chosen):
        reasons = [reasons_for_source(single, explainer, wanted, source, count) for source in sources.tolist()]
        for one in itertools.chain(*reasons) if pa.types.is_string(fields[-1].type) else ():
            one["item"] = str(one["item"])
        yield key_columns(graph, graph.ids_at(sources), relation.sources, "id", "id_type"), reasons, fields


def _tables(parts: Iterator[_Part], results: dict[str, Any]) -> Iterator[pa.Table]:
    for keys, reasons, fields in parts:
        results["explained"] += len(reasons)
        owners = np.repeat(np.arange(len(reasons)), [len(own) for own in reasons])
        table = pa.Table.from_pylist([*itertools.chain(*reasons)], fields)
        keys = {name: column.take(owners) for name, column in keys.items()}
        yield pa.table(keys | dict(zip(table.column_names, table.columns, strict=True)))
    if not results["explained"]:
        raise InputError("There is no answer to explain.")

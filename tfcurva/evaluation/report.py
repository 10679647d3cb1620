"""How a run did: a small table for the terminal, and `report.html`, which needs no other file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from tfcurva.batching.inputs import Inputs, Table, table_from
from tfcurva.evaluation.findings import TITLES, Findings
from tfcurva.evaluation.markup import Bar, image, items, page, table, tag
from tfcurva.evaluation.tallies import Classes, Decisions, Errors
from tfcurva.models.architecture import Architecture
from tfcurva.store.directory import atomic_file
from tfcurva.training.curves import CURVES_FILE

REPORT_FILE = "report.html"
_NO_SCORES = ("loss", "ranked_sources")
_MOST_LISTED_COLUMNS, _MOST_IMPORTANT, _LEAST_SHARE = 60, 12, 0.005
_USES = {"train": "Learned from", "valid": "Chosen on", "test": "Tested on"}


class Example(NamedTuple):
    """One answer. `value` is the probability of the class of that `name`, if there is one."""

    keys: dict[str, Any]
    name: Any
    value: float
    reasons: list[dict[str, Any]]


@dataclass(frozen=True)
class Report:
    """All that the page says.

    Attributes:
        splits: Each one's size, and its dates or "".
        training: A sentence that says which epoch's weights were kept.
        importance: As `explain` returns it, from the split that it was `measured_on`.
    """

    store: str
    question: str
    splits: dict[str, tuple[int, str]]
    model: Architecture
    chosen: str
    training: str
    notices: Sequence[str]
    findings: Findings | None
    importance: list[dict[str, Any]]
    measured_on: str
    examples: list[Example]


def as_text(findings: Findings, chosen: str) -> str:
    """`chosen` is the model's name."""
    rows = _comparison(findings, chosen)
    first = max(len(row[0]) for row in rows)
    lines = [row[0].ljust(first) + "".join(cell.rjust(12) for cell in row[1:]) for row in rows]
    return "\n".join(filter(None, [findings.upset, *lines, *findings.notes, findings.verdict]))


def write_report(folder: Path, report: Report) -> None:
    findings, title = report.findings, f"{report.chosen} on {report.store}"
    parts = [tag("h1", report.question), tag("p", f"The model {report.chosen}, on the store {report.store}.")]
    if findings and (findings.upset or findings.verdict):
        parts.append(tag("p", " ".join(filter(None, [findings.upset, findings.verdict])), "lead"))
    parts.append(_splits(report.splits))
    parts += _scores(findings) if findings else ()
    parts += [*_by_tenths(findings), *_mistakes(findings)] if findings else ()
    parts += [*_what_matters(report), *_examples(report.examples)]
    parts += [tag("h2", "Notices"), items(report.notices)] if report.notices else ()
    parts += [tag("h2", "Training"), tag("p", report.training)]
    parts.append(image((folder / CURVES_FILE).read_bytes(), "Each score by epoch"))
    if findings and len(findings.by_degree) > 1:
        parts += [tag("h2", "By degree"), table(_degree_rows(findings, report.model))]
    parts += [tag("h2", "Inputs"), table([["Of", "Columns"], *_input_rows(report.model)], words=[1])]
    with atomic_file(folder / REPORT_FILE) as partial:
        partial.write_text(page(title, parts), "utf-8", "replace")


def _splits(splits: dict[str, tuple[int, str]]) -> str:
    width = 2 + any(dates for _, dates in splits.values())
    rows = [[f"{_USES[name]} ({name})", f"{splits[name][0]:,}", splits[name][1]] for name in _USES if name in splits]
    return table([row[:width] for row in [["", "Rows", "Dates"], *rows]], words=[2])


def _scores(findings: Findings) -> Iterator[str]:
    yield from (tag("h2", "Scores"), table(_comparison(findings, "the model")))
    if findings.gains:
        yield tag("p", "A gain is beyond chance if its whole interval lies above 0.")
        rows = [[TITLES[key], gain] for key, gain in findings.gains.items()]
        yield table([["Over", "The model's gain"], *rows], words=[1])
    yield from (tag("p", note) for note in findings.notes)


def _by_tenths(findings: Findings) -> Iterator[str]:
    if (tenths := findings.tally.tenths()) is None:
        return
    show = _number if isinstance(findings.tally, Errors) else "{:.1%}".format
    mean, outcome = np.average(tenths[:, 2], weights=tenths[:, 0]), "Actual"
    if isinstance(findings.tally, Classes):
        outcome = "Right"
    elif isinstance(findings.tally, Decisions):
        outcome = f"Actually {findings.classes[-1]}"
    has_lift = bool(mean > 0 and tenths[:, 2].min() >= 0)
    rows: list[list[Any]] = [["Tenth", "Predicted", outcome, *["Lift", ""] * has_lift]]
    for place, (_, predicted, actual) in enumerate(tenths, 1):
        lift = [f"{actual / mean:.1f}", Bar(actual / tenths[:, 2].max())] if has_lift else []
        rows.append([place, show(predicted), show(actual), *lift])
    yield tag("h2", "Calibration and lift")
    yield tag(
        "p",
        f"The rows of {findings.split} are sorted by their prediction, the highest first, and cut into ten parts. The "
        "model is well calibrated where a part's prediction is close to what happened."
        + f" Lift is a part's outcome over that of all rows, which is {show(mean)}."
        * has_lift,
    )
    yield table(rows)


def _what_matters(report: Report) -> Iterator[str]:
    total = sum(max(one["value"], 0) for one in report.importance)
    shown = [one for one in report.importance[:_MOST_IMPORTANT] if one["value"] > _LEAST_SHARE * total]
    if not shown:
        return
    yield tag("h2", "What matters")
    yield tag(
        "p",
        f"Each column was shuffled in a sample of {report.measured_on}. Its share is its part of the harm that this "
        "did. That tells what the model goes by, and not what causes the outcome.",
    )
    rows = [
        [one["table"], one["column"], f"{one['value'] / total:.0%}", Bar(one["value"] / shown[0]["value"])]
        for one in shown
    ]
    yield table([["Table", "Column", "Share", ""], *rows], words=[1])


def _examples(examples: list[Example]) -> Iterator[str]:
    if any(example.reasons for example in examples):
        yield tag("h2", "Examples")
        yield tag("p", "Each reason comes with how far it moves the answer, beside a usual value in its place.")
    for keys, name, value, reasons in (one for one in examples if one.reasons):
        subject = ", ".join(f"{key} {str(one).removesuffix(' 00:00:00')}" for key, one in keys.items() if key != "type")
        yield tag("h3", f"{subject}: {_number(value) if name is None else f'a probability of {value:.0%} for {name}'}")
        show = "{:+.3g}".format if name is None else lambda shift: f"{100 * shift:+.1f} points"
        yield items(f"{one['reason']} ({show(one['contribution'])})" for one in reasons)


def _comparison(findings: Findings, chosen: str) -> list[list[str]]:
    names = [name for name, value in findings.scores.items() if value is not None and name not in _NO_SCORES]
    rows = {chosen: findings.scores} | {TITLES[key]: scores for key, scores in findings.baselines.items()}
    cells = [[title, *(_number(scores.get(name)) for name in names)] for title, scores in rows.items()]
    return [[findings.split, *names], *cells]


def _mistakes(findings: Findings) -> Iterator[str]:
    if (confusion := findings.tally.confusion(findings.threshold)) is None:
        return
    if isinstance(findings.tally, Decisions):
        (_, false_alarms), (missed, found) = confusion
        yes, threshold = findings.classes[-1], scipy.special.expit(findings.threshold)
        yield tag("h2", "The threshold")
        yield tag(
            "p",
            f"The model says {yes} above a probability of {threshold:.0%}. It said so {found + false_alarms:,} times, "
            f"and was right {found:,} times. It missed {missed:,} of the {found + missed:,} true cases.",
        )
    else:
        yield tag("h2", "Confusion matrix")
    names = findings.classes
    rows = [[name, *(f"{count:,}" for count in counts)] for name, counts in zip(names, confusion, strict=True)]
    yield table([["True, and predicted", *names], *rows])


def _degree_rows(findings: Findings, model: Architecture) -> list[list[str]]:
    scores = {name: tally.scores(findings.threshold) for name, tally in findings.by_degree.items()}
    names = [name for name, value in findings.scores.items() if value is not None and name not in findings.further]
    rows = [
        [degrees, f"{tally.count:,}", *(_number(scores[degrees][name]) for name in names)]
        for degrees, tally in findings.by_degree.items()
    ]
    return [["The source's neighbours", "Edges", *names] if model.pairs else ["Neighbours", "Vertices", *names], *rows]


def _input_rows(model: Architecture) -> list[list[str]]:
    rows, inputs = [], Inputs.from_config(model.inputs)
    for own in (*inputs.vertex_types, *inputs.relations):
        names = own.column_names
        if len(names) > _MOST_LISTED_COLUMNS:
            names = [*names[:_MOST_LISTED_COLUMNS], f"and {len(names) - _MOST_LISTED_COLUMNS:,} more"]
        if own.degree_relations:
            names.append("degrees")
        if own.learned_rows:
            names.append("a learned row")
        rows.append([own.name, ", ".join(names)])
    if model.pairs and not model.pairs["scorer"]:
        own = table_from(model.pairs["own_table"]) if model.pairs["own_table"] else Table("")
        rows.append(["The labelled edge itself", ", ".join(own.column_names)])
    if summaries := model.taken_summaries:
        of_labels = sum(one.is_of_labels for one in summaries.figures)
        rows.append(["Summaries", f"{len(summaries)}, of which {of_labels} are of the training labels"])
    return [row for row in rows if row[1]]


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}" if 0.01 <= abs(value) < 1000 or value == 0 else f"{value:.4g}"

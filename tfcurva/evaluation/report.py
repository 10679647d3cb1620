"""How a run did: a small table for the terminal, and `report.html`, which needs no other file."""

import base64
import html
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfcurva.batching.inputs import Inputs, Table, table_from
from tfcurva.evaluation.findings import TITLES, Findings
from tfcurva.evaluation.tallies import Errors
from tfcurva.models.architecture import Architecture
from tfcurva.store.directory import atomic_file
from tfcurva.training.curves import CURVES_FILE

REPORT_FILE = "report.html"
_NO_SCORES = ("loss", "ranked_sources")
_MOST_LISTED_COLUMNS = 60
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64em; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child { text-align: left }
img { max-width: 100% }
"""


def as_text(findings: Findings, chosen: str) -> str:
    """`chosen` is the model's name."""
    rows = _comparison(findings, chosen)
    first = max(len(row[0]) for row in rows)
    lines = [row[0].ljust(first) + "".join(cell.rjust(12) for cell in row[1:]) for row in rows]
    return "\n".join(filter(None, [findings.upset, *lines, *findings.notes, findings.verdict]))


def write_report(
    folder: Path,
    store: str,
    model: Architecture,
    chosen: str,
    findings: Findings | None,
    kept: str,
    notices: Sequence[str],
) -> None:
    """`kept` is a sentence that says which epoch's weights those are."""
    parts = [f"<h1>{html.escape(chosen)} on {html.escape(Path(store).name)}</h1>"]
    if findings is not None:
        parts += [
            *map(_paragraph, filter(None, [findings.upset])),
            "<h2>Scores</h2>",
            _table(_comparison(findings, chosen)),
        ]
        parts += map(_paragraph, [*findings.notes, findings.verdict or ""])
    if notices:
        parts += ["<h2>Notices</h2>", "<ul>", *(f"<li>{html.escape(text)}</li>" for text in notices), "</ul>"]
    parts += ["<h2>Training</h2>", _paragraph(kept), _image((folder / CURVES_FILE).read_bytes(), "Each score by epoch")]
    if findings is not None and findings.by_degree:
        parts += [*_mistakes(findings), "<h2>By degree</h2>", _table(_degree_rows(findings, model))]
    parts += ["<h2>Inputs</h2>", _table([["Of", "Columns"], *_input_rows(model)])]
    head = f'<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>tfcurva report</title><style>{_STYLE}</style>'
    with atomic_file(folder / REPORT_FILE) as partial:
        partial.write_text("\n".join([head, *parts, "</html>"]), "utf-8", "replace")


def _comparison(findings: Findings, chosen: str) -> list[list[str]]:
    names = [name for name, value in findings.scores.items() if value is not None and name not in _NO_SCORES]
    rows = {chosen: findings.scores} | {TITLES[key]: scores for key, scores in findings.baselines.items()}
    cells = [[title, *(_number(scores.get(name)) for name in names)] for title, scores in rows.items()]
    return [[findings.split, *names], *cells]


def _mistakes(findings: Findings) -> list[str]:
    if isinstance(findings.tally, Errors):
        return ["<h2>Residuals</h2>", _image(_residual_plot(findings.tally), "Residuals by prediction")]
    confusion, names = findings.tally.confusion(findings.threshold), findings.classes
    if confusion is None:
        return []
    rows = [[name, *(f"{count:,}" for count in counts)] for name, counts in zip(names, confusion, strict=True)]
    return ["<h2>Confusion matrix</h2>", _table([["True, and predicted", *names], *rows])]


def _residual_plot(errors: Errors) -> bytes:
    from matplotlib.figure import Figure  # Slow to import.

    figure, image = Figure(figsize=(5, 3.2), layout="tight"), io.BytesIO()
    axes, (targets, predictions) = figure.subplots(), errors.kept.T
    axes.plot(predictions, targets - predictions, ".", alpha=0.4)
    axes.axhline(0, color="grey")
    axes.set(xlabel="Prediction", ylabel="Target less prediction")
    figure.savefig(image, format="png", dpi=100)
    return image.getvalue()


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
    for table in (*inputs.vertex_types, *inputs.relations):
        names = table.column_names
        if len(names) > _MOST_LISTED_COLUMNS:
            names = [*names[:_MOST_LISTED_COLUMNS], f"and {len(names) - _MOST_LISTED_COLUMNS:,} more"]
        if table.degree_relations:
            names.append("degrees")
        if table.learned_rows:
            names.append("a learned row")
        rows.append([table.name, ", ".join(names) or "none"])
    if model.pairs and not model.pairs["scorer"]:
        own = table_from(model.pairs["own_table"]) if model.pairs["own_table"] else Table("")
        rows.append(["The labelled edge itself", ", ".join(own.column_names) or "none"])
    if summaries := model.taken_summaries:
        of_labels = sum(one.is_of_labels for one in summaries.figures)
        rows.append(["Summaries", f"{len(summaries)}, of which {of_labels} are of the training labels"])
    return rows


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}" if 0.01 <= abs(value) < 1000 or value == 0 else f"{value:.4g}"


def _table(rows: Sequence[Sequence[Any]]) -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    return "\n".join(["<table>", line("th", rows[0]), *(line("td", row) for row in rows[1:]), "</table>"])


def _paragraph(text: str) -> str:
    return f"<p>{html.escape(text)}</p>"


def _image(png: bytes, description: str) -> str:
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'

"""How a run did: a small table for the terminal, and `report.html`, which needs no other file."""

import base64
import html
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfcurva.batching.inputs import UNUSED
from tfcurva.jobs.run import Run
from tfcurva.jobs.scores import Errors, Scores, Tally
from tfcurva.jobs.targets import class_names
from tfcurva.store.directory import atomic_file
from tfcurva.training.curves import CURVES_FILE

REPORT_FILE = "report.html"
ROW_TITLES = {"constant": "a constant", "no_graph": "without the graph"}
ROW_TITLES |= {"popularity": "popularity", "common_neighbors": "common neighbours"}
_NO_SCORES = ("loss", "ranked_sources")
_MOST_LISTED_COLUMNS = 60
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64em; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child { text-align: left }
img { max-width: 100% }
"""


@dataclass
class Findings:
    """On the `test` split or, without one, on `valid`."""

    split: str
    scores: Scores
    tally: Tally | None
    by_degree: dict[str, Tally]
    baselines: dict[str, Scores]
    verdict: str | None = None
    notes: list[str] = field(default_factory=list)

    def comparison(self, run: Run) -> list[list[str]]:
        names = [name for name, value in self.scores.items() if value is not None and name not in _NO_SCORES]
        rows = {run.model.model: self.scores} | {ROW_TITLES[key]: entry for key, entry in self.baselines.items()}
        return [
            [self.split, *names],
            *([title, *(_number(row.get(name)) for name in names)] for title, row in rows.items()),
        ]


def as_text(findings: Findings, run: Run) -> str:
    rows = findings.comparison(run)
    first = max(len(row[0]) for row in rows)
    lines = [row[0].ljust(first) + "".join(cell.rjust(12) for cell in row[1:]) for row in rows]
    return "\n".join(filter(None, [*lines, *findings.notes, findings.verdict]))


def write_report(folder: Path, run: Run, findings: Findings | None, best_epoch: int) -> None:
    parts = [f"<h1>{html.escape(run.model.model)} on {html.escape(Path(run.store).name)}</h1>"]
    if findings is not None:
        parts += [
            "<h2>Scores</h2>",
            _table(findings.comparison(run)),
            *map(_paragraph, [*findings.notes, findings.verdict or ""]),
        ]
    parts += ["<h2>Training</h2>", _paragraph(f"The weights of epoch {best_epoch} were kept, by {run.main_score}.")]
    parts.append(_image((folder / CURVES_FILE).read_bytes(), "Each score by epoch"))
    if findings is not None and findings.tally is not None:
        parts += [*_mistakes(run, findings.tally), "<h2>By degree</h2>", _table(_degree_rows(run, findings))]
    parts += ["<h2>Inputs</h2>", _table([["Of", "Columns"], *_input_rows(run)])]
    head = f'<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>tfcurva report</title><style>{_STYLE}</style>'
    with atomic_file(folder / REPORT_FILE) as partial:
        partial.write_text("\n".join([head, *parts, "</html>"]), "utf-8", "replace")


def _mistakes(run: Run, tally: Tally) -> list[str]:
    if isinstance(tally, Errors):
        return ["<h2>Residuals</h2>", _image(_residual_plot(tally), "Residuals by prediction")]
    confusion = tally.confusion(run.threshold)
    if confusion is None:
        return []
    names = class_names(run.label) if run.label["task"] == "multiclass" else ["no", "yes"]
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


def _degree_rows(run: Run, findings: Findings) -> list[list[str]]:
    scores = {name: tally.scores(run.threshold) for name, tally in findings.by_degree.items()}
    overall = findings.tally.scores(run.threshold) if findings.tally else {}
    names = [name for name, value in overall.items() if value is not None]
    rows = [
        [degrees, f"{tally.count:,}", *(_number(scores[degrees][name]) for name in names)]
        for degrees, tally in findings.by_degree.items()
    ]
    return [["The source's neighbours", "Edges", *names] if run.edges else ["Neighbours", "Vertices", *names], *rows]


def _input_rows(run: Run) -> list[list[str]]:
    rows, inputs = [], run.inputs
    for table in (*inputs.vertex_types, *inputs.relations):
        names = [column.name for column in (*table.numbers, *table.categories) if column.role != UNUSED]
        if len(names) > _MOST_LISTED_COLUMNS:
            names = [*names[:_MOST_LISTED_COLUMNS], f"and {len(names) - _MOST_LISTED_COLUMNS:,} more"]
        if table.degree_relations:
            names.append("degrees")
        if table.learned_rows:
            names.append("a learned row")
        rows.append([table.name, ", ".join(names) or "none"])
    if run.edge_task and run.edge_task.of_labels:
        rows.append(["The labelled edge itself", ", ".join(run.edge_task.own_columns) or "none"])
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

"""Readable names for summaries, such as `transactions.sales_value.sum_28d`."""

from collections import Counter

from tfcurva.batching.summaries import figures as of
from tfcurva.batching.summaries.figures import LATEST_TIME, Summaries, Summary
from tfcurva.batching.summaries.known_labels import KnownLabels
from tfcurva.store.graph import Graph
from tfcurva.store.times import span_as_text

_FIGURES = {"known": "count", "times": "distinct_times", "first_age": "days_since_first", "last_age": "days_since_last"}
_SUBJECTS = {of.WEIGHT: "weight", of.LABELS: "label", of.ARRIVING_LABELS: "arriving_label", of.FAR_ID: "id"}


def summary_names(graph: Graph, summaries: Summaries, labels: KnownLabels | None) -> list[str]:
    """A name that would come twice gets a number."""
    ends = Counter((relation.sources, relation.targets) for relation in graph.schema.relations)
    hops = {
        relation.name: relation.targets[0]
        if len(relation.targets) == ends[relation.sources, relation.targets] == 1
        and relation.sources != relation.targets
        else relation.short_name
        for relation in graph.schema.relations
    }
    names, seen = [], Counter[str]()
    for one in summaries.figures:
        end = [("src", "dst")[one.end]] if graph.manifest.pairs else []
        name = ".".join(
            filter(None, [*end, *map(hops.get, one.path), _subject(graph, summaries, one, labels), _figure(one)])
        )
        seen[name.lower()] += 1
        names.append(name if seen[name.lower()] == 1 else f"{name}_{seen[name.lower()]}")
    return names


def _subject(graph: Graph, summaries: Summaries, summary: Summary, labels: KnownLabels | None) -> str:
    subject, label = _SUBJECTS.get(summary.of, summary.column), labels.label if labels else None
    if summary.is_of_labels and label is not None:
        if summary.figure == "known" or label.width == 1:
            return subject
        number = int(summary.value or summary.place)
        return f"{subject}={label.classes[number] if label.classes else number}"
    if summary.value is not None:
        columns = (one for owner in graph.manifest.owners if owner.name == summary.owner for one in owner.columns)
        texts = next((one.names for one in columns if one.name == summary.column), None) or {}
        return f"{subject}={texts.get(str(summary.value), summary.value)}"
    is_vector = summary.column and summaries.columns[summary.owner][summary.column].width > 1
    return f"{subject}_{summary.place}" if is_vector else subject


def _figure(summary: Summary) -> str:
    if summary.window == LATEST_TIME:
        return "last" if summary.figure == "mean" else f"{summary.figure}_last"
    figure = "share" if summary.value is not None else _FIGURES.get(summary.figure, summary.figure)
    return f"{figure}_{span_as_text(summary.window)}" if summary.window else figure

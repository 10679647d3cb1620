"""The task of labels that come in a file, in which one vertex may appear at many times."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfcurva.inference.subjects import Subjects
from tfcurva.prepare.label_files import LabelSource
from tfcurva.prepare.labelling.events import active_ids
from tfcurva.prepare.labelling.question import Question
from tfcurva.store.graph import Graph
from tfcurva.store.times import Moment, Span, now_of, span_in_words
from tfcurva.tasks.base import Task, register
from tfcurva.tasks.labelled import Labelled
from tfcurva.tasks.options import ModelOptions, Query
from tfcurva.tasks.planning import Plan
from tfcurva.tasks.targets import Target


@register
@dataclass(frozen=True)
class LabelFile(Labelled):
    """Its options are those of `with_labels`.

    Attributes:
        labels: A table of `id`, `time`, `label` and optionally `split`, in place of the store's labels.
        vertex_type: Whose ids the table of labels has, if the store has several types.
        horizon: How far a label looks ahead, such as `28d`, or 0. Rows that would look into a later split are left out.
        as_of: The time of all labels, or `now`, if their file has none and the store has times.
        task: What the labels of the table are: `multiclass` or `regression`. By default, what they look like.
        date_format: The form of the labels' times, if it differs from the store's, such as `%d/%m/%Y`.
        visible_until: No label sees what came at this time or later.
    """

    name, keyword = "labels in a file", "labels"
    inherited = ("vertex_type", "task", "date_format")
    movable = (*Labelled.movable, "labels", "horizon", "as_of", "question")  # The rows must stay the same.

    labels: str | os.PathLike | None = None
    vertex_type: int | str | None = None
    task: str | None = None
    date_format: str | None = None
    visible_until: Moment | None = None
    horizon: Span | None = None
    as_of: Moment | None = None
    question: dict[str, Any] | None = None  # The config of what the file asks, if `labels` wrote it. It is no option.

    def checked(self, graph: Graph, options: ModelOptions) -> Labelled:
        task: Any = super().checked(graph, options)
        rows = LabelSource.of(
            graph,
            task.labels,
            self.vertex_type,
            self.visible_until,
            self.task,
            self.date_format,
            self.horizon,
            self.as_of,
        )
        question = Question.of_file(Path(rows.file))
        return dataclasses.replace(
            task,
            task=rows.task,
            question=question and question.to_config(),
            labels=rows.file,
            vertex_type=rows.vertex_type,
            visible_until=rows.until,
            horizon=rows.horizon,
            as_of=rows.as_of,
        )

    def going_on_from(self, interrupted: Task) -> Task:
        names = [name for name in ("horizon", "as_of") if getattr(self, name) is None]
        return dataclasses.replace(self, **{name: getattr(interrupted, name, None) for name in names})

    def view(self, graph: Graph) -> Graph:
        task: Any = self
        how = task.visible_until, self.task, self.date_format, task.horizon, task.as_of
        return LabelSource(str(self.labels), str(self.vertex_type), *how).view(graph)

    def in_words(self, plan: Plan) -> str:
        if self.question:
            return str(Question(**self.question))
        ahead = f", which looks {span_in_words(self.horizon)} ahead" if self.horizon else ""  # type: ignore[arg-type]
        return f"For each id of {self.vertex_type}: its label in {Path(str(self.labels)).name}{ahead}."

    def subjects(self, graph: Graph, plan: Plan, query: Query) -> Subjects:
        """By default, those that the question would ask about now."""
        subjects = super().subjects(graph, plan, query)
        if not (self.question and self.question["active"] and subjects.whole_types) or query.embeddings:
            return subjects
        time = now_of(graph.manifest) if subjects.as_of is None else subjects.as_of
        return Subjects.of_ids(graph, active_ids(graph, Question(**self.question), time), subjects.as_of)

    def listed_rows(
        self, graph: Graph, plan: Plan, query: Query, as_of: int | None, date_format: Any = None
    ) -> Subjects:
        return super().listed_rows(graph, plan, query, as_of, self.date_format)

    def knowing(self, target: Target) -> Task:
        return dataclasses.replace(self, task=target.label.task)

    def with_labels(self, file: Any) -> Task:
        return dataclasses.replace(self, labels=str(file))

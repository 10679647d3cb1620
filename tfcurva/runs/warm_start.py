"""`train --warm_start`: a new run that goes on from another's weights, column statistics and learned rows."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.layers.stored_embedding import stored_tables
from tfcurva.models.blend import new_model
from tfcurva.models.job_model import JobModel
from tfcurva.models.registry import AUTO
from tfcurva.runs.learned_rows import LearnedKeys, for_vertices_of, move_weights
from tfcurva.runs.record import Run
from tfcurva.runs.table_budget import open_tables
from tfcurva.runs.trained import find_checkpoint
from tfcurva.runs.trained_on import TrainedOn
from tfcurva.store.graph import Graph
from tfcurva.store.turned_views import with_relations
from tfcurva.tasks.base import tasks_of_train
from tfcurva.tasks.options import ModelOptions
from tfcurva.tasks.telling_columns import giveaways

_SHAPE_THE_MODEL = (
    *("model_options", "features", "degrees", "aggregator", "residual", "normalization"),
    *("scorer", "draws", "window"),
)
_READING_SHARE = 0.25  # The earlier tables are read once, in order.


class WarmStart:
    """`options` are the keywords of the new run.

    Attributes:
        options: The same, with what the earlier run was to predict, where that is not said again.
    """

    def __init__(self, folder: Path, model_dir: Path | None, options: Mapping[str, Any]) -> None:
        if model_dir and folder.resolve() == model_dir.resolve():
            raise InputError("--warm_start names the --model_dir itself. Give the new run a folder of its own.")
        self.folder, self._run = Run.find(folder)
        self._checkpoint = find_checkpoint(self.folder, None)
        self._given = {name: value for name, value in options.items() if value is not None}
        self._refuse_another_model()
        task = self._run.task
        is_other_task = any(other.keyword in self._given for other in tasks_of_train() if other is not type(task))
        self.options = {name: getattr(task, name) for name in task.inherited if not is_other_task} | self._given
        if task.keyword and task.keyword not in self.options and not is_other_task:
            raise InputError(f"{folder} was trained with --{task.keyword}. Give the new run that flag too.")

    @property
    def identity(self) -> list[Any]:
        """The same as long as it starts from the same weights."""
        return [str(self.folder.resolve()), self._run.token, self._checkpoint.state.serial]

    def with_its_relations(self, view: Graph) -> Graph:
        return with_relations(view, self._run.plan.relations)

    def trained_on(self, view: Graph) -> TrainedOn:
        return TrainedOn.of_run(self.folder, self._run, self._checkpoint.state.graph, view)

    def adopted(self, new: Run, view: Graph, options: ModelOptions) -> Run:
        """The new run, with the earlier model for this graph's vertices."""
        old = self._run
        if _described(old) != _described(new):
            raise InputError(
                f"{self.folder} predicts {_described(old)}, but this run is to predict {_described(new)}. "
                "Train without --warm_start."
            )
        self._refuse_giveaways(new)
        model = for_vertices_of(view, old.plan.model)
        changed: dict[str, Any] = {
            name: getattr(options, name) for name in ("fanouts", "dropout", "l2") if name in self._given
        }
        if model.pairs:
            counts = {name: self._given[name] for name in ("negatives", "hard_negatives") if name in self._given}
            changed["pairs"] = model.pairs | counts
        batch_size = self._given.get("batch_size", old.plan.batch_size)
        plan = dataclasses.replace(
            new.plan,
            model=dataclasses.replace(model, **changed),
            batch_size=batch_size,
            is_choosing=old.plan.is_choosing and new.plan.is_choosing,
        )
        return dataclasses.replace(new, plan=plan, columns=old.columns, warm_start=str(self.folder.resolve()))

    def fill(self, model: JobModel, view: Graph) -> None:
        trained = new_model(self._run.plan.model)
        open_tables(stored_tables(trained), view, share=_READING_SHARE)
        self._checkpoint.restore(trained)
        move_weights(LearnedKeys(self.folder), trained, model, view)
        self._run.as_recorded(self.folder)

    def _refuse_giveaways(self, new: Run) -> None:
        """The model cannot do without one of its columns. One that its own run knew of, or named, was chosen."""
        chosen = {*self._run.plan.telling_columns, *(self._checkpoint.state.settings.get("features") or ())}
        for name in sorted(set(giveaways(new.plan.telling_columns)) & self._run.plan.column_names - chosen):
            raise InputError(
                f"The model of {self.folder} takes the column {name!r}, which gives the label away. Train without "
                "--warm_start, which leaves it out unless --features names it."
            )

    def _refuse_another_model(self) -> None:
        given, model = self._given, self._run.plan.model
        differing = [name for name in _SHAPE_THE_MODEL if name in given]
        if given.get("model", AUTO) not in (AUTO, model.model):
            differing.append("model")
        if given.get("hidden", model.hidden) != model.hidden:
            differing.append("hidden")
        if len(given.get("fanouts", model.fanouts)) != len(model.fanouts):
            differing.append("fanouts")
        if differing:
            raise InputError(f"With --warm_start, the model is that of {self.folder}. Leave out --{differing[0]}.")


def _described(run: Run) -> str:
    target = run.plan.target
    return f"{target.kind} ({target.classes or target.width}) of {run.task.describe()}"

"""`train --warm_start`: a new run that goes on from another's weights, column statistics and learned rows."""

import dataclasses
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.jobs.learned_rows import for_vertices_of, move_weights
from tfcurva.jobs.restoring import find_checkpoint
from tfcurva.jobs.run import Run
from tfcurva.jobs.settings import Settings
from tfcurva.jobs.table_budget import open_tables
from tfcurva.layers.stored_embedding import stored_tables
from tfcurva.models.architecture import PairHead
from tfcurva.models.job_model import JobModel
from tfcurva.models.pair_model import new_model
from tfcurva.models.registry import AUTO
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import Label

_SHAPE_THE_MODEL = (
    "model_options",
    "features",
    "degrees",
    "aggregator",
    "residual",
    "normalization",
    "scorer",
    "draws",
    "window",
)
_READING_SHARE = 0.25  # The earlier tables are read once, in order.


class WarmStart:
    def __init__(self, folder: Path, model_dir: Path | None) -> None:
        if model_dir and folder.resolve() == model_dir.resolve():
            raise InputError("--warm_start names the --model_dir itself. Give the new run a folder of its own.")
        self.folder, self._run, self._checkpoint = folder, Run.read(folder), find_checkpoint(folder, None)

    def completed(self, settings: Settings) -> Settings:
        """With what the earlier run was to predict, where that is not said again."""
        run, plan = self._run, self._run.model
        differing = [name for name in _SHAPE_THE_MODEL if getattr(settings, name) is not None]
        if settings.model not in (AUTO, plan.model):
            differing.append("model")
        if settings.hidden not in (None, plan.hidden):
            differing.append("hidden")
        if settings.fanouts is not None and len(settings.fanouts) != len(plan.fanouts):
            differing.append("fanouts")
        if differing:
            raise InputError(f"With --warm_start, the model is that of {self.folder}. Leave out --{differing[0]}.")
        if (task := run.edge_task) and settings.links is None and settings.edge_labels is None:
            relations: dict[str, Any] = {"edge_labels" if task.of_labels else "links": task.relations}
            settings = dataclasses.replace(
                settings,
                **relations,
                own_columns=task.own_columns or None,
                split_edges=settings.split_edges or task.split,
            )
        if labels := run.label_task:
            if settings.labels is None:
                raise InputError(f"{self.folder} was trained with --labels. Name the new file of labels likewise.")
            again = {
                name: getattr(settings, name) or getattr(labels, name)
                for name in ("vertex_type", "task", "date_format")
            }
            settings = dataclasses.replace(settings, **again)
        return settings

    def adopted(self, new: Run, graph: Graph, settings: Settings) -> Run:
        """The new run's plan, with the earlier model for this graph's vertices."""
        old = self._run
        tasks = [{key: value for key, value in (run.edges or {}).items() if key != "split"} for run in (old, new)]
        if tasks[0] != tasks[1] or old.label != new.label:
            raise InputError(
                f"{self.folder} predicts {_described(old)}, but this run is to predict {_described(new)}. "
                "Train without --warm_start."
            )
        plan = for_vertices_of(graph, old.model)
        given = {
            name: getattr(settings, name)
            for name in ("fanouts", "dropout", "l2")
            if getattr(settings, name) is not None
        }
        if plan.pairs:
            counts = {
                name: getattr(settings, name)
                for name in ("negatives", "hard_negatives")
                if getattr(settings, name) is not None
            }
            given["pairs"] = dataclasses.asdict(PairHead(**plan.pairs | counts))
        return dataclasses.replace(
            new,
            model=dataclasses.replace(plan, **given),
            batch_size=settings.batch_size or old.batch_size,
            columns=old.columns,
        )

    def fill(self, model: JobModel, graph: Graph) -> None:
        trained = new_model(self._run.model)
        open_tables(stored_tables(trained), graph, share=_READING_SHARE)
        self._checkpoint.restore(trained)
        move_weights(self.folder, trained, model, graph)


def _described(run: Run) -> str:
    label = Label(**run.label)
    what = f"{label.task} of {', '.join(run.edges['relations'])}" if run.edges else label.task
    return f"{what} ({label.classes or label.width})"

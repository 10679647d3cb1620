"""`Run`: what `train` records in run.json, so that the other jobs can rebuild its model. Needs no TensorFlow."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.migrations import RUN_VERSION, upgraded_run
from tfcurva.models.architecture import Architecture
from tfcurva.options import pick
from tfcurva.runs.table_budget import beside_tables, stored_shapes
from tfcurva.store.directory import write_json
from tfcurva.store.graph import Graph, open_for_job
from tfcurva.store.manifest import RawColumn
from tfcurva.store.splits import Split
from tfcurva.tasks.base import Task
from tfcurva.tasks.planning import Plan
from tfcurva.tasks.targets import Target

RUN_FILE = "run.json"


@dataclass(frozen=True)
class Run:
    """A task on a store, and its plan.

    Attributes:
        split: The rule that drew its splits, unless they came with the data.
        columns: For a model that takes whole features, the names of their columns, by vertex type and feature.
    """

    store: str
    task: Task
    plan: Plan
    split: Split | None = None
    columns: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def read(model_dir: Path) -> "Run":
        file = model_dir / RUN_FILE
        if not file.is_file():
            raise InputError(f"{model_dir} has no {RUN_FILE}. It must be the --model_dir of `tfcurva train`.")
        try:
            body = json.loads(file.read_bytes())
            if (version := body.get("version", 1)) > RUN_VERSION:
                raise InputError(
                    f"{file} has format version {version}, but this release reads up to {RUN_VERSION}. Upgrade tfcurva."
                )
            body = upgraded_run(body)
            parts = {"model": Architecture(**body["model"]), "target": Target.from_config(body["target"])}
            split = Split(**body["split"]) if body.get("split") else None
            task = Task.from_config(body["task"])
            return Run(body["store"], task, pick(Plan, body | parts), split, body.get("columns", {}))
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{file} is damaged ({error!r}). Put back a copy of it, or train again.") from None

    def write(self, model_dir: Path, results: dict[str, Any]) -> None:
        plan = {**vars(self.plan), "model": self.plan.model.to_config(), "target": self.plan.target.to_config()}
        own = {"store": self.store, "task": self.task.to_config(), "split": self.split and vars(self.split)}
        write_json(model_dir / RUN_FILE, {**results, **own, **plan, "columns": self.columns, "version": RUN_VERSION})

    def open(self, store: Graph | str | os.PathLike | None, memory: str | int | None) -> Graph:
        """The graph that it was trained on, or another, less the memory that its learned rows take."""
        graph = store if isinstance(store, Graph) else open_for_job(store or self.store, memory)
        for entry in graph.manifest.vertex_types:
            for feature, trained in self.columns.get(entry.name, {}).items():
                _check_same_columns(graph, entry.columns, feature, trained)
        return beside_tables(graph, stored_shapes(self.plan.model))


def _check_same_columns(graph: Graph, columns: list[RawColumn], feature: str, trained: list[str]) -> None:
    found = [one.name.lower() for one in sorted(columns, key=lambda one: one.start) if one.field == feature]
    if found and found != trained:
        raise InputError(
            f"{graph.path} has the columns {', '.join(found)} in {feature!r}, but the model takes others, or another "
            f"order. Import it with --feature={feature}={','.join(trained)}"
        )

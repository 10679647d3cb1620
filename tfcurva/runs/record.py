"""`Run`: what `train` records in run.json, so that the other jobs can rebuild its model. Needs no TensorFlow."""

import dataclasses
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.migrations import RUN_VERSION, upgraded_run
from tfcurva.models.architecture import Architecture
from tfcurva.options import pick
from tfcurva.runs.kept import Kept
from tfcurva.runs.table_budget import beside_tables, stored_shapes
from tfcurva.store.directory import write_json
from tfcurva.store.graph import Graph, open_for_job
from tfcurva.store.manifest import RawColumn
from tfcurva.store.splits import Split
from tfcurva.tasks.base import Task
from tfcurva.tasks.planning import Plan
from tfcurva.tasks.targets import Target

RUN_FILE = "run.json"
# An overwriting run trains in this folder of its `model_dir`. With that mark, it counts in place of the old one.
NEXT_FOLDER, WHOLE_MARK = ".next-run", "whole"


@dataclass(frozen=True)
class Run:
    """A task on a store, and its plan.

    Attributes:
        split: The rule that drew its splits, unless they came with the data.
        columns: For a model that takes whole features, the names of their columns, by vertex type and feature.
        notices: Those of its store, and then its own.
        warm_start: The folder of the run that it went on from.
        token: Tells it from another run in the same folder. Runs of earlier releases have none.
        kept: What a finished run answers with, unless that is its network as it was trained.
    """

    store: str
    task: Task
    plan: Plan
    split: Split | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    warm_start: str | None = None
    token: str | None = None
    kept: Kept | None = None

    @staticmethod
    def read(model_dir: Path) -> "Run":
        return Run.find(model_dir)[1]

    @staticmethod
    def find(model_dir: Path) -> tuple[Path, "Run"]:
        """The run that counts, and the folder of its files. An overwriting one counts once it is whole, or if alone."""
        inner = model_dir / NEXT_FOLDER
        for folder in (inner, model_dir) if (inner / WHOLE_MARK).exists() else (model_dir, inner):
            try:
                return folder, Run._parsed(folder / RUN_FILE, (folder / RUN_FILE).read_bytes())
            except (FileNotFoundError, NotADirectoryError):
                continue
        raise InputError(f"{model_dir} has no {RUN_FILE}. It must be the --model_dir of `tfcurva train`.")

    def as_recorded(self, folder: Path) -> "Run":
        """Its record as it is now. Call it after reading its other files, since it raises if they may be another's."""
        found, run = Run.find(folder)
        if (found, run.token) != (folder, self.token):
            raise InputError(f"Another run took the place of the one in {folder} while that was read. Try again.")
        return run

    def with_notices(self, notices: Iterable[str]) -> "Run":
        return dataclasses.replace(self, notices=list(dict.fromkeys([*self.notices, *notices])))

    @staticmethod
    def _parsed(file: Path, text: bytes) -> "Run":
        try:
            body = json.loads(text)
            if (version := body.get("version", 1)) > RUN_VERSION:
                raise InputError(
                    f"{file} has format version {version}, but this release reads up to {RUN_VERSION}. Upgrade tfcurva."
                )
            body = upgraded_run(body)
            parts = {"model": Architecture(**body["model"]), "target": Target.from_config(body["target"])}
            split = Split(**body["split"]) if body.get("split") else None
            kept = Kept(**body["kept"]) if body.get("kept") else None
            task = Task.from_config(body["task"])
            return pick(Run, body | {"task": task, "plan": pick(Plan, body | parts), "split": split, "kept": kept})
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{file} is damaged ({error!r}). Put back a copy of it, or train again.") from None

    def write(self, model_dir: Path, results: dict[str, Any]) -> None:
        plan = {**vars(self.plan), "model": self.plan.model.to_config(), "target": self.plan.target.to_config()}
        own = {name: value for name, value in vars(self).items() if name != "plan"}
        own |= {
            "task": self.task.to_config(),
            "split": self.split and vars(self.split),
            "kept": self.kept and vars(self.kept),
        }
        write_json(model_dir / RUN_FILE, {**results, **own, **plan, "version": RUN_VERSION})

    def open(self, store: Graph | str | os.PathLike | None, memory: str | int | None) -> Graph:
        """The graph that it was trained on, or another, less the memory that its learned rows take."""
        graph = store if isinstance(store, Graph) else open_for_job(store or self.store, memory)
        for entry in graph.manifest.vertex_types:
            for feature, trained in self.columns.get(entry.name, {}).items():
                _check_same_columns(graph, entry.columns, feature, trained)
        return beside_tables(self.task.on_store(graph)[1], stored_shapes(self.plan.model), self.plan.batch_memory)


def _check_same_columns(graph: Graph, columns: list[RawColumn], feature: str, trained: list[str]) -> None:
    found = [one.name.lower() for one in sorted(columns, key=lambda one: one.start) if one.field == feature]
    if found and found != trained:
        raise InputError(
            f"{graph.path} has the columns {', '.join(found)} in {feature!r}, but the model takes others, or another "
            f"order. Import it with --feature={feature}={','.join(trained)}"
        )

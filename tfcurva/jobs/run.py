"""`run.json`: what `train` records so that the other jobs can rebuild its model. Needs no TensorFlow."""

import dataclasses
import json
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfcurva.batching.inputs import Inputs, whole_features
from tfcurva.columns.moments import parse_time
from tfcurva.errors import InputError
from tfcurva.jobs.drawn_split import with_drawn_split
from tfcurva.jobs.table_budget import beside_tables, stored_shapes
from tfcurva.models.architecture import Architecture
from tfcurva.models.statistics import Statistics, unscaled
from tfcurva.prepare.label_files import LabelTask
from tfcurva.store.directory import write_json
from tfcurva.store.edge_task import EdgeTask
from tfcurva.store.graph import Graph, open_for_job
from tfcurva.store.pair_views import with_split_edges
from tfcurva.store.times import Moment

RUN_FILE = "run.json"
_VERSION = 2
_FIRST_LABEL_SMOOTHING = 0.2
_MOST_VALIDATION_BATCHES = 50


@dataclass
class Run:
    store: str
    label: dict[str, Any]
    model: Architecture
    batch_size: int
    seed: int
    main_score: str
    label_smoothing: float = 0.0
    loss_weights: list[float] | None = None
    threshold: float = 0.0  # The finished model says yes above this logit, where labels are yes or no.
    draws_split: bool = False  # Whether the store had no splits, so that they were drawn by key.
    predicted_types: list[str] | None = None  # None for all.
    columns: dict[str, Any] = field(default_factory=dict)  # Version 1's names, by vertex type and feature.
    edges: dict[str, Any] | None = None  # The config of its `EdgeTask`, if its seeds are pairs.
    labels: dict[str, Any] | None = None  # The config of its `LabelTask`, if its labels are in a file.
    as_of: int | None = None  # The time of all its seeds, if that was given.
    k: int = 20  # For the recall and the NDCG of links.
    most_pair_batches: int = 1000
    version: int = _VERSION

    @staticmethod
    def read(model_dir: Path) -> "Run":
        file = model_dir / RUN_FILE
        if not file.is_file():
            raise InputError(f"{model_dir} has no {RUN_FILE}. It must be the --model_dir of `tfcurva train`.")
        try:
            body = json.loads(file.read_bytes())
            if body.get("version", 1) > _VERSION:
                raise InputError(f"A newer release wrote {file}. Upgrade tfcurva.")
            body = body if "version" in body else _upgraded(body)
            values = {one.name: body[one.name] for one in dataclasses.fields(Run) if one.name in body}
            return Run(**{**values, "model": Architecture(**body["model"])})
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{file} is damaged ({error!r}). Put back a copy of it, or train again.") from None

    def write(self, model_dir: Path, results: dict[str, Any]) -> None:
        write_json(model_dir / RUN_FILE, {**results, **vars(self), "model": self.model.to_config()})

    @property
    def inputs(self) -> Inputs:
        return Inputs.from_config(self.model.inputs)

    def open(self, store: Graph | str | os.PathLike | None, memory: str | int | None) -> Graph:
        """The graph that it was trained on, or another."""
        graph = store if isinstance(store, Graph) else open_for_job(store or self.store, memory)
        for vertex_type, features in self.columns.items():
            for name, trained in features.items():
                _check_same_columns(graph, name, trained, graph.column_names(vertex_type, name))
        return beside_tables(graph, stored_shapes(self.model))

    @property
    def edge_task(self) -> EdgeTask | None:
        return EdgeTask(**self.edges) if self.edges else None

    @property
    def label_task(self) -> LabelTask | None:
        return LabelTask(**self.labels) if self.labels else None

    def time_to_answer(self, graph: Graph, as_of: Moment | None) -> int | None:
        if as_of is None:
            return None
        if self.inputs.time is None:
            raise InputError("--as_of goes with a model that was trained with times.")
        return parse_time(as_of, "--as_of", graph.manifest)

    def place_of(self, graph: Graph, relation: str | None) -> int:
        """That of a relation among those that it predicts. One that stands alone need not be named."""
        schema, names = graph.schema, (self.edges or {})["relations"]
        if relation is None and len(names) == 1:
            return 0
        name = relation and schema.relations[schema.relation_numbers(relation)[0]].name
        if name not in names:
            raise InputError(f"The model predicts {', '.join(names)}. Name one of them as --relation.")
        return names.index(name)

    def most_batches(self, split: str) -> int | None:
        """In one pass. There are far more edges than labelled vertices, so each pass takes a fresh sample of them."""
        if not self.edges:
            return None
        return _MOST_VALIDATION_BATCHES if split == "valid" else self.most_pair_batches

    def steps_per_epoch(self, graph: Graph) -> int:
        steps = math.ceil(graph.splits["train"] / self.batch_size)
        return min(steps, self.most_batches("train") or steps)

    def with_splits(self, graph: Graph) -> Graph:
        if self.edge_task:
            return with_split_edges(graph, self.edge_task)
        if self.label_task:
            return self.label_task.view(graph)
        time = self.inputs.time
        by_time = time is not None and time.at_own_time
        return with_drawn_split(graph, by_time) if self.draws_split and not graph.splits else graph


def _check_same_columns(graph: Graph, feature: str, trained: list[str], found: list[str]) -> None:
    """A run of version 1 takes its columns by their places."""
    if found and found != trained:
        raise InputError(
            f"{graph.path} has the columns {', '.join(found)} in {feature!r}, but the model takes others, or another "
            f"order. Import it with --feature={feature}={','.join(trained)}"
        )


def _upgraded(body: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had one model: GraphSAGE on unscaled features. The stack has the same weights, in the same order."""
    inputs, model = whole_features(body["features"]), dict(body["model"])
    statistics = {
        "vertex_types": [unscaled(inputs.vertex_types[0]).to_config()],
        "relations": [Statistics().to_config()],
    }
    model |= {"model": "sage", "options": {"aggregator": model.pop("aggregator")}}
    model |= {"inputs": inputs.to_config(), "statistics": statistics}
    return {**body, "model": model, "label_smoothing": _FIRST_LABEL_SMOOTHING}

"""`run.json`: what `train` records so that the other jobs can rebuild its model and its batches."""

import dataclasses
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfcurva.datasets.pipeline import dataset_pipeline
from tfcurva.datasets.sources import VertexDataset
from tfcurva.errors import InputError
from tfcurva.jobs.ogb_scores import ogb_scores
from tfcurva.jobs.targets import label_of, score
from tfcurva.layers.graph_sage import GraphSAGE
from tfcurva.store.directory import write_json
from tfcurva.store.graph import Graph, open_graph, store_of
from tfcurva.store.manifest import LABEL
from tfcurva.training.checkpoints import Checkpoint, latest_checkpoint, list_checkpoints
from tfcurva.training.devices import feed
from tfcurva.transforms.multi_hop import MultiHopFeatureLabelTransform

RUN_FILE = "run.json"


@dataclass
class Run:
    store: str
    features: dict[str, int]
    label: dict[str, Any]
    model: dict[str, Any]  # The arguments of GraphSAGE.
    batch_size: int
    seed: int
    main_score: str
    columns: dict[str, Any]  # By vertex type and feature, if the graph came from tables.

    @staticmethod
    def read(model_dir: Path) -> "Run":
        file = model_dir / RUN_FILE
        if not file.is_file():
            raise InputError(f"{model_dir} has no {RUN_FILE}. It must be the --model_dir of `tfcurva train`.")
        try:
            body = json.loads(file.read_bytes())
            return Run(**{field.name: body[field.name] for field in dataclasses.fields(Run)})
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file} is damaged ({error!r}). Put back a copy of it, or train again.") from None

    def write(self, model_dir: Path, results: dict[str, Any]) -> None:
        write_json(model_dir / RUN_FILE, {**dataclasses.asdict(self), **results})

    def open(self, store: Graph | str | os.PathLike | None, memory: str | int | None) -> Graph:
        """The graph that it was trained on, or another with the same features."""
        graph = store if isinstance(store, Graph) else open_graph(store or self.store, memory)
        if any(graph.features.get(name) != width for name, width in self.features.items()):
            raise InputError(f"The model takes the features {self.features}, but {graph.path} has {graph.features}.")
        for vertex_type, features in columns_of(graph).items():
            for name, columns in features.items():
                trained = self.columns.get(vertex_type, {}).get(name, columns)
                if trained != columns and sorted(trained) == sorted(columns):
                    raise InputError(
                        f"{graph.path} has the columns of {name!r} in another order than the model. Import it with "
                        f"--feature={name}={','.join(trained)}"
                    )
        return graph

    def new_model(self) -> GraphSAGE:
        model = GraphSAGE(**self.model)
        model.build({"dense": (None, sum(self.features.values()))})
        return model

    def batches(self, graph: Graph, split: str, **config: Any) -> tf.data.Dataset:
        label, fanouts = dataclasses.asdict(label_of(graph)), self.model["fanouts"]
        if label != self.label:
            raise InputError(f"The model's labels are {self.label}, but those of {graph.path} are {label}.")
        transform = MultiHopFeatureLabelTransform(
            [[]] * len(fanouts),
            fanouts,
            LABEL,
            label["width"],
            False,
            list(self.features),
            layout="blocks",
            graph=graph,
        )
        config |= {"split": split, "repeat": False, "batch_size": self.batch_size, "seed": self.seed}
        return dataset_pipeline(VertexDataset, transform.transform, **config)


class Scorer:
    """Holds a split's labels and outputs in memory while it scores them."""

    def __init__(self, run: Run, graph: Graph, model: GraphSAGE) -> None:
        self._task, self._graph, self._model = run.label["task"], graph, model
        self._forward: Any = None

    def __call__(self, dataset: tf.data.Dataset) -> dict[str, float | None]:
        if self._forward is None:
            self._forward = tf.function(lambda batch: (batch[1], self._model(batch[0])), [dataset.element_spec])
        labels, outputs = map(np.concatenate, zip(*map(self._forward, feed(dataset, False)), strict=True))
        if not np.isfinite(outputs).all():
            raise InputError("The model's output is not finite. Scale the features, or lower --learning_rate.")
        return score(self._task, labels, outputs) | ogb_scores(self._graph, self._task, labels, outputs)


def columns_of(graph: Graph) -> dict[str, Any]:
    return store_of(graph).manifest.history[0].get("columns", {})


def find_checkpoint(model_dir: Path, name: str | os.PathLike | None) -> Checkpoint:
    """The latest, or one by its name in `model_dir` or by its path."""
    for prefix in (model_dir / name, Path(name)) if name else ():
        if Path(f"{prefix}.json").is_file():
            return Checkpoint.read(prefix)
    if name or (latest := latest_checkpoint(model_dir)) is None:
        names = ", ".join(checkpoint.prefix.name for checkpoint in list_checkpoints(model_dir)) or "none"
        raise InputError(f"{model_dir} has no checkpoint{f' {name}' if name else ''}. It has: {names}.")
    return latest

"""A run's model with the weights of one of its checkpoints, ready for a graph."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.errors import InputError
from tfcurva.jobs.learned_rows import moved_rows
from tfcurva.jobs.run import Run
from tfcurva.models.pair_model import new_model
from tfcurva.models.stack import ConvolutionStack
from tfcurva.store.graph import Graph, store_of
from tfcurva.training.checkpoints import Checkpoint, latest_checkpoint, list_checkpoints


class Restorer:
    """Making one raises if the graph lacks something that the model takes.

    Attributes:
        model: Its learned rows are for the vertices of this graph.
    """

    def __init__(self, model_dir: Path, run: Run, graph: Graph) -> None:
        self._model_dir, self._graph = model_dir, graph
        self._trained = self.model = new_model(run.model)
        inputs, store = run.inputs, store_of(graph)
        self._moved: dict[int, int] = {}  # For each type with other vertices here, its number in this store.
        for number, table in enumerate(inputs.vertex_types):
            if table.learned_rows and isinstance(self._trained.vertex_model(), ConvolutionStack):
                is_alone = len(inputs.vertex_types) == len(graph.vertex_types) == 1
                stored = 0 if is_alone else store.schema.vertex_type_numbers(table.name)[0]
                if table.keys_identity != store.keys_identity(stored):
                    self._moved[number] = stored
                    table.learned_rows = store.schema.vertex_types[stored].count
                    table.keys_identity = store.keys_identity(stored)
        BlockSpecs(graph, inputs).bind(run.model.fanouts)
        if self._moved:
            self.model = new_model(dataclasses.replace(run.model, inputs=inputs.to_config()))

    def restore(self, checkpoint: Checkpoint) -> None:
        checkpoint.restore(self._trained)
        if not self._moved:
            return
        encoders = self._trained.vertex_model().encoder.vertex_encoders
        numbers = {id(encoders[number].learned): number for number in self._moved}
        for trained, weight in zip(self._trained.weights, self.model.weights, strict=True):
            values, number = trained.numpy(), numbers.get(id(trained))
            if number is not None:
                values = moved_rows(self._model_dir, number, values, self._graph, self._moved[number])
            weight.assign(values)


def restored(model_dir: Path, run: Run, graph: Graph, checkpoint: Checkpoint) -> Any:
    restorer = Restorer(model_dir, run, graph)
    restorer.restore(checkpoint)
    return restorer.model


def find_checkpoint(model_dir: Path, name: str | os.PathLike | None) -> Checkpoint:
    """The latest, or one by its name in `model_dir` or by its path."""
    for prefix in (model_dir / name, Path(name)) if name else ():
        if Path(f"{prefix}.json").is_file():
            return Checkpoint.read(prefix)
    if name or (latest := latest_checkpoint(model_dir)) is None:
        names = ", ".join(checkpoint.prefix.name for checkpoint in list_checkpoints(model_dir)) or "none"
        raise InputError(f"{model_dir} has no checkpoint{f' {name}' if name else ''}. It has: {names}.")
    return latest


def threshold_of(model_dir: Path, checkpoint: Checkpoint) -> float:
    """It was chosen for the final weights alone, and a run that is being watched records it last."""
    return Run.read(model_dir).threshold if checkpoint.state.finished else 0.0

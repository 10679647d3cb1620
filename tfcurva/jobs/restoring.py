"""A run's model with the weights of one of its checkpoints, ready for a graph."""

import os
from pathlib import Path
from typing import Any

from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.inputs import Inputs
from tfcurva.errors import InputError
from tfcurva.jobs.learned_rows import for_vertices_of, move_weights
from tfcurva.jobs.run import Run
from tfcurva.jobs.table_budget import open_tables
from tfcurva.layers.stored_embedding import stored_tables
from tfcurva.models.learned_rows import learned_tables
from tfcurva.models.pair_model import new_model
from tfcurva.store.graph import Graph
from tfcurva.training.checkpoints import Checkpoint, latest_checkpoint, list_checkpoints


class Restorer:
    """Making one raises if the graph lacks something that the model takes.

    Attributes:
        model: Its learned rows are for the vertices of this graph.
    """

    def __init__(self, model_dir: Path, run: Run, graph: Graph) -> None:
        self._model_dir, self._graph = model_dir, graph
        self._trained = self.model = new_model(run.model)
        plan = for_vertices_of(graph, run.model) if learned_tables(self._trained) else run.model
        inputs = Inputs.from_config(plan.inputs)
        BlockSpecs(graph, inputs).bind(run.model.fanouts)
        tables = stored_tables(self._trained)
        if inputs != run.inputs:
            self.model = new_model(plan)
            tables += stored_tables(self.model)
        open_tables(tables, graph)

    def restore(self, checkpoint: Checkpoint) -> None:
        checkpoint.restore(self._trained)
        if self.model is not self._trained:
            move_weights(self._model_dir, self._trained, self.model, self._graph)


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

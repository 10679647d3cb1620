"""`Trained`: a run's model, opened on a graph. Every job after `train` starts here."""

import copy
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.inputs import Inputs
from tfcurva.batching.summaries.known_labels import LABELS_FILE, KnownLabels
from tfcurva.errors import InputError
from tfcurva.inference.answerer import Answerer
from tfcurva.inference.subjects import Subjects
from tfcurva.layers.stored_embedding import stored_tables
from tfcurva.models.architecture import Architecture
from tfcurva.models.blend import new_model
from tfcurva.models.job_model import JobModel
from tfcurva.models.learned_rows import learned_tables
from tfcurva.runs.kept import Kept
from tfcurva.runs.learned_rows import LearnedKeys, for_vertices_of, move_weights
from tfcurva.runs.record import Run
from tfcurva.runs.table_budget import open_tables
from tfcurva.store.graph import Graph
from tfcurva.store.turned_views import with_relations
from tfcurva.training.checkpoints import Checkpoint, latest_checkpoint, list_checkpoints


class Trained:
    """It keeps what it has loaded, whatever happens to the run's folder afterwards.

    Making one raises if the graph lacks something that the model takes. It has no weights before `load`.

    Attributes:
        graph: The one that was given, with the reverses that the model draws along.
        answerer: Has the model, whose learned rows are for the vertices of `graph`. It is there after `load`.
        target: With the threshold that suits the loaded weights.
    """

    def __init__(self, folder: Path, run: Run, graph: Graph) -> None:
        self.folder, self.run, self.task, self.plan, self.target = folder, run, run.task, run.plan, run.plan.target
        self._keys, self._as_trained = LearnedKeys(folder), new_model(self.plan.model)
        self._added: JobModel | None = None
        self._labels: KnownLabels | None = None
        self._fit_to(graph)

    @staticmethod
    def open(
        model_dir: str | os.PathLike,
        store: Graph | str | os.PathLike | None = None,
        memory: str | int | None = None,
        checkpoint: str | os.PathLike | None = None,
    ) -> "Trained":
        folder, run = Run.find(Path(model_dir))
        try:
            chosen = find_checkpoint(folder, checkpoint)
            trained = Trained(folder, run, run.open(store, memory))
            trained.load(chosen)
        except (InputError, FileNotFoundError):
            folder_now, run_now = Run.find(Path(model_dir))
            if (folder_now, run_now.token) == (folder, run.token):
                raise
            return Trained.open(model_dir, store, memory, checkpoint)  # An overwriting run has just ended.
        return trained

    def load(self, checkpoint: Checkpoint) -> None:
        checkpoint.restore(self._as_trained)
        # What was chosen at the end suits the final weights alone, and a run that is being watched records it last.
        final = self.run.as_recorded(self.folder) if checkpoint.state.finished else None
        self.target = self.plan.target.with_threshold(final.plan.target.threshold if final else 0.0)
        self._kept = (final and final.kept) or _as_it_is(self.plan.model)
        self._added = self._kept.read_added(self.folder)
        self._list_ranker = self._kept.read_list_ranker(self.folder)
        if any(model.architecture.takes_labels for model in (self._as_trained, self._added) if model):
            self._labels = KnownLabels.read(self.folder / LABELS_FILE)
        self.run.as_recorded(self.folder)
        self._take_weights()

    def predictions(self, subjects: Subjects) -> Iterator[np.ndarray]:
        """Chunks of probabilities, values or scores, in the subjects' order."""
        return map(self.target.predictions, self.answerer.outputs(subjects))

    def embeddings(self, subjects: Subjects) -> Iterator[np.ndarray]:
        return Answerer(self._network, self.plan.batch_size, self._labels).embeddings(subjects)

    def on(self, graph: Graph) -> "Trained":
        """The same weights on another graph. This one stays as it is."""
        moved = copy.copy(self)
        moved._fit_to(self.run.open(graph, None))
        moved._take_weights()
        return moved

    def _fit_to(self, graph: Graph) -> None:
        graph = with_relations(graph, self.plan.relations)
        self.graph, self._network, original = graph, self._as_trained, self._as_trained
        model = for_vertices_of(graph, self.plan.model) if learned_tables(original) else self.plan.model
        inputs, tables = Inputs.from_config(model.inputs), stored_tables(original)
        BlockSpecs(graph, inputs).bind(model.fanouts)
        if inputs != self.plan.inputs:
            self._network = new_model(model)
            tables += stored_tables(self._network)
        open_tables(tables, graph)

    def _take_weights(self) -> None:
        if self._network is not self._as_trained:
            move_weights(self._keys, self._as_trained, self._network, self.graph)
        self.answerer = Answerer(self._kept.model(self._network, self._added), self.plan.batch_size, self._labels)
        self.answerer.list_ranker = self._list_ranker


def _as_it_is(network: Architecture) -> Kept:
    return Kept([network.output_scale, network.output_shift])


def find_checkpoint(model_dir: Path, name: str | os.PathLike | None) -> Checkpoint:
    """The latest, or one by its name in `model_dir` or by its path."""
    for prefix in (model_dir / name, Path(name)) if name else ():
        if Path(f"{prefix}.json").is_file():
            return Checkpoint.read(prefix)
    if name or (latest := latest_checkpoint(model_dir)) is None:
        names = ", ".join(checkpoint.prefix.name for checkpoint in list_checkpoints(model_dir)) or "none"
        raise InputError(f"{model_dir} has no checkpoint{f' {name}' if name else ''}. It has: {names}.")
    return latest

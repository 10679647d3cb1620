"""`embed`: a row for each vertex from the edges alone, by node2vec or LINE."""

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.errors import InputError
from tfcurva.inference.files import AnswerFiles, list_column
from tfcurva.inference.subjects import Subjects
from tfcurva.jobs.options import OPTIONS_OF_JOBS, EmbedOptions
from tfcurva.notices import keeping
from tfcurva.options import pick, refuse_unknown, takes
from tfcurva.runs.record import RUN_FILE
from tfcurva.runs.replacement import folder_in_training
from tfcurva.runs.training import begin
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.tasks.options import ModelOptions
from tfcurva.tasks.rows import RowsAlone
from tfcurva.training.checkpoints import list_checkpoints
from tfcurva.training.cluster import Cluster
from tfcurva.training.progress import Progress
from tfcurva.training.session import Session

_VALUES_AT_ONCE = 1 << 21


@takes(*OPTIONS_OF_JOBS["embed"])
def embed(graph: Graph | str | os.PathLike | None, out: str | os.PathLike, **options: Any) -> dict[str, Any]:
    """Writes a row for each vertex, with its own id, within the graph's `memory`. It follows all edges.

    Args:
        graph: An open graph, or a store's directory.

    Returns:
        The number of `vertices`, the `files`, each epoch's `loss`, `epoch_seconds`, and `notices`.
    """
    refuse_unknown(embed, options)
    with keeping([]) as notices:
        graph = resolve_graph(graph)
        results = _embed(graph, options | {"out": out})
    return results | {"notices": list(dict.fromkeys([*graph.manifest.notices, *notices]))}


def _embed(graph: Graph, options: dict[str, Any]) -> dict[str, Any]:
    how = pick(EmbedOptions, options)
    folder = Path(how.model_dir) if how.model_dir else None
    task = pick(RowsAlone, options).checked(graph, ModelOptions())
    files, subjects = AnswerFiles(Path(how.out), "embeddings", how.overwrite), Subjects.of_types(graph)
    if folder and (folder_in_training(folder) / RUN_FILE).exists():
        raise InputError(f"{folder} holds a run of `train`. Choose another --model_dir.")
    with Session(Cluster(), folder) as session:
        run, fitting, *_ = begin(session, task, graph, ModelOptions())
        fitting.fit([Progress(graph=fitting.view)] if how.progress else [])
        stretches = subjects.stretches(max(_VALUES_AT_ONCE // run.plan.target.width, 1))
        rows = (fitting.model.embeddings(np.arange(*stretch)) for stretch in stretches)
        written = files.write(subjects, rows, functools.partial(list_column, "embedding"), {})
        for checkpoint in list_checkpoints(folder) if folder else ():
            checkpoint.delete()
    losses, seconds = ([logs[name] for logs in session.state.history] for name in ("loss", "seconds"))
    return {"vertices": graph.num_vertices, "files": written, "loss": losses, "epoch_seconds": seconds}

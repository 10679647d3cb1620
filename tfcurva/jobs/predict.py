"""`predict`: a trained model's predictions or embeddings, for chosen subjects or for all."""

import functools
import os
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.inference.files import AnswerFiles, list_column
from tfcurva.jobs.options import OPTIONS_OF_JOBS, Opening, Writing
from tfcurva.options import pick, refuse_unknown, takes
from tfcurva.runs.trained import Trained
from tfcurva.tasks.options import Query


@takes(*OPTIONS_OF_JOBS["predict"])
def predict(model_dir: str | os.PathLike, out: str | os.PathLike, **options: Any) -> dict[str, Any]:
    """Writes a row for each vertex or pair, with its own ids. No answer depends on what else is asked.

    Args:
        model_dir: That of `train`.

    Returns:
        The number of `vertices` or `pairs`, the `files`, and the `classes` and the `threshold` where there are any.
    """
    refuse_unknown(predict, options)
    query, how = pick(Query, options), pick(Writing, options | {"out": out})
    files = AnswerFiles(Path(out), "embeddings" if query.embeddings else "predictions", how.overwrite)
    trained = Trained.open(model_dir, **vars(pick(Opening, options)))
    subjects, target = trained.task.subjects(trained.graph, trained.plan, query), trained.target
    if not subjects.count:
        raise InputError("There is no vertex to predict.")
    if query.embeddings:
        written = files.write(subjects, trained.embeddings(subjects), functools.partial(list_column, "embedding"), {})
        return {subjects.noun: subjects.count, "files": written}
    written = files.write(subjects, trained.predictions(subjects), target.columns, target.description())
    return {subjects.noun: subjects.count, "files": written, **target.description()}

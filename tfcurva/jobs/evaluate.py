"""`evaluate`: scores the checkpoints of `train`, as a job of its own."""

import errno
import json
import os
import time
from pathlib import Path
from typing import Any

from absl import logging

from tfcurva.errors import InputError
from tfcurva.jobs.links.forecasts import judge_of
from tfcurva.jobs.restoring import Restorer, find_checkpoint, threshold_of
from tfcurva.jobs.run import RUN_FILE, Run
from tfcurva.jobs.scoring import Scorer
from tfcurva.jobs.targets import LOWER_IS_BETTER
from tfcurva.jobs.trained_vertices import warn_if_trained_on
from tfcurva.models.pair_model import LinkModel
from tfcurva.store.directory import write_json
from tfcurva.store.graph import Graph
from tfcurva.training.best_checkpoints import POLL_SECONDS, WATCH_TIMEOUT, BestCheckpointsExporter, follow
from tfcurva.training.checkpoints import Checkpoint
from tfcurva.training.curves import Summaries
from tfcurva.training.progress import tell

_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


def evaluate(
    model_dir: str | os.PathLike,
    *,
    split: str | None = None,
    checkpoint: str | os.PathLike | None = None,
    watch: bool = False,
    timeout: float = WATCH_TIMEOUT,
    store: Graph | str | os.PathLike | None = None,
    memory: str | int | None = None,
    labels: str | os.PathLike | None = None,
) -> dict[str, Any]:
    """Returns a checkpoint's scores, with its `checkpoint` name and `global_step`.

    On the graph of the training, it adds them to `eval_SPLIT` in `model_dir`, as TensorBoard events and in
    `results.json`, and keeps the best checkpoint so far in `export/best_SPLIT`.

    Args:
        split: By default `test`, or `valid` with `watch`.
        checkpoint: A name in `model_dir`, or a path. By default, the latest.
        watch: Scores each new checkpoint of a running training until its last, and returns the best one's scores.
        timeout: The seconds that `watch` waits for a new checkpoint.
        store: Another graph with the same classes, and the columns that the model takes.
        labels: Another file of labels with the same classes, for a model that was trained on one.
    """
    folder, split, deadline = Path(model_dir), split or ("valid" if watch else "test"), time.monotonic() + timeout
    if watch and checkpoint:
        raise InputError("--watch follows every new checkpoint, so it takes no --checkpoint.")
    while watch and not (folder / RUN_FILE).exists() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    run = Run.read(folder)
    if labels is not None:
        if run.labels is None:
            raise InputError("--labels goes with a model that was trained with --labels.")
        run.labels["file"] = str(labels)
    graph = run.with_splits(run.open(store, memory))
    restorer = Restorer(folder, run, graph)
    graph.check_split(split)
    if not graph.splits[split]:
        raise InputError(f"The split {split!r} of {graph.path} is empty.")
    if store is not None and split != "train" and not graph.manifest.seeds:
        warn_if_trained_on(folder, graph, split)
    scorer, records = Scorer(run, graph, restorer.model), _Records(folder, split, run.main_score)

    def score(chosen: Checkpoint) -> dict[str, Any]:
        is_own_graph = chosen.state.graph == graph.manifest.graph_identity()
        if store is None and labels is None and not is_own_graph:
            raise InputError(
                f"{graph.path} is no longer the graph that was trained on. To score it, name it as --store."
                + " If the labels have changed, name them as --labels." * bool(run.labels)
            )
        restorer.restore(chosen)
        scores = scorer(scorer.batches(split)).scores(threshold_of(folder, chosen))
        if isinstance(restorer.model, LinkModel):
            scores |= judge_of(run, graph, restorer.model).scores(split)
        result = {**scores, "checkpoint": chosen.prefix.name, "global_step": chosen.state.step}
        if is_own_graph:
            records.add(chosen, result)
        if watch:
            tell(json.dumps(result))
        return result

    if not watch:
        return score(find_checkpoint(folder, checkpoint))
    return dict(max(follow(folder, score, timeout), key=records.merit))


class _Records:
    def __init__(self, model_dir: Path, split: str, score: str) -> None:
        name = "".join(letter if letter.isalnum() else "_" for letter in split)
        self._model_dir, self._folder, self._score = model_dir, model_dir / f"eval_{name}", score
        self._sign = -1 if score in LOWER_IS_BETTER else 1
        self._summaries: Summaries | None = None
        self._best = BestCheckpointsExporter(
            f"best_{name}", lambda best, new: self.merit(new) > self.merit(best), 1, score, self._sign > 0
        )

    def merit(self, result: Any) -> float:
        return -float("inf") if result[self._score] is None else self._sign * result[self._score]

    def add(self, checkpoint: Checkpoint, result: dict[str, Any]) -> None:
        try:
            self._record(checkpoint, result)
        except OSError as error:
            if error.errno not in _READ_ONLY:
                raise
            logging.warning("%s cannot be written to, so the scores are not recorded there.", self._model_dir)

    def _record(self, checkpoint: Checkpoint, result: dict[str, Any]) -> None:
        file = self._folder / "results.json"
        earlier = json.loads(file.read_bytes()) if file.exists() else []
        write_json(file, [*(entry for entry in earlier if entry["checkpoint"] != result["checkpoint"]), result])
        self._summaries = self._summaries or Summaries(self._folder)
        self._summaries.write(result, checkpoint.state.step)
        if result[self._score] is not None and checkpoint.prefix.parent.samefile(self._model_dir):
            self._best.export(checkpoint.prefix, result)

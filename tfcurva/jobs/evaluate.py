"""`evaluate`: scores the checkpoints of `train`, as a job of its own."""

import dataclasses
import errno
import functools
import json
import os
import time
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.evaluation.tallies import LOWER_IS_BETTER
from tfcurva.jobs.options import OPTIONS_OF_JOBS, EvaluateOptions
from tfcurva.notices import keeping, notice
from tfcurva.options import pick, refuse_unknown, takes
from tfcurva.runs.fitting import sampled_scores
from tfcurva.runs.record import RUN_FILE, Run
from tfcurva.runs.replacement import SCORES_FILE, folder_in_training, newest_checkpoint
from tfcurva.runs.trained import Trained, find_checkpoint
from tfcurva.runs.trained_on import KEEP_THE_SPLITS, TrainedOn, may_score_trained, seed_noun, without_trained
from tfcurva.store.directory import write_json
from tfcurva.store.graph import Graph
from tfcurva.training.best_checkpoints import POLL_SECONDS, BestCheckpointsExporter, follow
from tfcurva.training.checkpoints import Checkpoint
from tfcurva.training.curves import Summaries
from tfcurva.training.devices import feed, share_gpus
from tfcurva.training.progress import tell

_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


@takes(*OPTIONS_OF_JOBS["evaluate"])
def evaluate(model_dir: str | os.PathLike, **options: Any) -> dict[str, Any]:
    """Returns a checkpoint's scores, with its `checkpoint` name, its `global_step` and any `notices`.

    On the graph of the training, it adds them to `eval_SPLIT` in `model_dir`, as TensorBoard events and in
    `results.json`, and keeps the best checkpoint so far in `export/best_SPLIT`. No split but `train` is scored on a
    vertex, a row of labels or an edge that the model trained on.

    Args:
        model_dir: That of `train`.
    """
    refuse_unknown(evaluate, options)
    with keeping([]) as notices:
        return _evaluate(Path(model_dir), pick(EvaluateOptions, options), notices)


def _evaluate(model_dir: Path, asked: EvaluateOptions, notices: list[str]) -> dict[str, Any]:
    watch, labels, deadline = asked.watch, asked.labels, time.monotonic() + asked.timeout
    split = asked.split or ("valid" if watch else "test")
    if watch and asked.checkpoint:
        raise InputError("--watch follows every new checkpoint, so it takes no --checkpoint.")
    if watch:
        share_gpus()
    while watch and not (folder_in_training(model_dir) / RUN_FILE).exists() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    folder, run = Run.find(folder_in_training(model_dir) if watch else model_dir)
    task, plan = (run.task if labels is None else run.task.with_labels(labels)).knowing(run.plan.target), run.plan
    whole = task.view(run.open(asked.store, asked.memory))
    trained = Trained(folder, run, whole)
    whole.check_split(split)
    if not whole.splits[split]:
        raise InputError(f"The split {split!r} of {whole.path} is empty.")
    identity = whole.manifest.graph_identity()
    records = functools.cache(functools.partial(_Records, split=split, score=plan.target.main_score))

    @functools.cache
    def scored_view(trained_identity: str | None) -> Graph:
        if split == "train" or (trained_identity == identity and not may_score_trained(run, whole)):
            return trained.graph
        trained_on = TrainedOn.of_run(trained.folder, run, trained_identity, whole)
        view = without_trained(trained.graph, [split], [trained_on])
        if split not in view.splits:
            count = f"{whole.splits[split]:,}"
            raise InputError(
                f"The model trained on {count} of the {count} {seed_noun(whole)} in `{split}` of {whole.path}, so none "
                f"is left to score. {KEEP_THE_SPLITS}"
            )
        return view

    def score(chosen: Checkpoint) -> dict[str, Any]:
        is_own_graph = chosen.state.graph == identity
        if asked.store is None and labels is None and not is_own_graph:
            raise InputError(
                f"{whole.path} is no longer the graph that was trained on. To score it, name it as --store. If a file "
                "of labels has changed, name it as --labels."
            )
        if watch:  # An overwriting run moves at its end.
            trained.folder = chosen.prefix.parent
        trained.load(chosen)
        view = scored_view(chosen.state.graph)
        findings = task.judge(trained.answerer, view, plan)(split, False)
        scores = dataclasses.replace(findings, threshold=trained.target.threshold).scores
        if plan.target.main_score not in scores:  # Then it is of sampled batches, as each epoch's validation is.
            batches = task.batches(view, plan, trained.answerer.model, split, num_epochs=1)
            scores = sampled_scores(trained.answerer, plan.target, feed(batches, jit_compile=False)) | scores
        result = {**scores, "checkpoint": chosen.prefix.name, "global_step": chosen.state.step, "notices": notices}
        if is_own_graph and (trained.folder / RUN_FILE).exists():
            records(trained.folder).add(chosen, result)
        if watch:
            tell(json.dumps(result))
        return result

    if not watch:
        return score(find_checkpoint(folder, asked.checkpoint))
    try:
        return dict(max(follow(model_dir, score, asked.timeout, newest_checkpoint), key=records(model_dir).merit))
    except InputError:
        if Run.read(folder_in_training(model_dir)).token == run.token:
            raise
    return _evaluate(model_dir, asked, notices)  # Training has begun again, with another run.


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
            notice(f"{self._model_dir} cannot be written to, so the scores are not recorded there.")

    def _record(self, checkpoint: Checkpoint, result: dict[str, Any]) -> None:
        file = self._folder / SCORES_FILE
        earlier = json.loads(file.read_bytes()) if file.exists() else []
        write_json(file, [*(entry for entry in earlier if entry["checkpoint"] != result["checkpoint"]), result])
        self._summaries = self._summaries or Summaries(self._folder)
        self._summaries.write(result, checkpoint.state.step)
        if result[self._score] is not None and checkpoint.prefix.parent.samefile(self._model_dir):
            self._best.export(checkpoint.prefix, result)

"""`train`: a model of a store's labels, with defaults that need no tuning."""

import dataclasses
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import logging

from tfcurva.batching.fanouts import Fanouts
from tfcurva.batching.loaders import refuse_unknown
from tfcurva.errors import InputError
from tfcurva.jobs import advice
from tfcurva.jobs.baselines import Breakdown, choose_threshold, score_without_graph, verdict
from tfcurva.jobs.defaults import Schedule, plan_run, plan_schedule
from tfcurva.jobs.drawn_split import SHARES, with_drawn_split
from tfcurva.jobs.evaluate import evaluate
from tfcurva.jobs.fitting import Fitting, named
from tfcurva.jobs.learned_rows import KEYS_PATTERN, write_keys
from tfcurva.jobs.report import REPORT_FILE, Findings, as_text, write_report
from tfcurva.jobs.run import RUN_FILE, Run
from tfcurva.jobs.samples import TrainingSample
from tfcurva.jobs.settings import Settings
from tfcurva.jobs.targets import ClassWeights, Targets
from tfcurva.models.registry import AUTO
from tfcurva.store.directory import atomic_file
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.training.checkpoints import RunState, latest_checkpoint, list_checkpoints
from tfcurva.training.cluster import WORKER_TIMEOUT, Cluster, implied_strategy
from tfcurva.training.loading import MODEL_FILE
from tfcurva.training.progress import Progress, tell
from tfcurva.training.session import Session


def train(
    graph: Graph | str | os.PathLike | None = None,
    *,
    model: str = AUTO,
    model_options: Mapping[str, Any] | None = None,
    features: Sequence[str] | None = None,
    degrees: bool | None = None,
    fanouts: Fanouts | None = None,
    batch_size: int | None = None,
    hidden: int | None = None,
    aggregator: str | None = None,
    residual: bool | None = None,
    normalization: bool | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    l2: float | None = None,
    dropout: float | None = None,
    class_weights: ClassWeights = None,
    validate_every: int = 1,
    patience: int | None = None,
    reuse_samples: int = 1,
    seed: int = 0,
    baselines: bool = True,
    model_dir: str | os.PathLike | None = None,
    checkpoint_steps: int | None = None,
    overwrite: bool = False,
    strategy: str | None = None,
    data_service: str | None = None,
    worker_timeout: float = WORKER_TIMEOUT,
    progress: bool = True,
    **unknown: Any,
) -> dict[str, Any]:
    """Trains on the `train` split, and keeps the weights that did best on `valid`. docs/train.md has the defaults.

    Args:
        model: `auto`, `sage`, `gcn`, `gat`, `gatv2`, `relational`, `mlp`, or `package.module:Class`.
        model_options: For the constructor of its convolutions, such as `{"heads": 8}`.
        features: The columns or features to use. By default, all that can be inputs.
        degrees: Whether the labelled vertices' degrees are inputs beside their columns.
        fanouts: As for `batches`. The model has a convolution for each.
        hidden: The width of the hidden layers, and of learned rows.
        aggregator: That of `sage`: `mean`, `meanpool`, `maxpool` or `gcn`.
        residual, normalization: Whether each layer adds its input, and applies layer normalisation.
        l2: The penalty on the weights.
        class_weights: `balanced`, or a weight for each class, or for each label's positives.
        validate_every: Epochs between validations. 0 validates only at the end.
        patience: Stops after so many validations without a better score.
        reuse_samples: Epochs in a row that replay the same batches. A sweep then writes them only once.
        baselines: Whether to score a constant too, and the same inputs without the graph.
        model_dir: Receives checkpoints, `model.keras`, `report.html` and `run.json`. An interrupted run there goes on.
        checkpoint_steps: Steps between checkpoints, beside those after each epoch and every ten minutes.
        overwrite: Discards the run in `model_dir`.
        strategy, worker_timeout: As for the trainers. By default, the strategy that TF_CONFIG implies.
        data_service: The address of a `serve` that is to make the training batches.

    Returns:
        Each score as `valid_NAME` and `test_NAME`, `best_epoch`, `baselines`, and `epoch_seconds`: each epoch's wall
        time, validation included. `valid_accuracy` and `test_accuracy` are None without that split, or for regression.
    """
    refuse_unknown(train, unknown)
    graph = resolve_graph(graph)
    settings = Settings.among(locals()).checked(graph)
    cluster, folder = Cluster(strategy or implied_strategy(), worker_timeout), Path(model_dir) if model_dir else None
    if cluster.is_evaluator:
        if folder is None:
            raise InputError("An evaluator task needs a --model_dir to watch.")
        return evaluate(folder, watch=True, store=graph)
    with Session(cluster, folder) as session:
        if overwrite:
            _discard_run(session)
        job = _Job(session, graph, settings, is_served=data_service is not None)
        is_shown = progress and cluster.is_chief
        best_epoch = job.fitting.fit(
            [Progress(graph=job.graph)] if is_shown else [],
            reuse_samples=reuse_samples,
            data_service=data_service,
            checkpoint_steps=checkpoint_steps,
        )
        return job.conclude(best_epoch, baselines, is_shown)


class _Job:
    """A new run, or the interrupted one in the session's folder, from its plan to its results."""

    def __init__(self, session: Session, graph: Graph, settings: Settings, is_served: bool) -> None:
        draws_split = not graph.splits
        self.graph = graph = _with_splits(graph, is_served)
        self._session, self._targets = session, Targets(graph, settings.class_weights)
        folder = session.folder
        saved = session.saved_state(_fixed(settings, self._targets, session))
        if folder and (saved.finished if saved else (folder / MODEL_FILE).exists()):
            raise InputError(f"{folder} already holds a model. Pass --overwrite to replace it.")
        session.begin(saved or RunState(), graph, may_change_graph=saved is None)
        if saved and folder:
            self._run = dataclasses.replace(Run.read(folder), store=str(graph.path))
            self._run.loss_weights = self._targets.loss_weights
            earlier = {"epochs": settings.epochs or saved.last_epoch, "learning_rate": saved.settings["learning_rate"]}
            self._schedule = dataclasses.replace(plan_schedule(graph, settings, self._run), **earlier)
        else:
            self._run = dataclasses.replace(plan_run(graph, settings, self._targets), draws_split=draws_split)
            self._schedule = plan_schedule(graph, settings, self._run)
            session.state.settings = _chosen(self._run, self._schedule) | _fixed(settings, self._targets, session)
            self._advise()
        self.fitting = Fitting(session, self._run, graph, self._schedule)
        if self.fitting.scorer.last_hop.is_folded:
            logging.warning("%s has each vertex's exact neighbour mean, so the last hop is not sampled.", graph.path)
        if folder and session.cluster.is_chief:
            write_keys(folder, graph, self._run.inputs)
            self._run.write(folder, {})

    def conclude(self, best_epoch: int, with_baselines: bool, is_shown: bool) -> dict[str, Any]:
        session, run, history = self._session, self._run, self._session.state.history
        results: dict[str, Any] = {"valid_accuracy": None, "test_accuracy": None}
        results |= {name: value for name, value in history[best_epoch - 1].items() if name.startswith("valid_")}
        scorer = self.fitting.scorer
        if self.graph.splits.get("valid") and self._targets.wants_threshold:
            run.threshold, scores = choose_threshold(scorer)
            results |= named("valid", scores)
        elif self.graph.splits.get("valid") and not self._schedule.validate_every:
            results |= named("valid", scorer(scorer.batches("valid")).scores())
        findings = self._findings(with_baselines)
        if findings and findings.split == "test":
            results |= named("test", findings.scores)
        if findings and findings.baselines:
            results["baselines"] = {key: named(findings.split, scores) for key, scores in findings.baselines.items()}
        results |= {"best_epoch": best_epoch, "epoch_seconds": [logs["seconds"] for logs in history]}
        if findings and is_shown:
            tell(as_text(findings, run))
        if session.folder and session.cluster.is_chief:
            with atomic_file(session.folder / MODEL_FILE) as partial:
                self.fitting.model.save(partial)
            session.draw_curves(best_epoch)
            write_report(session.folder, run, findings, best_epoch)
            run.write(session.folder, results)
        session.finish()
        return results

    def _advise(self) -> None:
        sample = TrainingSample(self.graph, self._run.inputs)
        if self._run.model.fanouts:
            advice.warn_of_isolated_seeds(self.graph, sample)
        advice.warn_of_leaks(self._run.label["task"], sample)

    def _findings(self, with_baselines: bool) -> Findings | None:
        split = next((name for name in ("test", "valid") if self.graph.splits.get(name)), None)
        if split is None:
            return None
        run, scorer, breakdown = self._run, self.fitting.scorer, Breakdown(self._run, self._targets)
        outcome = scorer(scorer.batches(split), breakdown)
        findings = Findings(split, outcome.scores(run.threshold), outcome.tally, breakdown.by_degree(), {})
        if with_baselines:
            no_graph = findings.scores
            if run.model.fanouts:
                no_graph = score_without_graph(run, self.graph, self._schedule, self._targets, split)
            findings.baselines = {"constant": breakdown.constant.scores(), "no_graph": no_graph}
            findings.verdict = verdict(run, findings.scores, findings.baselines)
        return findings


def _with_splits(graph: Graph, is_served: bool) -> Graph:
    if graph.splits:
        return graph
    if is_served:
        raise InputError(f"A data service needs the splits in the store. Import {graph.path} with --split_by_key.")
    shares = ", ".join(f"{share:.0%}" for share in SHARES)
    logging.warning(
        "%s has no splits, so train, valid and test (%s) are drawn by each vertex's key.", graph.path, shares
    )
    graph = with_drawn_split(graph)
    if not graph.splits.get("train"):
        raise InputError(f"{graph.path} has too few labelled vertices to draw a `train` split from.")
    return graph


def _fixed(settings: Settings, targets: Targets, session: Session) -> dict[str, Any]:
    """What was asked for and must stay the same if the run is interrupted. The rest goes on as it was chosen."""
    free = ("epochs", "validate_every", "patience")
    fixed = {name: value for name, value in vars(settings).items() if value is not None and name not in free}
    fixed |= {"class_weights": targets.loss_weights, "num_workers": session.cluster.num_workers}
    latest = latest_checkpoint(session.folder) if session.folder else None
    is_first_release = latest is not None and "model" not in latest.state.settings
    if settings.model == AUTO or (is_first_release and settings.model == "sage"):
        del fixed["model"]
    return fixed


def _chosen(run: Run, schedule: Schedule) -> dict[str, Any]:
    names = ("model", "fanouts", "hidden", "dropout", "l2", "residual", "normalization")
    chosen = {name: getattr(run.model, name) for name in names}
    chosen |= {"aggregator": run.model.options.get("aggregator"), "batch_size": run.batch_size}
    return chosen | {"learning_rate": schedule.learning_rate}


def _discard_run(session: Session) -> None:
    folder = session.folder
    if folder and session.cluster.is_chief:
        for checkpoint in list_checkpoints(folder):
            checkpoint.delete()
        for file in (folder / MODEL_FILE, folder / RUN_FILE, folder / REPORT_FILE, *folder.glob(KEYS_PATTERN)):
            file.unlink(missing_ok=True)
        for scores in (*folder.glob("eval_*"), *folder.glob("export/best_*")):
            if (scores / "results.json").exists():
                shutil.rmtree(scores)
    session.cluster.barrier()

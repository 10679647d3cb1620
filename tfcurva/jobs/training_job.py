"""One run of `train`, from its plan to its results."""

import dataclasses
from typing import Any

from absl import logging

from tfcurva.batching.pairs import predicts_links
from tfcurva.errors import InputError
from tfcurva.jobs import advice, table_budget
from tfcurva.jobs.baselines import Breakdown, choose_threshold, score_without_graph, verdict
from tfcurva.jobs.defaults import Schedule, plan_run, plan_schedule
from tfcurva.jobs.drawn_split import SHARES, has_timed_labels, with_drawn_split
from tfcurva.jobs.edge_checks import warn_of_two_kinds
from tfcurva.jobs.fitting import Fitting, named
from tfcurva.jobs.learned_rows import write_keys
from tfcurva.jobs.link_defaults import plan_link_run, plan_link_schedule
from tfcurva.jobs.links.forecasts import judge_of
from tfcurva.jobs.report import Findings, as_text, write_report
from tfcurva.jobs.run import Run
from tfcurva.jobs.samples import TrainingSample
from tfcurva.jobs.scores import Scores
from tfcurva.jobs.settings import Settings
from tfcurva.jobs.targets import Targets
from tfcurva.jobs.trained_vertices import write_trained
from tfcurva.jobs.warm_start import WarmStart
from tfcurva.models.registry import AUTO
from tfcurva.store.directory import atomic_file
from tfcurva.store.edge_task import EdgeTask
from tfcurva.store.graph import Graph
from tfcurva.store.pair_views import with_split_edges
from tfcurva.store.splits import AT_RANDOM, BY_COLUMN, BY_LATEST, BY_TIME
from tfcurva.store.times import parse_span
from tfcurva.training.checkpoints import RunState, latest_checkpoint
from tfcurva.training.loading import MODEL_FILE
from tfcurva.training.progress import tell
from tfcurva.training.session import Session

_WAYS_TO_SPLIT = {
    BY_COLUMN: "by their `split` column",
    AT_RANDOM: "at random",
    BY_TIME: "by time",
    BY_LATEST: "by time within each source",
}


class TrainingJob:
    """A new run, or the interrupted one in the session's folder, from its plan to its results."""

    def __init__(
        self,
        session: Session,
        graph: Graph,
        settings: Settings,
        earlier: WarmStart | None = None,
        is_served: bool = False,
    ) -> None:
        task, labels = settings.edge_task(graph), settings.label_task(graph)
        draws_split = task is None and labels is None and not graph.splits
        if (task or labels) and is_served:
            raise InputError(
                "A data service cannot make batches of pairs or of --labels, which lie in this process's scratch files."
            )
        if task:
            graph = _with_pairs(graph, task)
        else:
            graph = labels.view(graph) if labels else _with_splits(graph, settings.as_of is None, is_served)
        self.graph = graph
        settings.check_patience(graph)
        self._session, folder = session, session.folder
        self._targets = None if predicts_links(graph) else Targets(graph, settings.class_weights)
        schedule_of = plan_schedule if self._targets else plan_link_schedule
        loss_weights = self._targets.loss_weights if self._targets else None
        fixed = _fixed(settings, task, loss_weights, session)
        seeds: dict[str, Any] = {"labels": labels and labels.to_config(), "as_of": settings.fixed_time(graph)}
        fixed |= {name: value for name, value in seeds.items() if value is not None}
        saved = session.saved_state(fixed)
        if folder and (saved.finished if saved else (folder / MODEL_FILE).exists()):
            raise InputError(f"{folder} already holds a model. Pass --overwrite to replace it.")
        session.begin(saved or RunState(), graph, may_change_graph=saved is None)
        if saved and folder:
            self._run = dataclasses.replace(Run.read(folder), store=str(graph.path))
            self._run.loss_weights = loss_weights
            as_before = {
                "epochs": settings.epochs or saved.last_epoch,
                "learning_rate": saved.settings["learning_rate"],
            }
            self._schedule = dataclasses.replace(schedule_of(graph, settings, self._run), **as_before)
        else:
            run = plan_run(graph, settings, self._targets) if self._targets else plan_link_run(graph, settings)
            self._run = dataclasses.replace(
                run, draws_split=draws_split, edges=task.to_config() if task else None, **seeds
            )
            self._run = earlier.adopted(self._run, graph, settings) if earlier else self._run
            self._run.model = table_budget.with_placed_rows(
                self._run.model, graph, session.cluster.strategy is not None
            )
            self._schedule = schedule_of(graph, settings, self._run)
            session.state.settings = _chosen(self._run, self._schedule) | fixed
            if task is None:
                self._advise()
        shapes = table_budget.stored_shapes(self._run.model)
        table_budget.check_disk(shapes, graph, folder)
        self.graph = graph = table_budget.beside_tables(graph, shapes)
        self.fitting = Fitting(session, self._run, graph, self._schedule)
        if earlier and not saved:
            earlier.fill(self.fitting.model, graph)
        if self.fitting.scorer.last_hop.is_folded:
            logging.warning("%s has each vertex's exact neighbour mean, so the last hop is not sampled.", graph.path)
        if folder and session.cluster.is_chief:
            write_keys(folder, graph, self._run.inputs)
            if not saved and not (task or labels):
                write_trained(folder, graph, earlier.folder if earlier else None)
            self._run.write(folder, {})

    def conclude(self, best_epoch: int, with_baselines: bool, is_shown: bool) -> dict[str, Any]:
        session, run, history = self._session, self._run, self._session.state.history
        results: dict[str, Any] = {"valid_accuracy": None, "test_accuracy": None}
        results |= {name: value for name, value in history[best_epoch - 1].items() if name.startswith("valid_")}
        split = next((name for name in ("test", "valid") if self.graph.splits.get(name)), None)
        findings = None
        if split and self._targets:
            results |= named("valid", self._last_validation(self._targets))
            findings = self._findings(self._targets, split, with_baselines)
        elif split:
            judge = judge_of(run, self.graph, self.fitting.model)
            findings = judge.findings(split, with_baselines)
            if self.graph.splits.get("valid"):
                results |= named("valid", findings.scores if split == "valid" else judge.scores("valid"))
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

    def _last_validation(self, targets: Targets) -> Scores:
        """What the best epoch's own validation does not tell."""
        scorer = self.fitting.scorer
        if self.graph.splits.get("valid") and targets.wants_threshold:
            self._run.threshold, scores = choose_threshold(scorer)
            return scores
        if self.graph.splits.get("valid") and not self._schedule.validate_every:
            return scorer(scorer.batches("valid")).scores()
        return {}

    def _findings(self, targets: Targets, split: str, with_baselines: bool) -> Findings:
        run, scorer, breakdown = self._run, self.fitting.scorer, Breakdown(self._run, targets)
        outcome = scorer(scorer.batches(split), breakdown)
        findings = Findings(split, outcome.scores(run.threshold), outcome.tally, breakdown.by_degree(), {})
        if with_baselines:
            no_graph = findings.scores
            if run.model.fanouts:
                no_graph = score_without_graph(run, self.graph, self._schedule, targets, split)
            findings.baselines = {"constant": breakdown.constant.scores(), "no_graph": no_graph}
            findings.verdict = verdict(run, findings.scores, findings.baselines)
        return findings


def _with_splits(graph: Graph, at_own_times: bool, is_served: bool) -> Graph:
    if graph.splits:
        return graph
    if is_served:
        raise InputError(f"A data service needs the splits in the store. Import {graph.path} with --split_by_key.")
    shares = ", ".join(f"{share:.0%}" for share in SHARES)
    way = "time" if at_own_times and has_timed_labels(graph) else "key"
    logging.warning(
        f"{graph.path} has no splits, so train, valid and test ({shares}) are drawn by each vertex's {way}."
    )
    graph = with_drawn_split(graph, at_own_times)
    if not graph.splits.get("train"):
        raise InputError(f"{graph.path} has too few labelled vertices to draw a `train` split from.")
    return graph


def _with_pairs(graph: Graph, task: EdgeTask) -> Graph:
    warn_of_two_kinds(graph, task)
    graph = with_split_edges(graph, task)
    sizes = ", ".join(f"{name} {size:,}" for name, size in graph.splits.items())
    tell(f"The edges are split {_WAYS_TO_SPLIT[task.split.partition(':')[0]]}: {sizes}.")
    return graph


def _fixed(
    settings: Settings, task: EdgeTask | None, loss_weights: list[float] | None, session: Session
) -> dict[str, Any]:
    """What was asked for and must stay the same if the run is interrupted. The rest goes on as it was chosen."""
    free: tuple[str, ...] = (
        "epochs",
        "validate_every",
        "patience",
        "links",
        "edge_labels",
        "split_edges",
        "own_columns",
    )
    free += ("labels", "vertex_type", "task", "date_format", "visible_until", "as_of")
    fixed = {name: value for name, value in vars(settings).items() if value is not None and name not in free}
    if settings.window is not None:
        fixed["window"] = parse_span(settings.window, "--window")
    fixed |= {"class_weights": loss_weights, "num_workers": session.cluster.num_workers}
    if task:
        fixed["edges"] = task.to_config()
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

"""Times the loop, model, optimizer and batches of `tfcurva train`, with no setting tuned."""

import dataclasses
import functools
from typing import Any

import keras
import numpy as np
from protocol import DROPOUT, JOB, TEST_BATCHES, Clock, by_epoch, held_out

import tfcurva
from tfcurva.batching.block_specs import label_reads
from tfcurva.batching.blocks import with_labels_apart
from tfcurva.batching.last_hop import LastHop
from tfcurva.jobs.options import checked_options
from tfcurva.runs.fitting import Fitting, sampled_scores
from tfcurva.training.checkpoints import RunState
from tfcurva.training.cluster import Cluster
from tfcurva.training.session import Session

_LINK_TASK = {"links": "all", "split_edges": "random:1,0,0", "l2": 0.0}
_UNSEEN_EPOCH = 99


def main() -> None:
    clock = Clock(lambda: fitting.model.get_weights())
    graph = tfcurva.open_graph(JOB["store"], JOB["memory"], plan=JOB["plan"])
    # One more epoch than is run: the last one timed must pay for the next one's window, as every other does.
    options = {"epochs": JOB["epochs"] + 1, "validate_every": int(JOB.get("validate", False))}
    options |= {"model_options": {"heads": JOB["heads"]}, "aggregator": None} if "heads" in JOB else {}
    has_links = "negatives" in JOB
    task, settings = checked_options(graph, {**JOB, **options, **(_LINK_TASK if has_links else {})})
    graph = task.view(graph)
    plan = task.plan(graph, settings, task.target(graph))
    if has_links:
        plan = dataclasses.replace(plan, most_batches=JOB["epoch_batches"])
        plan.model.dropout = DROPOUT
    session = Session(Cluster(), None)
    session.begin(RunState(), graph, may_change_graph=True)
    fitting = Fitting(session, task, graph, plan, task.schedule(graph, settings, plan))
    last_hop = LastHop(graph, fitting.model.batch_inputs, plan.model.fanouts, fitting.model.takes_pooled)
    marks = []

    def end_epoch(epoch: int, _: Any) -> None:
        marks.append({**graph.stats(), **clock.read(), "weights": fitting.model.get_weights()})
        fitting.model.stop_training = epoch + 1 == JOB["epochs"]

    timer = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: clock.count_step(), on_epoch_end=end_epoch
    )
    fitting.fit([timer])
    fitting.model.set_weights([mark.pop("weights") for mark in marks][-1])  # Not those that validated best.

    @functools.cache
    def batches_of(split: str) -> Any:
        if has_links:
            return fitting.batches("train", most_batches=TEST_BATCHES, start_epoch=_UNSEEN_EPOCH).cache()
        ids, maker = held_out(graph.split(split), split), last_hop.bind(label_reads(graph)).maker
        starts = range(0, len(ids), plan.batch_size)
        return [with_labels_apart(maker.sample(ids[start : start + plan.batch_size], 0, start)) for start in starts]

    def accuracy(weights: Any, split: str) -> float:
        fitting.model.set_weights(weights)
        if has_links:
            return sampled_scores(fitting.answerer, plan.target, batches_of(split))["sampled_auc"]
        hits = [np.argmax(fitting.model(batch), 1) == np.argmax(labels, 1) for batch, labels in batches_of(split)]
        return float(np.concatenate(hits).mean())

    clock.report({**by_epoch(marks), "is_folded": last_hop.is_folded}, accuracy)


main()

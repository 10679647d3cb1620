"""Times the loop, model, optimizer and batches of `tfcurva train`, with no setting tuned."""

import functools
import itertools
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from protocol import JOB, TEST_BATCHES, Clock, held_out

import tfcurva
from tfcurva.batching.block_specs import label_reads
from tfcurva.datasets.batches import batches_around
from tfcurva.tasks.labelled import plan_run, plan_schedule
from tfcurva.runs.fitting import Fitting
from tfcurva.tasks.links import plan_link_run, plan_link_schedule
from tfcurva.tasks.options import Settings
from tfcurva.tasks.targets import Targets
from tfcurva.store.pair_views import with_split_edges
from tfcurva.training.checkpoints import RunState
from tfcurva.training.cluster import Cluster
from tfcurva.training.session import Session

_LINK_TASK = {"links": "all", "split_edges": "random:1,0,0", "l2": 0.0}
_PEERS_DROPOUT, _UNSEEN_EPOCH = 0.5, 99


def main() -> None:
    clock = Clock(lambda: fitting.model.get_weights())
    graph = tfcurva.open_graph(JOB["store"], JOB["memory"], plan=JOB["plan"])
    # One more epoch than is run: the last one timed must pay for the next one's window, as every other does.
    options = {"epochs": JOB["epochs"] + 1, "validate_every": int(JOB.get("validate", False))}
    options["model_options"] = {"heads": JOB["heads"]} if "heads" in JOB else None
    settings = Settings.among({**JOB, **options, **(_LINK_TASK if "negatives" in JOB else {})}).checked(graph)
    if task := settings.edge_task(graph):
        graph = with_split_edges(graph, task)
        run = plan_link_run(graph, settings)
        run.edges, run.most_pair_batches, run.model.dropout = task.to_config(), JOB["epoch_batches"], _PEERS_DROPOUT
    else:
        run = plan_run(graph, settings, Targets(graph, None))
    session = Session(Cluster(), None)
    session.begin(RunState(), graph, may_change_graph=True)
    fitting = Fitting(session, run, graph, (plan_link_schedule if task else plan_schedule)(graph, settings, run))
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
    def batches_of(split: str) -> tf.data.Dataset:
        if task:
            return fitting.scorer.batches("train", most_batches=TEST_BATCHES, start_epoch=_UNSEEN_EPOCH).cache()
        seeds = tf.data.Dataset.from_tensor_slices(held_out(graph.split(split), split)).batch(run.batch_size)
        return batches_around(fitting.scorer.last_hop.bind(label_reads(graph)), seeds, seed=0).cache()

    def accuracy(weights: Any, split: str) -> float:
        fitting.model.set_weights(weights)
        if task:
            return fitting.scorer(batches_of(split)).scores()["sampled_auc"]
        hits = [np.argmax(fitting.model(batch), 1) == np.argmax(labels, 1) for batch, labels in batches_of(split)]
        return float(np.concatenate(hits).mean())

    later = [{key: end[key] - start[key] for key in end} for start, end in itertools.pairwise(marks)]
    clock.report({"first": marks[0], "later": later, "is_folded": fitting.scorer.last_hop.is_folded}, accuracy)


main()

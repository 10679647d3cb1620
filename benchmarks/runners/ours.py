"""Times the model, loss, optimizer and batches that `tfcurva train` makes, with no setting tuned."""

import itertools
import json
import resource
import sys
import time

import keras
import psutil

import tfcurva
from tfcurva.jobs.defaults import plan_run, plan_schedule
from tfcurva.jobs.fitting import Fitting
from tfcurva.jobs.settings import Settings
from tfcurva.jobs.targets import Targets
from tfcurva.training.cluster import Cluster
from tfcurva.training.session import Session

JOB = json.loads(sys.argv[1])


def main() -> None:
    graph = tfcurva.open_graph(JOB["store"], JOB["memory"], plan=JOB["plan"])
    options = {"heads": JOB["heads"]} if "heads" in JOB else None
    settings = Settings.among({**JOB, "model_options": options}).checked(graph)
    run = plan_run(graph, settings, Targets(graph, None))
    fitting = Fitting(Session(Cluster(), None), run, graph, plan_schedule(graph, settings, run))
    # No `num_epochs`: the last epoch timed must pay for the next one's window, as every other does.
    train, valid = fitting.scorer.training_batches(), fitting.scorer.batches("valid", num_epochs=None)
    marks = []

    def mark(*_: object) -> None:
        io, stats = psutil.Process().io_counters(), graph.stats()
        counts = {name: value for name, value in stats.items() if name.endswith("seconds") or "feature" in name}
        counts["cpu_seconds"] = time.process_time()
        marks.append({"seconds": time.perf_counter(), "bytes": io.read_bytes + io.write_bytes, **counts})

    def end_epoch(*_: object) -> None:
        if JOB.get("validate"):
            fitting.scorer(valid)
        mark()

    steps = JOB.get("steps") or len(train)
    fitting.model.fit(
        train.take(steps) if JOB.get("steps") else train,
        epochs=JOB["epochs"],
        shuffle=False,
        verbose=0,
        callbacks=[keras.callbacks.LambdaCallback(on_train_begin=mark, on_epoch_end=end_epoch)],
    )
    scale = len(train) / steps
    epochs = [{key: (end[key] - start[key]) * scale for key in end} for start, end in itertools.pairwise(marks)]
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps({"model": run.model.model, "epochs": epochs, "peak_bytes": peak_bytes}))


main()

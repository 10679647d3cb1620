"""Times tfcurva's training, with the model and loss of `tfcurva train` and no setting tuned."""

import itertools
import json
import resource
import sys
import time

import keras
import psutil

import tfcurva

JOB = json.loads(sys.argv[1])


def main() -> None:
    graph, fanouts = tfcurva.open_graph(JOB["store"], JOB["memory"], plan=JOB["plan"]), JOB["fanouts"]
    transform = tfcurva.MultiHopFeatureLabelTransform(
        [[0]] * len(fanouts), fanouts, "label", graph.num_classes, False, "feature", layout="blocks", graph=graph
    )
    # No `num_epochs`: the last epoch timed must pay for the next one's window, as every other does.
    train, valid = (
        tfcurva.dataset_pipeline(
            tfcurva.VertexDataset, transform.transform, split=split, repeat=False, batch_size=JOB["batch_size"], seed=0
        )
        for split in ("train", "valid")
    )
    model = tfcurva.GraphSAGE(graph.num_classes, fanouts, JOB["hidden"], l2=1 / graph.splits["train"])
    model.compile(
        keras.optimizers.Adam(0.01),
        keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.2),
        metrics=["accuracy"],
    )
    marks = []

    def mark(*_: object) -> None:
        io, stats = psutil.Process().io_counters(), graph.stats()
        counts = {name: stats[name] for name in ("feature_rows", "feature_rows_cached", "wait_seconds")}
        marks.append({"seconds": time.perf_counter(), "bytes": io.read_bytes + io.write_bytes, **counts})

    steps = JOB.get("steps") or len(train)
    model.fit(
        train.take(steps) if JOB.get("steps") else train,
        validation_data=valid if JOB.get("validate") else None,
        epochs=JOB["epochs"],
        shuffle=False,
        verbose=0,
        callbacks=[keras.callbacks.LambdaCallback(on_train_begin=mark, on_epoch_end=mark)],
    )
    scale = len(train) / steps
    epochs = [{key: (end[key] - start[key]) * scale for key in end} for start, end in itertools.pairwise(marks)]
    print(json.dumps({"epochs": epochs, "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024}))


main()

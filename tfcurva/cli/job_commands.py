"""The commands around a training: evaluate, predict, recommend, export, and the processes of a cluster."""

import sys
import threading
from pathlib import Path
from typing import Any

from absl import flags

import tfcurva
from tfcurva.cli.command import Command, define_memory, load_tensorflow_quietly

_STORE = "Another store with the columns that the model takes. Default: the one that was trained on."
_AS_OF = "For a model with times, the time to answer for. Default: just after all that the store has."
_RELATION = "Which one, if the model predicts several."
_CHECKPOINT = "Its name in MODEL_DIR, or its path. Default: the latest."


def _define_evaluate(values: flags.FlagValues) -> None:
    define_memory(values)
    flags.DEFINE_string("split", None, "Default: test, or valid with --watch.", values)
    flags.DEFINE_string("checkpoint", None, _CHECKPOINT, values)
    flags.DEFINE_string("store", None, _STORE, values)
    flags.DEFINE_string("labels", None, "Another file of labels. Default: the one that was trained on.", values)
    flags.DEFINE_bool("watch", None, "Score each new checkpoint of a running training, until its last.", values)
    flags.DEFINE_float(
        "timeout", None, "Seconds that --watch waits for a checkpoint. Default: 3600.", flag_values=values
    )


def _define_predict(values: flags.FlagValues) -> None:
    define_memory(values)
    flags.DEFINE_string("out", None, "NAME.parquet, NAME.npy or a directory.", values, required=True)
    for name, text in {
        "vertices": "A file of the ids to predict: text, CSV, Parquet or .npy. Default: all, computed exactly.",
        "vertex_type": "Whose ids those are, if types share ids.",
        "pairs": "A table of src and dst, for a model of links or of labels on edges. Default for labels: every edge.",
        "relation": _RELATION,
        "labels": "A table of id and time, whose rows each get a prediction for that time.",
        "as_of": _AS_OF,
        "split": "Predict this split's vertices.",
        "store": _STORE,
        "checkpoint": _CHECKPOINT,
    }.items():
        flags.DEFINE_string(name, None, text, values)
    flags.DEFINE_bool("embeddings", None, "Write the last hidden rows instead of predictions.", values)
    flags.DEFINE_bool("overwrite", None, "Replace what is at --out.", values)


def _define_recommend(values: flags.FlagValues) -> None:
    define_memory(values)
    flags.DEFINE_string("out", None, "NAME.parquet.", values, required=True)
    flags.DEFINE_integer("k", None, "Items for each source. Default: the --k of the training.", flag_values=values)
    for name, text in {
        "vertices": "A file of the sources' ids: text, CSV, Parquet or .npy. Default: all.",
        "vertex_type": "Whose ids those are, if the sources are of several types.",
        "relation": _RELATION,
        "as_of": _AS_OF,
        "store": _STORE,
        "checkpoint": _CHECKPOINT,
    }.items():
        flags.DEFINE_string(name, None, text, values)
    flags.DEFINE_bool("approximate", None, "Search an index, and print its recall. Needs faiss.", values)
    flags.DEFINE_bool("overwrite", None, "Replace what is at --out.", values)


def _define_export(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "NAME.keras, or a directory for a SavedModel.", values, required=True)
    flags.DEFINE_bool("portable", None, "A SavedModel that loads without tfcurva. Default: true.", values)


def _prepare(model_dir: str, options: dict[str, Any]) -> None:
    """Reports a wrong folder or store before TensorFlow takes seconds to load."""
    from tfcurva.runs.record import Run  # Slow to import.

    if not options.get("watch"):
        Run.read(Path(model_dir)).open(options.get("store"), options.get("memory"))
    load_tensorflow_quietly()


def _evaluate(model_dir: str, **options: Any) -> dict[str, Any]:
    _prepare(model_dir, options)
    return tfcurva.evaluate(model_dir, **options)


def _predict(model_dir: str, **options: Any) -> dict[str, Any]:
    _prepare(model_dir, options)
    return tfcurva.predict(model_dir, **options)


def _recommend(model_dir: str, **options: Any) -> dict[str, Any]:
    _prepare(model_dir, options)
    return tfcurva.recommend(model_dir, **options)


def _export(model_dir: str, **options: Any) -> dict[str, Any]:
    load_tensorflow_quietly()
    tfcurva.export_model(model_dir, **options)
    return {"out": options["out"]}


def _define_cluster(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("workers", None, "Default: 2.", flag_values=values)
    flags.DEFINE_integer("ps", None, "Parameter servers. Default: none, so workers mirror.", flag_values=values)
    flags.DEFINE_bool("evaluator", None, "Add a task that scores each new checkpoint.", values)


def _define_serve(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("port", None, "Default: a free one.", flag_values=values)
    flags.DEFINE_integer("workers", None, "Default: 1.", flag_values=values)
    flags.DEFINE_string("dispatcher", None, "The HOST:PORT of a service to join. Default: start one.", values)
    flags.DEFINE_string("host", None, "The name by which others reach this machine. Default: its host name.", values)


def _serve(**options: Any) -> None:
    load_tensorflow_quietly()
    service = tfcurva.serve(**options)
    print(service.address, flush=True)
    print("Serving until stopped. Pass this address as --data_service.", file=sys.stderr)
    threading.Event().wait()  # Unlike the server's own wait, Ctrl-C ends this.


EVALUATE = Command(
    "Score a checkpoint, or follow a training.",
    _define_evaluate,
    _evaluate,
    "MODEL_DIR",
    example="runs/a --split=test",
)
PREDICT = Command(
    "Write predictions or embeddings.",
    _define_predict,
    _predict,
    "MODEL_DIR",
    example="runs/a --out=predictions.parquet",
    main_flags=("out", "store", "vertices", "embeddings", "memory"),
)
RECOMMEND = Command(
    "Write each source's best new targets, by a model of links.",
    _define_recommend,
    _recommend,
    "MODEL_DIR",
    example="runs/next --k=10 --out=next.parquet",
    main_flags=("out", "k", "vertices", "approximate", "memory"),
)
EXPORT = Command("Write a trained model as .keras or as a SavedModel.", _define_export, _export, "MODEL_DIR")
CLUSTER = Command(
    "Run a command, given after --, as each task of a cluster on this machine.",
    _define_cluster,
    lambda *command, **options: tfcurva.run_cluster(command, **options),
    "[--] COMMAND...",
)
SERVE = Command("Make batches for other machines, through the tf.data service.", _define_serve, _serve)

"""`tfcurva train`."""

import contextlib
import os
import sys
import tempfile
from typing import Any

from absl import flags

import tfcurva
from tfcurva.cli.command import Command, define_memory, with_fanouts

_GRAPH_FLAGS = ("memory", "plan", "reader", "scratch")


def _define(values: flags.FlagValues) -> None:
    define_memory(values)
    flags.DEFINE_list("fanouts", None, "The neighbours to draw at each hop. Default: 10,10.", values)
    for name, text in {
        "aggregator": "mean (default), meanpool, maxpool or gcn.",
        "model_dir": "Where to save the model. Default: nowhere.",
        "scratch": "Where the sweep spills. Default: beside the store.",
        "plan": "For diagnosis: auto (default), direct or sweep.",
        "reader": "For diagnosis: auto (default), io_uring or pread.",
    }.items():
        flags.DEFINE_string(name, None, text, values)
    for name, text in {
        "batch_size": "Default: 1024.",
        "hidden": "The width of the hidden layers. Default: 64.",
        "epochs": "Default: 5, or as many as make 100 steps.",
        "validate_every": "Epochs between validations; 0 validates only at the end. Default: 1.",
        "reuse_samples": "Epochs in a row that replay the same batches, which writes less. Default: 1.",
        "seed": "Default: 0.",
    }.items():
        flags.DEFINE_integer(name, None, text, flag_values=values)
    for name, text in {
        "learning_rate": "Default: 0.01.",
        "l2": "The penalty on the weights. Default: 1 over the number of training vertices, at most 0.01.",
        "dropout": "The rate on hidden rows. Default: 0.5.",
    }.items():
        flags.DEFINE_float(name, None, text, flag_values=values)
    flags.DEFINE_bool("overwrite", None, "Replace a model in --model_dir.", values)


def _train(store: str | None = None, **options: Any) -> dict[str, Any]:
    options = with_fanouts(options)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # TensorFlow's start-up notes would bury the progress.
    with contextlib.ExitStack() as cleanup:
        if store is None:
            print("No store was given, so this trains on a small generated graph.", file=sys.stderr)
            store = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tfcurva-"))
            tfcurva.generate(store)
        graph = tfcurva.open_graph(store, **{name: options.pop(name) for name in _GRAPH_FLAGS if name in options})
        return tfcurva.train(graph, **options)


TRAIN = Command("Train GraphSAGE on a store, or on a small generated graph.", _define, _train, "[STORE]")

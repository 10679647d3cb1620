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
        "model_dir": "Where to save checkpoints and the model. An interrupted run there goes on. Default: nowhere.",
        "class_weights": "balanced, or a weight for each class, such as 1,5. Default: all 1.",
        "strategy": "mirrored, multi_worker_mirrored or parameter_server. Default: what TF_CONFIG implies.",
        "data_service": "The address of a `tfcurva serve` that is to make the training batches.",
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
        "patience": "Stop after so many validations without a better score. Default: never.",
        "checkpoint_steps": "Steps between checkpoints, beside those after each epoch and every ten minutes.",
        "seed": "Default: 0.",
    }.items():
        flags.DEFINE_integer(name, None, text, flag_values=values)
    for name, text in {
        "learning_rate": "Default: 0.01.",
        "l2": "The penalty on the weights. Default: 1 over the number of training vertices, at most 0.01.",
        "dropout": "The rate on hidden rows. Default: 0.5.",
        "worker_timeout": "Seconds to wait for another task of the cluster. Default: 600.",
    }.items():
        flags.DEFINE_float(name, None, text, flag_values=values)
    flags.DEFINE_bool("overwrite", None, "Discard the run in --model_dir, and start again.", values)


def _train(store: str | None = None, **options: Any) -> dict[str, Any]:
    options = with_fanouts(options)
    with contextlib.ExitStack() as cleanup:
        if store is None:
            print("No store was given, so this trains on a small generated graph.", file=sys.stderr)
            # The other jobs will look for it where it was.
            folder = options.get("model_dir") or cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tfcurva-"))
            if not os.path.exists(store := os.path.join(folder, "generated")):
                tfcurva.generate(store)
        graph = tfcurva.open_graph(store, **{name: options.pop(name) for name in _GRAPH_FLAGS if name in options})
        return tfcurva.train(graph, **options)


TRAIN = Command("Train GraphSAGE on a store, or on a small generated graph.", _define, _train, "[STORE]")

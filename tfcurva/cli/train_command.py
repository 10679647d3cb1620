"""`tfcurva train`."""

import contextlib
import json
import os
import sys
import tempfile
from typing import Any

from absl import flags

import tfcurva
from tfcurva.cli.command import Command, define_memory, load_tensorflow_quietly, with_fanouts
from tfcurva.errors import InputError
from tfcurva.store.graph import open_for_job

_GRAPH_FLAGS = ("memory", "plan", "reader", "scratch")


def _define(values: flags.FlagValues) -> None:
    define_memory(values)
    fanouts = "The neighbours to draw at each hop, such as 10,10 or buys=5+knows=2,10. -1 takes all."
    flags.DEFINE_list("fanouts", None, fanouts, values)
    flags.DEFINE_list("features", None, "The columns or features to use. Default: all that can be inputs.", values)
    flags.DEFINE_list("own_columns", None, "With --edge_labels, the labelled edge's own inputs. Default: none.", values)
    for name, text in {
        "model": "auto (default), sage, gcn, gat, gatv2, relational, temporal, lightgcn, embedding, mlp, module:Class.",
        "links": "Predict the edges of this relation, or of all.",
        "edge_labels": "Predict the labels on the edges of this relation, or of all.",
        "split_edges": "HOW:TRAIN,VALID,TEST, by random, time or latest. Default: a split column, else time or random.",
        "labels": "A table of id, time, label and optionally split, in place of the store's labels.",
        "vertex_type": "Whose ids --labels has.",
        "task": "Of --labels: multiclass or regression. Default: what they look like.",
        "date_format": "Of times in --labels that are not ISO, such as %d/%m/%Y.",
        "visible_until": "No row of --labels sees what came at this time or later.",
        "as_of": "The time of the store's own labels, or now. Default: each vertex's own, or else now.",
        "draws": "With times: latest (default) or uniform.",
        "window": "With times, the greatest age of an edge that is drawn, such as 30d. Default: none.",
        "scorer": "For links: dot, distmult, complex or mlp. Default: dot, or distmult for several relations.",
        "model_options": 'For the model\'s convolutions, as JSON, such as {"heads": 8}.',
        "aggregator": "That of sage: mean, meanpool, maxpool or gcn. Default: mean, or gcn without features.",
        "model_dir": "Where to save checkpoints and the model. An interrupted run there goes on. Default: nowhere.",
        "warm_start": "The --model_dir of an earlier run, whose model this one goes on with.",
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
        "epochs": "Default: 5, or as many as make 100 steps, or 400 for tables.",
        "validate_every": "Epochs between validations; 0 validates only at the end. Default: 1.",
        "reuse_samples": "Epochs in a row that replay the same batches, which writes less. Default: 1.",
        "patience": "Stop after so many validations without a gain. Default: 150 steps' worth, or none with --epochs.",
        "checkpoint_steps": "Steps between checkpoints, beside those after each epoch and every ten minutes.",
        "negatives": "Random targets that the links of a batch share. Default: 256, or 1024 for learned rows.",
        "hard_negatives": "Further ones, from two hops away. Default: 0.",
        "k": "For the recall and the NDCG of links. Default: 20.",
        "seed": "Default: 0.",
    }.items():
        flags.DEFINE_integer(name, None, text, flag_values=values)
    for name, text in {
        "learning_rate": "Default: 0.01.",
        "l2": "The penalty on the weights. Default: 1 over the number of training vertices, at most 0.01.",
        "dropout": "The rate on hidden rows. Default: 0.5, or 0.2 for tables.",
        "worker_timeout": "Seconds to wait for another task of the cluster. Default: 600.",
    }.items():
        flags.DEFINE_float(name, None, text, flag_values=values)
    for name, text in {
        "overwrite": "Discard the run in --model_dir, and start again.",
        "baselines": "Also score a constant, and the same inputs without the graph. Default: true.",
        "degrees": "The vertices' degrees are inputs too. Default: for tables with more than plain numbers.",
        "residual": "Each layer adds its input to its result. Default: for tables, except two-hop sage and relational.",
        "normalization": "Each hidden layer applies layer normalisation.",
    }.items():
        flags.DEFINE_bool(name, None, text, values)


def _train(store: str | None = None, **options: Any) -> dict[str, Any]:
    from tfcurva.tasks.options import Settings  # Slow to import.

    options = with_fanouts(options)
    if "model_options" in options:
        options["model_options"] = _json_object(options["model_options"])
    with contextlib.ExitStack() as cleanup:
        if store is None:
            print("No store was given, so this trains on a small generated graph.", file=sys.stderr)
            # The other jobs will look for it where it was.
            folder = options.get("model_dir") or cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tfcurva-"))
            if not os.path.exists(store := os.path.join(folder, "generated")):
                tfcurva.generate(store)
        graph = open_for_job(store, **{name: options.pop(name) for name in _GRAPH_FLAGS if name in options})
        if "warm_start" not in options:  # That run says what is to be predicted.
            Settings.among(options).checked(graph)
        load_tensorflow_quietly()
        return tfcurva.train(graph, **options)


def _json_object(text: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(parsed := json.loads(text), dict):
            return parsed
    raise InputError(f'--model_options must be a JSON object, such as {{"heads": 8}}, but is {text}.')


TRAIN = Command(
    "Train a model of a store's labels or links, or of a small generated graph's.",
    _define,
    _train,
    "[STORE]",
    example="shop --model_dir=runs/a --memory=2GiB",
    main_flags=("model_dir", "memory", "labels", "links", "edge_labels", "model", "features", "fanouts", "epochs"),
)

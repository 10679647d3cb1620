"""The commands. Each is a thin shell over a public function, whose options are its flags."""

import contextlib
import functools
import gc
import importlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tfcurva
from tfcurva.cli import printing
from tfcurva.options import Option, options_of
from tfcurva.store.graph import open_for_job, open_graph

_STDERR = 2
_GRAPH_FLAGS = ("memory", "scratch", "plan", "reader")


@dataclass(frozen=True)
class Command:
    """What the command line knows of one command.

    Attributes:
        run: Takes the positional arguments, and the options that were given.
        options: Gives its options, when they are needed. Those of the jobs load no TensorFlow.
        arguments: The positional ones, as the usage line shows them, such as "STORE" or "[STORE]".
        example: What follows the command's name in its help.
        main_flags: Those that its help lists first.
        lines: Gives its result as text.
    """

    summary: str
    run: Callable[..., dict[str, Any] | None]
    options: Callable[[], list[Option]]
    arguments: str = ""
    example: str = ""
    main_flags: str = ""
    lines: Callable[[dict[str, Any]], Iterable[str]] = printing.plain


def _calling(function: str, summary: str, *usage: Any, run: Callable | None = None, skips: str = "store") -> Command:
    """A command whose flags are the function's documented parameters, less those that it `skips`."""

    def call(*arguments: str, **options: Any) -> Any:
        return getattr(tfcurva, function)(*arguments, **options)

    def options() -> list[Option]:
        if function in ("export_model", "serve"):
            _load_tensorflow_quietly()
        return [one for one in options_of(getattr(tfcurva, function)).values() if one.name not in skips.split()]

    return Command(summary, run or call, options, *usage)


def _job_options(job: str) -> list[Option]:
    from tfcurva.jobs.options import OPTIONS_OF_JOBS  # Slow to import.

    of_graph = options_of(open_graph) if job in ("train", "embed") else {}
    return [*options_of(*OPTIONS_OF_JOBS[job]).values(), *(of_graph[name] for name in _GRAPH_FLAGS if of_graph)]


def _job(name: str, summary: str, *usage: Any, run: Callable | None = None) -> Command:
    return Command(summary, run or functools.partial(_on_run, name), functools.partial(_job_options, name), *usage)


def _on_run(job: str, model_dir: str, **options: Any) -> dict[str, Any]:
    """Reports a wrong folder or store before TensorFlow takes seconds to load."""
    from tfcurva.runs.record import Run

    if not options.get("watch"):
        Run.read(Path(model_dir)).open(options.get("store"), options.get("memory"))
    _load_tensorflow_quietly()
    return getattr(tfcurva, job)(model_dir, **options)


def _opened(store: str, options: dict[str, Any]) -> Any:
    return open_for_job(store, **{name: options.pop(name) for name in _GRAPH_FLAGS if name in options})


def _train(store: str | None = None, **options: Any) -> dict[str, Any]:
    from tfcurva.jobs.options import checked_options, on_store

    with contextlib.ExitStack() as cleanup:
        if store is None:
            print("No store was given, so this trains on a small generated graph.", file=sys.stderr)
            # The other jobs will look for it where it was.
            folder = options.get("model_dir") or cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tfcurva-"))
            if not os.path.exists(store := os.path.join(folder, "generated")):
                tfcurva.generate(store)
        graph = _opened(store, options)
        if "warm_start" not in options:  # That run says what is to be predicted.
            graph, options = on_store(graph, options)
            checked_options(graph, options)[0].start_reading(graph)
        _load_tensorflow_quietly()
        return tfcurva.train(graph, **options)


def _embed(store: str, **options: Any) -> dict[str, Any]:
    graph = _opened(store, options)
    _load_tensorflow_quietly()
    return tfcurva.embed(graph, **options)


def _verify(store: str) -> dict[str, Any]:
    tfcurva.verify(store)
    return {"ok": True}


def _rewire(store: str, **options: Any) -> dict[str, Any]:
    return tfcurva.rewire(store, **{"plot": Path(options["out"], "rewiring.png"), **options})


def _export(model_dir: str, **options: Any) -> dict[str, Any]:
    tfcurva.export_model(model_dir, **options)
    return {"out": options["out"]}


def _cluster(*command: str, **options: Any) -> None:
    tfcurva.run_cluster(command, **options)


def _serve(**options: Any) -> None:
    service = tfcurva.serve(**options)
    print(service.address, flush=True)
    print("Serving until stopped. Pass this address as --data_service.", file=sys.stderr)
    threading.Event().wait()  # Unlike the server's own wait, Ctrl-C ends this.


def _load_tensorflow_quietly() -> None:
    """Some of its start-up notes come before any setting is read, and would bury the progress."""
    if "tensorflow" in sys.modules:
        return
    with tempfile.TemporaryFile() as notes:
        stderr = os.dup(_STDERR)
        os.dup2(notes.fileno(), _STDERR)
        gc.disable()  # Collections take a quarter of the import, and find nothing.
        try:
            # A training that took the whole card would leave none of it to `evaluate --watch`.
            importlib.import_module("tfcurva.training.devices").share_gpus()
        except BaseException:
            notes.seek(0)
            os.write(stderr, notes.read())
            raise
        finally:
            gc.freeze()
            gc.enable()
            os.dup2(stderr, _STDERR)
            os.close(stderr)


COMMANDS = {
    "import": _calling(
        "import_graph",
        "Make a store from tables, arrays or a public data set.",
        "",
        "--edges=follows.csv --nodes=users.csv --label_column=churned --undirected --out=shop",
        "edges nodes tables out id_column label_column time_column undirected with_reverse ignore_columns",
        printing.store_in_brief,
    ),
    "generate": _calling(
        "generate",
        "Make a store of a synthetic graph.",
        "",
        "--vertices=100000 --out=demo",
        "",
        printing.store_in_brief,
    ),
    "info": _calling("info", "Describe a store.", "STORE", "", "", printing.store_in_full),
    "verify": _calling("verify", "Check every file of a store against its checksum.", "STORE", run=_verify),
    "update": _calling(
        "update",
        "Make the next store from this one and tables of what has changed.",
        "STORE",
        "shop --nodes=new_users.csv --edges=new_follows.csv --out=shop-tuesday",
        "out tables nodes edges remove_nodes remove_edges memory",
        printing.store_in_brief,
    ),
    "rewire": _calling("rewire", "Relieve a graph's bottlenecks, found by curvature.", "STORE", run=_rewire),
    "pack": _calling("pack", "Reorder a store's feature rows, for the same results from fewer reads.", "STORE"),
    "labels": _calling(
        "labels",
        "Make the labels of a forecast from one aggregate over each id's coming events.",
        "STORE",
        'shop --vertex_type=customers --events=orders --label="count(*) = 0" --horizon=28d --out=churn.parquet',
        "vertex_type events label horizon out",
        printing.label_balance,
    ),
    "summarize": _calling(
        "summarize",
        "Write exact figures of each vertex's edges and neighbours, for any other learner.",
        "STORE",
        "shop --vertex_type=customers --labels=churn.parquet --horizon=28d --out=summaries.parquet",
        "out vertex_type labels horizon memory",
    ),
    "train": _job(
        "train",
        "Train a model of a store's labels or links, or of a small generated graph's.\n"
        "A flag that states no default follows from the task and the kind of input, as the manual says.",
        "[STORE]",
        "shop --model_dir=runs/a --memory=2GiB",
        "model_dir memory labels links edge_labels model features fanouts epochs",
        printing.training,
        run=_train,
    ),
    "embed": _job(
        "embed",
        "Learn a row for each vertex from the edges alone, by node2vec or LINE.",
        "STORE",
        "shop --out=rows.parquet --memory=2GiB",
        "out method dim memory",
        run=_embed,
    ),
    "evaluate": _job("evaluate", "Score a checkpoint, or follow a training.", "MODEL_DIR", "runs/a --split=test"),
    "predict": _job(
        "predict",
        "Write predictions or embeddings.",
        "MODEL_DIR",
        "runs/a --out=predictions.parquet",
        "out store vertices embeddings memory",
    ),
    "explain": _job(
        "explain",
        "Tell which tables and columns a model goes by, and the reasons for single answers.",
        "MODEL_DIR",
        "runs/a --vertices=flagged.csv --out=reasons.parquet",
        "vertices out store as_of",
        printing.importance,
    ),
    "recommend": _job(
        "recommend",
        "Write each source's best new targets, by a model of links.",
        "MODEL_DIR",
        "runs/next --k=10 --out=next.parquet",
        "out k vertices approximate memory",
    ),
    "export": _calling(
        "export_model",
        "Write a trained model as .keras or as a SavedModel.",
        "MODEL_DIR",
        run=_export,
        skips="model spec",
    ),
    "cluster": _calling(
        "run_cluster",
        "Run a command, given after --, as each process of a cluster on this machine.",
        "[--] COMMAND...",
        run=_cluster,
        skips="command",
    ),
    "serve": _calling("serve", "Make batches for other machines, through the tf.data service.", run=_serve),
    "doctor": _calling(
        "doctor",
        "Tell whether this machine gives io_uring and O_DIRECT, and how fast a directory's disk is.",
        "[DIR]",
        skips="folder",
    ),
}

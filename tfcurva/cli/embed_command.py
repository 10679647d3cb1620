"""`tfcurva embed`."""

from typing import Any

from absl import flags

import tfcurva
from tfcurva.cli.command import Command, define_memory, load_tensorflow_quietly
from tfcurva.store.graph import open_for_job


def _define(values: flags.FlagValues) -> None:
    define_memory(values)
    flags.DEFINE_string("out", None, "NAME.parquet, NAME.npy or a directory.", values, required=True)
    flags.DEFINE_bool("overwrite", None, "Replace what is at --out.", values)
    for name, text in {
        "method": "node2vec (default) or line.",
        "model_dir": "Where to save checkpoints. An interrupted run there goes on. Default: nowhere.",
        "scratch": "Where the table lies, without --model_dir. Default: beside the store.",
    }.items():
        flags.DEFINE_string(name, None, text, values)
    for name, text in {
        "dim": "The width of a row. Default: 64.",
        "epochs": "Each starts a walk at every vertex, or draws 16 edges for each. Default: 10.",
        "walk_length": "The steps of a walk. Default: 20.",
        "window": "How far apart on a walk two vertices count as close. Default: 10.",
        "negatives": "How much random pairs weigh beside close ones. Default: 1.",
        "seed": "Default: 0.",
    }.items():
        flags.DEFINE_integer(name, None, text, flag_values=values)
    for name, text in {
        "p": "Divides the weight of a step back. Default: 1.",
        "q": "Divides the weight of a step outwards. Default: 1.",
        "learning_rate": "Default: 0.1.",
    }.items():
        flags.DEFINE_float(name, None, text, flag_values=values)


def _embed(store: str, memory: str | None = None, scratch: str | None = None, **options: Any) -> dict[str, Any]:
    graph = open_for_job(store, memory, scratch=scratch)
    load_tensorflow_quietly()
    return tfcurva.embed(graph, **options)


EMBED = Command(
    "Learn a row for each vertex from the edges alone, by node2vec or LINE.",
    _define,
    _embed,
    "STORE",
    example="shop --out=rows.parquet --memory=2GiB",
    main_flags=("out", "method", "dim", "memory"),
)

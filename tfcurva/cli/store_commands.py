"""The commands that write and inspect stores. None imports TensorFlow."""

from pathlib import Path
from typing import Any

from absl import flags

import tfcurva
from tfcurva.cli.command import Command, define_memory, define_output, with_fanouts
from tfcurva.cli.import_command import IMPORT, with_joined_lists
from tfcurva.prepare.options import UPDATE_OPTIONS


def _define_generate(values: flags.FlagValues) -> None:
    define_output(values)
    for name, text in {
        "vertices": "Default: 10000.",
        "degree": "The mean number of edges that leave a vertex. Default: 15.",
        "dim": "The width of the features. Default: 32.",
        "classes": "The number of communities, which are the labels. Default: 8.",
        "train_vertices": "The size of the train split. Default: 2% of a large graph.",
        "seed": "Default: 0.",
    }.items():
        flags.DEFINE_integer(name, None, text, flag_values=values)
    flags.DEFINE_float("skew", None, "From 0, for even degrees, up to below 1. Default: 0.8.", flag_values=values)


def _define_pack(values: flags.FlagValues) -> None:
    define_output(values)
    define_memory(values)
    flags.DEFINE_list("fanouts", None, "Those that training will use. Default: 10,10.", values)
    flags.DEFINE_integer("batch_size", None, "That which training will use. Default: 1024.", flag_values=values)
    flags.DEFINE_string("split", None, "The training vertices. Default: train, or else all.", values)
    flags.DEFINE_bool("links", None, "Pack for train --links or --edge_labels. Default: off.", values)
    flags.DEFINE_bool("minhash", None, "Group the rows that are not hot by MinHash. Default: off.", values)
    flags.DEFINE_bool(
        "neighbor_mean",
        None,
        "Store each vertex's neighbour mean, which saves training a hop. Default: off.",
        values,
    )


def _pack(store: str, **options: Any) -> dict[str, Any]:
    return tfcurva.pack(store, **with_fanouts(options))


def _define_rewire(values: flags.FlagValues) -> None:
    define_output(values, with_dtype=False)
    define_memory(values)
    for name, text in {
        "loops": "How many edges to add, at most. Default: 100.",
        "batch": "Loops that draw together, around edges that share no end. Default: 1.",
        "max_degree": "Afterwards, drop edges until no vertex has more neighbours, such as 64. Default: no cap.",
        "seed": "Default: 0.",
    }.items():
        flags.DEFINE_integer(name, None, text, flag_values=values)
    for name, text in {
        "tau": "The inverse temperature: 0 draws uniformly, and inf greedily. Default: 20.",
        "removal_bound": "Each loop also removes the most curved edge, if it is above this. Default: no removal.",
    }.items():
        flags.DEFINE_float(name, None, text, flag_values=values)
    flags.DEFINE_string("edge_type", None, "The type to rewire, if the store has several.", values)
    flags.DEFINE_string("plot", None, "An image file for the distributions. Default: rewiring.png in --out.", values)


def _rewire(store: str, **options: Any) -> dict[str, Any]:
    return tfcurva.rewire(store, **{"plot": Path(options["out"], "rewiring.png"), **options})


def _define_update(values: flags.FlagValues) -> None:
    define_output(values, with_dtype=False)
    define_memory(values)
    for name, text in {
        "nodes": "New and changed vertices, with the columns of the import: FILE or TYPE=FILE.",
        "edges": "New edges, likewise.",
        "remove_nodes": "A list of the ids of vertices to remove, with their edges: FILE or TYPE=FILE.",
        "remove_edges": "The two ends, and optionally the time, of edges to remove: FILE or TYPE=FILE.",
    }.items():
        flags.DEFINE_multi_string(name, None, text, values)
    of_import = flags.FlagValues()
    IMPORT.define_flags(of_import)
    for name in UPDATE_OPTIONS:
        values[name] = of_import[name]


def _update(store: str, **options: Any) -> dict[str, Any]:
    return tfcurva.update(store, **with_joined_lists(options))


def _verify(store: str) -> dict[str, Any]:
    tfcurva.verify(store)
    return {"ok": True}


DOCTOR = Command(
    "Tell whether this machine gives io_uring and O_DIRECT, and how fast a directory's disk is.",
    lambda values: flags.DEFINE_string("size", None, "How much to write and read. Default: 512MiB.", values),
    lambda *folder, **options: tfcurva.doctor(*folder, **options),
    "[DIR]",
)
GENERATE = Command(
    "Make a store of a synthetic graph.", _define_generate, lambda **options: tfcurva.generate(**options)
)
PACK = Command("Reorder a store's feature rows, for the same results from fewer reads.", _define_pack, _pack, "STORE")
UPDATE = Command(
    "Make the next store from this one and tables of what has changed.",
    _define_update,
    _update,
    "STORE",
    example="shop --nodes=new_users.csv --edges=new_follows.csv --out=shop-tuesday",
    main_flags=("out", "nodes", "edges", "remove_nodes", "remove_edges", "memory"),
)
REWIRE = Command("Relieve a graph's bottlenecks, found by curvature.", _define_rewire, _rewire, "STORE")
INFO = Command("Describe a store.", lambda values: None, lambda store: tfcurva.info(store), "STORE")
VERIFY = Command("Check every file of a store against its checksum.", lambda values: None, _verify, "STORE")

"""The commands that write and inspect stores. None imports TensorFlow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

import tfcurva
from tfcurva.cli.command import Command, define_memory, define_output, with_fanouts
from tfcurva.errors import InputError


def _define_import(values: flags.FlagValues) -> None:
    define_output(values)
    define_memory(values)
    for name, text in {
        "edges": "A CSV or Parquet table of edges: FILE, TYPE=FILE or SOURCE_TYPE:TYPE:TARGET_TYPE=FILE.",
        "nodes": "A CSV or Parquet table of vertices: FILE or TYPE=FILE.",
        "feature": "NAME=COLUMN,COLUMN: a named vertex feature; * matches. Default: all numeric columns as `feature`.",
    }.items():
        flags.DEFINE_multi_string(name, None, text, values)
    for name, text in {
        "arrays": "A directory of .npy files: indptr and indices or edge_index, feat, label, train, valid, test.",
        "dataset": "cora, citeseer, pubmed or ogbn-NAME.",
        "root": "Where the data set's raw files are, or are to be downloaded. Default: .data.",
        "src_column": "Default: src, or else the first column.",
        "dst_column": "Default: dst, or else the second column.",
        "weight_column": "The edges' weights. Default: weight, if there is one.",
        "id_column": "Default: id, or else the first column.",
        "label_column": "Default: label, if there is one.",
        "vertex_type_column": "The vertices' types, if one table holds several.",
        "vertex_weight_column": "The vertices' weights.",
    }.items():
        flags.DEFINE_string(name, None, text, values)
    flags.DEFINE_list("category_columns", None, "Vertex columns of integer categories, each kept as a feature.", values)
    flags.DEFINE_bool("header", None, "Whether CSV tables start with a header. Default: detected.", values)
    flags.DEFINE_bool("undirected", None, "Add the reverse of each edge that lacks one.", values)
    flags.DEFINE_bool("reverse", None, "Flip every edge. A vertex draws from the edges that leave it.", values)


def _import(feature: Sequence[str] = (), **options: Any) -> dict[str, Any]:
    features = {}
    for entry in feature:
        name, _, columns = entry.partition("=")
        if not name or not columns:
            raise InputError(f"--feature takes NAME=COLUMN,COLUMN, but got {entry!r}.")
        features[name] = columns.split(",")
    return tfcurva.import_graph(features=features, **options)


def _define_generate(values: flags.FlagValues) -> None:
    define_output(values)
    for name, text in {
        "vertices": "Default: 10000.",
        "degree": "The mean number of edges that leave a vertex. Default: 15.",
        "dim": "The width of the features. Default: 32.",
        "classes": "The number of communities, which are the labels. Default: 8.",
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
    flags.DEFINE_bool("minhash", None, "Group the rows that are not hot by MinHash. Default: off.", values)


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


def _verify(store: str) -> dict[str, Any]:
    tfcurva.verify(store)
    return {"ok": True}


IMPORT = Command("Make a store from tables, arrays or a public data set.", _define_import, _import)
GENERATE = Command(
    "Make a store of a synthetic graph.", _define_generate, lambda **options: tfcurva.generate(**options)
)
PACK = Command("Reorder a store's feature rows, for the same results from fewer reads.", _define_pack, _pack, "STORE")
REWIRE = Command("Relieve a graph's bottlenecks, found by curvature.", _define_rewire, _rewire, "STORE")
INFO = Command("Describe a store.", lambda values: None, lambda store: tfcurva.info(store), "STORE")
VERIFY = Command("Check every file of a store against its checksum.", lambda values: None, _verify, "STORE")

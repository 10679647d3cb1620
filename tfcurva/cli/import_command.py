"""`tfcurva import`."""

from collections.abc import Sequence
from typing import Any

from absl import flags

import tfcurva
from tfcurva.cli.command import Command, define_memory, define_output
from tfcurva.errors import InputError
from tfcurva.prepare.options import COLUMN_FLAGS, ROLES

# Each may be given several times, and its entries add up.
_LISTS = {
    "roles": f"COLUMN=ROLE,COLUMN=ROLE, in place of the roles found; * matches. Roles: {', '.join(ROLES)}.",
    "ignore_columns": "Columns to leave out; * matches.",
    "missing": "Further values that mean a missing one, such as -999,unknown.",
    "not_missing": "Values to take as they are, such as NA for Namibia.",
    "category_columns": "Vertex columns of integer categories, each kept as a feature.",
    "index_lists": "Columns, features or `label` whose lists hold the indices of a row's ones.",
}


def _define(values: flags.FlagValues) -> None:
    define_output(values, is_required=False)
    define_memory(values)
    for name, text in {
        "edges": "A table of edges, or a pattern of shards: FILE, TYPE=FILE or SOURCE_TYPE:TYPE:TARGET_TYPE=FILE.",
        "nodes": "A table of vertices, or a pattern of shards: FILE or TYPE=FILE.",
        "feature": "NAME=COLUMN,COLUMN: a named vertex feature; * matches. Default: all numeric columns as `feature`.",
        "feature_file": "A feature or `label` as .npy, .npz or .json: FILE, NAME=FILE or TYPE:NAME=FILE.",
        "split_file": "A split's ids or mask, or an .npz of several: FILE, NAME=FILE or TYPE:NAME=FILE.",
    }.items():
        flags.DEFINE_multi_string(name, None, text, values)
    for name, text in {
        "src_column": "A name, or a place from 0. Default: src, source and the like, or else the first column.",
        "dst_column": "Default: dst, target and the like, or else the second column.",
        "weight_column": "The edges' weights. Default: weight, if there is one.",
        "edge_type_column": "The edges' types. Default: type, if there is one.",
        "edge_label_column": "The edges' classes or numbers, for train --edge_labels. Default: none.",
        "id_column": "Default: id and the like, or else the first column.",
        "label_column": "One column, or several as A,B or a pattern. Default: label, if there is one.",
        "vertex_type_column": "The vertices' types, if one table holds several.",
        "vertex_weight_column": "The vertices' weights.",
        "time_column": "When each edge happened: Unix times or dates, or DATE,TIME_OF_DAY. Default: none.",
        "vertex_time_column": "When each vertex came to be. Default: none.",
    }.items():
        flags.DEFINE_multi_string(name, None, f"{text} Once for all --{COLUMN_FLAGS[name]}, or once for each.", values)
    for name, text in {
        "tables": "A folder of related tables, a file for each. Their keys and times are found.",
        "schema": "A TOML file that says what some or all of those tables are.",
        "write_schema": "Only draft such a file, here.",
        "arrays": "A directory of .npy files, or of offset.bin, edges.bin and features.bin.",
        "dataset": "cora, citeseer, pubmed, or one of OGB's, such as ogbn-arxiv.",
        "root": "Where the data set's raw files are, or are to be downloaded. Default: .data.",
        "task": "multiclass, multilabel or regression. Default: what the labels look like.",
        "date_format": "Of dates that are not ISO, such as %d/%m/%Y.",
        "delimiter": "Between the fields of CSV. Default: detected.",
        "encoding": "Of CSV and JSON, such as utf-16 or cp1252. Default: utf-8.",
        "on_dangling": "An edge to an unlisted vertex: error (default), drop, or add the vertex.",
        "on_repeated": "A vertex that is listed twice: error (default), or keep the first or the last.",
        "on_ragged": "A row of another length: error (default) or drop.",
        "on_nan": "A word or an infinity among numbers, or NaN in an array: error (default) or zero.",
        "index_dtype": "Of edges.bin: uint32 or uint64. Default: what its size implies.",
    }.items():
        flags.DEFINE_string(name, None, text, values)
    for name, text in _LISTS.items():
        flags.DEFINE_multi(flags.ListParser(), flags.CsvListSerializer(","), name, None, text, values)
    flags.DEFINE_list("split_fractions", None, "The shares of train, valid and test, such as 0.8,0.1,0.1.", values)
    for name, text in {
        "feature_dim": "The width of features.bin. Default: what its size implies.",
        "seed": "For --split_by_key and --split_fractions. Default: 0.",
    }.items():
        flags.DEFINE_integer(name, None, text, flag_values=values)
    for name, text in {
        "header": "Whether CSV tables start with a header. Default: detected.",
        "comments": "Whether lines of CSV that start with # or % are comments. Default: detected.",
        "decimal_comma": "Numbers in CSV are written as 0,5.",
        "split_by_key": "Draw train, valid and test by each vertex's own id. Default shares: 0.8,0.1,0.1.",
        "undirected": "Add the reverse of each edge that lacks one. Default: as the file says.",
        "with_reverse": "Give each relation a reverse relation of its own, such as item:rev_buys:user.",
        "reverse": "Flip every edge. A vertex draws from the edges that leave it.",
    }.items():
        flags.DEFINE_bool(name, None, text, values)


def with_joined_lists(options: dict[str, Any]) -> dict[str, Any]:
    return options | {
        name: [entry for given in options[name] for entry in given] for name in set(options) & set(_LISTS)
    }


def _import(
    feature: Sequence[str] = (),
    feature_file: Sequence[str] = (),
    split_file: Sequence[str] = (),
    **options: Any,
) -> dict[str, Any]:
    if "out" not in options and "write_schema" not in options:
        raise flags.Error("Flag --out must name the directory of the new store.")
    options = with_joined_lists(options)
    features = {}
    for entry in feature:
        name, _, columns = entry.partition("=")
        if not name or not columns:
            raise InputError(f"--feature takes NAME=COLUMN,COLUMN, but got {entry!r}.")
        features[name] = columns.split(",")
    roles, options["roles"] = options.get("roles", ()), {}
    for entry in roles:
        column, _, role = entry.rpartition("=")
        if not column:
            raise InputError(f"--roles takes COLUMN=ROLE,COLUMN=ROLE, but got {entry!r}.")
        options["roles"][column] = role
    return tfcurva.import_graph(features=features, feature_files=feature_file, split_files=split_file, **options)


IMPORT = Command(
    "Make a store from tables, arrays or a public data set.",
    _define,
    _import,
    example="--edges=follows.csv --nodes=users.csv --label_column=churned --undirected --out=shop",
    main_flags=(
        *("edges", "nodes", "tables", "out", "id_column", "label_column", "time_column"),
        *("undirected", "with_reverse", "ignore_columns"),
    ),
)

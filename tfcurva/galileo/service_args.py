"""Galileo's argparse arguments for finding a graph."""

import argparse
from typing import Any

from tfcurva.galileo.data.public_sources import get_data_source
from tfcurva.galileo.service import start_service
from tfcurva.store.graph import Graph

# In the order of `start_service`.
_CLUSTER_ARGUMENTS = (
    ("--zk_server --tge_zk_addr", str, None),
    ("--zk_path --tge_zk_path", str, None),
    ("--shard_index", int, 0),
    ("--shard_num", int, 1),
    ("--hdfs_addr", str, ""),
    ("--hdfs_port", int, 0),
    ("--thread_num", int, 2),
    ("--port --service_port", int, 0),
)
_UNUSED = "For Galileo's cluster. Not used."


def define_service_args(parser: argparse.ArgumentParser | None = None) -> argparse.ArgumentParser:
    parser = parser or argparse.ArgumentParser()
    parser.add_argument("--data_source_name", "--dataset_name", help="cora, citeseer, pubmed or ppi.")
    parser.add_argument("--data_source_cache_dir", default="./.data", help="Where data sources are kept.")
    parser.add_argument("--data_path", "--data_dir", help="A store, or a directory that has one as `binary`.")
    for names, kind, default in (*_CLUSTER_ARGUMENTS, ("--role --task_type", str, "engine_and_worker")):
        parser.add_argument(*names.split(), type=kind, default=default, help=_UNUSED)
    parser.add_argument("--daemon", action="store_true", help=_UNUSED)
    return parser


def start_service_from_args(args: argparse.Namespace) -> Graph:
    """Opens the graph that the arguments name, whatever the role, and sets `args.data_path` to it."""
    name, path = getattr(args, "data_source_name", None), getattr(args, "data_path", None)
    if bool(name) == bool(path):
        raise RuntimeError("Give exactly one of --data_source_name and --data_path.")
    args.data_path = path or get_data_source(str(name), getattr(args, "data_source_cache_dir", "./.data")).output_dir
    cluster: list[Any] = [getattr(args, names.split()[0][2:], default) for names, _, default in _CLUSTER_ARGUMENTS]
    return start_service(args.data_path, *cluster)

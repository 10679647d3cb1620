"""Galileo's way to name the graph that everything uses. There is no server: the store is opened in this process."""

import os
import sys
from pathlib import Path

from tfcurva import __version__
from tfcurva.errors import InputError
from tfcurva.notices import warn_once
from tfcurva.store.graph import Graph, open_graph, resolve_graph, set_default_graph
from tfcurva.store.manifest import is_store


def start_service(
    root_dir: str | os.PathLike,
    zk_server: str | None = None,
    zk_path: str | None = None,
    shard_index: int = 0,
    shard_count: int = 1,
    hdfs_addr: str = "",
    hdfs_port: int = 0,
    thread_num: int = 2,
    port: int = 0,
    daemon: bool = False,
    *,
    memory: str | int | None = None,
    ignore_times: bool = False,
) -> Graph:
    """Opens the store at `root_dir` or `root_dir/binary`, makes it the default graph, and returns it.

    The other positional arguments describe Galileo's cluster, and are not used. The keywords are `open_graph`'s.
    """
    if hdfs_addr:
        raise InputError(f"tfcurva reads local files only, but `hdfs_addr` is {hdfs_addr!r}. Copy the store here.")
    if zk_server or zk_path or (shard_index, shard_count, hdfs_port, thread_num, port, daemon) != (0, 1, 0, 2, 0, 0):
        warn_once("tfcurva needs no server: the cluster's arguments are not used.")
    nested = Path(root_dir, "binary")
    graph = open_graph(nested if is_store(nested) else root_dir, memory, ignore_times=ignore_times)
    set_default_graph(graph)
    return graph


def create_client(zk_server: str | None = None, zk_path: str | None = None) -> None:
    """Galileo's client has no counterpart: ops read the graph that `start_service` opened."""


def get_graph_meta() -> tuple[int, int]:
    """The default graph's numbers of vertices and edges."""
    graph = resolve_graph(None)
    return graph.num_vertices, graph.num_edges


def print_version() -> None:
    print(f"tfcurva {__version__}", file=sys.stderr)

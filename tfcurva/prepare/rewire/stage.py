"""`rewire`: from a store to one with its bottlenecks relieved."""

import os
from typing import Any

import numpy as np

from tfcurva.errors import InputError, check_integer
from tfcurva.notices import notice
from tfcurva.prepare.rewire import report
from tfcurva.prepare.rewire.edits import ADDED, edited, is_among
from tfcurva.prepare.rewire.topology import load_flow
from tfcurva.store.edge_reader import read_edges
from tfcurva.store.graph import Graph, resolve_graph
from tfcurva.store.memory import memory_bytes
from tfcurva.store.writer import StoreWriter, write_store


def rewire(
    store: Graph | str | os.PathLike,
    out: str | os.PathLike,
    *,
    loops: int = 100,
    tau: float = 20.0,
    removal_bound: float | None = None,
    batch: int = 1,
    max_degree: int | None = None,
    seed: int = 0,
    edge_type: int | str | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    plot: str | os.PathLike | None = None,
    ignore_times: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Runs SDRF (Topping and colleagues, 2022) and then the degree cap. docs/guides/rewiring.md says when that helps.

    Args:
        store: The store to rewire.
        out: The directory of the new store.
        loops: How many edges to add, at most. Each goes around the edge of lowest curvature.
        tau: The inverse temperature. It draws that edge in proportion to `exp(tau * gain)`,
            so 0 is uniform and inf greedy.
        removal_bound: If set, each loop also removes the edge of highest curvature, if that is above this.
        batch: How many loops draw against the same graph, around the lowest edges that share no end.
        max_degree: If set, drops edges until no vertex has more neighbours, such as 64.
        seed: Decides the draws.
        edge_type: The one to rewire, if the store has several.
        memory: The most memory to use, such as 2GiB. By default, half of what is free.
        threads: How many to use. By default, one for each core. The result does not depend on it.
        plot: An image file for the distributions. The command's default is rewiring.png in the new store.
        ignore_times: Takes a store with times. The new store has none, so it serves no forecast.
        overwrite: Replaces a store that is in the way.

    Returns:
        `edges_added` and `edges_removed`, as undirected pairs, `loops` that ran, `newly_isolated` vertices, and
        quantiles of `curvature` and `degree`, each `before` and `after`.
    """
    graph, loops, batch = resolve_graph(store), check_integer("loops", loops, 0), check_integer("batch", batch)
    seed = check_integer("seed", seed, 0) % (1 << 64)
    if not (tau >= 0 and (removal_bound is None or removal_bound >= 0)):
        raise InputError(f"`tau` and `removal_bound` must not be negative, but are {tau} and {removal_bound}.")
    if max_degree is not None:
        max_degree = min(check_integer("max_degree", max_degree), max(graph.num_vertices, 1))
    if plot is not None:
        report.check_plot_path(plot)
    if graph.manifest.time_range and not ignore_times:
        raise InputError(
            f"{graph.path} has times, which `rewire` cannot heed: the edges that it adds follow from those of all "
            "times, so a model would see the future. Train on this store as it is. If your task is no forecast, pass "
            "--ignore_times for a rewired store without times."
        )
    chosen = _choose_type(graph, edge_type)
    settings = {"loops": loops, "tau": str(tau), "removal_bound": removal_bound, "batch": batch, "seed": seed}
    made_by = {"stage": "rewire", "edge_type": graph.edge_types[chosen], "max_degree": max_degree, **settings}
    with write_store(out, made_by=made_by, overwrite=overwrite, source=graph) as writer:
        old, flow = load_flow(graph, [chosen], memory_bytes(memory), threads, growth=loops)
        before = report.Snapshot.of(flow)
        loops = flow.run(min(loops, 1 << 62), min(batch, 1 << 62), tau, removal_bound, seed)
        if max_degree is not None:
            flow.cap(max_degree, len(old), seed)
        after, new = report.Snapshot.of(flow), flow.pairs()
        del flow
        new.sort()
        added, removed = new[~is_among(new, old)], old[~is_among(old, new)]
        del old, new
        _write_edited(writer, graph, chosen, added, removed)
    if plot is not None:
        report.draw(before, after, plot)
    return {
        "edges_added": len(added),
        "edges_removed": len(removed),
        "loops": loops,
        "newly_isolated": int(np.count_nonzero((before.degrees > 0) & (after.degrees == 0))),
        **report.tables(before, after),
    }


def _choose_type(graph: Graph, edge_type: int | str | None) -> int:
    if edge_type is None and len(graph.edge_types) != 1:
        raise InputError(f"{graph.path} has the edge types {graph.edge_types}. Name one with --edge_type.")
    if isinstance(edge_type, str) and edge_type.isdecimal() and edge_type not in graph.edge_types:
        edge_type = int(edge_type)
    return graph.schema.relation_numbers(edge_type or 0)[0]


def _write_edited(writer: StoreWriter, graph: Graph, number: int, added: np.ndarray, removed: np.ndarray) -> None:
    manifest = graph.manifest.without_means()
    if manifest != graph.manifest:
        notice("The neighbours' means were of the old edges. `pack --neighbor_mean` makes them again.")
    if manifest.time_range:
        notice("Curvature knows the edges of all times, so the rewired store keeps no times, and serves no forecast.")
        manifest = manifest.without_times()
    old = manifest.edge_types[number]
    if ADDED in old.features and manifest.files[old.features[ADDED].values].dtype != "uint8":
        raise InputError(
            f"The edge feature {ADDED!r} of {graph.path} is in the way of the record. Import it under another name."
        )
    writer.carry_over(graph.files, manifest, leave_out=set(old.files()) - set((old.non_edges or {}).values()))
    writer.exact_features |= set(old.features)
    mean_weight = 1.0
    if old.weight_offsets and old.count:
        mean_weight = graph.read_file(old.weight_offsets, old.num_sources, old.num_sources + 1)[0, 0] / old.count
    chunks = edited(read_edges(graph.files, manifest, old), added, removed, mean_weight)
    writer.write_edges(writer.manifest.edge_types[number], chunks, weighted=old.weights is not None)

"""Keeps the future and the held-out edges from what cannot heed times: Galileo's interface, and the graph ops."""

from tfcurva.errors import InputError
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import LABEL
from tfcurva.store.splits import BY_TIME


def refuse_held_out_edges(graph: Graph) -> None:
    """A split by time leaves them in the graph, since each pair sees only those before its own time."""
    manifest = graph.manifest
    if manifest.pairs and manifest.split and manifest.split.how == BY_TIME:
        raise InputError(
            f"The edges of {graph.path} are split by time, so only a seed's time hides the held-out ones, and this "
            'cannot heed times. Use `batches` or `PairDataset`, or pass split="latest" to `split_edges`, which takes '
            "the held-out edges out of the graph."
        )


def refuse_timed_seeds(graph: Graph, *, label: str = LABEL, learns_edges: bool = False) -> None:
    """For draws around vertices. A vertex without a time is a seed now, and may see every edge.

    Args:
        label: The field that the caller takes as its labels. The seeds are the vertices that have labels.
        learns_edges: Whether the draws are themselves what is learned. On a store without labels, none can then leak.
    """
    refuse_held_out_edges(graph)
    if graph.ignores_times:
        return
    if table := graph.manifest.seeds:
        timed = ["pairs" if graph.manifest.pairs else "rows of labels"] if table.times else []
    else:
        types = graph.schema.vertex_types
        seeds = [entry for entry in types if label in entry.fields] or ([] if learns_edges else types)
        timed = [f"vertices of the type {entry.name}" for entry in seeds if entry.has_times]
    if timed:
        raise InputError(
            f"In {graph.path}, the {timed[0]} have times. Galileo's transforms and the graph ops cannot heed times, "
            "and would show them edges from their future. `batches` draws from each seed's past. If this is no "
            "forecast, pass `ignore_times=True` to `open_graph` or `start_service`."
        )

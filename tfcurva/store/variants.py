"""Views that stand in for another view, so that whoever asks for their `base` still gets the store."""

from tfcurva.store.graph import Graph
from tfcurva.store.manifest import Manifest
from tfcurva.store.views import NEARLY_ALL_MEMORY, ScratchFiles, view_of


def variant_of(graph: Graph, manifest: Manifest, files: ScratchFiles) -> Graph:
    """`manifest` is a changed copy of the graph's, and `files` has the columns that are new in it."""
    manifest.files |= files.described
    view = view_of(graph, manifest, files.columns, NEARLY_ALL_MEMORY)
    view.kept_alive.append(graph)
    view.base = graph.base or graph
    return view

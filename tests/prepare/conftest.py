from pathlib import Path

import numpy as np
import pytest

import tfcurva


class Imported:
    """A store, in terms of the user's own ids."""

    def __init__(self, path):
        self.info, self.graph = tfcurva.info(path), tfcurva.to_networkx(path)
        self.edges = sorted(self.graph.edges())
        self.weights = [weight for *_, weight in sorted(self.graph.edges(data="weight"))]
        self.types = [name for *_, name in sorted(self.graph.edges(data="type"))]

    def values(self, name="feature"):
        return {key: np.asarray(value).tolist() for key, value in self.graph.nodes(data=name)}


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Imports tables that are given as their text or bytes, or as the paths of files."""
    monkeypatch.chdir(tmp_path)

    def imported(edges="src,dst\n1,2\n", nodes=None, suffix=".csv", **options):
        for name, table in (("edges", edges), ("nodes", nodes)):
            options[name] = table
            if isinstance(table, (str, bytes)):
                options[name] = Path(name + suffix)
                options[name].write_bytes(table.encode() if isinstance(table, str) else table)
        tfcurva.import_graph("store", overwrite=True, **options)
        return Imported("store")

    return imported

"""A graph with times, kept as the arrays that it was imported from."""

import numpy as np
from support import write_parquet

import tfcurva

START = 1_700_000_000_000_000  # In microseconds, where neither float32 nor whole seconds tell two times apart.
NEVER = -(10**9)


class History:
    """Few distinct times, so ties abound. Some vertices and edges have none."""

    def __init__(self, folder, seed, vertices=30, edges=900, are_timeless=True):
        random = np.random.default_rng(seed)
        self.sources, self.targets = (random.random((2, edges)) ** 3 * vertices).astype(np.int64)
        self.times = np.where(random.random(edges) < 0.05, NEVER, random.integers(20, size=edges))
        self.born = np.where(random.random(vertices) < 0.5, NEVER, random.integers(12, size=vertices))
        self.store, self.labels = folder / "store", folder / "labels.parquet"

        def stamps(times):
            return [None if time == NEVER else START + int(time) for time in times]

        nodes = write_parquet(
            folder / "n.parquet", id=range(vertices), born=stamps(self.born), x=np.arange(vertices) + 0.5
        )
        rows = {"src": self.sources, "dst": self.targets, "at": stamps(self.times), "row": np.arange(edges) + 0.5}
        table = write_parquet(folder / "e.parquet", **rows)
        tfcurva.import_graph(
            self.store,
            nodes=nodes,
            edges=table,
            time_column="at",
            vertex_time_column="born",
            timeless=["edge"] * are_timeless,
        )
        seeds = random.integers(vertices, size=60)
        self.seeds = seeds, np.maximum(random.integers(23, size=60), self.born[seeds])
        labels = {"label": np.arange(60) % 2, "split": ["train"] * 60}
        write_parquet(self.labels, id=self.seeds[0], time=stamps(self.seeds[1]), **labels)
        self.seen_from = np.maximum(self.times, self.born[self.targets])
        self.is_known = are_timeless | (self.times != NEVER)

    def visible(self, vertex, time, window=None):
        is_visible = (self.sources == vertex) & (self.seen_from < time) & self.is_known
        if window is not None:
            is_visible &= (self.seen_from >= time - window) | (self.seen_from == NEVER)
        return np.flatnonzero(is_visible)

"""A small graph as lists of rows, and its summaries by brute force."""

import numpy as np
from support import write_parquet

import tfcurva
from tfcurva.batching.summaries import figures as of

START, HOUR = 1_700_000_000_000_000 // 3_600_000_000 * 3_600_000_000 + 1, 3_600_000_000
TAGS = [["a"], ["a", "b"], ["b", "c", "b"], ["c"], None]


class Market:
    """It has hubs, ties, loops, parallel edges, gaps, and one value that dwarfs the rest. Times are in hours."""

    def __init__(self, folder, seed, is_timed, vertices=40, edges=500, **options):
        random, self.is_timed, self.store = np.random.default_rng(seed), is_timed, folder / "store"

        def number():
            return None if random.random() < 0.2 else float(np.float32(random.normal(5, 2)))

        def time(most, share_without):
            return int(random.integers(most)) if is_timed and random.random() > share_without else None

        self.vertices = [
            {"x": number(), "tags": TAGS[random.integers(5)], "time": time(10, 0.6)} for _ in range(vertices)
        ]
        self.edges = [
            {
                "src": source,
                "dst": target,
                "amount": number(),
                "kind": "pqr"[random.integers(3)],
                "time": time(40, 0.05),
            }
            for source, target in (random.random((edges, 2)) ** 3 * vertices).astype(int).tolist()
        ]
        self.edges[0] |= {"amount": 2.0**60, "time": 0 if is_timed else None}
        self.outcomes = random.integers(3, size=edges).tolist()
        nodes = {"id": range(vertices), "x": [one["x"] for one in self.vertices]}
        nodes["tags"] = [one["tags"] and "|".join(one["tags"]) for one in self.vertices]
        rows = {name: [one[name] for one in self.edges] for name in ("src", "dst", "amount", "kind")}
        if is_timed:
            nodes["born"], rows["at"] = (stamps(one["time"] for one in table) for table in (self.vertices, self.edges))
            options |= {"time_column": "at", "vertex_time_column": "born", "timeless": ["edge"]}
        tfcurva.import_graph(
            self.store,
            nodes=write_parquet(folder / "n.parquet", **nodes),
            edges=write_parquet(folder / "e.parquet", **rows, outcome=self.outcomes),
            edge_label_column="outcome",
            roles={"tags": "list"},
            **options,
        )
        owners = tfcurva.open_graph(self.store).manifest.owners
        self._texts = {
            key: text for one in owners for column in one.columns for key, text in (column.names or {}).items()
        }

    def edges_from(self, vertex, time, without=()):
        """Each with the time from which it is `seen`, in the order of that and then of the far end."""
        found = []
        for edge in self.edges:
            known = [one for one in (edge["time"], self.vertices[edge["dst"]]["time"]) if one is not None]
            seen = max(known) if known else -np.inf
            if edge["src"] == vertex and edge["dst"] not in without and (time is None or seen < time):
                found.append(edge | {"seen": seen})
        return sorted(found, key=lambda edge: (edge["seen"], edge["dst"]))

    def figure(self, summary, vertex, time, labels_of, without=(), most=None, hops=None):
        """`labels_of(vertex, summary)` gives the labels that the seed may see there. `without` maps hidden pairs."""
        hops, without = len(summary.path) if hops is None else hops, dict(without)
        if summary.is_of_labels and not hops:
            labels = labels_of(vertex, summary)
            return len(labels) if summary.figure == "known" else mean([label == summary.value for label in labels])
        edges = self.edges_from(vertex, time, [without.get(vertex)])
        if summary.is_of_labels and hops == 1 and most is None:  # Each far end has one label at most.
            labels = [label for edge in edges for label in labels_of(edge["dst"], summary)]
            return len(labels) if summary.figure == "known" else mean([label == summary.value for label in labels])
        if hops == 1 and not summary.is_of_labels:
            return self._of_edges(summary, edges, time)
        if most and len(edges) > most[0]:
            spaced = [edges[(2 * place + 1) * len(edges) // (2 * most[0])] for place in range(most[0])]
            edges = edges[-most[0] :] if self.is_timed else spaced
        values = [
            self.figure(summary, edge["dst"], time, labels_of, without, most and most[1:], hops - 1)
            for edge in edges
            if edge["dst"] != vertex
        ]
        return sum(values) if summary.figure == "known" else mean([one for one in values if not np.isnan(one)])

    def _of_edges(self, summary, edges, time):
        dated = [edge for edge in edges if edge["seen"] > -np.inf]
        if summary.window == of.LATEST_TIME:
            edges = dated = [edge for edge in dated if edge["seen"] == dated[-1]["seen"]]
        elif summary.window:
            edges = dated = [edge for edge in dated if (time - edge["seen"]) * HOUR <= summary.window]
        if summary.of == of.EDGES:
            ages = [(time - edge["seen"]) / 24 for edge in dated] or [np.nan]
            figures = {"count": len(edges), "times": len({edge["seen"] for edge in dated})}
            return (figures | {"first_age": max(ages), "last_age": min(ages)})[summary.figure]
        rows = edges if summary.of == of.EDGE_COLUMN else [self.vertices[edge["dst"]] for edge in edges]
        values = [row[summary.column] for row in rows if row[summary.column] is not None]
        if summary.value is not None:
            return mean([self._texts[str(summary.value)] in value for value in values])
        if summary.figure in ("sum", "filled"):
            return sum(values) if summary.figure == "sum" else len(values) / len(rows) if rows else np.nan
        return getattr(np, summary.figure)(values) if values else np.nan


def stamps(hours):
    return [None if hour is None else START + int(hour) * HOUR for hour in hours]


def mean(values):
    return np.mean(values) if values else np.nan

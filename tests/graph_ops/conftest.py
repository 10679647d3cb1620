import numpy as np
import pytest
from support import TINY_MEMORY, write_parquet

import tfcurva


class TypedGraph:
    """Two vertex types with interleaved ids, a weighted edge type with zeros and parallel edges, and a plain one."""

    def __init__(self, folder, seed):
        random = np.random.default_rng(seed)
        self.ids = 7 * random.permutation(24) + 1
        self.of_type = [self.ids[:14], self.ids[14:]]
        self.vertex_weight = dict(zip(self.ids.tolist(), random.integers(0, 4, 24).tolist(), strict=True))
        self.x = dict(zip(self.of_type[0].tolist(), random.random((14, 3), np.float32), strict=True))
        tables = {"nodes": [], "edges": []}
        for number, ids in enumerate(self.of_type):
            own = {"x": [self.x[v] for v in ids]} if number == 0 else {"zone": ids % 5}
            mass = [self.vertex_weight[v] for v in ids]
            tables["nodes"].append(f"{number}={write_parquet(folder / f'v{number}', id=ids, mass=mass, **own)}")
        self.edges = []
        for number in range(2):
            src, dst = random.choice(self.ids[:-2], 90), random.choice(self.ids, 90)
            weights = random.integers(0, 5, 90) / 2 if number == 0 else np.ones(90)
            self.edges += zip(src.tolist(), dst.tolist(), [number] * 90, weights.tolist(), strict=True)
            own = {"weight": weights, "stars": src + dst / 1000} if number == 0 else {}
            tables["edges"].append(f"{number}={write_parquet(folder / f'e{number}', src=src, dst=dst, **own)}")
        self.path = folder / "store"
        tfcurva.import_graph(self.path, **tables, vertex_weight_column="mass", category_columns=["zone"])

    def leaving(self, vertex, types):
        """(neighbour, weight), type after type, and within one in the order of the store."""
        return [
            pair
            for number in types or (0, 1)
            for pair in sorted(
                ((d, w) for s, d, t, w in self.edges if (s, t) == (vertex, number)),
                key=lambda pair: (pair[0] not in self.x, *pair),
            )
        ]

    def chances(self, vertex, types, bias=lambda neighbour: 1):
        edges = self.leaving(vertex, types) or [(vertex, 1)]
        weightless, chances = not any(weight for _, weight in edges), {}
        for neighbour, weight in edges:
            chances[neighbour] = chances.get(neighbour, 0) + (1 if weightless else weight) * bias(neighbour)
        return {neighbour: chance / sum(chances.values()) for neighbour, chance in chances.items()}


@pytest.fixture(scope="session", params=[(0, "16MiB"), (1, TINY_MEMORY)], ids=["cached", "on disk"])
def typed_and_memory(request, tmp_path_factory):
    seed, memory = request.param
    return TypedGraph(tmp_path_factory.mktemp("typed"), seed), memory


@pytest.fixture
def typed(typed_and_memory):
    """It is the default graph."""
    typed, memory = typed_and_memory
    tfcurva.start_service(typed.path, memory=memory)
    return typed

"""Positions past 2^32, in a store of files with holes that takes next to no disk."""

import numpy as np
import pytest
from support import TINY_MEMORY

import tfcurva
from tfcurva.store.columns import Column, group_layout
from tfcurva.store.manifest import EdgeType, Feature, Manifest, VertexType

COUNT = 2**32 + 1000
LAST = COUNT - 1
EDGES = 2**32 + 3
ROW = np.array([1.5, -2.5, 3.5], np.float32)


@pytest.fixture(scope="module")
def huge_store(tmp_path_factory):
    folder, manifest = tmp_path_factory.mktemp("huge"), Manifest()

    def column(name, dtype, rows, written, width=1):
        row_bytes = np.dtype(dtype).itemsize * width
        group_rows, group_bytes = group_layout(row_bytes)
        size = -(-rows // group_rows) * group_bytes
        with (folder / name).open("wb") as file:
            file.truncate(size)
            for row, values in written.items():
                file.seek(row // group_rows * group_bytes + row % group_rows * row_bytes)
                file.write(np.array(values, dtype).tobytes())
        manifest.files[name] = Column(dtype, width, rows, group_rows, group_bytes, size, "")
        return name

    features = {"feature": Feature(column("features", "float32", COUNT, {LAST: ROW, 2**32: 2 * ROW}, width=3))}
    manifest.vertex_types.append(VertexType("vertex", COUNT, 0, LAST, features=features))
    # The last vertex but one has 2^32 edges to vertex 0, and the last has the three after them.
    offsets = column("offsets", "uint64", 3, {0: [0, 2**32, EDGES]})
    neighbors = column("neighbors", "uint64", EDGES, {2**32: [7, 2**32, LAST]})
    manifest.edge_types.append(EdgeType("edge", EDGES, LAST - 1, 2, offsets, neighbors))
    (folder / "manifest.json").write_text(manifest.to_json())
    return folder


def test_vertices_edges_and_bytes_past_32_bits(huge_store, reader):
    graph = tfcurva.open_graph(huge_store, TINY_MEMORY, reader=reader)
    transform = tfcurva.MultiHopFeatureTransform([[0]], [5], False, ["feature"], layout="blocks", graph=graph)
    batch = transform.transform([LAST, LAST - 1])
    assert batch["ids"].numpy().tolist() == [LAST, LAST - 1, 7, 2**32, 0]
    assert batch["neighbors_0"].numpy().tolist() == [2, 3, 0, 4, 4, 4, 4, 4]
    np.testing.assert_array_equal(batch["dense"], np.outer([1, 0, 0, 2, 0], ROW) + 0)


def test_a_shuffle_covers_vertices_past_31_bits(huge_store):
    graph = tfcurva.open_graph(huge_store, TINY_MEMORY)
    ids = next(iter(tfcurva.VertexDataset([0], 1000, graph=graph, seed=0))).numpy()[0]
    assert len(set(ids)) == 1000
    assert 2**31 < ids.max() <= LAST

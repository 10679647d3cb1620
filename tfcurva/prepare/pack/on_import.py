"""Puts features in `pack`'s order as they are imported, which spares writing them and reading them again."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from tfcurva.prepare.pack.order import chunk_bytes_for, rows_by_heat
from tfcurva.prepare.pack.shuffle import RowMover
from tfcurva.prepare.pack.visits import Topology
from tfcurva.prepare.spool import row_chunks
from tfcurva.store.manifest import VertexType
from tfcurva.store.writer import StoreWriter


class HotFirst:
    """Made once the writer has all edges and splits, of vertices whose ids are their positions."""

    def __init__(self, writer: StoreWriter, fanouts: Sequence[int], memory: int) -> None:
        manifest, self._writer = writer.manifest, writer
        chunk_bytes = chunk_bytes_for(manifest.num_vertices, memory, minhash=False)
        files = [one.splits["train"] for one in manifest.vertex_types if "train" in one.splits]
        train = [writer.read_back(file, 0, manifest.files[file].rows)[:, 0] for file in files]
        seeds = np.concatenate(train) if sum(map(len, train)) else np.arange(manifest.num_vertices, dtype=np.uint32)
        self._visits = Topology(writer.directory, manifest, chunk_bytes // 8).expected_visits(seeds, fanouts)
        self._mover = RowMover(chunk_bytes, writer.scratch)

    def add_features(self, vertex_type: VertexType, features: Mapping[str, Iterable[np.ndarray]]) -> None:
        rows = rows_by_heat(self._visits[vertex_type.first_id :][: vertex_type.count], None, 0.0)
        row_file = self._writer.add_row_column(vertex_type, row_chunks(rows))

        def in_order(chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
            return self._mover.permute(chunks, rows)

        for name, chunks in features.items():
            self._writer.add_vertex_feature(vertex_type, name, chunks, in_order)
            vertex_type.stored[name].row_of_vertex = row_file

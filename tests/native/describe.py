"""Copies the released store, and puts beside its files what the core is told about them: describe.py OUT

The folder `rounded` in it gets a packed store of 8 bits likewise, with some of its edges as a table of pairs.
"""

import shutil
import sys
from pathlib import Path

import numpy as np

import tfcurva
from tfcurva.store.columns import ColumnWriter
from tfcurva.store.description import describe_graph
from tfcurva.store.edge_reader import read_edges
from tfcurva.store.manifest import Pairs, read_manifest

copy = Path(shutil.copytree(Path(__file__).parents[1] / "released" / "store-v1", sys.argv[1], dirs_exist_ok=True))
tfcurva.generate(copy / "rounded", vertices=4000, dim=70)
tfcurva.pack(copy / "rounded", copy / "rounded", dtype="int8", overwrite=True)
manifests = {store: read_manifest(store) for store in (copy, copy / "rounded")}
rounded = manifests[copy / "rounded"]
edges = next(read_edges(copy / "rounded", rounded, rounded.edge_types[0]))
ends = ColumnWriter(copy / "rounded" / "pairs.bin", "uint32", 2)
ends.append(np.c_[edges.sources, edges.targets][::5])
rounded.files[ends.name], rounded.seeds = ends.finish(), Pairs(ends.name, {}, {}, None)
for store, manifest in manifests.items():
    (store / "description").write_bytes(describe_graph(store, manifest).split(b"\n", 1)[1])

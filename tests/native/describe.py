"""Copies the released store, and puts beside its files what the core is told about them: describe.py OUT

The folder `rounded` in it gets a packed store of 8 bits likewise.
"""

import shutil
import sys
from pathlib import Path

import tfcurva
from tfcurva.store.description import describe_graph
from tfcurva.store.manifest import read_manifest

copy = Path(shutil.copytree(Path(__file__).parents[1] / "released" / "store-v1", sys.argv[1], dirs_exist_ok=True))
tfcurva.generate(copy / "rounded", vertices=4000, dim=70)
tfcurva.pack(copy / "rounded", copy / "rounded", dtype="int8", overwrite=True)
for store in (copy, copy / "rounded"):
    (store / "description").write_bytes(describe_graph(store, read_manifest(store)).split(b"\n", 1)[1])

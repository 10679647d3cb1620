"""Copies the released store, and puts beside its files what the core is told about them: describe.py OUT"""

import shutil
import sys
from pathlib import Path

from tfcurva.store.description import describe_graph
from tfcurva.store.manifest import read_manifest

store = Path(shutil.copytree(Path(__file__).parents[1] / "released" / "store-v1", sys.argv[1], dirs_exist_ok=True))
(store / "description").write_bytes(describe_graph(store, read_manifest(store)).split(b"\n", 1)[1])

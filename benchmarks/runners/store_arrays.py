"""Maps the arrays of a generated store, for the peers. It needs NumPy alone."""

import json
from pathlib import Path

import numpy as np


def map_store(store: str, mode: str = "r") -> dict[str, np.ndarray]:
    manifest = json.loads(Path(store, "manifest.json").read_text())
    (vertices,), (edges,) = manifest["vertex_types"], manifest["edge_types"]
    files = {name: feature["values"] for name, feature in vertices["features"].items()}
    files |= {"offsets": edges["offsets"], "neighbors": edges["neighbors"], **vertices["splits"]}
    if "timeline" in edges:
        files |= {"times": edges["timeline"]["times"], "neighbors_by_time": edges["timeline"]["neighbors"]}
    arrays = {}
    for name, file in files.items():
        column = manifest["files"][file]
        if column["group_rows"] != 1 or column["group_bytes"] != column["width"] * np.dtype(column["dtype"]).itemsize:
            raise SystemExit(
                f"The peers need rows with no padding, which {file} has. Use a width that is a power of 2."
            )
        shape = (column["rows"], column["width"]) if name == "feature" else (column["rows"],)
        arrays[name] = np.memmap(Path(store, file), column["dtype"], mode, shape=shape)
    return arrays

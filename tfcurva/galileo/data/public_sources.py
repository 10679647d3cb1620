"""The data sets that Galileo ships, in its form: a vertex's type tells its split."""

import json
import os
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.errors import InputError
from tfcurva.galileo.data.data_source import DataSource
from tfcurva.prepare.public import planetoid
from tfcurva.prepare.public.download import download

_PPI_URL = "https://snap.stanford.edu/graphsage/ppi.zip"


class _ArraySource(DataSource):
    """Three vertex types with the same attributes, and edges with none."""

    attributes: Mapping[str, str]
    num_edge_types: int

    def convert_to_schema(self) -> None:
        attributes = [{"name": name, "dtype": dtype} for name, dtype in self.attributes.items()]
        vertex = {"entity": "DT_INT64", "weight": "DT_FLOAT", "attrs": attributes}
        edge = {"entity_1": "DT_INT64", "entity_2": "DT_INT64", "weight": "DT_FLOAT", "attrs": []}
        schema = {
            "vertexes": [{"vtype": number, **vertex} for number in range(3)],
            "edges": [{"etype": number, **edge} for number in range(self.num_edge_types)],
        }
        Path(self.schema_path).write_text(json.dumps(schema, indent=1))

    def _write_text(self, types: np.ndarray, features: Iterable[np.ndarray], typed_edges: np.ndarray) -> None:
        with open(self.vertex_txt_path, "w") as file:
            for vertex, (number, *rows) in enumerate(zip(types, *features, strict=True)):
                print(number, vertex, 1, *(",".join(map(str, row.tolist())) for row in rows), sep="\t", file=file)
        np.savetxt(self.edge_txt_path, np.column_stack([typed_edges, np.ones(len(typed_edges))]), "%d", "\t")


class _Planetoid(_ArraySource):
    """Type 1 is the validation set, 2 the test set, and 0 the rest. Every vertex has a self-loop."""

    attributes = {"feature": "DT_ARRAY_FLOAT", "label": "DT_ARRAY_FLOAT"}  # noqa: RUF012
    num_edge_types = 1

    def convert_to_txt(self) -> None:
        arrays = planetoid.read_planetoid(self.name, Path(self.raw_dir))  # It fetches what is absent.
        self.evaluate_vertex_ids, self.test_vertex_ids, labels = arrays["valid"], arrays["test"], arrays["label"]
        types, ids = np.zeros(len(labels), int), np.arange(len(labels))
        types[arrays["valid"]], types[arrays["test"]] = 1, 2
        pairs = arrays["edge_index"].T
        pairs = np.unique(np.concatenate([pairs, pairs[:, ::-1], np.column_stack([ids, ids])]), axis=0)
        one_hot = (labels[:, None] == np.arange(labels.max() + 1)).astype(int)
        self._write_text(types, [arrays["feat"], one_hot], np.pad(pairs, [(0, 0), (1, 0)]))


class _Ppi(_ArraySource):
    """Hamilton, Ying and Leskovec's proteins. Types 0, 1 and 2 are validation, test and training."""

    attributes = {"feature1": "DT_ARRAY_INT32", "feature2": "DT_ARRAY_FLOAT"}  # noqa: RUF012
    num_edge_types = 2

    @property
    def raw_file_names(self) -> Sequence[str]:
        return ("ppi-G.json", "ppi-class_map.json", "ppi-feats.npy")

    def download(self) -> None:
        with zipfile.ZipFile(download(_PPI_URL, Path(self.raw_dir))) as archive:
            for name in self.raw_file_names:
                Path(self.raw_dir, name).write_bytes(archive.read(f"ppi/{name}"))

    def convert_to_txt(self) -> None:
        graph, classes = (json.loads(Path(self.raw_dir, name).read_bytes()) for name in self.raw_file_names[:2])
        vertices = sorted(graph["nodes"], key=lambda vertex: vertex["id"])
        types = np.array([0 if vertex["val"] else 1 if vertex["test"] else 2 for vertex in vertices])
        self.evaluate_vertex_ids, self.test_vertex_ids = np.flatnonzero(types == 0), np.flatnonzero(types == 1)
        features = np.load(Path(self.raw_dir, self.raw_file_names[2]))
        mean, spread = features[types == 2].mean(axis=0), features[types == 2].std(axis=0)
        labels = np.array([classes[str(vertex["id"])] for vertex in vertices])
        pairs = np.array([(link["source"], link["target"]) for link in graph["links"]])
        pairs = np.unique(np.concatenate([pairs, pairs[:, ::-1]]), axis=0)
        edges = np.column_stack([(types[pairs] == 2).all(axis=1), pairs])
        self._write_text(types, [labels, (features - mean) / np.where(spread > 0, spread, 1)], edges)


_SOURCES: dict[str, type[DataSource]] = {**dict.fromkeys(planetoid.NAMES, _Planetoid), "ppi": _Ppi}


def get_data_source(data_source_name: str, output_path: str | os.PathLike = "./.data", **kwargs: Any) -> DataSource:
    """Converts `cora`, `citeseer`, `pubmed` or `ppi` once, fetching what `output_path/NAME/raw` lacks."""
    if (name := data_source_name.lower()) not in _SOURCES:
        raise InputError(f"Unknown data source {data_source_name!r}. There are: {', '.join(_SOURCES)}.")
    return _SOURCES[name](kwargs.get("data_source_cache_dir") or output_path, name)


def get_evaluate_vertex_ids(data_source_name: str, **kwargs: Any) -> np.ndarray:
    return get_data_source(data_source_name, **kwargs).evaluate_vertex_ids


def get_test_vertex_ids(data_source_name: str, **kwargs: Any) -> np.ndarray:
    return get_data_source(data_source_name, **kwargs).test_vertex_ids

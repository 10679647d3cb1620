"""The base of data sets that fetch and convert themselves once."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.galileo.data.convert import convert
from tfcurva.prepare.public.download import download
from tfcurva.store.manifest import is_store


def download_url(url: str, folder: str | os.PathLike) -> str:
    """Fetches a file into `folder` unless it is there, and returns its path."""
    return str(download(url, Path(folder)))


def _inside(folder: str, name: str) -> Any:
    """A path inside the one that the attribute `folder` holds. Unlike a plain property, it can be assigned to."""
    return cached_property(lambda source: os.path.join(getattr(source, folder), name))


class DataSource:
    """Making one runs whichever steps are missing, and leaves a store that `start_service(output_dir)` opens.

    A subclass overrides `raw_file_names`, `download`, `convert_to_schema` and `convert_to_txt`. They fill `raw_dir`,
    `schema_path`, `vertex_txt_path` and `edge_txt_path`, and may set `evaluate_vertex_ids` and `test_vertex_ids`.
    It may also override or assign any of the paths, and those that lie inside it follow.
    """

    evaluate_vertex_ids: Any = None
    test_vertex_ids: Any = None
    raw_dir = _inside("_own_dir", "raw")
    output_dir = _inside("_own_dir", "output")
    schema_path = _inside("output_dir", "schema.json")
    binary_dir = _inside("output_dir", "binary")
    vertex_txt_dir = _inside("output_dir", "vertex_source")
    vertex_txt_path = _inside("vertex_txt_dir", "vertex.txt")
    edge_txt_dir = _inside("output_dir", "edge_source")
    edge_txt_path = _inside("edge_txt_dir", "edge.txt")

    def __init__(self, root_dir: str | os.PathLike, name: str, **kwargs: Any) -> None:
        self.root_dir, self.name = os.path.expanduser(root_dir), name
        if not is_store(Path(self.binary_dir)):
            self._build()
        for attribute, path in self._id_files().items():
            if path.exists():
                setattr(self, attribute, np.load(path))

    @property
    def _own_dir(self) -> str:
        return os.path.join(self.root_dir, self.name)

    @cached_property
    def raw_paths(self) -> list[str]:
        names = self.raw_file_names() if callable(self.raw_file_names) else self.raw_file_names
        return [os.path.join(self.raw_dir, name) for name in names]

    @property
    def raw_file_names(self) -> Sequence[str]:
        return ()

    def download(self) -> None:
        raise NotImplementedError(f"{self.raw_dir} lacks some of {self.raw_file_names}, and there is no `download`.")

    def convert_to_schema(self) -> None:
        raise NotImplementedError(f"{type(self).__name__} must write `schema_path` in `convert_to_schema`.")

    def convert_to_txt(self) -> None:
        raise NotImplementedError(f"{type(self).__name__} must write its text files in `convert_to_txt`.")

    def get_evaluate_vertex_ids(self) -> Any:
        return self.evaluate_vertex_ids

    def get_test_vertex_ids(self) -> Any:
        return self.test_vertex_ids

    def _id_files(self) -> dict[str, Path]:
        return {name: Path(self.output_dir, f"{name}.npy") for name in ("evaluate_vertex_ids", "test_vertex_ids")}

    def _build(self) -> None:
        """Only the store shows that a run finished, so text that an earlier one left is written again."""
        parents = [Path(file).parent for file in (self.schema_path, self.vertex_txt_path, self.edge_txt_path)]
        for folder in (Path(self.raw_dir), Path(self.output_dir), *parents):
            folder.mkdir(parents=True, exist_ok=True)
        if not all(map(os.path.exists, self.raw_paths)):
            self.download()
        self.convert_to_schema()
        self.convert_to_txt()
        for attribute, path in self._id_files().items():
            if (ids := getattr(self, attribute)) is not None:
                np.save(path, np.asarray(ids, np.int64))
        vertices = _text_source(self.vertex_txt_dir, self.vertex_txt_path)
        edges = _text_source(self.edge_txt_dir, self.edge_txt_path)
        convert(vertices, edges, self.schema_path, self.binary_dir)


def _text_source(folder: str, file: str) -> str:
    """The whole folder, which may hold more parts, unless a subclass has put the file somewhere else."""
    return folder if Path(file).parent == Path(folder) else file

"""The base of data sets that fetch and convert themselves once."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfcurva.prepare.galileo.convert import convert
from tfcurva.prepare.public.download import download
from tfcurva.store.manifest import is_store

_ID_LISTS = ("evaluate_vertex_ids", "test_vertex_ids")


def download_url(url: str, folder: str | os.PathLike) -> str:
    """Fetches a file into `folder` unless it is there, and returns its path."""
    return str(download(url, Path(folder)))


class DataSource:
    """Making one runs whichever steps are missing, and leaves a store that `start_service(output_dir)` opens.

    A subclass overrides `raw_file_names`, `download`, `convert_to_schema` and `convert_to_txt`. They fill `raw_dir`,
    `schema_path`, `vertex_txt_path` and `edge_txt_path`, and may set `evaluate_vertex_ids` and `test_vertex_ids`.
    """

    evaluate_vertex_ids: Any = None
    test_vertex_ids: Any = None

    def __init__(self, root_dir: str | os.PathLike, name: str, **kwargs: Any) -> None:
        self.root_dir, self.name = os.fspath(root_dir), name
        raw, output = Path(root_dir, name, "raw"), Path(root_dir, name, "output")
        self.raw_dir, self.output_dir = str(raw), str(output)
        self.schema_path, self.binary_dir = str(output / "schema.json"), str(output / "binary")
        self.vertex_txt_path = str(output / "vertex_source" / "vertex.txt")
        self.edge_txt_path = str(output / "edge_source" / "edge.txt")
        if not is_store(Path(self.binary_dir)):
            self._build(raw, output)
        for attribute in _ID_LISTS:
            if (path := output / f"{attribute}.npy").exists():
                setattr(self, attribute, np.load(path))

    @property
    def raw_file_names(self) -> Sequence[str]:
        return ()

    def download(self) -> None:
        raise NotImplementedError(f"{self.raw_dir} lacks some of {self.raw_file_names}, and there is no `download`.")

    def convert_to_schema(self) -> None:
        raise NotImplementedError(f"{type(self).__name__} must write `schema_path` in `convert_to_schema`.")

    def convert_to_txt(self) -> None:
        raise NotImplementedError(f"{type(self).__name__} must write its text files in `convert_to_txt`.")

    def _build(self, raw: Path, output: Path) -> None:
        """Only the store shows that a run finished, so text that an earlier one left is written again."""
        folders = [Path(self.vertex_txt_path).parent, Path(self.edge_txt_path).parent]
        for folder in (raw, *folders):
            folder.mkdir(parents=True, exist_ok=True)
        names = self.raw_file_names() if callable(self.raw_file_names) else self.raw_file_names
        if not all((raw / name).exists() for name in names):
            self.download()
        self.convert_to_schema()
        self.convert_to_txt()
        for attribute in _ID_LISTS:
            if (ids := getattr(self, attribute)) is not None:
                np.save(output / f"{attribute}.npy", np.asarray(ids, np.int64))
        convert(folders[0], folders[1], self.schema_path, self.binary_dir)

"""The Heterogeneous Graph Benchmark's sets for vertex classification (Lv and colleagues, 2021).

`node.dat` lists the vertices type after type, with ids that count on from 0. Each type has its own width.
"""

import contextlib
import itertools
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tfcurva.errors import InputError
from tfcurva.prepare.arrays.graph import ArrayGraph, EdgeArrays, Rows, VertexArrays, Whole
from tfcurva.prepare.spool import row_chunks, spool
from tfcurva.store.manifest import DEFAULT_FEATURE
from tfcurva.store.splits import BY_KEY, Split

PREFIX = "hgb-"
_TRAIN_AND_VALID = (0.8, 0.2)  # The benchmark holds out a random fifth of `label.dat`.
_Folder = Path | zipfile.Path


def read_hgb(name: str, root: Path, scratch: Path, seed: int) -> ArrayGraph:
    folder = _find_folder(name.removeprefix(PREFIX), root)
    vertices = _read_vertices(folder / "node.dat", scratch)
    firsts = np.cumsum([0, *(entry.count for entry in vertices)])
    _add_labels(folder, vertices, firsts, seed)
    return ArrayGraph(vertices, _read_edges(folder / "link.dat", firsts))


def _find_folder(name: str, root: Path) -> _Folder:
    candidates: list[_Folder] = [root]
    for path in sorted(root.glob("*")):
        if path.name.lower() == name:
            candidates.append(path)
        elif path.name.lower() == f"{name}.zip" and zipfile.is_zipfile(path):
            candidates += [inside for inside in zipfile.Path(path).iterdir() if inside.is_dir()]
    for folder in candidates:
        if all((folder / file).is_file() for file in ("node.dat", "link.dat", "label.dat")):
            return folder
    raise InputError(f"--root must hold {name}.zip, or its node.dat, link.dat and label.dat, but {root} does not.")


@contextlib.contextmanager
def _rows_of(file: _Folder) -> Iterator[Iterator[list[str]]]:
    try:
        with file.open(encoding="utf-8") as lines:
            yield (line.rstrip().split("\t") for line in lines if line.strip())
    except (ValueError, IndexError, zipfile.BadZipFile) as error:
        raise InputError(f"{file} is not in HGB's layout: {error}. Download the data set again.") from None


def _read_vertices(file: _Folder, scratch: Path) -> list[VertexArrays]:
    types: list[VertexArrays] = []
    next_id = itertools.count()

    with _rows_of(file) as rows:
        for name, members in itertools.groupby(rows, lambda row: row[2]):
            values = spool(_feature_rows(members, next_id), scratch)
            features = {DEFAULT_FEATURE: Rows(str(file), row_chunks(values))} if values.size else {}
            types.append(VertexArrays(name, len(values), features))
    return types


def _feature_rows(rows: Iterator[list[str]], next_id: Iterator[int]) -> Iterator[np.ndarray]:
    width = None
    for row in rows:
        values = row[3].split(",") if len(row) > 3 else []
        width = len(values) if width is None else width
        if int(row[0]) != next(next_id) or len(values) != width:
            raise ValueError(f"vertex {row[0]} is out of turn, or has not the {width} features of its type")
        yield np.array([values], np.float32)


def _type_of(ids: np.ndarray, firsts: np.ndarray, origin: object) -> int:
    """The vertex type of the first id. Ids of another type are refused later, as out of range."""
    if not len(ids) or not 0 <= ids[0] < firsts[-1]:
        raise InputError(f"{origin} does not name the vertices of node.dat. Download the data set again.")
    return int(np.searchsorted(firsts, ids[0], "right")) - 1


def _read_edges(file: _Folder, firsts: np.ndarray) -> list[EdgeArrays]:
    with _rows_of(file) as rows:
        links = np.fromiter((row for row in rows), np.dtype((np.float64, 4)))
    relations = []
    for number in np.unique(links[:, 2]):
        *ends, _, weights = links[links[:, 2] == number].T
        types = [_type_of(end, firsts, file) for end in ends]
        sources, targets = (
            Whole(str(file), end.astype(np.int64) - firsts[of_type]) for end, of_type in zip(ends, types, strict=True)
        )
        weighted = Whole(str(file), weights) if np.any(weights != 1) else None
        relations.append(EdgeArrays(str(int(number)), sources, targets, types[0], types[1], weighted))
    return relations


def _add_labels(folder: _Folder, vertices: list[VertexArrays], firsts: np.ndarray, seed: int) -> None:
    known, held_out = (_read_labels(folder / name) for name in ("label.dat", "label.dat.test"))
    classes, origin = known | held_out, str(folder / "label.dat")
    ids = np.array(list(classes))
    number = _type_of(ids, firsts, origin)
    labelled, first = vertices[number], firsts[number]
    if ids.min() < first or ids.max() >= first + labelled.count:
        raise InputError(f"{origin} labels vertices of several types. Import its files as tables.")
    is_multilabel = any(len(members) > 1 for members in classes.values())
    width = max(map(max, classes.values())) + 1 if is_multilabel else 1
    labels = np.full((labelled.count, width), np.nan)
    for vertex, members in classes.items():
        labels[vertex - first] = np.isin(np.arange(width), members) if is_multilabel else members
    labelled.label = Rows(origin, row_chunks(labels))
    rows = np.array(sorted(known)) - first
    shares = Split(BY_KEY, _TRAIN_AND_VALID, seed).assign(rows)
    labelled.splits = {name: Whole(origin, rows[shares == share]) for share, name in enumerate(("train", "valid"))}
    if held_out:
        labelled.splits["test"] = Whole(origin, np.array(sorted(held_out)) - first)


def _read_labels(file: _Folder) -> dict[int, list[int]]:
    if not file.is_file():
        return {}
    with _rows_of(file) as rows:
        return {int(row[0]): list(map(int, row[3].split(","))) for row in rows}

"""The splits of OGB's sets of links, whose raw edges are the training ones."""

import itertools
from pathlib import Path

import numpy as np

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.arrays.graph import ArrayGraph, Whole
from tfcurva.prepare.public.ogb_files import csv_rows, folder_of_splits
from tfcurva.prepare.spool import row_chunks, spool
from tfcurva.store.manifest import EDGE_SPLIT, SPLIT_NAMES

_HELD_OUT = SPLIT_NAMES[1:]


def listed_edges_of(split: str) -> str:
    """The key, beside a split's non-edges, of its edges as the set lists them. The store's own have reverses too."""
    return f"{split} edges"


def add_edge_splits(graph: ArrayGraph, splits: Path, scratch: Path) -> None:
    """From `valid.csv.gz` and `test.csv.gz`, each with an optional `NAME_neg.csv.gz`."""
    folder = folder_of_splits(splits) or splits
    files = {name: path for name in _HELD_OUT if (path := folder / f"{name}.csv.gz").exists()}
    if not files:
        if any(folder.glob("*.pt")):
            notice(
                f"The splits in {folder} are torch pickles, which tfcurva does not open, so only the training edges "
                "are imported. To bring them, save their `edge` and `edge_neg` there as valid.csv.gz, "
                "valid_neg.csv.gz, test.csv.gz and test_neg.csv.gz."
            )
        return
    if len(graph.edges) > 1:
        raise InputError(f"The splits in {folder} name no relation, but the set has several. Move them away.")
    edges, held_out = graph.edges[0], {name: _pairs(path, scratch).array for name, path in files.items()}
    counts = {"train": len(edges.sources.array)} | {name: len(pairs) for name, pairs in held_out.items()}

    def extended(whole: Whole, more: list[np.ndarray]) -> Whole:
        chunks = itertools.chain.from_iterable(map(row_chunks, [whole.array, *more]))
        return Whole(f"{whole.origin} with {folder}", spool(chunks, scratch))

    edges.sources = extended(edges.sources, [pairs[:, 0] for pairs in held_out.values()])
    edges.targets = extended(edges.targets, [pairs[:, 1] for pairs in held_out.values()])
    for name, whole in edges.features.items():  # A held-out edge carries no message, so its values are never read.
        zeros = np.broadcast_to(whole.array.dtype.type(0), (sum(map(len, held_out.values())), *whole.array.shape[1:]))
        edges.features[name] = extended(whole, [zeros])
    codes = [np.broadcast_to(np.uint8(SPLIT_NAMES.index(name)), (count, 1)) for name, count in counts.items()]
    edges.features[EDGE_SPLIT] = extended(Whole(edges.sources.origin, codes[0]), codes[1:])
    for name in files:
        if (path := folder / f"{name}_neg.csv.gz").exists():
            edges.non_edges[name] = _pairs(path, scratch)
            edges.non_edges[listed_edges_of(name)] = Whole(str(files[name]), held_out[name])


def _pairs(path: Path, scratch: Path) -> Whole:
    pairs = spool(csv_rows(path, "int64").chunks, scratch)
    if pairs.shape[1] != 2:
        raise InputError(f"{path} must have two columns, but has {pairs.shape[1]}.")
    return Whole(str(path), pairs)

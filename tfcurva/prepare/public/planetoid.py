"""Cora, CiteSeer and PubMed as Yang, Cohen and Salakhutdinov (ICML 2016) packaged them, with their split."""

import collections
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from tfcurva.errors import InputError
from tfcurva.prepare.labels import UNLABELLED
from tfcurva.prepare.public.download import download

NAMES = ("cora", "citeseer", "pubmed")
_URL = "https://raw.githubusercontent.com/kimiyoung/planetoid/master/data"
_VALIDATION_SIZE = 500
# All that these Python 2 pickles need, under the names that they had then.
_GLOBALS = {
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("scipy.sparse.csr", "csr_matrix"): scipy.sparse.csr_matrix,
    ("collections", "defaultdict"): collections.defaultdict,
    ("__builtin__", "list"): list,
}


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _GLOBALS:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which Planetoid's files never do")
        return _GLOBALS[module, name]


def read_planetoid(name: str, root: Path) -> dict[str, Any]:
    """Returns arrays as `--arrays` names them. An edge that the files repeat comes once."""
    y, allx, ally, tx, ty, graph, test = (
        _load(download(f"{_URL}/ind.{name}.{part}", root))
        for part in ("y", "allx", "ally", "tx", "ty", "graph", "test.index")
    )
    # CiteSeer's test indices have gaps. Those vertices keep their edges, with zero features and no label.
    described = np.concatenate([np.arange(allx.shape[0]), test])
    count = max(described.max(), max(graph)) + 1
    features = np.zeros((count, allx.shape[1]), np.float32)
    features[described] = scipy.sparse.vstack([allx, tx]).toarray()
    labels = np.full(count, UNLABELLED)
    labels[described] = np.concatenate([ally, ty]).argmax(axis=1)
    edges = np.unique([(source, target) for source, targets in graph.items() for target in targets], axis=0)
    return {
        "edge_index": edges.T,
        "feat": features,
        "label": labels,
        "train": np.arange(len(y)),
        "valid": np.arange(len(y), len(y) + _VALIDATION_SIZE),
        "test": np.sort(test),
    }


def _load(path: Path) -> Any:
    try:
        if path.suffix == ".index":
            return np.loadtxt(path, np.int64)
        with path.open("rb") as file:
            return _RestrictedUnpickler(file, encoding="latin1").load()
    except (pickle.UnpicklingError, EOFError, ValueError) as error:
        raise InputError(f"{path} is not a Planetoid file: {error}. Delete it to download it again.") from None

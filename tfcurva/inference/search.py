"""Each source's best targets that it does not have yet: exactly, through an index, or by popularity."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from tfcurva.batching.lookups import VertexRows
from tfcurva.errors import InputError
from tfcurva.inference.link_ends import Members
from tfcurva.inference.rankers import ModelRanker
from tfcurva.kernels import _engine
from tfcurva.store.memory import format_bytes

_FLOAT_BYTES = 4
_LARGEST_CHUNK_BYTES, _CHUNKS_IN_MEMORY = 8 << 20, 32
_INDEX_SHARE = 0.5
_TRAINING_ROWS_PER_LIST, _ROWS_AT_ONCE = 40, 1 << 16
_WANTED_RECALL = 0.95
_MOST_SPARE = 64  # Further targets to ask an index for, in place of those that a source has.


class Best(NamedTuple):
    """`[sources, k]` each, best first. Where a source has fewer candidates, the last scores are minus infinity."""

    scores: np.ndarray
    targets: np.ndarray


# Takes the model's rows of some sources, and for each a row that is above 0 for the targets to leave out.
Search = Callable[[np.ndarray, scipy.sparse.csr_array], Best]


class ExactSearch:
    """It holds one chunk of the targets' rows at a time. Among equal scores, the earlier vertex comes first."""

    def __init__(self, ranker: ModelRanker, place: int, candidates: Members, k: int, memory: int) -> None:
        self._ranker, self._place, self._candidates, self._k = ranker, place, candidates, k
        self._chunk_bytes = min(memory // _CHUNKS_IN_MEMORY, _LARGEST_CHUNK_BYTES)

    def __call__(self, rows: np.ndarray, known: scipy.sparse.csr_array) -> Best:
        ranker, top = self._ranker, _engine.TopScores(as_lists(known), self._k)
        if ranker.scorer.is_inner_product:
            queries = ranker.queries(self._place, rows)
            for positions in self._candidates.chunks(max(self._chunk_bytes // _FLOAT_BYTES // ranker.rows.width, 1)):
                top.add_products(queries, _rows_at(ranker.rows, positions), positions)
        else:
            size = self._chunk_bytes // (_FLOAT_BYTES * len(rows) * ranker.values_per_score)
            for positions in self._candidates.chunks(max(size, 1)):
                top.add_scores(ranker.of_rows(self._place, rows, _rows_at(ranker.rows, positions)), positions)
        return Best(*top.best())


class IndexSearch:
    """Faiss's inverted lists. A source for which they give too few new targets is searched exactly."""

    def __init__(self, ranker: ModelRanker, place: int, candidates: Members, k: int, memory: int) -> None:
        self._ranker, self._place, self._k = ranker, place, k
        self._exact = ExactSearch(ranker, place, candidates, k, memory)
        width, num_lists = ranker.rows.width, max(round(math.sqrt(candidates.count)), 1)
        faiss = load_faiss()
        self._index = faiss.index_factory(width, f"IVF{num_lists},Flat", faiss.METRIC_INNER_PRODUCT)
        self._index.cp.min_points_per_centroid = 1  # Otherwise it warns of small graphs.
        size = min(num_lists * _TRAINING_ROWS_PER_LIST, candidates.count)
        self._index.train(ranker.rows[candidates.at(np.random.default_rng(0).choice(candidates.count, size, False))])
        for positions in candidates.chunks(_ROWS_AT_ONCE):
            self._index.add_with_ids(_rows_at(ranker.rows, positions), positions)

    def __call__(self, rows: np.ndarray, known: scipy.sparse.csr_array) -> Best:
        spare = min(int(np.diff(known.indptr).max()), _MOST_SPARE)
        scores, targets = self._index.search(self._ranker.queries(self._place, rows), self._k + spare)
        source_rows = np.repeat(np.arange(len(rows)), targets.shape[1])
        is_known = known[source_rows, targets.clip(0).reshape(-1)].reshape(targets.shape) > 0
        scores[is_known | (targets < 0)] = -np.inf
        order = np.argsort(-scores, axis=1, kind="stable")[:, : self._k]
        best = Best(np.take_along_axis(scores, order, 1), np.take_along_axis(targets, order, 1))
        if len(short := np.flatnonzero(np.isinf(best.scores[:, -1]))):
            best.scores[short], best.targets[short] = self._exact(rows[short], known[short])
        return best

    def tune(self, recall: Callable[[], float]) -> None:
        """Looks into more lists until some sources get nearly their exact targets."""
        while recall() < _WANTED_RECALL and self._index.nprobe < self._index.nlist:
            self._index.nprobe *= 2


def as_lists(matrix: scipy.sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and the ascending columns of its rows."""
    matrix.sort_indices()
    return matrix.indptr, matrix.indices


def check_index(is_inner_product: bool, width: int, num_candidates: int, memory: int) -> None:
    """Before anything slow starts."""
    load_faiss()
    if not is_inner_product:
        raise InputError(
            "An index cannot serve --scorer=mlp, whose score is no inner product. Leave out --approximate."
        )
    needed = num_candidates * (width * _FLOAT_BYTES + np.dtype(np.int64).itemsize) / _INDEX_SHARE
    if needed > memory:
        raise InputError(f"The index needs --memory of {format_bytes(needed * 1.01)}. Or leave out --approximate.")


def load_faiss() -> Any:
    try:
        import faiss
    except ImportError:
        raise InputError("--approximate needs faiss. Install the extra `approximate`.") from None
    return faiss


def most_popular(shares: np.ndarray, candidates: Members, count: int) -> np.ndarray:
    """Their positions. Among equals, the earlier comes first."""
    best = np.empty(0, np.int64)
    for positions in candidates.chunks(_ROWS_AT_ONCE):
        best = np.concatenate([best, positions])
        best = best[np.argsort(-shares[best], kind="stable")[:count]]
    return best


def _rows_at(rows: VertexRows, nearby_positions: np.ndarray) -> np.ndarray:
    """In one read."""
    start = int(nearby_positions[0])
    return rows.between(start, int(nearby_positions[-1]) + 1)[nearby_positions - start]


def share_found(found: Best, exact: Best) -> float:
    exists = np.isfinite(exact.scores)
    hits = [np.isin(wanted, given) for wanted, given in zip(exact.targets, found.targets, strict=True)]
    return float(np.mean(np.array(hits)[exists])) if exists.any() else 1.0

"""Writes the lists of `implicit`'s ALS and item-kNN and of EASE, for each of their settings or for a chosen one."""

import itertools
import json
import sys

import implicit
import numpy as np
import scipy.linalg
import scipy.sparse
import threadpoolctl

JOB = json.loads(sys.argv[1])
COUNTS = scipy.sparse.csr_matrix(scipy.sparse.load_npz(JOB["counts"]), dtype=np.float32)
USERS = np.arange(COUNTS.shape[0])
WANTED = JOB["k"] + 1  # The caller drops a source that was offered to itself.
WEIGHTS = ("one", "log") if JOB["repeats"] else ("one",)


def weighted(weights: str) -> scipy.sparse.csr_matrix:
    return COUNTS.log1p() if weights == "log" else COUNTS.sign()


def lists_of(model: implicit.recommender_base.RecommenderBase, matrix: scipy.sparse.csr_matrix) -> np.ndarray:
    model.fit(matrix, show_progress=False)
    return model.recommend(USERS, matrix, N=WANTED, filter_already_liked_items=not JOB["repeats"])[0]


def als(weights: str, factors: int, penalty: float, alpha: float) -> np.ndarray:
    with threadpoolctl.threadpool_limits(1, "blas"):  # As its authors ask.
        model = implicit.als.AlternatingLeastSquares(factors, penalty, alpha, random_state=0)
        return lists_of(model, weighted(weights))


def item_knn(weights: str, similarity: str, neighbors: int) -> np.ndarray:
    model = getattr(implicit.nearest_neighbours, f"{similarity}Recommender")(K=neighbors)
    return lists_of(model, weighted(weights).astype(np.float64))


def ease(weights: str, penalty: float) -> np.ndarray:
    """Steck's closed form (2019). By Woodbury's identity it inverts users by users, who are the fewer here."""
    matrix = weighted(weights)
    dense = matrix.toarray()
    gram = (matrix @ matrix.T).toarray() + penalty * np.eye(len(USERS), dtype=np.float32)
    solved = scipy.linalg.inv(gram) @ dense
    scores = dense - solved * (penalty / (1 - np.einsum("ui,ui->i", dense, solved)))
    if not JOB["repeats"]:
        scores[dense > 0] = -np.inf
    best = np.argpartition(-scores, WANTED, axis=1)[:, :WANTED]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1), axis=1), 1)


GRIDS = {
    als: (WEIGHTS[-1:], (32, 128), (1.0, 10.0, 60.0), (2.0, 10.0)),
    item_knn: (WEIGHTS[-1:], ("Cosine", "BM25", "TFIDF"), (20, 200)),
    ease: (WEIGHTS, (10.0, 50.0, 200.0, 1000.0)),
}
tried = [[peer.__name__, *setting] for peer, grid in GRIDS.items() for setting in itertools.product(*grid)]
tried = JOB.get("settings") or tried
np.save(JOB["out"], [globals()[name](*setting) for name, *setting in tried])
print(json.dumps(tried))

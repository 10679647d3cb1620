"""The default lists beside those of tuned recommenders: python benchmarks/recommenders.py --data=DIR"""

import statistics
import tempfile
import time
import zipfile
from pathlib import Path
from typing import NamedTuple

import default_runs
import duckdb
import machine
import numpy as np
import peers
import pyarrow as pa
import pyarrow.parquet
import scipy.sparse
from absl import app, flags


class ListSet(NamedTuple):
    file: str
    query: str  # Gives `src`, `dst` and `part`, which is 0 for test, 1 for the peers' validation, and else more.
    k: int = 20
    repeats: bool = False
    is_undirected: bool = False


_BY_HASH = "md5_number_lower(src || ' ' || dst) % 10 // 2"
_SETS = {
    "movielens": ListSet(
        "ml-latest-small/ratings.csv.gz",
        """SELECT userId AS src, movieId AS dst,
            (place <= floor(0.8 * total))::INT + (place <= 0.64 * total)::INT AS part
        FROM (SELECT *, row_number() OVER (PARTITION BY userId ORDER BY timestamp, movieId) AS place,
            count(*) OVER (PARTITION BY userId) AS total FROM read_csv($file))""",
    ),
    "completejourney": ListSet(
        "completejourney/transactions.parquet",
        """SELECT household_id AS src, product_id AS dst, transaction_timestamp AS time,
            (time < '2017-12-04')::INT + (time < '2017-11-27')::INT AS part
        FROM read_parquet($file) WHERE time < '2017-12-11'""",
        k=10,
        repeats=True,
    ),
    "twitch": ListSet(
        "twitch-engb/ENGB_edges.csv",
        f'SELECT "from" AS src, "to" AS dst, {_BY_HASH} AS part FROM read_csv($file)',
        is_undirected=True,
    ),
    "imdb-keywords": ListSet(
        "hgb-imdb/IMDB.zip",
        f"SELECT column0 AS src, column1 AS dst, {_BY_HASH} AS part FROM read_csv($file) WHERE column2 = 4",
    ),
}
_PEERS = {"als": "ALS", "item_knn": "Item-kNN", "ease": "EASE"}
DATA = flags.DEFINE_string("data", None, "Holds a folder for each set.", required=True)
CHOSEN = flags.DEFINE_list("sets", list(_SETS), "The data sets to run.")
SEEDS = flags.DEFINE_integer("seeds", 3, "Runs of ours.")


def read_edges(chosen: ListSet, folder: Path) -> pa.Table:
    """The ids become 0, 1, and so on."""
    file = Path(DATA.value, chosen.file)
    if file.suffix == ".zip":
        with zipfile.ZipFile(file) as archive:
            file = Path(archive.extract("IMDB/link.dat", folder))
    table = duckdb.sql(chosen.query, params={"file": str(file)}).to_arrow_table()
    ends = np.stack([table["src"].to_numpy(), table["dst"].to_numpy()])
    groups = [ends] if chosen.is_undirected else ends
    sources, targets = np.concatenate([np.unique(ids, return_inverse=True)[1].ravel() for ids in groups]).reshape(2, -1)
    return table.set_column(0, "src", pa.array(sources)).set_column(1, "dst", pa.array(targets))


def count_edges(edges: pa.Table, is_kept: np.ndarray, is_undirected: bool) -> scipy.sparse.csr_array:
    sources, targets = edges["src"].to_numpy(), edges["dst"].to_numpy()
    shape = np.array([sources.max(), targets.max()]) + 1
    counts = scipy.sparse.csr_array(
        (np.ones(is_kept.sum()), (sources[is_kept], targets[is_kept])), (shape.max(),) * 2 if is_undirected else shape
    )
    return counts + counts.T if is_undirected else counts


def scores_by_source(chosen: ListSet, lists: np.ndarray, wanted: scipy.sparse.csr_array) -> np.ndarray:
    """Average precision with repeats, and else recall, of each source that has a held-out edge."""
    scores = []
    for source in np.flatnonzero(np.diff(wanted.indptr)):
        own, offered = wanted.indices[wanted.indptr[source] : wanted.indptr[source + 1]], lists[source]
        hits = np.isin((offered[offered != source] if chosen.is_undirected else offered)[: chosen.k], own)
        precisions = hits * hits.cumsum() / np.arange(1, len(hits) + 1)
        scores.append(precisions.sum() / min(len(own), chosen.k) if chosen.repeats else hits.sum() / len(own))
    return np.array(scores)


def peer_scores(chosen: ListSet, edges: pa.Table, folder: Path) -> list[np.ndarray]:
    """Each peer's best setting on validation is fitted again on all that is not test."""
    parts, job = edges["part"].to_numpy(), {"k": chosen.k, "repeats": chosen.repeats}
    job |= {"counts": str(folder / "counts.npz"), "out": str(folder / "lists.npy")}
    for held_out in (1, 0):
        scipy.sparse.save_npz(job["counts"], count_edges(edges, parts > held_out, chosen.is_undirected))
        settings = peers.run("implicit", "list_peers", job)
        wanted = count_edges(edges, parts == held_out, chosen.is_undirected)
        scores = [scores_by_source(chosen, lists, wanted) for lists in np.load(job["out"])]
        ranked = sorted(zip(map(np.mean, scores), settings, strict=True), reverse=True)
        job["settings"] = [next(setting for _, setting in ranked if setting[0] == peer) for peer in _PEERS]
    print(f"Settings: {job['settings']}", flush=True)
    return scores


def our_scores(chosen: ListSet, edges: pa.Table, folder: Path, seed: int) -> np.ndarray:
    """The store has no test edge, and its lists are scored as the peers' are."""
    parts, table, out = edges["part"].to_numpy(), folder / "edges.parquet", folder / "lists.parquet"
    pyarrow.parquet.write_table(edges.filter(parts > 0).drop_columns("part"), table)
    words = [f"--edges={table}", "--undirected"] if chosen.is_undirected else [f"--edges=user:has:item={table}"]
    words += [] if chosen.is_undirected else ["--with_reverse"]
    words += ["--time_column=time"] if "time" in edges.column_names else []
    machine.run_tfcurva("import", *words, f"--out={folder}/store", "--overwrite")
    words = ["--links=all", f"--repeats={chosen.repeats}", f"--seed={seed}", f"--model_dir={folder}/run-{seed}"]
    machine.run_tfcurva("train", folder / "store", *words)
    machine.run_tfcurva("recommend", folder / f"run-{seed}", f"--k={chosen.k}", f"--out={out}", "--overwrite")
    wanted, offers = count_edges(edges, parts == 0, chosen.is_undirected), pyarrow.parquet.read_table(out)
    lists = np.full((wanted.shape[0], chosen.k), -1)
    sources, ranks, items = (offers[name].cast(pa.int64()).to_numpy() for name in ("id", "rank", "item"))
    lists[sources, ranks - 1] = items
    return scores_by_source(chosen, lists, wanted)


def row_of(name: str, folder: Path) -> list[str]:
    chosen = _SETS[name]
    edges, start = read_edges(chosen, folder), time.perf_counter()
    ours = [our_scores(chosen, edges, folder, seed) for seed in range(SEEDS.value)]
    seconds, means = (time.perf_counter() - start) / SEEDS.value, [one.mean() for one in ours]
    theirs = peer_scores(chosen, edges, folder)
    leads = np.mean(ours, 0) - max(theirs, key=np.mean)
    cells = [name, f"{'MAP' if chosen.repeats else 'Recall'}@{chosen.k}", f"{statistics.mean(means):.3f}"]
    cells += [f"{min(means):.3f} to {max(means):.3f}", *(f"{one.mean():.3f}" for one in theirs)]
    return [*cells, f"{leads.std() / len(leads) ** 0.5:.3f}", f"{seconds:.0f}"]


def main(_: list[str]) -> None:
    default_runs.print_headings(["Set", "Score", "tfcurva", "Range", *_PEERS.values(), "Error of the lead", "Seconds"])
    for name in CHOSEN.value:
        with tempfile.TemporaryDirectory() as folder:
            default_runs.print_row(row_of(name, Path(folder)))


if __name__ == "__main__":
    app.run(main)

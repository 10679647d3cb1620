"""The default models of links and of labels on edges, on real graphs: python benchmarks/links.py --data=DIR"""

from pathlib import Path
from typing import Any

import default_runs
import duckdb
import machine
from absl import app, flags

import tfcurva

PLANETOID = ("cora", "citeseer", "pubmed")
DATA = flags.DEFINE_string("data", None, "Holds planetoid/, ml-latest-small/ and bitcoin-otc/.", required=True)
CHOSEN = flags.DEFINE_list("sets", [*PLANETOID, "movielens", "bitcoin"], "The data sets to run.")
SEEDS = flags.DEFINE_integer("seeds", 3, "Runs of each model.")
# Each user's earliest four fifths train, by time and then by film.
_MOVIELENS = """
    SELECT userId AS src, movieId AS dst, CASE
        WHEN row_number() OVER (PARTITION BY userId ORDER BY timestamp, movieId)
            <= floor(0.8 * count(*) OVER (PARTITION BY userId)) THEN 'train' ELSE 'test' END AS split
    FROM read_csv($file)"""
_BITCOIN = """
    SELECT column0 AS src, column1 AS dst, column2 AS rating, column2 < 0 AS is_negative
    FROM read_csv($file, header = false)"""


def prepare(name: str, store: Path) -> tuple[dict[str, Any], str]:
    """Imports the set. Returns what `train` is to be told, and the score to show."""
    data, table = Path(DATA.value), store.with_suffix(".parquet")
    if name in PLANETOID:
        machine.require_planetoid(data / "planetoid", name)
        tfcurva.import_graph(store, dataset=name, root=data / "planetoid")
        return {"links": "all", "split_edges": "random:0.85,0.05,0.1"}, "roc_auc"
    if name == "movielens":
        duckdb.sql(_MOVIELENS, params={"file": str(data / "ml-latest-small/ratings.csv.gz")}).write_parquet(str(table))
        tfcurva.import_graph(store, edges=f"user:rates:film={table}", with_reverse=True)
        return {"links": "rates"}, "recall_20"
    ratings = data / "bitcoin-otc/soc-sign-bitcoinotc.csv.gz"
    duckdb.sql(_BITCOIN, params={"file": str(ratings)}).write_parquet(str(table))
    tfcurva.import_graph(store, edges=table, edge_label_column="is_negative", with_reverse=True)
    return {"edge_labels": "all"}, "roc_auc"


def main(_: list[str]) -> None:
    default_runs.print_scores("Graph", CHOSEN.value, prepare, SEEDS.value)


if __name__ == "__main__":
    app.run(main)

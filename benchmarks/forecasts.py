"""The default models with times, on real graphs: python benchmarks/forecasts.py --data=DIR"""

import datetime
import functools
from pathlib import Path
from typing import Any

import default_runs
import duckdb
from absl import app, flags

import tfcurva

DATA = flags.DEFINE_string("data", None, "Holds bitcoin-otc/, collegemsg/ and ergast-f1/.", required=True)
CHOSEN = flags.DEFINE_list("sets", ["bitcoin", "collegemsg", "dnf", "top3", "position"], "The tasks to run.")
SEEDS = flags.DEFINE_integer("seeds", 3, "Runs of each model.")
_SPLIT = "time:0.7,0.15,0.15"
_BITCOIN = """
    SELECT column0 AS src, column1 AS dst, column2 AS rating, column2 < 0 AS is_negative, column3 AS time
    FROM read_csv($file, header = false, types = {'column3': 'VARCHAR'})"""
# RelBench's rel-f1: each task's days, table of events, and label.
_FORMULA_1 = {
    "dnf": (30, "results", "max((statusId <> 1)::INT)"),
    "top3": (30, "qualifying", "(min(position) <= 3)::INT"),
    "position": (60, "results", "avg(positionOrder)"),
}
_VALID_START, _TEST_START = datetime.datetime(2005, 1, 1), datetime.datetime(2010, 1, 1)
_FIRST_RACE, _MOST_CUT_OFFS = datetime.datetime(1950, 5, 13), 40


def write_formula_1_labels(folder: Path, task: str, out: Path) -> None:
    days, events, label = _FORMULA_1[task]
    step = datetime.timedelta(days)
    train = [_VALID_START - step * number for number in range(1, (_VALID_START - _FIRST_RACE) // step + 1)]
    valid = [
        _VALID_START + step * number for number in range(min((_TEST_START - _VALID_START) // step, _MOST_CUT_OFFS))
    ]
    test = [_TEST_START + step * number for number in range(_MOST_CUT_OFFS)]
    splits = ["train"] * len(train) + ["valid"] * len(valid) + ["test"] * len(test)
    query = f"""
        SELECT driverId AS id, cut_off AS time, {label} AS label, split
        FROM read_csv($events, nullstr = '\\N')
        JOIN (SELECT raceId, date + coalesce(time, TIME '00:00') - INTERVAL {int(events == "qualifying")} DAY AS start
            FROM read_csv($races, nullstr = '\\N', null_padding = true)) USING (raceId)
        JOIN (SELECT unnest($cut_offs) AS cut_off, unnest($splits) AS split)
            ON start > cut_off AND start <= cut_off + INTERVAL {days} DAY
        GROUP BY ALL ORDER BY ALL"""
    files = {"events": str(folder / f"{events}.csv.gz"), "races": str(folder / "races.csv.gz")}
    duckdb.sql(query, params={**files, "cut_offs": train + valid + test, "splits": splits}).write_parquet(str(out))


def prepare(data: Path, name: str, store: Path) -> tuple[dict[str, Any], str]:
    """Imports the set. Returns what `train` is to be told, and the score to show."""
    table = store.with_suffix(".parquet")
    if name == "bitcoin":
        ratings = data / "bitcoin-otc/soc-sign-bitcoinotc.csv.gz"
        duckdb.sql(_BITCOIN, params={"file": str(ratings)}).write_parquet(str(table))
        tfcurva.import_graph(store, edges=table, edge_label_column="is_negative", time_column="time", with_reverse=True)
        return {"edge_labels": "all", "split_edges": _SPLIT}, "roc_auc"
    if name == "collegemsg":
        tfcurva.import_graph(store, edges=data / "collegemsg/CollegeMsg.txt.gz", time_column="2", with_reverse=True)
        return {"links": "all", "split_edges": _SPLIT}, "pr_auc"
    tfcurva.import_graph(store, tables=data / "ergast-f1")
    write_formula_1_labels(data / "ergast-f1", name, table)
    options = {"labels": table, "vertex_type": "drivers", "visible_until": _TEST_START}
    return options, "mae" if name == "position" else "roc_auc"


def main(_: list[str]) -> None:
    default_runs.print_scores("Task", CHOSEN.value, functools.partial(prepare, Path(DATA.value)), SEEDS.value)


if __name__ == "__main__":
    app.run(main)

"""The default models with times, on real graphs: python benchmarks/forecasts.py --data=DIR"""

import datetime
import functools
import zipfile
from pathlib import Path
from typing import Any

import default_runs
import duckdb
from absl import app, flags

import tfcurva

_SETS = ("bitcoin", "collegemsg", "dnf", "top3", "position")
DATA = flags.DEFINE_string("data", None, "Holds a folder for each set, and labels/.", required=True)
CHOSEN = flags.DEFINE_list("sets", [*_SETS, "travel", "travel-by-hand", "flights"], "The tasks to run.")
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
# What someone who knows the site would leave out, as written after its row.
_TRAVEL_BY_HAND = """
    Tags.skip = true
    [Users]
    key = "Id"
    time = "CreationDate"
    roles = { "*Votes" = "ignored", Views = "ignored", Reputation = "ignored", LastAccessDate = "ignored" }
    [Posts]
    key = "Id"
    time = "CreationDate"
    references = { OwnerUserId = "Users", ParentId = "Posts" }
    roles = { "*Count" = "ignored", "Last*" = "ignored", "C*dDate" = "ignored", "Acc*" = "ignored", Score = "ignored" }
    [Comments]
    key = "Id"
    time = "CreationDate"
    references = { PostId = "Posts", UserId = "Users" }
    roles = { Score = "ignored" }"""
# A flight is seen by others once it has left. Its own label is asked earlier, and gets its timetable alone.
_FLIGHTS = """
    [flights]
    time = "time_hour"
    time_plus = { minute = "min", dep_delay = "min" }
    references = { carrier = "airlines", tailnum = "planes", origin = "airports", dest = "airports" }
    fixed = ["dep_time", "dep_delay"]
    known_at = { "arr_*" = "1d", air_time = "1d", "sched_*" = "-2d", distance = "-2d", hour = "-2d" }
    [flights.roles]
    year = "ignored"
    month = "ignored"
    day = "ignored"
    "*_delay" = "number"
    air_time = "number"
    distance = "number"
    [weather]
    time = "time_hour"
    references = { origin = "airports" }
    roles = { year = "ignored", month = "ignored", day = "ignored", wind_dir = "number" }"""
_LATE_FLIGHTS = """
    SELECT row_number() OVER () AS id, time_hour + to_minutes(minute - 120) AS time, (dep_delay > 15)::INT AS label
    FROM read_csv($file, nullstr = 'NA')"""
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


def import_tables(store: Path, folder: Path, schema: str) -> None:
    store.with_suffix(".toml").write_text(schema)
    tfcurva.import_graph(store, tables=folder, schema=store.with_suffix(".toml"))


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
    if name.startswith("travel"):
        import_tables(store, data / "stack-travel", _TRAVEL_BY_HAND if name == "travel-by-hand" else "")
        return {"labels": data / "labels/stack-travel-active.parquet", "vertex_type": "Users"}, "roc_auc"
    if name == "flights":
        import_tables(store, data / "nycflights13", _FLIGHTS)
        with zipfile.ZipFile(data / "nycflights13/flights.csv.zip") as archive:
            flights = archive.extract("flights.csv", store.parent)
        duckdb.sql(_LATE_FLIGHTS, params={"file": flights}).write_parquet(str(table))
        return {"labels": table, "vertex_type": "flights"}, "roc_auc"
    tfcurva.import_graph(store, tables=data / "ergast-f1")
    write_formula_1_labels(data / "ergast-f1", name, table)
    options = {"labels": table, "vertex_type": "drivers", "visible_until": _TEST_START}
    return options, "mae" if name == "position" else "roc_auc"


def main(_: list[str]) -> None:
    default_runs.print_scores("Task", CHOSEN.value, functools.partial(prepare, Path(DATA.value)), SEEDS.value)


if __name__ == "__main__":
    app.run(main)

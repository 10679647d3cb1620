"""The default models with times beside gradient boosting, on real graphs: python benchmarks/forecasts.py --data=DIR"""

import datetime
import tempfile
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import boosting
import default_runs
import duckdb
import past_aggregates
from absl import app, flags

import tfcurva


class Forecast(NamedTuple):
    score: str
    horizon: int = 0  # The days that a label looks ahead.
    peer: past_aggregates.Database | None = None


# The tasks named `relbench` follow its rule that no row after 2009 is seen. In the others a row sees all its past.
_FORECASTS = {
    "bitcoin": Forecast("roc_auc", 0, past_aggregates.BITCOIN),
    "collegemsg": Forecast("pr_auc"),
    "dnf": Forecast("roc_auc", 30, past_aggregates.FORMULA_1),
    "top3": Forecast("roc_auc", 30, past_aggregates.FORMULA_1),
    "position": Forecast("mae", 60, past_aggregates.FORMULA_1),
    "dnf-relbench": Forecast("roc_auc", 30),
    "top3-relbench": Forecast("roc_auc", 30),
    "position-relbench": Forecast("mae", 60),
    "spend": Forecast("rmse", 28, past_aggregates.SHOP),
    "lapse": Forecast("roc_auc", 28, past_aggregates.SHOP),
    "travel": Forecast("roc_auc", 91, past_aggregates.TRAVEL),
    "travel-by-hand": Forecast("roc_auc", 91),
    "flights": Forecast("roc_auc"),
}
DATA = flags.DEFINE_string("data", None, "Holds a folder for each set, and labels/.", required=True)
CHOSEN = flags.DEFINE_list("sets", list(_FORECASTS), "The tasks to run.")
SEEDS = flags.DEFINE_integer("seeds", 3, "Runs of each model.")
OURS = flags.DEFINE_bool("ours", True, "Whether to run `train`.")
BOOSTING = flags.DEFINE_bool("boosting", True, "Whether to run gradient boosting, on the tasks that have queries.")
_SPLIT = "time:0.7,0.15,0.15"
_BITCOIN = """
    SELECT column0 AS src, column1 AS dst, column2 AS rating, column2 < 0 AS is_negative, column3 AS time
    FROM read_csv($file, header = false, types = {'column3': 'VARCHAR'})"""
_BITCOIN_LABELS = f"""
    SELECT src AS id, dst, rating, is_negative::INT AS label, make_timestamp((time::DOUBLE * 1e6)::BIGINT) AS time,
        CASE WHEN share <= 0.7 THEN 'train' WHEN share <= 0.85 THEN 'valid' ELSE 'test' END AS split
    FROM (SELECT *, cume_dist() OVER (ORDER BY time::DOUBLE) AS share FROM ({_BITCOIN}))"""
_RATINGS_FILE = "bitcoin-otc/soc-sign-bitcoinotc.csv.gz"
# RelBench's rel-f1: each task's table of events, and label.
_FORMULA_1 = {
    "dnf": ("results", "max((statusId <> 1)::INT)"),
    "top3": ("qualifying", "(min(position) <= 3)::INT"),
    "position": ("results", "avg(positionOrder)"),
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
    days, (events, label) = _FORECASTS[task].horizon, _FORMULA_1[task]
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


def label_file(data: Path, name: str, out: Path) -> Path:
    """Finds the task's labels among the data, or writes them to `out`."""
    if name in ("spend", "lapse"):
        return data / f"labels/completejourney-{name}.parquet"
    if name.startswith("travel"):
        return data / "labels/stack-travel-active.parquet"
    if name == "bitcoin":
        duckdb.sql(_BITCOIN_LABELS, params={"file": str(data / _RATINGS_FILE)}).write_parquet(str(out))
    elif name == "flights":
        with zipfile.ZipFile(data / "nycflights13/flights.csv.zip") as archive:
            flights = archive.extract("flights.csv", out.parent)
        duckdb.sql(_LATE_FLIGHTS, params={"file": flights}).write_parquet(str(out))
    else:
        write_formula_1_labels(data / "ergast-f1", name.removesuffix("-relbench"), out)
    return out


def prepare(data: Path, name: str, store: Path) -> dict[str, Any]:
    """Imports the set, and returns what `train` is to be told."""
    table = store.with_suffix(".parquet")
    if name == "bitcoin":
        duckdb.sql(_BITCOIN, params={"file": str(data / _RATINGS_FILE)}).write_parquet(str(table))
        tfcurva.import_graph(store, edges=table, edge_label_column="is_negative", time_column="time", with_reverse=True)
        return {"edge_labels": "all", "split_edges": _SPLIT}
    if name == "collegemsg":
        tfcurva.import_graph(store, edges=data / "collegemsg/CollegeMsg.txt.gz", time_column="2", with_reverse=True)
        return {"links": "all", "split_edges": _SPLIT}
    labels = label_file(data, name, table)
    if name == "flights":
        import_tables(store, data / "nycflights13", _FLIGHTS)
        return {"labels": labels, "vertex_type": "flights"}
    options = {"labels": labels, "horizon": f"{_FORECASTS[name].horizon}d"}
    if name in ("spend", "lapse"):
        tfcurva.import_graph(store, tables=data / "completejourney")
        return {**options, "vertex_type": "demographics"}  # Households take the name of the table that they key.
    if name.startswith("travel"):
        import_tables(store, data / "stack-travel", _TRAVEL_BY_HAND if name == "travel-by-hand" else "")
        return {**options, "vertex_type": "Users"}
    tfcurva.import_graph(store, tables=data / "ergast-f1")
    rule = {"visible_until": _TEST_START} if name.endswith("-relbench") else {}
    return {**options, "vertex_type": "drivers", **rule}


def row_of(data: Path, name: str, folder: Path) -> list[str]:
    (score, horizon, peer), store = _FORECASTS[name], folder / "store"
    cells = [name, score]
    if OURS.value:
        cells += default_runs.trained_cells(store, prepare(data, name, store), score, SEEDS.value)
    if BOOSTING.value and peer:
        labels = label_file(data, name, folder / "labels.parquet")
        problem = past_aggregates.forecast_problem(peer, data, labels, horizon)
        cells += boosting.boosted_cells(problem, score, SEEDS.value)
    elif BOOSTING.value:
        cells += [""] * len(boosting.HEADINGS)
    return cells


def main(_: list[str]) -> None:
    ours, peer = default_runs.HEADINGS if OURS.value else (), boosting.HEADINGS if BOOSTING.value else ()
    default_runs.print_headings(["Task", "Score", *ours, *peer])
    for name in CHOSEN.value:
        with tempfile.TemporaryDirectory() as folder:
            default_runs.print_row(row_of(Path(DATA.value), name, Path(folder)))


if __name__ == "__main__":
    app.run(main)

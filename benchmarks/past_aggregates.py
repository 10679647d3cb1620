"""What boosting gets for a forecast: aggregates of the events that came strictly before each row's time."""

from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
from boosting import Problem


class History(NamedTuple):
    """Gives each row the ages of its first and last events, their last values, and counts, sums and means by window."""

    events: str  # A query with the columns `key` and `time`. The others are numbers to aggregate.
    days: tuple[int, ...]  # The windows, besides all of the past.
    key: str = "id"  # What `key` must equal, in terms of the table `asked`.


class Database(NamedTuple):
    """The queries may use `{data}` for the data's directory, and the table `labels`."""

    tables: str  # Creates `asked`, with the columns of `labels`, and whatever the histories read.
    histories: list[History]
    own: str  # More columns, in terms of `asked`.


SHOP = Database(
    """
    CREATE TABLE baskets AS
    SELECT household_id AS key, max(transaction_timestamp) AS time, sum(sales_value) AS spend, count(*) AS items,
        sum(retail_disc) AS discount, sum(coupon_disc) AS coupons
    FROM '{data}/completejourney/transactions.parquet' GROUP BY household_id, basket_id, transaction_timestamp::DATE;
    CREATE TABLE asked AS
    FROM labels LEFT JOIN '{data}/completejourney/demographics.parquet' ON id = household_id""",
    [
        History("SELECT key, time, spend FROM baskets", (7, 14, 28, 56, 84, 168)),
        History("SELECT key, time, items, discount, coupons FROM baskets", (28, 84)),
        History(
            """SELECT key, time, date_diff('day', lag(time) OVER (PARTITION BY key ORDER BY time), time) AS gap
            FROM (SELECT key, max(time) AS time FROM baskets GROUP BY key, time::DATE)""",
            (28, 84),
        ),
    ],
    r"regexp_extract(age, '\d+'), regexp_extract(income, '\d+'), household_size[1], kids_count[1]",
)
TRAVEL = Database(
    """
    CREATE TABLE posts AS
    SELECT Id, ParentId, OwnerUserId AS key, CreationDate AS time FROM '{data}/stack-travel/Posts.csv.gz';
    CREATE TABLE comments AS
    SELECT PostId, UserId AS key, CreationDate AS time FROM '{data}/stack-travel/Comments.csv.gz';
    CREATE TABLE asked AS
    SELECT labels.*, CreationDate AS joined FROM labels LEFT JOIN '{data}/stack-travel/Users.csv.gz' USING (id)""",
    [
        History("SELECT key, time, ParentId IS NULL AS asks FROM posts", (30, 91, 365)),
        History(
            "SELECT c.key, c.time, c.key = p.key AS own FROM comments c LEFT JOIN posts p ON PostId = Id", (30, 91)
        ),
        History(
            """SELECT key, max(time) AS time FROM (SELECT key, time FROM posts UNION SELECT key, time FROM comments)
            GROUP BY key, time::DATE""",
            (7, 30, 91, 182, 365, 730),
        ),
        History("SELECT UserId AS key, Date AS time, Class FROM '{data}/stack-travel/Badges.csv.gz'", (30, 91, 365)),
        History("SELECT p.key, greatest(a.time, p.time) AS time FROM posts a JOIN posts p ON a.ParentId = p.Id", (91,)),
        History(
            """SELECT key, greatest(CreationDate, time) AS time, VoteTypeId = 1 AS accepts, VoteTypeId = 3 AS is_down
            FROM '{data}/stack-travel/Votes.csv.gz' JOIN posts ON PostId = posts.Id""",
            (91,),
        ),
    ],
    "if(joined < time, date_diff('day', joined, time), NULL)",  # An account may be younger than its first post.
)
_RATINGS = "SELECT {} AS key, time, rating, label FROM asked"
BITCOIN = Database(
    "CREATE TABLE asked AS FROM labels",
    [
        *(History(_RATINGS.format(end), (1, 7, 60), key) for end in ("id", "dst") for key in ("id", "dst")),
        History("SELECT [dst, id] AS key, time, rating FROM asked", (), "[id, dst]"),
    ],
    "hour(time)",
)
FORMULA_1 = Database(
    r"""
    CREATE MACRO f1(name) AS TABLE
    FROM read_csv('{data}/ergast-f1/' || name || '.csv.gz', nullstr = '\N', null_padding = true);
    CREATE TABLE races AS SELECT raceId, date + coalesce(time, TIME '00:00') AS time FROM f1('races');
    CREATE TABLE results AS
    SELECT driverId, constructorId, races.time, positionOrder AS place, nullif(grid, 0) AS grid, points,
        statusId <> 1 AS failed, position IS NULL AS retired, laps / max(laps) OVER (PARTITION BY raceId) AS distance
    FROM f1('results') JOIN races USING (raceId);
    CREATE TABLE asked AS
    SELECT labels.*, dob, (SELECT arg_max(constructorId, (r.time, place)) FROM results r
        WHERE r.driverId = id AND r.time < labels.time) AS team
    FROM labels JOIN f1('drivers') ON id = driverId""",
    [
        History("SELECT driverId AS key, * EXCLUDE (driverId, constructorId) FROM results", (60, 180, 365, 1095)),
        History("SELECT constructorId AS key, time, place, grid, failed FROM results", (60, 365), "team"),
        History(
            """SELECT driverId AS key, time - INTERVAL 1 DAY AS time, position, position <= 3 AS top3
            FROM f1('qualifying') JOIN races USING (raceId)""",
            (60, 180, 365),
        ),
        History("SELECT driverId AS key, time, position FROM f1('driver_standings') JOIN races USING (raceId)", ()),
        History(
            "SELECT constructorId AS key, time, position FROM f1('constructor_standings') JOIN races USING (raceId)",
            (),
            "team",
        ),
    ],
    "date_diff('day', dob, time), dayofyear(time), year(time)",
)


def forecast_problem(database: Database, data: Path, labels: Path, horizon: int) -> Problem:
    """`labels` has `id`, `time`, `label` and `split`, and looks `horizon` days ahead.

    The second view adds the id's earlier training labels. They grow stale after training, so they may not help.
    """
    folder = str(data).replace("'", "''")
    # A label is known only once its horizon has passed.
    known = f"time + INTERVAL {horizon} DAY - INTERVAL {int(horizon > 0)} MICROSECOND"
    earlier = History(f"SELECT id AS key, {known} AS time, label FROM labels WHERE split = 'train'", (365,))
    with duckdb.connect() as connection:
        numbered = (
            "CREATE TABLE labels AS SELECT row_number() OVER (ORDER BY time, id) AS number, * FROM read_parquet(?)"
        )
        connection.execute(numbered, [str(labels)])
        connection.execute(database.tables.format(data=folder))
        *past, own_labels = (
            _aggregates(connection, history._replace(events=history.events.format(data=folder)))
            for history in (*database.histories, earlier)
        )
        columns = np.hstack([*past, _matrix(connection.sql(f"SELECT {database.own} FROM asked ORDER BY number"))])
        rows = connection.sql("SELECT label, split FROM asked ORDER BY number").fetchnumpy()
    splits = {name: np.flatnonzero(rows["split"] == name) for name in ("train", "valid", "test")}
    return Problem([columns, np.hstack([columns, own_labels])], rows["label"][:, None], splits)


def _aggregates(connection: duckdb.DuckDBPyConnection, history: History) -> np.ndarray:
    values = [f"e.{name}::DOUBLE" for name in connection.sql(history.events).columns if name not in ("key", "time")]
    age = "(epoch(a.time) - epoch(e.time)) / 86400"
    columns = [f"min({age})", f"max({age})", f"count(e.time) / max({age})"]
    for value in values:  # The value breaks ties of time, so that runs repeat.
        columns += [f"arg_max({value}, (e.time, {value}))", f"stddev_pop({value})", f"sum({value}) / max({age})"]
    for window in (*(f"FILTER ({age} <= {days})" for days in history.days), ""):
        columns.append(f"count(e.time) {window}")
        columns += [f"{function}({value}) {window}" for value in values for function in ("sum", "avg")]
    query = f"""
        SELECT {", ".join(columns)} FROM (SELECT number, time, {history.key} AS key FROM asked) a
        LEFT JOIN ({history.events}) e ON e.key = a.key AND e.time < a.time GROUP BY number ORDER BY number"""
    return _matrix(connection.sql(query))


def _matrix(result: duckdb.DuckDBPyRelation) -> np.ndarray:
    columns = result.select("coalesce(COLUMNS(*)::FLOAT, 'NaN'::FLOAT)").to_arrow_table().columns
    return np.column_stack([column.to_numpy() for column in columns])

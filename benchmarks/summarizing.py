"""`summarize` from disk beside DuckDB in RAM, on the same figures: python benchmarks/summarizing.py --work=DIR"""

import time
from collections.abc import Iterator
from pathlib import Path

import duckdb
import machine
import numpy as np
import pyarrow as pa
import pyarrow.parquet
from absl import app, flags

import tfcurva
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.manifest import EDGE_TIME
from tfcurva.store.times import DAY
from tfcurva.store.writer import write_store

WORK = flags.DEFINE_string("work", None, "Keeps the store, of about 3 GB.", required=True)
EDGES = flags.DEFINE_integer("edges", 100_000_000, "Each has a time and an amount. A hundredth as many rows are asked.")
_EDGES_PER_USER, _USERS_AT_ONCE, _ITEMS = 200, 10_000, 100_000
_FIRST_TIME, _SPAN, _HORIZON_DAYS = 1_700_000_000_000_000, 730 * DAY, 7
_FIGURES = {"count": "count", "amount.sum": "sum", "amount.mean": "avg", "amount.min": "min", "amount.max": "max"}
_FIGURES["amount.std"] = "stddev_pop"


def purchases(num_users: int) -> Iterator[EdgeChunk]:
    """The users' activity is skewed, and times are uniform over two years."""
    random = np.random.default_rng(0)
    for first in range(0, num_users, _USERS_AT_ONCE):
        activity = random.lognormal(size=min(_USERS_AT_ONCE, num_users - first))
        counts = random.multinomial(_EDGES_PER_USER * len(activity), activity / activity.sum())
        users = np.repeat(first + np.arange(len(activity)), counts)
        items = np.sort(users * _ITEMS + random.integers(_ITEMS, size=len(users))) % _ITEMS
        amounts = random.lognormal(3, size=(len(users), 1)).astype(np.float32)
        times = _FIRST_TIME + random.integers(_SPAN, size=(len(users), 1))
        yield EdgeChunk(users, num_users + items, None, {"amount": amounts, EDGE_TIME: times})


def write_graph(store: Path, labels: Path, num_users: int) -> None:
    with write_store(store, made_by={"stage": "generate"}) as writer:
        writer.add_vertex_type("user", range(num_users), keys_are_ids=True)
        writer.add_vertex_type("item", range(num_users, num_users + _ITEMS), keys_are_ids=True)
        writer.add_edge_type("user:buys:item", purchases(num_users))
        writer.add_timelines()
    random, count = np.random.default_rng(1), EDGES.value // 100
    times = (_FIRST_TIME + random.integers(_SPAN // 2, _SPAN, size=count)).astype("datetime64[us]")
    pyarrow.parquet.write_table(pa.table({"id": random.integers(num_users, size=count), "time": times}), labels)


def query() -> str:
    """One join and one grouping. It is spared the counts of distinct times, which would take it far longer."""
    columns = [
        f"""{function}(amount){f" FILTER (buys.time >= asked.time - {days * DAY})" if days else ""}
        AS "item.{name}{f"_{days}d" if days else ""}" """
        for days in (0, _HORIZON_DAYS, 4 * _HORIZON_DAYS, 16 * _HORIZON_DAYS)
        for name, function in _FIGURES.items()
    ]
    return f"""
        SELECT number, {", ".join(columns)}, arg_max(amount, buys.time) AS "item.amount.last",
            (any_value(asked.time) - min(buys.time)) / {DAY} AS "item.days_since_first",
            (any_value(asked.time) - max(buys.time)) / {DAY} AS "item.days_since_last"
        FROM buys JOIN asked ON buys.id = asked.id AND buys.time < asked.time GROUP BY number"""


def duckdb_seconds(labels: Path, out: Path, num_users: int) -> float:
    """Loading its tables into memory is not timed."""
    database = duckdb.connect()
    database.execute("CREATE TABLE buys (id INTEGER, time BIGINT, amount FLOAT)")
    for chunk in purchases(num_users):
        database.from_arrow(
            pa.table([chunk.sources, chunk.times, chunk.features["amount"][:, 0]], [*"abc"])
        ).insert_into("buys")
    asked = "SELECT file_row_number AS number, id::INTEGER AS id, epoch_us(time) AS time"
    database.execute(f"CREATE TABLE asked AS {asked} FROM read_parquet($1, file_row_number = true)", [str(labels)])
    start = time.perf_counter()
    database.sql(query()).write_parquet(str(out))
    return time.perf_counter() - start


def check_same(ours: Path, theirs: Path) -> None:
    found, expected = map(pyarrow.parquet.read_table, (ours, theirs))
    for name in expected.column_names[1:]:
        own, other = found[name].to_numpy()[expected["number"].to_numpy()], expected[name].to_numpy()
        np.testing.assert_allclose(np.nan_to_num(own), np.nan_to_num(other), rtol=1e-4, atol=1e-3, err_msg=name)


def main(_: list[str]) -> None:
    work, num_users = Path(WORK.value), EDGES.value // _EDGES_PER_USER
    store, labels = work / f"purchases-{EDGES.value}", work / f"asked-{EDGES.value}.parquet"
    if not store.exists():
        write_graph(store, labels, num_users)
    memory, ours, theirs = tfcurva.info(store)["bytes"] // 10, work / "ours.parquet", work / "duckdb.parquet"
    words = [f"--labels={labels}", "--vertex_type=user", f"--horizon={_HORIZON_DAYS}d", f"--memory={memory}"]
    start = time.perf_counter()
    result, peak = machine.run_tfcurva("summarize", store, *words, f"--out={ours}", "--overwrite")
    seconds = time.perf_counter() - start
    print(f"{machine.describe()}; {result['rows']:,} rows of {len(result['summaries'])} summaries")
    print(f"tfcurva {seconds:.1f} s with start-up, memory {memory >> 20} MiB, peak {peak >> 20} MiB", flush=True)
    of_duckdb = duckdb_seconds(labels, theirs, num_users)
    check_same(ours, theirs)
    print(f"DuckDB {of_duckdb:.1f} s, which is {of_duckdb / seconds:.1f} times as long")


if __name__ == "__main__":
    app.run(main)

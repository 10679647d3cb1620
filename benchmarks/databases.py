"""`import --tables` from a database, beside the same tables in Parquet: python benchmarks/databases.py --work=DIR"""

import sqlite3
import sys
import tempfile
import time
from pathlib import Path

import adbc_driver_postgresql.dbapi
import duckdb
import machine
import pyarrow.dataset
from absl import app, flags
from default_runs import print_headings, print_row

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import postgresql

WORK = flags.DEFINE_string("work", ".", "A directory with 20 GB free, which any user may enter.")
ROWS = flags.DEFINE_integer("rows", 50_000_000, "The orders. There is a customer for each 100.")
MEMORY = flags.DEFINE_string("memory", "2GiB", "For the import.")
SOURCES = flags.DEFINE_list("sources", ["postgresql", "sqlite", "duckdb"], "Those to set beside Parquet.")
_PRODUCTS = 10_000
_TABLES = {
    "customers": "customer_id BIGINT PRIMARY KEY, age DOUBLE PRECISION",
    "products": "product_id BIGINT PRIMARY KEY, price DOUBLE PRECISION",
    "orders": "customer_id BIGINT REFERENCES customers, product_id BIGINT REFERENCES products, "
    "amount DOUBLE PRECISION, ordered_at TIMESTAMP",
}


def write_parquet(folder: Path) -> None:
    customers = ROWS.value // 100
    queries = {
        "customers": f"SELECT range AS customer_id, 18 + 60 * random() AS age FROM range({customers})",
        "products": f"SELECT range AS product_id, round(50 * random(), 2) AS price FROM range({_PRODUCTS})",
        "orders": f"""SELECT floor(random() * {customers})::BIGINT AS customer_id,
            floor(random() ** 2 * {_PRODUCTS})::BIGINT AS product_id, round(100 * random(), 2) AS amount,
            TIMESTAMP '2024-01-01' + to_seconds(range) AS ordered_at FROM range({ROWS.value})""",
    }
    folder.mkdir()
    with duckdb.connect() as database:
        database.execute("SELECT setseed(0); SET enable_progress_bar = false")
        for name, query in queries.items():
            database.sql(query).write_parquet(str(folder / f"{name}.parquet"))


def fill_postgresql(address: str, tables: Path) -> None:
    with adbc_driver_postgresql.dbapi.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute("SET session_replication_role = replica")  # Checking each reference would take minutes.
        for name, columns in _TABLES.items():
            cursor.execute(f"CREATE UNLOGGED TABLE {name} ({columns})")
            cursor.adbc_ingest(name, pyarrow.dataset.dataset(tables / f"{name}.parquet"), mode="append")


def fill_file(kind: str, path: Path, tables: Path) -> None:
    connection = sqlite3.connect(path) if kind == "sqlite" else duckdb.connect(path)
    for name, columns in _TABLES.items():
        connection.execute(f"CREATE TABLE {name} ({columns})")
        if kind == "duckdb":
            connection.execute(f"INSERT INTO {name} FROM read_parquet(?)", [str(tables / f"{name}.parquet")])
            continue
        rows = duckdb.read_parquet(str(tables / f"{name}.parquet"))
        rows = rows.select("* REPLACE (ordered_at::VARCHAR AS ordered_at)") if name == "orders" else rows
        while some := rows.fetchmany(100_000):
            connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(some[0]))})", some)
    connection.commit()
    connection.close()


def time_import(name: str, source: object, out: Path, in_parquet: float | None = None) -> float:
    start = time.perf_counter()
    words = [f"--tables={source}", f"--out={out}", f"--memory={MEMORY.value}", "--overwrite"]
    result, peak = machine.run_tfcurva("import", *words)
    seconds = time.perf_counter() - start
    if result["num_edges"] != 2 * ROWS.value:
        raise SystemExit(f"{result['num_edges']} of {2 * ROWS.value} edges were imported.")
    print_row([name, f"{seconds:.0f}", f"{(in_parquet or seconds) / seconds:.2f}", f"{peak >> 20:,}"])
    return seconds


def main(_: list[str]) -> None:
    print(f"{machine.describe()}, {ROWS.value:,} orders, --memory={MEMORY.value}")
    print_headings(["Source", "Seconds", "Share of Parquet's speed", "Peak, MiB"])
    with tempfile.TemporaryDirectory(dir=WORK.value) as name:
        tables, out = Path(name, "tables"), Path(name, "store")
        write_parquet(tables)
        in_parquet = time_import("parquet", tables, out)
        for kind in SOURCES.value:
            if kind == "postgresql":
                with postgresql.server(Path(WORK.value).resolve()) as address:
                    fill_postgresql(f"{address}postgres", tables)
                    time_import(kind, f"{address}postgres", out, in_parquet)
            else:
                fill_file(kind, Path(name, f"shop.{kind}"), tables)
                time_import(kind, Path(name, f"shop.{kind}"), out, in_parquet)


if __name__ == "__main__":
    app.run(main)

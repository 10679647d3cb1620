"""Time and peak memory of importing CSV at two sizes, ten times apart: python benchmarks/importing.py"""

import tempfile
import time
from pathlib import Path

import duckdb
import machine
from absl import app, flags

WORK = flags.DEFINE_string("work", ".", "A directory with 20 GB free.")
EDGES = flags.DEFINE_list("edges", ["10000000", "100000000"], "Each graph has a vertex for 20 edges.")
MEMORY = flags.DEFINE_string("memory", "2GiB", "For the import.")
# Ids are scattered over a range ten times their number, and rows come in no order.
_ID = "(({}) * 7919 % {count}) * 10 + 3"


def write_tables(folder: Path, edges: int) -> None:
    count = edges // 20
    features = ", ".join(f"round(random(), 4) AS x{i}" for i in range(8))
    source, target = (_ID.format(f"floor(pow(random(), {power}) * {count})::BIGINT", count=count) for power in (1, 3))
    with duckdb.connect() as database:
        database.execute("SELECT setseed(0); SET enable_progress_bar = false")
        nodes = f"SELECT {_ID.format('range', count=count)} AS id, {features}, range % 8 AS label FROM range({count})"
        database.sql(nodes).to_csv(str(folder / "nodes.csv"))
        database.sql(f"SELECT {source} AS src, {target} AS dst FROM range({edges})").to_csv(str(folder / "edges.csv"))


def main(_: list[str]) -> None:
    print(
        f"{machine.describe()}, --memory={MEMORY.value}\n\n| Edges | CSV, MB | Seconds | Peak resident, MiB |\n"
        + "| --- " * 4
        + "|"
    )
    for edges in map(int, EDGES.value):
        with tempfile.TemporaryDirectory(dir=WORK.value) as name:
            write_tables(folder := Path(name), edges)
            size, start = sum(file.stat().st_size for file in folder.iterdir()), time.perf_counter()
            options = ["--edges=edges.csv", "--nodes=nodes.csv", "--out=store", f"--memory={MEMORY.value}"]
            result, peak = machine.run_tfcurva("import", *options, cwd=folder)
            if result["num_edges"] != edges:
                raise SystemExit(f"{result['num_edges']} of {edges} edges were imported.")
            print(f"| {edges:,} | {size / 1e6:,.0f} | {time.perf_counter() - start:.0f} | {peak >> 20:,} |", flush=True)


if __name__ == "__main__":
    app.run(main)

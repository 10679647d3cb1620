"""From related tables to test predictions, beside kumo-engine: python benchmarks/related.py --data=DIR"""

import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import duckdb
import machine
import peers
from absl import app, flags
from default_runs import print_headings, print_row

DATA = flags.DEFINE_string("data", None, "Holds completejourney/ and labels/.", required=True)
SUGGESTED = flags.DEFINE_bool("suggested", False, "Also runs kumo-engine's own plan: 4 models of up to 8 epochs.")
JOB: dict[str, Any] = {"fanouts": [32, 12], "hidden": 64, "batch_size": 512, "epochs": 4}
# kumo-engine needs a table of all households, and its own names for the columns of the labels.
_INPUTS = {
    "tables/transactions": "SELECT * EXCLUDE (store_id, basket_id) FROM transactions",
    "tables/products": "SELECT * EXCLUDE (manufacturer_id) FROM products",
    "tables/households": "FROM (SELECT DISTINCT household_id FROM transactions) NATURAL LEFT JOIN demographics",
    "asked/ours": "FROM labels",
    "asked/kumo": """SELECT id AS ENTITY1, time AS "TIMESTAMP", label AS TARGET1,
        list_position(['train', 'valid', 'test'], split)::BIGINT - 1 AS SPLIT FROM labels""",
}


def write_inputs(data: Path, work: Path) -> None:
    database = duckdb.connect()
    for name in ("transactions", "products", "demographics"):
        database.read_parquet(str(data / f"completejourney/{name}.parquet")).create_view(name)
    database.read_parquet(str(data / "labels/completejourney-spend.parquet")).create_view("labels")
    for name, query in _INPUTS.items():
        (work / name).parent.mkdir(exist_ok=True)
        database.sql(query).write_parquet(str(work / f"{name}.parquet"))


def ours(work: Path, *options: str) -> dict[str, Any]:
    machine.run_tfcurva("import", f"--tables={work / 'tables'}", f"--out={work / 'store'}", "--overwrite")
    task = [f"--labels={work / 'asked/ours.parquet'}", "--vertex_type=households", "--horizon=28d"]
    return machine.run_tfcurva("train", work / "store", *task, *options)[0]


def kumo(work: Path, **sizes: Any) -> dict[str, Any]:
    shutil.rmtree(work / "scratch", ignore_errors=True)
    return peers.run("kumo", "kumo_shop", {**sizes, "work": str(work)}, peers.TUNED_MALLOC)


def main(_: list[str]) -> None:
    peers.python_of("kumo")  # Installing it is not timed.
    sizes = [f"--{name}={','.join(map(str, one)) if name == 'fanouts' else one}" for name, one in JOB.items()]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        write_inputs(Path(DATA.value), work)
        sides = {
            "kumo-engine, a model of that size": lambda: kumo(work, **JOB),
            "tfcurva, a model of that size": lambda: ours(work, "--model=temporal", "--nobaselines", *sizes),
            "tfcurva, its defaults": lambda: ours(work),
        }
        if SUGGESTED.value:
            sides["kumo-engine, its suggested plan"] = lambda: kumo(work)
        print(machine.describe())
        print_headings(["Side", "Seconds", "Test RMSE"])
        for name, run in sides.items():
            start, result = time.perf_counter(), run()
            print_row([name, f"{time.perf_counter() - start:.0f}", f"{result['test_rmse']:.1f}"])


if __name__ == "__main__":
    app.run(main)

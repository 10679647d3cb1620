"""From related tables to a forecast: python examples/formula1.py --tables=ergast-f1 --out=f1

The question is whether a driver will qualify among the first three within the next month. The tables are those of
the Ergast Formula 1 database (CC0), one CSV file for each.
"""

from pathlib import Path

import duckdb
from absl import app, flags

import tfcurva

TABLES = flags.DEFINE_string("tables", None, "The folder of tables.", required=True)
OUT = flags.DEFINE_string("out", None, "Receives the store, the labels, the model and its predictions.", required=True)
EPOCHS = flags.DEFINE_integer("epochs", None, "Passes over the training labels.")
# A label looks forward from the first of each month. The model looks only back from there.
LABELS = """
    SELECT driverId AS id, date_trunc('month', date) AS time, min(position) <= 3 AS label
    FROM read_csv($folder || '/qualifying.csv*', nullstr = '\\N')
    JOIN (SELECT raceId, date FROM read_csv($folder || '/races.csv*', null_padding = true)) USING (raceId)
    GROUP BY ALL ORDER BY ALL"""
FAVOURITES = """
    SELECT forename, surname, prediction[2] AS chance
    FROM read_parquet($predictions) JOIN read_csv($folder || '/drivers.csv*') ON id = driverId
    ORDER BY chance DESC LIMIT 3"""


def main(_: list[str]) -> None:
    out, folder = Path(OUT.value), {"folder": TABLES.value}
    store, labels, model, predictions = (out / name for name in ("store", "labels.csv", "model", "next.parquet"))
    tfcurva.import_graph(store, tables=TABLES.value)
    duckdb.sql(LABELS, params=folder).write_csv(str(labels))
    results = tfcurva.train(
        store, labels=labels, vertex_type="drivers", horizon="28d", model_dir=model, epochs=EPOCHS.value
    )

    rows = duckdb.read_csv(str(labels))
    active = rows.filter(f"time = '{rows.max('time').fetchall()[0][0]}'").fetchnumpy()["id"]
    tfcurva.predict(model, predictions, vertices=active)
    print(duckdb.sql(FAVOURITES, params={**folder, "predictions": str(predictions)}))
    print("test ROC AUC:", results["test_roc_auc"])


if __name__ == "__main__":
    app.run(main)

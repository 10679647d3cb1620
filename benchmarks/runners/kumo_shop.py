"""Trains kumo-engine on Complete Journey's tables and our file of labels, from the files to the test predictions."""

import json
import sys
from pathlib import Path

from kumo.engine import Edge, FileConnector, Graph, PredictiveQuery, Table, Trainer, TrainingTable, configure
from kumoapi.train import TrainingTableSpec

JOB = json.loads(sys.argv[1])
_LEARNING_RATE = 0.005
_QUERY = "PREDICT SUM(transactions.sales_value, 0, 28, days) FOR EACH households.household_id"


def main() -> None:
    work = Path(JOB["work"])
    configure(scratch_dir=str(work / "scratch"))
    files = FileConnector(root_dir=str(work / "tables"))
    tables = {
        "households": Table.from_source_table(files["households"], primary_key="household_id"),
        "products": Table.from_source_table(files["products"], primary_key="product_id"),
        "transactions": Table.from_source_table(files["transactions"], time_column="transaction_timestamp"),
    }
    edges = [Edge("transactions", "household_id", "households"), Edge("transactions", "product_id", "products")]
    graph = Graph(tables=tables, edges=edges)
    snapshot, query = graph.snapshot(), PredictiveQuery(graph, _QUERY)
    labels = TrainingTable.from_source_table(
        FileConnector(root_dir=str(work / "asked"))["kumo"],
        TrainingTableSpec(split_col="SPLIT"),
        pq=query,
        snapshot=snapshot,
    )
    plan = query.suggest_model_plan(snapshot)
    plan.training_job.disable_explain, plan.training_job.tune_metric, plan.optimization.loss = True, "rmse", ["mse"]
    if "hidden" in JOB:
        plan.training_job.num_experiments, plan.neighbor_sampling.num_neighbors = 1, [JOB["fanouts"]]
        plan.model_architecture.model[0].channels, plan.optimization.base_lr = [JOB["hidden"]], [_LEARNING_RATE]
        plan.optimization.max_epochs, plan.optimization.batch_size = JOB["epochs"], [JOB["batch_size"]]
    held_out = Trainer(plan).fit(labels, snapshot=snapshot).holdout_df()
    print(json.dumps({"test_rmse": float(((held_out["TARGET"] - held_out["TARGET_PRED"]) ** 2).mean() ** 0.5)}))


if __name__ == "__main__":  # Its workers import this file.
    main()

"""Our default model beside gradient boosting, on every labelled set: python benchmarks/accuracy.py --data=DIR"""

import statistics
import tempfile
from pathlib import Path

import boosting
import numpy as np
import pyarrow as pa
import pyarrow.parquet
from absl import app, flags
from default_runs import print_headings, print_row
from labelled_sets import SETS, import_set
from neighbor_aggregates import vertex_problem

import tfcurva

EDGE_AMOUNTS = "edge-amounts"
CHOSEN = flags.DEFINE_list("sets", [*SETS, EDGE_AMOUNTS], "The data sets to run.")
MODEL = flags.DEFINE_string("model", "auto", "The `--model` of `train`.")
SEEDS = flags.DEFINE_integer("seeds", 3, "Runs of each model.")
OURS = flags.DEFINE_bool("ours", True, "Whether to run `train`.")
BOOSTING = flags.DEFINE_bool("boosting", True, "Whether to run gradient boosting.")
_OUR_HEADINGS = ("Validation", "Test", "Range", "Kept")


def import_edge_amounts(out: Path, vertices: int = 6000, degree: int = 10) -> None:
    """Random edges and features. A vertex's label is the sign of the mean amount on its edges."""
    random = np.random.default_rng(0)
    sources, targets = random.integers(vertices, size=(2, vertices * degree))
    amounts = random.normal(0, 100, len(sources))
    labels = (np.bincount(sources, amounts, vertices) > 0).astype(np.int64)
    tables = {
        "edges": {"src": sources, "dst": targets, "amount": amounts},
        "nodes": {"id": np.arange(vertices), "x": random.normal(size=vertices), "label": labels},
    }
    files = {name: out.with_name(f"{name}.parquet") for name in tables}
    for name, columns in tables.items():
        pyarrow.parquet.write_table(pa.table(columns), files[name])
    tfcurva.import_graph(out, **files, split_by_key=True)


def our_cells(store: Path, score: str) -> list[str]:
    options = {"model": MODEL.value, "baselines": False, "progress": False}
    runs = [tfcurva.train(store, seed=seed, **options) for seed in range(SEEDS.value)]
    valid, test = ([run[f"{split}_{score}"] for run in runs] for split in ("valid", "test"))
    kept = ", ".join(str(run.get("chosen")) for run in runs if run.get("chosen"))
    return [
        f"{statistics.mean(valid):.3f}",
        f"{statistics.mean(test):.3f}",
        f"{min(test):.3f} to {max(test):.3f}",
        kept,
    ]


def row_of(name: str, store: Path) -> list[str]:
    score = SETS[name].score if name in SETS else "accuracy"
    ours = our_cells(store, score) if OURS.value else []
    peer = boosting.boosted_cells(vertex_problem(store), score, SEEDS.value) if BOOSTING.value else []
    return [name, score, *ours, *peer]


def main(_: list[str]) -> None:
    ours, peer = _OUR_HEADINGS if OURS.value else (), boosting.HEADINGS if BOOSTING.value else ()
    print_headings(["Graph", "Score", *ours, *peer])
    for name in CHOSEN.value:
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder, "store")
            if name == EDGE_AMOUNTS:
                import_edge_amounts(store)
            else:
                import_set(name, store)
            print_row(row_of(name, store))


if __name__ == "__main__":
    app.run(main)

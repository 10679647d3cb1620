"""The accuracy of `tfcurva train` with its defaults on Planetoid: python benchmarks/accuracy.py --root=DIR"""

import statistics
import tempfile

import machine
from absl import app, flags

import tfcurva

ROOT = flags.DEFINE_string("root", None, "The directory of Planetoid's ind.* files.", required=True)
SEEDS = flags.DEFINE_integer("seeds", 5, "Runs of each case.")
CASES = {"cora": ["mean", "meanpool", "maxpool", "gcn"], "citeseer": ["mean"], "pubmed": ["mean"]}


def main(_: list[str]) -> None:
    for dataset, aggregators in CASES.items():
        machine.require_planetoid(ROOT.value, dataset)
        with tempfile.TemporaryDirectory() as store:
            tfcurva.import_graph(store, dataset=dataset, root=ROOT.value)
            for aggregator in aggregators:
                runs = [tfcurva.train(store, aggregator=aggregator, seed=s, progress=False) for s in range(SEEDS.value)]
                valid, test = ([run[f"{split}_accuracy"] for run in runs] for split in ("valid", "test"))
                print(
                    f"{dataset:9}{aggregator:9}valid {statistics.mean(valid):.3f}  "
                    f"test {statistics.mean(test):.3f} ({min(test):.3f} to {max(test):.3f})",
                    flush=True,
                )


if __name__ == "__main__":
    app.run(main)

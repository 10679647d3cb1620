"""Training beside GraphBolt and PyG, in memory and from disk: python benchmarks/training.py --work=DIR

It makes the graphs, installs the peers, runs the cases in turn from a cold start, and prints a table and draws a plot.
"""

import json
from pathlib import Path

import machine
import training_report
from absl import app, flags
from epoch_runs import Stores, run
from training_cases import CASES, HEADLINE

WORK = flags.DEFINE_string("work", None, "Keeps the graphs and the results. It needs about 50 GB.", required=True)
CHOSEN = flags.DEFINE_list("cases", HEADLINE, f"Earlier results of the others are kept. There are: {', '.join(CASES)}.")
ROUNDS = flags.DEFINE_integer("rounds", 3, "How often each case runs.")
VERTICES = flags.DEFINE_integer("vertices", 10_000_000, "The size of the graph.")


def main(_: list[str]) -> None:
    folder = Path(WORK.value)
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "results.json"
    results = json.loads(file.read_text()) if file.exists() else {"cases": {}, "preparation": {}}
    results.setdefault("device", machine.device_rates(folder))
    stores = Stores(folder, results["preparation"], {"vertices": VERTICES.value, "dim": 128})
    results |= {"machine": machine.describe(), "store_bytes": stores.size}
    results["cases"] |= {name: [] for name in CHOSEN.value}
    for name in CHOSEN.value * ROUNDS.value:
        results["cases"][name].append(run(CASES[name], stores))
        file.write_text(json.dumps(results, indent=1))
    print(training_report.text(results))
    training_report.plot(results, folder / "training.png")


if __name__ == "__main__":
    app.run(main)

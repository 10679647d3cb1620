"""The scatter family beside TensorFlow's own ops and torch_scatter: python benchmarks/scatter.py --ddi=FILE"""

import json
import math
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import machine
import numpy as np
import peers
from absl import app, flags
from runners.store_arrays import map_store

import tfcurva

DDI = flags.DEFINE_string("ddi", None, "raw/edge.csv.gz of OGB's ogbl-ddi, the real graph.", required=True)
WIDTHS = flags.DEFINE_list("widths", ["1", "8", "32", "512"], "Floats in a row.")
ROUNDS = flags.DEFINE_integer("rounds", 2, "The sides run in turn this often, and each keeps its best round.")
OUTPUT = flags.DEFINE_string("output", None, "A JSON file for every time measured.")
SIDES = {
    "tfcurva": (None, "scatter_tensorflow"),
    "tensorflow": (None, "scatter_tensorflow"),
    "torch_scatter": ("pyg", "scatter_torch"),
}
# The same on every side. Tensors above 1 GiB are mapped afresh, or torch would run out of memory, so they get huge
# pages. oneDNN changes none of these ops, only TensorFlow's allocator.
VARIABLES = {
    **peers.TUNED_MALLOC,
    "MALLOC_ARENA_MAX": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "TF_ENABLE_ONEDNN_OPTS": "0",
}


def graphs(folder: str) -> Iterator[tuple[str, np.ndarray]]:
    yield "ddi", np.loadtxt(DDI.value, np.int64, delimiter=",").T
    tfcurva.generate(Path(folder, "skewed"), vertices=100_000, degree=10, dim=1)
    arrays = map_store(f"{folder}/skewed")
    yield (
        "skewed",
        np.stack([np.repeat(np.arange(100_000), np.diff(arrays["offsets"]).astype(int)), arrays["neighbors"]]),
    )


def measure() -> dict[str, dict[str, float]]:
    """Seconds, by `graph/op/width/backward` and then by side."""
    seconds: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for graph, edges in graphs(folder):
            np.save(f"{folder}/edges.npy", edges)
            job = {
                "edges": f"{folder}/edges.npy",
                "vertices": int(edges.max()) + 1,
                "widths": list(map(int, WIDTHS.value)),
            }
            rounds = [
                {side: peers.run(*where, {**job, "side": side}, VARIABLES) for side, where in SIDES.items()}
                for _ in range(ROUNDS.value)
            ]
            results = rounds[0]
            for case, ours in results["tfcurva"].items():
                if not math.isclose(
                    ours["sample"], results["torch_scatter"][case]["sample"], rel_tol=0.02, abs_tol=1e-6
                ):
                    raise SystemExit(f"{graph}/{case}: tfcurva and torch_scatter computed different results.")
                seconds[f"{graph}/{case}"] = {side: min(one[side][case]["seconds"] for one in rounds) for side in SIDES}
    return seconds


def main(_: list[str]) -> None:
    seconds = measure()
    if OUTPUT.value:
        Path(OUTPUT.value).write_text(json.dumps(seconds, indent=1))
    ratios = {
        tuple(case.split("/")): min(times["tensorflow"], times["torch_scatter"]) / times["tfcurva"]
        for case, times in seconds.items()
    }

    def cell(*wanted: str) -> str:
        over_graphs = [ratio for case, ratio in ratios.items() if case[1:] == wanted]
        return f"{statistics.geometric_mean(over_graphs):.1f}" if over_graphs else "-"

    print(f"{machine.describe()}. The faster peer's time over ours, as forward / forward and backward.\n")
    print(
        "| Op | "
        + " | ".join(f"Width {width}" for width in WIDTHS.value)
        + " |\n"
        + "| --- " * (len(WIDTHS.value) + 1)
        + "|"
    )
    for op in dict.fromkeys(case[1] for case in ratios):
        cells = [" / ".join(cell(op, width, backward) for backward in ("False", "True")) for width in WIDTHS.value]
        print(f"| `{op}` | {' | '.join(cells)} |")
    print(f"\nGeometric mean of {len(ratios)} cases: {statistics.geometric_mean(ratios.values()):.2f}. The lowest:")
    for case in sorted(ratios, key=lambda case: ratios[case])[:8]:
        print(f"  {ratios[case]:.2f}  {'/'.join(case)}")


if __name__ == "__main__":
    app.run(main)

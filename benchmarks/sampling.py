"""Neighbour sampling and walks in memory, beside PyG and DGL: python benchmarks/sampling.py"""

import statistics
import tempfile

import machine
import peers
from absl import app, flags

import tfcurva

VERTICES = flags.DEFINE_integer("vertices", 2_000_000, "Each has 15 edges on average.")
ROUNDS = flags.DEFINE_integer("rounds", 3, "Each side runs in turn, 30 calls a case.")
SIDES = {"ours": None, "pyg": "pyg", "dgl": "dgl"}


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as store:
        tfcurva.generate(store, vertices=VERTICES.value, dim=1)
        job = {"store": store, "vertices": VERTICES.value, "calls": 30}
        rounds = [
            {
                side: peers.run(where, f"sampling_{side}", job, where and peers.TUNED_MALLOC)
                for side, where in SIDES.items()
            }
            for _ in range(ROUNDS.value)
        ]
    print(
        f"{machine.describe()}. Milliseconds a call.\n\n| Case | tfcurva | PyG | DGL | Ratio |\n" + "| --- " * 5 + "|"
    )
    for case in rounds[0]["ours"]:
        times = {
            side: statistics.median(one[side][case] for one in rounds) for side in SIDES if case in rounds[0][side]
        }
        cells = [f"{1000 * times[side]:.1f}" if side in times else "-" for side in SIDES]
        ours = times.pop("ours")
        print(f"| {case} | {' | '.join(cells)} | {min(times.values()) / ours:.2f} |")


if __name__ == "__main__":
    app.run(main)

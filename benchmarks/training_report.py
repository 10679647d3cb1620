"""The tables and the plot of benchmarks/training.py."""

import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from training_cases import CASES, Case

Rounds = list[dict[str, Any]]
_STAGES = ("sampling_cpu_seconds", "dealing_cpu_seconds", "assembly_cpu_seconds", "cpu_seconds", "window_seconds")
_HEADS = (
    *("Case", "Epoch, s (range)", "GraphBolt in RAM over it", "First epoch, s", "Preparation, s", "To 0.94, s"),
    *("Test accuracy (steps)", "Peak, MiB", "Stores read + written", "Rounds"),
)
_STAGE_HEADS = ("Case", "Sampling", "Dealing", "Assembly", "All, with the model", "Windows' wall time", "Cache hits")


def text(results: dict[str, Any]) -> str:
    device, cases = results["device"], {name: results["cases"][name] for name in CASES if results["cases"].get(name)}
    return "\n".join(
        [
            f"{results['machine']}. fio: {device['mixed_bytes'] / 1e9:.2f} GB/s mixed sequential, "
            f"{device['random_reads']:,.0f} random reads/s.",
            "Preparation: " + ", ".join(f"{name} {seconds:.1f} s" for name, seconds in results["preparation"].items()),
            "",
            *_table(_HEADS, (_cells(name, cases, results["store_bytes"]) for name in cases)),
            "",
            *_table(_STAGE_HEADS, (_stage_cells(name, cases[name]) for name in cases if not CASES[name].peer)),
        ]
    )


def plot(results: dict[str, Any], path: Path) -> None:
    """Of the cases that have the standard fanouts and model, and no validation."""
    seconds = {
        name: _later(rounds, "seconds")
        for name, rounds in results["cases"].items()
        if rounds and CASES[name].against == Case.against and not CASES[name].job.get("validate")
    }
    if not seconds:
        return
    names = sorted(seconds, key=lambda name: -statistics.median(seconds[name]))
    medians = [statistics.median(seconds[name]) for name in names]
    ranges = [(mid - min(seconds[name]), max(seconds[name]) - mid) for name, mid in zip(names, medians, strict=True)]
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    colours = ["tab:gray" if CASES[name].peer else "tab:blue" for name in names]
    bars = axes.barh(names, medians, xerr=list(zip(*ranges, strict=True)), color=colours, log=True)
    axes.bar_label(bars, fmt=" %.1f")
    axes.set_xlabel("Seconds of an epoch, median and range (log scale)")
    axes.set_xlim(left=1, right=3 * max(medians))
    figure.savefig(path, dpi=100)


def _cells(name: str, cases: dict[str, Rounds], store_bytes: int) -> list[str]:
    rounds, peer = cases[name], cases.get(CASES[name].against)
    seconds = _later(rounds, "seconds")
    median, preparation = statistics.median(seconds), rounds[0]["preparation"]
    to_goal = statistics.median(run["seconds_to_goal"] or float("inf") for run in rounds)
    moved = (statistics.median(_later(rounds, key)) / store_bytes for key in ("read_bytes", "written_bytes"))
    return [
        name,
        f"{median:.1f} ({min(seconds):.1f} to {max(seconds):.1f})",
        f"{statistics.median(_later(peer, 'seconds')) / median:.2f}" if peer else "",
        f"{statistics.median(run['first']['seconds'] for run in rounds):.1f}",
        f"{preparation:.0f}",
        f"{preparation + to_goal:.0f}" if to_goal < float("inf") else "not reached",
        f"{statistics.median(run['test_accuracy'] for run in rounds):.3f} ({rounds[0]['steps']})",
        f"{max(run['peak_bytes'] for run in rounds) / 2**20:,.0f}",
        " + ".join(f"{stores:.2f}" for stores in moved),
        str(len(rounds)),
    ]


def _stage_cells(name: str, rounds: Rounds) -> list[str]:
    hits = sum(_later(rounds, "feature_rows_cached")) / sum(_later(rounds, "feature_rows"))
    return [name, *(f"{statistics.median(_later(rounds, key)):.1f}" for key in _STAGES), f"{hits:.0%}"]


def _later(rounds: Rounds, key: str) -> list[float]:
    """For each round, the mean over its later epochs."""
    return [statistics.mean(epoch[key] for epoch in run["later"]) for run in rounds]


def _table(heads: tuple[str, ...], rows: Iterable[list[str]]) -> list[str]:
    return [f"| {' | '.join(cells)} |" for cells in (heads, ["---"] * len(heads), *rows)]

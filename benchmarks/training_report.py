"""The table and the plot of benchmarks/training.py."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

# The cases that do the same work, and so belong in one plot.
_COMPARABLE = ("in memory", "sweep", "sweep float16", "direct")


def table(results: dict[str, Any]) -> str:
    device = results["device"]
    lines = [
        f"{results['machine']}. fio: {device['mixed_bytes'] / 1e9:.2f} GB/s mixed sequential, "
        f"{device['random_reads']:,.0f} random reads/s.",
        "Preparation: " + ", ".join(f"{name} {seconds:.0f} s" for name, seconds in results["preparation"].items()),
        "",
        "| Case | First epoch, s | Later epochs, s | Stores moved, first / later | Cache hits | `memory`, MiB "
        "| Peak resident, MiB |",
        "| --- " * 7 + "|",
    ]
    for name, case in results["cases"].items():
        first, later = case.get("first"), case["later"]
        last = later or first
        cells = [
            name,
            *(f"{epoch['seconds']:.1f}" if epoch else "" for epoch in (first, later)),
            " / ".join(f"{epoch['bytes'] / case['store_bytes']:.2f}" if epoch else "-" for epoch in (first, later)),
            f"{last['feature_rows_cached'] / last['feature_rows']:.0%}" if first else "",
            f"{case['memory'] / 2**20:,.0f}" if first else "",
            f"{case['peak_bytes'] / 2**20:,.0f}",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def plot(results: dict[str, Any], path: Path) -> None:
    seconds = {
        f"tfcurva {name}" if "first" in case else name: case["later"]["seconds"]
        for name, case in results["cases"].items()
        if name in _COMPARABLE or "first" not in case
    }
    names = sorted(seconds, key=lambda name: -seconds[name])
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    colours = ["tab:blue" if name.startswith("tfcurva") else "tab:gray" for name in names]
    axes.bar_label(axes.barh(names, [seconds[name] for name in names], color=colours, log=True), fmt=" %.0f")
    axes.set_xlabel("Seconds an epoch (log scale)")
    axes.margins(x=0.1)
    figure.savefig(path, dpi=110)

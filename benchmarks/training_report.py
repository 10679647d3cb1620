"""The table and the plot of benchmarks/training.py."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

# The cases that do the same work, and so belong in one plot.
_COMPARABLE = (
    "in memory",
    "sweep",
    "sweep float16",
    "direct",
    "GraphBolt in memory",
    "PyG in memory",
    "GraphBolt mapped",
    "PyG mapped",
)


def table(results: dict[str, Any]) -> str:
    device = results["device"]
    lines = [
        f"{results['machine']}. fio: {device['mixed_bytes'] / 1e9:.2f} GB/s mixed sequential, "
        f"{device['random_reads']:,.0f} random reads/s.",
        "Preparation: " + ", ".join(f"{name} {seconds:.0f} s" for name, seconds in results["preparation"].items()),
        "",
        "| Case | First epoch, s | Later epochs, s | Batches timed | Stores moved, first / later | Cache hits "
        "| `memory`, MiB | Peak resident, MiB |",
        "| --- " * 8 + "|",
    ]
    for name, case in results["cases"].items():
        first, later = case.get("first"), case["later"]
        last = later or first
        cells = [
            name,
            *(f"{epoch['seconds']:.1f}" if epoch else "" for epoch in (first, later)),
            _batches_timed(case),
            " / ".join(f"{epoch['bytes'] / case['store_bytes']:.2f}" if epoch else "-" for epoch in (first, later)),
            f"{last['feature_rows_cached'] / last['feature_rows']:.0%}" if _is_ours(case) else "",
            f"{case['memory'] / 2**20:,.0f}" if _is_ours(case) else "",
            f"{case['peak_bytes'] / 2**20:,.0f}",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def plot(results: dict[str, Any], path: Path) -> None:
    seconds = {
        f"tfcurva {name}" if _is_ours(case) else name: case["later"]["seconds"]
        for name, case in results["cases"].items()
        if name in _COMPARABLE
    }
    names = sorted(seconds, key=lambda name: -seconds[name])
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    colours = ["tab:blue" if name.startswith("tfcurva") else "tab:gray" for name in names]
    axes.bar_label(axes.barh(names, [seconds[name] for name in names], color=colours, log=True), fmt=" %.0f")
    axes.set_xlabel("Seconds of a later epoch (log scale)")
    axes.margins(x=0.1)
    figure.savefig(path, dpi=110)


def _is_ours(case: dict[str, Any]) -> bool:
    return "memory" in case


def _batches_timed(case: dict[str, Any]) -> str:
    if "timed_steps" not in case:  # A result that an earlier version kept.
        return ""
    if case["timed_steps"] == case["epoch_steps"]:
        return "all"
    return f"{case['timed_steps']}, scaled to {case['epoch_steps']}"

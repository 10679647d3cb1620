"""Trains on each data set with the defaults and several seeds, and prints a table of the test scores."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tfcurva

# Imports the named set into a store. Returns what `train` is to be told, and the score to show.
Preparation = Callable[[str, Path], tuple[dict[str, Any], str]]
HEADINGS = ("Test", "Range", "Baselines", "Seconds a run")


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_headings(headings: Sequence[str]) -> None:
    print_row(headings)
    print_row(["---"] * len(headings))


def trained_cells(store: Path, options: dict[str, Any], score: str, seeds: int) -> list[str]:
    start = time.perf_counter()
    runs = [tfcurva.train(store, seed=seed, progress=False, **options) for seed in range(seeds)]
    seconds = (time.perf_counter() - start) / seeds
    scores = [run[f"test_{score}"] for run in runs]
    rivals = {key: entry.get(f"test_{score}") for key, entry in runs[0]["baselines"].items()}
    baselines = ", ".join(f"{key} {value:.3f}" for key, value in rivals.items() if value is not None)
    return [f"{statistics.mean(scores):.3f}", f"{min(scores):.3f} to {max(scores):.3f}", baselines, f"{seconds:.0f}"]


def print_scores(heading: str, names: Sequence[str], prepare: Preparation, seeds: int) -> None:
    print_headings([heading, "Score", *HEADINGS])
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder, "store")
            options, score = prepare(name, store)
            print_row([name, score, *trained_cells(store, options, score, seeds)])

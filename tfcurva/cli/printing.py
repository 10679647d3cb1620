"""A command's result as lines for a terminal. `--json` has all of it."""

from collections.abc import Iterator, Sequence
from typing import Any

from tfcurva.store.memory import format_bytes
from tfcurva.store.summary import SUMMARISED, brief_lines, rounding_lines, schema_lines, summary_lines

Result = dict[str, Any]
_MOST_SHOWN, _MOST_IMPORTANT = 8, 15


def plain(result: Result, apart: Sequence[str] = ()) -> Iterator[str]:
    """Notices are left out, since they were shown as they came."""
    shown = {key: value for key, value in result.items() if key not in ("rounding", "schema", "notices", *apart)}
    yield from (_show_entry(key, value) for key, value in shown.items() if value not in (None, {}, []))
    yield from schema_lines(result.get("schema", {}))
    yield from rounding_lines(result.get("rounding", {}))


def store_in_full(info: Result) -> Iterator[str]:
    yield from plain(info, SUMMARISED)
    yield from summary_lines(info)
    yield from (f"notice: {text}" for text in info["notices"])


def store_in_brief(info: Result) -> Iterator[str]:
    if "column_details" not in info:  # Only a schema was drafted.
        yield from plain(info)
        return
    yield from brief_lines(info)
    yield from rounding_lines(info.get("rounding", {}))
    yield (
        f"The store has {info['num_vertices']:,} vertices and {info['num_edges']:,} edges, in "
        f"{format_bytes(info['bytes'])}. `tfcurva info` shows each column."
    )


def training(result: Result) -> Iterator[str]:
    """The scores and the verdict have been shown."""
    scores = {key: value for key, value in result.items() if key.startswith("test_")}
    scores = scores or {key: value for key, value in result.items() if key.startswith("valid_")}
    main = next((key for key in scores if key.endswith(("accuracy", "rmse", "mrr")) and "sampled" not in key), None)
    main = next((key for key in scores if key.endswith("roc_auc") and "accuracy" in str(main)), main)
    score = f", with {main} {_show(scores[main])}" if main and scores[main] is not None else ""
    yield f"The model is {result['chosen']}{score}." if "chosen" in result else "\n".join(plain(result))


def label_balance(result: Result) -> Iterator[str]:
    yield result["question"]
    yield from (f"{time}: {_show(counts)}" for time, counts in result["balance"].items())
    yield from plain(result, ("question", "balance"))


def importance(result: Result) -> Iterator[str]:
    rows = [(one["table"], one["column"], _show(one["value"])) for one in result["importance"][:_MOST_IMPORTANT]]
    rows = [("table", "column", "importance"), *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    yield from plain(result, ("importance",))


def _show_entry(key: str, value: Any) -> str:
    rows = value.values() if isinstance(value, dict) else ()
    if not rows or not all(isinstance(row, dict) and row.keys() == {"before", "after"} for row in rows):
        return f"{key}: {_show(value)}"
    table = [(f"{key}:", "before", "after"), *((f"  {name}", *map(_show, row.values())) for name, row in value.items())]
    return "\n".join("{:16}{:>14}{:>14}".format(*row) for row in table)


def _show(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_show(entry)}" for key, entry in value.items() if entry is not None) or "none"
    if isinstance(value, list):
        shown = ", ".join(map(_show, value[:_MOST_SHOWN]))
        return f"{shown}, ... ({len(value)} in all)" if len(value) > _MOST_SHOWN else shown
    if isinstance(value, float):
        return f"{value:.4g}"
    return "none" if value is None else f"{value:,}" if type(value) is int else str(value)

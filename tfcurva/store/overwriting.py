"""Which files of a directory a new store may replace."""

import json
import re
from pathlib import Path

from tfcurva.errors import InputError
from tfcurva.store.manifest import MANIFEST_NAME, is_store

_WRITERS_NAME = re.compile(r"(vertices|edges)\d+\.\w+\.bin")


def files_to_replace(out: Path, names: set[str], *, overwrite: bool) -> set[str]:
    """Of the `names` in `out`, those of the store there. Raises if there is none, or if it is to stay."""
    if not is_store(out):
        raise InputError(f"{out} exists and is not a tfcurva store, so it is never overwritten. Choose another --out.")
    if not overwrite:
        raise InputError(f"{out} already holds a store. Pass --overwrite to replace it.")
    try:
        owned = set(json.loads((out / MANIFEST_NAME).read_bytes())["files"])
    except (ValueError, LookupError, TypeError):  # Overwriting is how a damaged store is mended.
        owned = set(filter(_WRITERS_NAME.fullmatch, names))
    return names & {MANIFEST_NAME, *owned}

"""Drafts the schema file that settles an import's doubts."""

import itertools
import json
import shlex
from pathlib import Path

from tfcurva.prepare.doubts import Doubt
from tfcurva.prepare.related.schema import TableSchema, schema_text


def draft_settling(schema: dict[str, TableSchema], doubts: list[Doubt], store: Path) -> str:
    """Writes it beside the store, never over another file, and returns what to tell the user."""
    lines = []
    for doubt in (one for one in doubts if one.entries):
        schema[str(doubt.table)].add(doubt.entries)
        lines += [
            f"  [{doubt.table}] {name} = {json.dumps(value, ensure_ascii=False)}"
            for name, value in doubt.entries.items()
        ]
    text, store = schema_text(schema).encode(), store.absolute()
    paths = (
        store.with_name(f"{store.name}.schema{number if number > 1 else ''}.toml") for number in itertools.count(1)
    )
    path = next(path for path in paths if not path.exists() or (path.is_file() and path.read_bytes() == text))
    try:
        path.write_bytes(text)
    except OSError:
        return "\n".join(["These entries of a schema file would settle it:", *dict.fromkeys(lines)])
    rest = "" if all(doubt.entries for doubt in doubts) else ", mend the rest in the files"
    advice = f"Check that those are right{rest}, and import again with --schema={shlex.quote(str(path))}"
    return "\n".join(["A schema has been drafted, which assumes:", *dict.fromkeys(lines), advice])

"""Writes the end of reference/api.md from the docstrings of the public names: python docs/make_reference.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tfcurva

PAGE = Path(__file__).parent / "reference" / "api.md"
_FUNCTION = re.compile(r"<function (\S+) at \w+>")  # A default whose address changes from run to run.
_SHORT_NAMES = ("cluster", "export")
_HEADING = "## Each name\n"  # What comes before it is written by hand.


def reference() -> str:
    named = {name: getattr(tfcurva, name) for name in tfcurva.__all__ if name != "ops"}
    named |= {f"ops.{name}": getattr(tfcurva.ops, name) for name in tfcurva.ops.__all__}
    sections = (_section(name, named[name]) for name in sorted(named, key=str.lower))
    return "\n".join([PAGE.read_text().partition(_HEADING)[0] + _HEADING, *sections])


def _section(name: str, value: Any) -> str:
    if name in _SHORT_NAMES:
        return f"### `{name}`\n\nThis is `{value.__name__}`.\n"
    if not value.__module__.startswith("tfcurva"):
        return f"### `{name}`\n\nThis is Keras's own `{value.__name__}`.\n"
    entries = [_entry(name, value), *(_methods(name, value) if inspect.isclass(value) else ())]
    return f"### `{name}`\n\n```text\n" + "\n\n".join(entries) + "\n```\n"


def _methods(name: str, owner: type) -> Iterator[str]:
    for method, value in vars(owner).items():
        if not method.startswith("_") and inspect.isfunction(value) and value.__doc__:
            yield _entry(f"{name}.{method}", value)


def _entry(name: str, value: Any) -> str:
    lines = inspect.cleandoc(value.__doc__ or "").splitlines()
    return "\n".join([name + _arguments(value), *(f"    {line}".rstrip() for line in lines)])


def _arguments(value: Any) -> str:
    """Without annotations, whose spelling differs from one Python to the next."""
    if inspect.isclass(value):
        if issubclass(value, (Exception, tfcurva.Graph)):  # Programs only receive these.
            return ""
        value = value.__new__ if issubclass(value, tuple) else value.__init__
    given = list(inspect.signature(value).parameters.values())
    plain = [one.replace(annotation=one.empty) for one in given if one.name not in ("self", "_cls")]
    return _FUNCTION.sub(r"\1", str(inspect.Signature(plain)))


if __name__ == "__main__":
    PAGE.write_text(reference())

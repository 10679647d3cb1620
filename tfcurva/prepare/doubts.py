"""`Doubts`: what an import cannot settle by itself, gathered so that one refusal lists it all."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tfcurva.errors import InputError

_MOST_LISTED = 50


@dataclass(frozen=True)
class Doubt:
    """`entries` settle it, in that `table` of a schema file. Without any, only a change to the file does."""

    text: str
    table: str | None
    entries: dict[str, Any]


class DoubtsError(InputError):
    def __init__(self, doubts: list[Doubt]) -> None:
        texts = [doubt.text for doubt in doubts]
        lines = [f"{number}. {text}" for number, text in enumerate(texts[:_MOST_LISTED], 1)]
        lines += [f"And {len(texts) - len(lines)} more."] * (len(texts) > len(lines))
        super().__init__(texts[0] if len(texts) == 1 else "\n".join([f"{len(texts)} things need settling:", *lines]))
        self.doubts = doubts

    def __reduce__(self) -> tuple:
        return type(self), (self.doubts,)


class Doubts:
    """It is true once it has one. Outside `gathered`, an error is raised as it comes."""

    def __init__(self) -> None:
        self._open: list[Doubt] | None = None

    def __bool__(self) -> bool:
        return bool(self._open)

    @contextlib.contextmanager
    def gathered(self) -> Iterator[None]:
        """Raises at the end of the block, with all its doubts and the error that ended it, if any."""
        self._open = []
        try:
            with self.noting():
                yield
            self.refuse()
        finally:
            self._open = None

    @contextlib.contextmanager
    def noting(self, table: str | None = None, **entries: Any) -> Iterator[None]:
        """An `InputError` ends the block, and the import goes on after it, to look for more."""
        try:
            yield
        except InputError as error:
            if self._open is None or isinstance(error, DoubtsError):
                raise
            if all(str(error) != doubt.text for doubt in self._open):  # A related table is staged twice.
                self._open.append(Doubt(str(error), table, entries if table else {}))

    def refuse(self) -> None:
        if self._open:
            raise DoubtsError(self._open)

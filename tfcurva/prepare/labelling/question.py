"""`Question`: what a file of labels asks, which the file itself remembers."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from tfcurva.options import pick
from tfcurva.store.times import span_in_words

METADATA_KEY = "tfcurva.question"


@dataclass(frozen=True)
class Question:
    """Its fields are the options of `labels`, with spans in microseconds. `task` is the kind of its labels."""

    vertex_type: str
    events: str
    via: str
    label: str
    horizon: int
    active: int | None = None
    task: str | None = None

    @staticmethod
    def of_file(path: Path) -> "Question | None":
        """None for a file that `labels` did not write."""
        try:
            with path.open("rb") as stream:
                metadata = pyarrow.parquet.read_metadata(stream).metadata or {}
            return pick(Question, json.loads(metadata[METADATA_KEY.encode()]))
        except (pa.ArrowException, OSError, KeyError):
            return None

    def to_config(self) -> dict:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        active = f" with any {self.events} in the last {span_in_words(self.active)}" if self.active else ""
        return (
            f"For each id of {self.vertex_type}{active}: {self.label}, over its {self.events} in the next "
            f"{span_in_words(self.horizon)}."
        )

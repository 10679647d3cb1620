"""`Summaries`: which figures a model takes, by the names of relations and columns, so that any store can give them."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tfcurva.store.manifest import RawColumn

# What a figure is of. The last are the training labels: of vertices, or of the edges that leave one, or that arrive.
EDGES, EDGE_COLUMN, FAR_COLUMN, WEIGHT, FAR_ID = "edges", "edge column", "far column", "weight", "far id"
LABELS, ARRIVING_LABELS = "labels", "arriving labels"
# A window is a greatest age in microseconds, or one of these.
WHOLE_PAST, LATEST_TIME = 0, -1


class Summary(NamedTuple):
    """One number for each seed. Over several hops, it is the mean of the last hop's figure.

    Attributes:
        end: Of a pair, 0 for the source and 1 for the target.
        path: The relation of each hop. It is empty for the seed's own labels.
        figure: As core/summaries/steps.h names them. A share is the `mean` of a `value`.
        owner: The vertex type or relation that has the column.
        place: In a vector.
        value: A category as it is stored, a class, or a far end's key.
    """

    end: int
    path: tuple[str, ...]
    figure: str
    of: str = EDGES
    owner: str = ""
    column: str = ""
    place: int = 0
    value: int | str | None = None
    window: int = WHOLE_PAST

    @property
    def is_of_labels(self) -> bool:
        return self.of in (LABELS, ARRIVING_LABELS)


@dataclass(frozen=True)
class Summaries:
    """A list of figures.

    Attributes:
        columns: By owner and name, those that the figures are of, as the first store kept them.
        horizon: A label counts from so long after its time. It is None where labels have no times.
        hidden_relations: Those in which a labelled pair without times must not see its own edge.
    """

    figures: list[Summary]
    columns: dict[str, dict[str, RawColumn]]
    horizon: int | None = None
    hidden_relations: list[str] = dataclasses.field(default_factory=list)

    def __len__(self) -> int:
        return len(self.figures)

    @staticmethod
    def from_config(config: Mapping[str, Any]) -> "Summaries":
        figures = [Summary(end, tuple(path), *rest) for end, path, *rest in config["figures"]]
        columns = {
            owner: {name: RawColumn(**column) for name, column in own.items()}
            for owner, own in config["columns"].items()
        }
        return Summaries(**{**config, "figures": figures, "columns": columns})

    def to_config(self) -> dict[str, Any]:
        figures = [[one.end, list(one.path), *one[2:]] for one in self.figures]
        return {**dataclasses.asdict(dataclasses.replace(self, figures=[])), "figures": figures}

    @property
    def takes_labels(self) -> bool:
        return any(one.is_of_labels for one in self.figures)

    def only(self, places: Sequence[int]) -> "Summaries":
        return dataclasses.replace(self, figures=[self.figures[place] for place in places])

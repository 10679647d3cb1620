"""`Kept`: the model that a finished run answers with. It is its network, calibrated, or a blend that `valid` chose."""

import dataclasses
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfcurva.batching.summaries.known_labels import LABELS_FILE
from tfcurva.errors import InputError
from tfcurva.models.architecture import Architecture
from tfcurva.store.directory import atomic_file

if TYPE_CHECKING:
    from tfcurva.inference.list_ranker import ListRanker
    from tfcurva.models.job_model import JobModel

ADDED_FILE = "kept_weights.npz"


@dataclass(frozen=True)
class Kept:
    """The checkpoints hold the network alone, and `ADDED_FILE` the weights of what is added to it.

    Attributes:
        network_range: The network's `output_scale` and `output_shift`, or None if it is left out.
        added: The architecture of the other models, if there are any.
        list_ranker: The config of what orders the lists of a model of links, unless its rows alone do.
    """

    network_range: list[Any] | None
    added: dict[str, Any] | None = None
    list_ranker: dict[str, Any] | None = None

    def read_added(self, folder: Path) -> "JobModel | None":
        from tfcurva.models.blend import new_model

        if self.added is None:
            return None
        model = new_model(Architecture(**self.added))
        _read_weights(folder, model)
        return model

    def read_list_ranker(self, folder: Path) -> "ListRanker | None":
        from tfcurva.inference.list_ranker import ListRanker

        ranker = None if self.list_ranker is None else ListRanker(**self.list_ranker)
        if ranker and ranker.head is not None:
            _read_weights(folder, ranker.head)
        return ranker

    def model(self, network: "JobModel", added: "JobModel | None") -> "JobModel":
        """It changes the network's range, so an earlier trace of that no longer holds."""
        from tfcurva.models.blend import blended

        if self.network_range is None:
            assert added is not None
            return added
        scale, shift = self.network_range
        network.architecture = dataclasses.replace(network.architecture, output_scale=scale, output_shift=shift)
        return blended(network, *filter(None, [added]))


def _read_weights(folder: Path, model: Any) -> None:
    try:
        with np.load(folder / ADDED_FILE) as saved:
            model.set_weights(list(saved.values()))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        raise InputError(
            f"{folder / ADDED_FILE} is missing or damaged, and is part of the model. Put it back."
        ) from None


def write_added(folder: Path, added: Any) -> None:
    with atomic_file(folder / ADDED_FILE) as partial, partial.open("wb") as stream:
        np.savez(stream, *added.get_weights())


def write_known_labels(folder: Path, model: "JobModel") -> None:
    if model.known_labels is not None:
        with atomic_file(folder / LABELS_FILE) as partial:
            model.known_labels.write(partial)

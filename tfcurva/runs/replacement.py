"""`train --overwrite`: a run trains in a folder inside `model_dir`, and takes the old one's place once it is whole.

`Run.find` sends readers to whichever of the two is whole, so a kill at any moment leaves them one model.
"""

import contextlib
import filecmp
import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfcurva.batching.summaries.known_labels import LABELS_FILE
from tfcurva.evaluation.report import REPORT_FILE
from tfcurva.migrations import TRAINED_KEYS_FILE
from tfcurva.runs.kept import ADDED_FILE
from tfcurva.runs.learned_rows import KEYS_PATTERN
from tfcurva.runs.record import NEXT_FOLDER, RUN_FILE, WHOLE_MARK
from tfcurva.runs.trained_on import TRAINED_FILE
from tfcurva.store.directory import atomic_file, write_json
from tfcurva.store.syncing import sync
from tfcurva.training.checkpoints import POINTER_FILE, Checkpoint, is_checkpoint_file, latest_checkpoint, share_file
from tfcurva.training.cluster import Cluster
from tfcurva.training.curves import CURVES_FILE
from tfcurva.training.loading import MODEL_FILE
from tfcurva.training.session import Session

SCORES_FILE = "results.json"
_REQUEST_FILE, _SPENT_FOLDER = "request.json", ".spent-run"
_NEVER_ABSENT = (MODEL_FILE, REPORT_FILE, CURVES_FILE, POINTER_FILE, RUN_FILE)  # In the order of their replacing.
_KEYS_FILE = re.compile(re.escape(KEYS_PATTERN).replace(r"\*", r"\d+"))


@contextlib.contextmanager
def training_session(cluster: Cluster, model_dir: Path | None, overwriting: dict[str, Any] | None) -> Iterator[Session]:
    """The session that a run is to train in. `overwriting` is all that was asked for, if it is to replace another."""
    with Session(cluster, model_dir) as outer:
        if model_dir is None or not cluster.any(cluster.is_chief and _prepare(model_dir, overwriting))[0]:
            yield outer
            return
        try:
            with Session(cluster, model_dir / NEXT_FOLDER) as session:
                yield session
        except BaseException:
            if cluster.is_chief and not _can_go_on(model_dir):
                _remove_next(model_dir)
            raise
        if cluster.is_chief:
            _replace(model_dir)
        cluster.barrier()


def folder_in_training(model_dir: Path) -> Path:
    """Where the newest run in `model_dir` writes its checkpoints."""
    return model_dir / NEXT_FOLDER if (model_dir / NEXT_FOLDER / RUN_FILE).exists() else model_dir


def newest_checkpoint(model_dir: Path) -> Checkpoint | None:
    """That of the newest run. The last one of an overwriting run counts only once it has moved into `model_dir`."""
    folder = folder_in_training(model_dir)
    latest = latest_checkpoint(folder)
    return None if latest and latest.state.finished and folder != model_dir else latest


def _prepare(model_dir: Path, overwriting: dict[str, Any] | None) -> bool:
    """Deals with what an earlier overwriting run left, and returns whether this one trains in the inner folder."""
    folder, request = model_dir / NEXT_FOLDER, json.loads(json.dumps(overwriting, default=str))
    file = folder / _REQUEST_FILE
    is_same = request is None or (file.exists() and json.loads(file.read_bytes()) == request)
    latest = latest_checkpoint(folder) if is_same and _can_go_on(model_dir) else None
    if (folder / WHOLE_MARK).exists() or (latest and latest.state.finished):
        _replace(model_dir)
    elif latest:
        return True
    _remove_next(model_dir)
    if request is not None:
        write_json(file, request)
    return request is not None


def _can_go_on(model_dir: Path) -> bool:
    return any((model_dir / NEXT_FOLDER).glob("ckpt-*.json"))


def _replace(model_dir: Path) -> None:
    """Whatever a kill leaves of this, calling it again completes."""
    folder = model_dir / NEXT_FOLDER
    (folder / WHOLE_MARK).touch()
    sync(folder)
    if not ((model_dir / RUN_FILE).exists() and filecmp.cmp(folder / RUN_FILE, model_dir / RUN_FILE, shallow=False)):
        _delete_all_but_the_last_files(model_dir)
        for file in filter(_is_of_run, folder.iterdir()):
            share_file(file, model_dir / file.name)
        for name in _NEVER_ABSENT:
            with atomic_file(model_dir / name) as partial:
                share_file(folder / name, partial)
    for scores in _score_folders(folder):
        _move_into(scores, model_dir / scores.relative_to(folder))
    _remove_next(model_dir)


def _delete_all_but_the_last_files(model_dir: Path) -> None:
    """Only files that the jobs write go. A user's own stay, even among them."""
    for file in list(filter(_is_of_run, model_dir.iterdir())):
        file.unlink()
    for scores in _score_folders(model_dir):
        for file in list(scores.iterdir()):
            if is_checkpoint_file(file) or file.name.startswith("events.out.tfevents."):
                file.unlink()
        (scores / SCORES_FILE).unlink()
        with contextlib.suppress(OSError):  # It is not empty.
            scores.rmdir()


def _is_of_run(file: Path) -> bool:
    is_record = file.name in (TRAINED_FILE, TRAINED_KEYS_FILE, ADDED_FILE, LABELS_FILE) or bool(
        _KEYS_FILE.fullmatch(file.name)
    )
    return is_record or is_checkpoint_file(file)


def _score_folders(folder: Path) -> list[Path]:
    """Those that `evaluate` wrote."""
    found = []
    for scores in (*folder.glob("eval_*"), *folder.glob("export/best_*")):
        with contextlib.suppress(OSError, ValueError, TypeError, LookupError):
            if {"checkpoint", "global_step"} <= set(json.loads((scores / SCORES_FILE).read_bytes())[0]):
                found.append(scores)
    return found


def _move_into(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    if not target.exists():
        source.rename(target)  # In one step, since `evaluate --watch` may be writing there.
        return
    for file in source.iterdir():
        file.replace(target / file.name)


def _remove_next(model_dir: Path) -> None:
    """The folder first loses its name, so that no reader finds half of it."""
    shutil.rmtree(model_dir / _SPENT_FOLDER, ignore_errors=True)
    if (model_dir / NEXT_FOLDER).exists():
        (model_dir / _SPENT_FOLDER).mkdir(exist_ok=True)
        (model_dir / NEXT_FOLDER).rename(Path(tempfile.mkdtemp(dir=model_dir / _SPENT_FOLDER)))
        sync(model_dir)
        shutil.rmtree(model_dir / _SPENT_FOLDER, ignore_errors=True)  # NFS keeps a file for as long as it is open.

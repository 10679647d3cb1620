"""Fetches a data set's file, unless it is there."""

import shutil
import urllib.request
from pathlib import Path

from tqdm import tqdm

from tfcurva.errors import InputError

_TIMEOUT_SECONDS = 60


def download(url: str, folder: Path) -> Path:
    path = folder / url.split("?")[0].rsplit("/", 1)[1]
    if path.exists():
        return path
    partial = path.with_name(f"{path.name}.part")
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            folder.mkdir(parents=True, exist_ok=True)
            size = response.length
            with partial.open("wb") as file, tqdm.wrapattr(file, "write", size, desc=path.name, disable=None) as sink:
                shutil.copyfileobj(response, sink)
        if size is not None and partial.stat().st_size != size:
            raise OSError("the connection closed early")
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(
            f"{path} is absent, and downloading {url} failed: {error}. Point --root at the data set's files."
        ) from None
    return partial.rename(path)

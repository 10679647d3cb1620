"""Loads a saved model with all of its weights, or not at all."""

import json
import os
import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import keras
import tensorflow as tf

import tfcurva
from tfcurva.batching import keys
from tfcurva.errors import InputError
from tfcurva.layers import saved_rows
from tfcurva.layers.stored_embedding import stored_tables
from tfcurva.models import blend  # noqa: F401  Registers the models of `train`, which have no public names.

MODEL_FILE = "model.keras"


def load_model(path: str | os.PathLike, **kwargs: Any) -> keras.Model:
    """Loads a `.keras` file, or the model in a `model_dir` of `train`. Keywords go to `keras.models.load_model`."""
    file = Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"There is no saved model at {file}.")
    config, saved = _read_archive(file) if zipfile.is_zipfile(file) else ("", 0)
    _register_classes(re.findall(r'"tfcurva>(\w+)"', config) if config else tfcurva.__all__)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"(?s).*(had a build config|Skipping variable loading for optimizer)")
        model = _load_with_rows(file, kwargs) if config else keras.models.load_model(file, **kwargs)
    shapes = json.loads(config or "{}").get("build_config", {}).get("input_shape")
    if len(model.weights) < saved and shapes is not None:
        _build_on_shapes(model, shapes)
        if len(model.weights) >= saved:
            model.load_weights(file)
    if len(model.weights) < saved:
        raise InputError(
            f"{file} holds {saved} weights, but {type(model).__name__} has made only {len(model.weights)}, so the rest "
            "would be lost. Give it a `build` that builds its layers, or call a new one on a batch and `load_weights`."
        )
    return model


def _load_with_rows(file: Path, keywords: dict[str, Any]) -> keras.Model:
    """Keras unpacks a whole archive into the temporary folder, so it gets one without the stored tables' files."""
    with zipfile.ZipFile(file) as archive:
        others = [name for name in archive.namelist() if not saved_rows.is_member(name)]
        if len(others) == len(archive.namelist()):
            return keras.models.load_model(file, **keywords)
        with tempfile.NamedTemporaryFile(suffix=".keras") as stream:
            with zipfile.ZipFile(stream, "w") as lighter:
                for name in others:
                    with archive.open(name) as source, lighter.open(name, "w", force_zip64=True) as target:
                        shutil.copyfileobj(source, target)
            stream.flush()
            model = keras.models.load_model(stream.name, **keywords)
        for table in stored_tables(model):
            table.load_awaited_rows(archive)
    return model


def _read_archive(file: Path) -> tuple[str, int]:
    """Returns the model's config, and how many weights it has saved."""
    names: list[str] = []
    with zipfile.ZipFile(file) as archive, archive.open("model.weights.h5") as stream, h5py.File(stream) as weights:
        weights.visititems(lambda name, entry: names.append(name) if isinstance(entry, h5py.Dataset) else None)
        return archive.read("config.json").decode(), sum(map(_is_weight, names))


def _register_classes(names: list[str]) -> None:
    """Keras finds a saved class by name, wherever it lives now, but only once its module has been imported."""
    for public_name in (*names, *tfcurva.__all__):  # A private class comes with the public names that use it.
        if all(keras.saving.get_registered_object(f"tfcurva>{name}") for name in names):
            return
        getattr(tfcurva, public_name, None)


def _is_weight(name: str) -> bool:
    is_training_state = any(word in name for word in ("optimizer", "metric", "seed_generator"))
    return not is_training_state and not saved_rows.is_array(name)


def _build_on_shapes(model: keras.Model, shapes: Any) -> None:
    """Builds the model with the types of a batch. Keras records shapes alone, and tries floats for indices."""
    try:
        tf.function(model.call, autograph=False).get_concrete_function(_specs_of(shapes))
    except Exception:  # A user's `call` may raise anything. The caller reports the weights that are still missing.
        return
    model.built = True
    if getattr(model, "optimizer", None) is not None:
        model.compile_from_config(model.get_compile_config())


def _specs_of(shapes: Any, key: str = "") -> Any:
    if isinstance(shapes, Mapping):
        return {name: _specs_of(shape, name) for name, shape in shapes.items()}
    if any(isinstance(entry, (list, Mapping)) for entry in shapes):
        return [_specs_of(entry) for entry in shapes]
    return tf.TensorSpec([None, *shapes[1:]], keys.dtype_of(key))

"""`export_model`: writes a model as a Keras file, or as a SavedModel that takes batches by their keys."""

import contextlib
import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import keras
import tensorflow as tf

from tfcurva.batching import keys
from tfcurva.batching.signature import (
    ID_SIGNATURE,
    Signature,
    optional_signatures,
    pair_signature,
    signature_of,
    summary_signature,
)
from tfcurva.errors import InputError
from tfcurva.models.job_model import JobModel
from tfcurva.models.learned_rows import held_in_variables
from tfcurva.models.own_model import OwnModel
from tfcurva.ops.placement import portable_ops
from tfcurva.store.directory import FULL_DISK, atomic_directory, atomic_file
from tfcurva.store.syncing import sync
from tfcurva.training.loading import load_model
from tfcurva.training.steps import any_length

# A SavedModel needs a trace for each set of keys. Beyond so many optional groups, it takes one of them or all.
_MOST_GROUPS_IN_ANY_MIX = 3


def export_model(
    model: keras.Model | str | os.PathLike, out: str | os.PathLike, *, spec: Any = None, portable: bool = True
) -> None:
    """Writes a `.keras` file or, under any other name, a SavedModel whose `serve` takes a batch's features.

    The inputs of its signature `serving_default` are the keys that the model reads. Another store's batches may have
    more, such as `missing`. The signature `any_store` has all of those too.

    TensorFlow traces a loaded `serve` again for each new shape. Before many calls, prevent that with
    `serve.get_concrete_function(spec)` on the features' `element_spec`, or call a signature instead.

    Args:
        model: A built model, or what `load_model` takes.
        out: `NAME.keras`, or a directory for a SavedModel.
        spec: The structure of a batch, such as a dataset's `element_spec`. A `GraphSAGE`, or a model of `train`,
            takes blocks by default.
        portable: Uses TensorFlow's own ops alone, so that it loads without tfcurva. Otherwise it keeps the faster ones.
    """
    built, out = model if isinstance(model, keras.Model) else load_model(model), Path(out)
    if out.suffix == ".keras":
        with atomic_file(out) as partial:
            if out.exists():
                _refuse_existing(out)
            built.save(partial)
        return
    with atomic_directory(out, tf.saved_model.SAVED_MODEL_FILENAME_PB, _refuse_existing) as partial:
        try:
            _write_saved_model(built, partial, spec, portable)
        except tf.errors.OpError as error:
            if code := next((code for code in FULL_DISK if os.strerror(code) in error.message), None):
                raise OSError(code, os.strerror(code)) from None
            raise
        for path in partial.rglob("*"):
            sync(path)


def _refuse_existing(out: Path, *_: object) -> NoReturn:
    raise InputError(f"{out} exists. Delete it, or choose another --out.")


def _write_saved_model(built: keras.Model, folder: Path, spec: Any, portable: bool) -> None:
    built = held_in_variables(built) if isinstance(built, JobModel) else built
    module = tf.Module()
    module.model_variables = [variable.value for variable in built.variables]
    run = tf.function(lambda batch: built(batch, training=False))
    with portable_ops() if portable else contextlib.nullcontext():
        if spec is None:
            module.serve, signatures = _serve_blocks(run, *_signatures_of(built))
        else:
            module.serve = tf.function(run.python_function, [_named(spec[0] if isinstance(spec, tuple) else spec)])
            signatures = {"serving_default": module.serve.get_concrete_function()}
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(folder), signatures, options)


def _signatures_of(model: Any) -> tuple[Signature, list[Signature]]:
    """The tensors that the model reads, and the groups of those that it also reads if a store gives them."""
    if not isinstance(model, JobModel):
        if not model.built or not hasattr(model, "batch_signature"):
            raise InputError("Pass a built model, and as `spec` the `element_spec` of the batches that it is to take.")
        return model.batch_signature(), []
    inputs, num_hops, own_table = model.batch_inputs, len(model.fanouts), model.own_table
    needed = signature_of(inputs, num_hops, with_ids=model.takes_ids)
    needed |= pair_signature(own_table) if model.architecture.pairs else {}
    needed |= summary_signature(len(model.architecture.taken_summaries or ()))
    # There is no telling what a user's whole model makes of further keys, so its export refuses them.
    is_ours = not isinstance(model.vertex_model(), OwnModel)
    return needed, optional_signatures(inputs, num_hops, own_table) if is_ours else []


def _serve_blocks(run: Any, needed: Signature, groups: list[Signature]) -> tuple[Callable, dict[str, Callable]]:
    """Returns `serve`, traced for each set of keys that a batch can have, and the signatures."""
    optional = {name: entry for group in groups for name, entry in group.items()}
    signatures = {"serving_default": run.get_concrete_function(_specs(needed))}
    signatures["any_store"] = run.get_concrete_function(_specs(needed | optional))

    @tf.function(autograph=False)
    def serve(batch: dict[str, tf.Tensor]) -> tf.Tensor:
        if not optional.keys() & batch.keys():
            return signatures["serving_default"]({name: batch[name] for name in needed})
        return signatures["any_store"](
            {name: batch[name] if name in batch else _neutral(name, batch, optional) for name in needed | optional}
        )

    serve.get_concrete_function(_specs(needed))
    for size in range(len(groups) + 1) if len(groups) <= _MOST_GROUPS_IN_ANY_MIX else (0, 1, len(groups)):
        for chosen in itertools.combinations(groups, size):
            given = {name: entry for group in (needed, ID_SIGNATURE, *chosen) for name, entry in group.items()}
            serve.get_concrete_function(_specs(given))
    return serve, signatures


def _neutral(name: str, batch: dict[str, tf.Tensor], optional: Signature) -> tf.Tensor:
    """The value of an optional key that means what its absence does: nothing is missing, and edges count alike."""
    if keys.MISSING in name:
        return tf.zeros([tf.shape(batch[name.replace(keys.MISSING, keys.DENSE)])[0], optional[name][1][1]])
    offsets, neighbors = (batch[name.replace(keys.SHARES, part)] for part in (keys.OFFSETS, keys.NEIGHBORS))
    counts = offsets[1:] - offsets[:-1]
    return tf.pad(tf.repeat(1 / tf.cast(counts, tf.float32), counts), [[0, tf.size(neighbors) - offsets[-1]]])


def _specs(signature: Signature) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec(shape, dtype, name) for name, (dtype, shape) in signature.items()}


def _named(spec: Any) -> Any:
    """Frees each tensor's first axis, and names it by its path of keys, as in `target_dense`."""
    named = [
        tf.TensorSpec.from_spec(one, "_".join(map(str, path)) or "batch")
        for path, one in keras.tree.flatten_with_path(any_length(spec))
    ]
    return keras.tree.pack_sequence_as(spec, named)


export = export_model  # Each command is a function of its name.

"""The names that `train --model` takes. Needs no TensorFlow until a class is asked for."""

import importlib
import os
import sys

from tfcurva.errors import InputError

AUTO, EMBEDDING, TEMPORAL, LIGHT, MLP = "auto", "embedding", "temporal", "lightgcn", "mlp"
# The models on the seeds alone, which only `auto` tries.
DENSE_MODELS = COLUMNS, SUMMARIES = "columns", "summaries"
TREE_MODELS = BOOSTED_COLUMNS, BOOSTED_SUMMARIES = "boosted_columns", "boosted_summaries"
SCORER_NAMES = ("dot", "distmult", "complex", "mlp")
MODELS = {
    "sage": "tfcurva.layers.conv.sage:SAGEConv",
    "gcn": "tfcurva.layers.conv.gcn:GCNConv",
    "gat": "tfcurva.layers.conv.gat:GATConv",
    "gatv2": "tfcurva.layers.conv.gat:GATv2Conv",
    "relational": "tfcurva.layers.conv.relational:RelationalConv",
    TEMPORAL: "tfcurva.layers.conv.temporal:TemporalConv",
    LIGHT: "tfcurva.layers.conv.light:LightConv",
    EMBEDDING: "tfcurva.layers.conv.rowwise:RowwiseConv",
    MLP: "tfcurva.layers.conv.rowwise:RowwiseConv",
}


def is_users(name: str) -> bool:
    return name.count(":") == 1


def check_model_name(name: str) -> None:
    if not isinstance(name, str) or (name not in (AUTO, *MODELS) and not is_users(name)):
        raise InputError(f"Unknown model {name!r}. There are: {AUTO}, {', '.join(MODELS)}, or package.module:Class.")


def uses_neighbors(name: str) -> bool:
    """Our own models are known by name, so that planning one loads no TensorFlow."""
    return name not in (EMBEDDING, MLP) if name in MODELS else getattr(model_class(name), "uses_neighbors", True)


def needs_degrees(name: str) -> bool:
    return name in ("gcn", LIGHT) if name in MODELS else getattr(model_class(name), "needs_degrees", False)


def model_class(name: str) -> type:
    """Imports the class. A user's module may also lie in the working directory, as it may for `python -m`."""
    check_model_name(name)
    module_name, class_name = MODELS.get(name, name).split(":")
    sys.path.append(os.getcwd())
    try:
        found = getattr(importlib.import_module(module_name), class_name, None)
    except (ModuleNotFoundError, ValueError, TypeError) as error:
        raise InputError(f"The model {name} cannot be imported: {error}. Put its folder on PYTHONPATH.") from None
    finally:
        sys.path.pop()
    if not isinstance(found, type):
        raise InputError(f"The module {module_name} has no class {class_name!r}.")
    return found

"""Lists what programs can rely on, in the form that tests/released records it."""

import ast
import inspect
from pathlib import Path

import tfcurva

_NOT_OURS_TO_CALL = {"ops", "Dense", "Embedding", "InputError", "StoreError", "Graph"}


def public_parameters():
    listed = {}
    for module, prefix in ((tfcurva, ""), (tfcurva.ops, "ops.")):
        for name in sorted(set(module.__all__) - _NOT_OURS_TO_CALL):
            value = getattr(module, name)
            parameters = inspect.signature(value.__init__ if isinstance(value, type) else value).parameters.values()
            listed[prefix + name] = [
                one
                for one in parameters
                if one.name != "self" and one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
            ]
    return listed


def default_lines():
    for name, parameters in public_parameters().items():
        for one in parameters:
            if one.default is not one.empty:
                yield f"{name} {one.name}={getattr(one.default, '__name__', one.default)!r}"


def option_lines():
    """The keywords that sources, pipelines and trainers take from their `**config`, with any plain default."""
    for folder in ("datasets", "training"):
        for file in Path(tfcurva.__file__).with_name(folder).glob("*.py"):
            for node in ast.walk(ast.parse(file.read_text())):
                is_lookup = isinstance(node, ast.Call) and ast.unparse(node.func).endswith("config.get")
                if is_lookup and isinstance(node.args[0], ast.Constant):
                    yield "=".join(repr(one.value) for one in node.args if isinstance(one, ast.Constant))

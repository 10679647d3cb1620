"""Options are dataclasses. A function's keywords, its flags, their help and the reference are all made from them.

An option's help is its entry under `Attributes:` in the docstring of its class, or under `Args:` for a parameter of
a function. No help states a default that is a plain value, since that is taken from the declaration.
"""

import dataclasses
import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from tfcurva.errors import InputError

_Group = TypeVar("_Group")
_Function = TypeVar("_Function", bound=Callable)
_SECTION = re.compile(r"^(?:Args|Attributes):\n((?: .*\n?)+)", re.MULTILINE)
_ENTRY = re.compile(r"^ {4}(\w+(?:, \w+)*): (.*(?:\n {8}.*)*)", re.MULTILINE)


class Option(NamedTuple):
    name: str
    annotation: Any
    default: Any  # `inspect.Parameter.empty` if it must be given.
    help: str


class UnknownKeywordError(InputError, TypeError):
    """Python's own error for it is a TypeError, but does not list the right keywords."""


def options_of(*owners: Any) -> dict[str, Option]:
    """The documented fields of dataclasses, or parameters of functions. The first owner of a name describes it."""
    options: dict[str, Option] = {}
    for owner in owners:
        texts = _help_texts(owner)
        for name, parameter in inspect.signature(owner).parameters.items():
            if name in texts:
                options.setdefault(name, Option(name, parameter.annotation, parameter.default, texts[name]))
    return options


def takes(*groups: type) -> Callable[[_Function], _Function]:
    """Shows the fields of these dataclasses in place of a function's `**options`, in its signature and docstring."""

    def show(function: Any) -> Any:
        signature = inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
        options = options_of(*groups).values()
        added = [one for one in options if one.name not in signature.parameters]
        kind = inspect.Parameter.KEYWORD_ONLY
        keywords = [inspect.Parameter(one.name, kind, default=one.default, annotation=one.annotation) for one in added]
        function.__signature__ = signature.replace(parameters=[*own, *keywords])
        names_by_help: dict[str, list[str]] = {}
        for option in options:
            names_by_help.setdefault(option.help, []).append(option.name)
        entries = "".join(
            textwrap.fill(f"{', '.join(names)}: {text}", 116, initial_indent=" " * 4, subsequent_indent=" " * 8) + "\n"
            for text, names in names_by_help.items()
        )
        function.__doc__ = _SECTION.sub(lambda args: args[0] + entries, inspect.cleandoc(function.__doc__ or "") + "\n")
        return function

    return show


def pick(group: type[_Group], options: Mapping[str, Any]) -> _Group:
    """The dataclass, made from those of the options that are its fields."""
    return group(**{name: options[name] for name in field_names(group) if name in options})


def field_names(*groups: Any) -> list[str]:
    return list(dict.fromkeys(field.name for group in groups for field in dataclasses.fields(group)))


def refuse_unknown(function: Callable, options: Mapping[str, Any], *further_groups: type) -> None:
    """For a function that `takes` its options."""
    known = dict.fromkeys([*inspect.signature(function).parameters, *field_names(*further_groups)])
    for name in options:
        if name not in known:
            raise UnknownKeywordError(f"`{function.__name__}` has no keyword {name!r}. It takes: {', '.join(known)}.")


def _help_texts(owner: Any) -> dict[str, str]:
    texts: dict[str, str] = {}
    for documented in reversed(getattr(owner, "__mro__", [owner])):
        for section in _SECTION.findall(inspect.cleandoc(documented.__doc__ or "")):
            for names, text in _ENTRY.findall(section):
                texts |= dict.fromkeys(names.split(", "), " ".join(text.split()))
    return texts

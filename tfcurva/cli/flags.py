"""Makes a command's flags and their help from its options, and turns the flags that were given into keywords."""

import contextlib
import functools
import inspect
import json
import types
import typing
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from absl import flags

from tfcurva.errors import InputError
from tfcurva.options import Option
from tfcurva.prepare.formats.file_arguments import Files
from tfcurva.prepare.options import COLUMN_FLAGS
from tfcurva.store.times import Moment

_DEFINE_BY_TYPE = {bool: flags.DEFINE_bool, int: flags.DEFINE_integer, float: flags.DEFINE_float}
_SINGULAR = {"feature_files": "feature_file", "split_files": "split_file"}  # These flags take one entry each time.
_BY_COLUMN = {"roles": "ROLE", "known_at": "SPAN"}
_PYTHON_ALONE = ("graph", "progress")


class CommandFlags:
    """No flag has a default of its own, so an option that is not given keeps the library's."""

    def __init__(self, options: Iterable[Option]) -> None:
        self.values = flags.FlagValues()
        self._keywords: dict[str, tuple[str, Callable[[Any], Any] | None]] = {}
        for option in options:
            if option.name not in _PYTHON_ALONE:
                self._define(option)

    def given(self) -> dict[str, Any]:
        """The options that the parsed flags give, by keyword."""
        given = ((*self._keywords[flag], value) for flag, value in self.values.flag_values_dict().items())
        return {name: parse(value) if parse else value for name, parse, value in given if value is not None}

    def _define(self, option: Option) -> None:
        is_union = typing.get_origin(option.annotation) in (typing.Union, types.UnionType)
        kinds = set(typing.get_args(option.annotation) if is_union else [option.annotation]) - {types.NoneType}
        flag = _SINGULAR.get(option.name, option.name)
        parse: Callable[[Any], Any] | None = None
        define: Any = _DEFINE_BY_TYPE.get(kinds.pop() if len(kinds) == 1 else str, flags.DEFINE_string)
        if option.name == "features" and "Mapping" in str(option.annotation):
            flag, define, parse = "feature", flags.DEFINE_multi_string, _named_columns
        elif option.name == "model_options":
            parse = _json_object
        elif option.name in ("fanouts", "pack"):
            define, parse = _define_list, functools.partial(_fanouts, flag)
        elif option.name in _BY_COLUMN:
            define, parse = _define_list, functools.partial(_by_column, option.name)
        elif option.annotation == Files or option.name in COLUMN_FLAGS:
            define = flags.DEFINE_multi_string
        elif option.annotation in (Sequence[str], Sequence[str] | None, Sequence[float] | None, Sequence[Moment]):
            define, parse = _define_list, _joined
        is_required = option.default is inspect.Parameter.empty
        define(flag, None, _help(option), flag_values=self.values, required=is_required)
        self._keywords[flag] = option.name, parse


def _help(option: Option) -> str:
    default = ",".join(map(str, option.default)) if isinstance(option.default, tuple) else option.default
    is_shown = isinstance(default, (str, int, float)) and default is not False and default != ""
    return option.help.replace("`", "") + (f" Default: {str(default).lower()}." if is_shown else "")


def _define_list(name: str, default: None, text: str, **options: Any) -> None:
    """Its entries are parted by commas. It may be given several times, and they add up."""
    flags.DEFINE_multi(flags.ListParser(), flags.CsvListSerializer(","), name, default, text, **options)


def _joined(lists: list[list[str]]) -> list[str]:
    return [entry for entries in lists for entry in entries]


def _fanouts(flag: str, lists: list[list[str]]) -> list[int | dict[str, int]]:
    """Each hop is like `10`, or `buys=5+knows=2`."""

    def by_relation(hop: str) -> dict[str, int]:
        return {relation: int(count) for relation, count in (entry.rsplit("=", 1) for entry in hop.split("+"))}

    try:
        return [by_relation(hop) if "=" in hop else int(hop) for hop in lists[-1]]
    except ValueError:
        raise InputError(f"--{flag} must be integers, such as 10,10, but is {','.join(lists[-1])}.") from None


def _by_column(flag: str, lists: list[list[str]]) -> dict[str, str]:
    values, form = {}, f"COLUMN={_BY_COLUMN[flag]}"
    for entry in _joined(lists):
        column, _, value = entry.rpartition("=")
        if not column:
            raise InputError(f"--{flag} takes {form},{form}, but got {entry!r}.")
        values[column] = value
    return values


def _named_columns(entries: list[str]) -> dict[str, list[str]]:
    features = {}
    for entry in entries:
        name, _, columns = entry.partition("=")
        if not name or not columns:
            raise InputError(f"--feature takes NAME=COLUMN,COLUMN, but got {entry!r}.")
        features[name] = columns.split(",")
    return features


def _json_object(text: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(parsed := json.loads(text), dict):
            return parsed
    raise InputError(f'--model_options must be a JSON object, such as {{"heads": 8}}, but is {text}.')

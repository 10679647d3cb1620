"""What a command is, and the flags that several share."""

import importlib
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from absl import flags

from tfcurva.errors import InputError

_STDERR = 2


@dataclass(frozen=True)
class Command:
    summary: str
    define_flags: Callable[[flags.FlagValues], object]
    # Takes the positional arguments, and the flags that were given. The rest keep the library's defaults.
    run: Callable[..., dict[str, Any] | None]
    arguments: str = ""  # As the usage line shows them, such as "STORE" or "[STORE]".
    example: str = ""  # What follows the command's name.
    main_flags: tuple[str, ...] = ()  # Help lists these first.


def define_output(values: flags.FlagValues, with_dtype: bool = True, is_required: bool = True) -> None:
    flags.DEFINE_string("out", None, "The directory of the new store.", values, required=is_required)
    flags.DEFINE_bool("overwrite", None, "Replace a store at --out.", values)
    if with_dtype:
        flags.DEFINE_string("dtype", None, "How features are stored: float32, float16, bfloat16 or int8.", values)


def define_memory(values: flags.FlagValues) -> None:
    flags.DEFINE_string("memory", None, "The most memory to use, such as 2GiB. Default: half of what is free.", values)


def with_fanouts(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with --fanouts parsed if it was given."""
    if "fanouts" not in options:
        return options
    try:
        return {**options, "fanouts": [_hop_fanout(hop) for hop in options["fanouts"]]}
    except ValueError:
        raise InputError(f"--fanouts must be integers, such as 10,10, but is {','.join(options['fanouts'])}.") from None


def _hop_fanout(text: str) -> int | dict[str, int]:
    """`10`, or `buys=5+knows=2`."""
    if "=" not in text:
        return int(text)
    pairs = (entry.rsplit("=", 1) for entry in text.split("+"))
    return {relation: int(count) for relation, count in pairs}


def load_tensorflow_quietly() -> None:
    """Some of its start-up notes come before any setting is read, and would bury the progress."""
    with tempfile.TemporaryFile() as notes:
        stderr = os.dup(_STDERR)
        os.dup2(notes.fileno(), _STDERR)
        try:
            importlib.import_module("tensorflow").config.list_physical_devices()
        except BaseException:
            notes.seek(0)
            os.write(stderr, notes.read())
            raise
        finally:
            os.dup2(stderr, _STDERR)
            os.close(stderr)

"""What a command is, and the flags that several share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from absl import flags

from tfcurva.errors import InputError


@dataclass(frozen=True)
class Command:
    summary: str
    define_flags: Callable[[flags.FlagValues], object]
    # Takes the positional arguments, and the flags that were given. The rest keep the library's defaults.
    run: Callable[..., dict[str, Any] | None]
    arguments: str = ""  # As the usage line shows them, such as "STORE" or "[STORE]".


def define_output(values: flags.FlagValues, with_dtype: bool = True) -> None:
    flags.DEFINE_string("out", None, "The directory of the new store.", values, required=True)
    flags.DEFINE_bool("overwrite", None, "Replace a store at --out.", values)
    if with_dtype:
        flags.DEFINE_string("dtype", None, "How features are stored: float32, float16 or bfloat16.", values)


def define_memory(values: flags.FlagValues) -> None:
    flags.DEFINE_string("memory", None, "The most memory to use, such as 2GiB. Default: half of what is free.", values)


def with_fanouts(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with --fanouts as integers if it was given."""
    try:
        return {name: list(map(int, value)) if name == "fanouts" else value for name, value in options.items()}
    except ValueError:
        raise InputError(f"--fanouts must be integers, such as 10,10, but is {','.join(options['fanouts'])}.") from None

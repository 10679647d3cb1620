"""Chooses the command, parses its flags, prints its result, and turns a user's mistake into a message."""

import io
import itertools
import json
import logging
import os
import re
import sys
from collections.abc import Iterable

from absl import flags

import tfcurva
from tfcurva.cli.commands import COMMANDS, Command
from tfcurva.cli.flags import CommandFlags
from tfcurva.errors import InputError, without_password
from tfcurva.options import Option

_JSON = Option("json", bool, False, "Prints the result as one JSON object.")
_HELP_WORDS = ("help", "-h", "--help", "--helpshort", "--helpfull")
_USAGE_ERROR, _INTERRUPTED = 2, 130


def main(argv: list[str] | None = None) -> None:
    name, *words = (sys.argv[1:] if argv is None else argv) or ["help"]
    _open_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack the letters of a class's name.
    logging.basicConfig(format="notice: %(message)s")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # TensorFlow's start-up notes would bury the progress.
    try:
        if name == "--version":
            print(tfcurva.__version__)
        elif name in _HELP_WORDS:
            print(_overview())
        elif name in COMMANDS:
            _run(name, COMMANDS[name], words)
        else:
            raise flags.Error(f"Unknown command {name!r}.\n\n{_overview()}")
    except flags.Error as error:
        print(f"tfcurva: {without_password(str(error))}", file=sys.stderr)
        sys.exit(_USAGE_ERROR)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        sys.exit(f"tfcurva: {message}")


def _overview() -> str:
    rows = [f"  {name:11}{command.summary.splitlines()[0]}" for name, command in COMMANDS.items()]
    return "\n".join(["Usage: tfcurva COMMAND [FLAGS]", "", *rows, "", "`tfcurva COMMAND --help` lists its flags."])


def _run(name: str, command: Command, words: list[str]) -> None:
    defined = CommandFlags([*command.options(), _JSON])
    values = defined.values
    usage = f"Usage: tfcurva {name} {command.arguments}".rstrip() + " [FLAGS]"
    if set(itertools.takewhile(lambda word: word != "--", words)) & set(_HELP_WORDS[1:]):
        print(_help(name, command, usage, values))
        return
    arguments, expected = values([name, *words])[1:], command.arguments.split()
    most = len(arguments) if command.arguments.endswith("...") else len(expected)
    if not sum(not word.startswith("[") for word in expected) <= len(arguments) <= most:
        raise flags.Error(f"Got the arguments {arguments}. {usage}")
    options = defined.given()
    as_json = options.pop("json", False)
    result = command.run(*arguments, **options)
    if result is not None:
        print(json.dumps(result) if as_json else "\n".join(command.lines(result)))


def _help(name: str, command: Command, usage: str, values: flags.FlagValues) -> str:
    def rows(names: Iterable[str]) -> list[str]:
        texts = (f"  --{flag}: {values[flag].help.splitlines()[0].removesuffix(';')}" for flag in names)
        return [flags.text_wrap(text, 120, " " * 6, "  ") for text in texts]

    lines = [usage, command.summary, ""]
    if command.example:
        lines += [f"Example: tfcurva {name} {command.example}", ""]
    if command.main_flags:
        lines += ["Main flags:", *rows(command.main_flags.split()), "", "Other flags:"]
    return "\n".join([*lines, *rows(sorted(set(values) - set(command.main_flags.split())))])


def _open_closed_streams() -> None:
    """Otherwise the first file to be opened would take a closed one's number, and receive its messages."""
    for number, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_WRONLY), number)
            setattr(sys, name, os.fdopen(number, "w"))


def _explain(error: Exception) -> str | None:
    """The message for an error that a user can put right, or None for a fault of ours."""
    if isinstance(error, (InputError, OSError)):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Lower --memory, --batch_size or --fanouts."
    if (tensorflow := sys.modules.get("tensorflow")) and isinstance(error, tensorflow.errors.OpError):
        return re.sub(r"\{\{.*?\}\} ?|\s*\[\[.*|\s*\[Op:.*", "", error.message, flags=re.DOTALL)
    return None

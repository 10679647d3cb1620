"""Runs the code of manual pages with the installed tfcurva: python tests/pages.py docs/tutorials/*.md"""

import contextlib
import re
import shlex
import sys
import tempfile
from pathlib import Path

import duckdb

from tfcurva.cli.main import main

BLOCK = re.compile(r"^```(python|sh|sql)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHELL_STEP = re.compile(r"^cat > (\S+) <<END\n(.*?)^END$|^tfcurva ([^\n]*)", re.MULTILINE | re.DOTALL)


def has_code(page):
    return any(language != "sh" or SHELL_STEP.search(code) for language, code in BLOCK.findall(page.read_text()))


def run_page(page):
    """Runs its Python, its SQL, its `tfcurva` commands and those that write a file. Returns its Python's names."""
    names = {"__name__": "page"}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, names)
        elif language == "sql":
            duckdb.connect().execute(code)
        else:
            for file, text, command in SHELL_STEP.findall(code):
                if file:
                    Path(file).write_text(text)
                else:
                    main(shlex.split(command, comments=True))
    return names


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            run_page(page)

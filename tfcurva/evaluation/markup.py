"""Pieces of a page of HTML that needs no other file. Each takes plain text, and escapes it."""

import base64
import html
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 52em; margin: 2em auto; padding: 0 1em; color: #1d2530;
  overflow-wrap: break-word }
h1 { font-size: 1.5em; line-height: 1.3 }
h2 { font-size: 1.2em; margin: 1.8em 0 .4em; border-bottom: 1px solid #d5dae0 }
h3 { font-size: 1em; margin: 1.2em 0 .2em }
.lead { padding: .7em 1em; background: #eef4fb; border-left: 4px solid #2b6cb0 }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .92em }
th, td { padding: .25em .6em; border-bottom: 1px solid #e3e7eb; text-align: right; vertical-align: top }
th:first-child, td:first-child, .words { text-align: left }
.bar { width: min(24vw, 14em) } .bar div { height: 1em; margin-top: .25em; background: #2b6cb0 }
img { max-width: 100% }
"""


class Bar(NamedTuple):
    """A cell that is filled to this share."""

    share: float


def page(title: str, parts: Iterable[str]) -> str:
    head = '<!DOCTYPE html><html lang="en"><meta charset="utf-8">'
    head += '<meta name="viewport" content="width=device-width, initial-scale=1">'
    return "\n".join([head, tag("title", title), f"<style>{_STYLE}</style>", *parts, "</html>"])


def tag(name: str, text: object, kind: str = "") -> str:
    opening = f'{name} class="{kind}"' if kind else name
    return f"<{opening}>{html.escape(str(text))}</{name}>"


def items(texts: Iterable[str]) -> str:
    return "\n".join(["<ul>", *(tag("li", text) for text in texts), "</ul>"])


def table(rows: Sequence[Sequence[Any]], words: Sequence[int] = ()) -> str:
    """The first row has the headings. The first column and those of `words` are set to the left."""

    def cell(name: str, place: int, value: Any) -> str:
        if isinstance(value, Bar):
            return f'<td class="bar"><div style="width: {max(value.share, 0):.0%}"></div></td>'
        return tag(name, value, "words" * (place in words))

    lines = ("".join(cell("td" if number else "th", *one) for one in enumerate(row)) for number, row in enumerate(rows))
    return "\n".join(['<div class="wide"><table>', *(f"<tr>{line}</tr>" for line in lines), "</table></div>"])


def image(png: bytes, description: str) -> str:
    return f'<img alt="{html.escape(description)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'

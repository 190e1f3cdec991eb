"""The tables in the studies' pages, from their results. The words around them are written by hand.

A paper's `page` module has `PAPER`, `FILE`, `tables(results)` and `draw(results, folder)`.
"""

import re
from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parents[1] / "docs"


def results_of(page):
    return {file.stem: pd.read_csv(file) for file in (RESULTS / page.PAPER).glob("*.csv")}


def filled(page):
    """The page's text, with each table between its `<!-- NAME -->` and `<!-- end -->`."""
    text = (DOCS / page.FILE).read_text("utf-8")
    for name, table in page.tables(results_of(page)).items():
        place = re.search(f"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", text)
        text = text[: place.start()] + markdown(table) + text[place.end() :]
    return text


def write(page):
    (DOCS / page.FILE).write_text(filled(page), "utf-8")
    page.draw(results_of(page), DOCS / "pictures")


def markdown(lines):
    """From a dict for each line. A first cell is not repeated."""
    frame = pd.DataFrame(lines).fillna("")
    first = frame.iloc[:, 0]
    frame.iloc[:, 0] = first.where(first != first.shift(), "")
    rows = [list(frame), ["---"] * frame.shape[1], *frame.to_numpy()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def with_interval(line, name, style=".2f"):
    value, low, high = (line[f"{name}{end}"] for end in ("", "_low", "_high"))
    if pd.isna(low):
        return "" if pd.isna(value) else f"{value:{style}}"
    return f"{value:{style}} ({low:{style}} to {high:{style}})"

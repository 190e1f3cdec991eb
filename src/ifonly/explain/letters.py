"""Which cases get a letter, and under which file names."""

import logging
import re
import warnings
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ifonly._util.disk import PathLike
from ifonly.errors import IfonlyError, IfonlyWarning, InputError, listing
from ifonly.explain.result import ExplainResult
from ifonly.report import letters, words
from ifonly.tables.cells import loosely, spell

MOST_LETTERS = 100_000
_LONGEST_NAME = 60
# Windows takes these for devices, whatever follows a full stop.
_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")
_logger = logging.getLogger("ifonly")


class Letters(NamedTuple):
    pages: dict[str, str]  # by file name
    withheld: str  # says whose are, and why


def letters_of(result: ExplainResult, template: PathLike | None) -> Letters:
    render, (question, reading) = letters.renderer(template), result.asked.opened()
    question.require_one_way(reading.readable(), "the letters")
    lines = result.summary.assign(line=range(len(result.summary))).to_dict("records")
    cases = {row: list(own) for row, own in groupby(lines, itemgetter("row"))}
    names = dict(zip(cases, _file_names([own[0] for own in cases.values()]), strict=True))
    due = [row for row, own in cases.items() if own[0]["status"] in ("found", "none")]
    if len(due) > MOST_LETTERS:
        raise InputError(
            f"That is {len(due):,} letters, and the limit is {MOST_LETTERS:,}; split the cases."
        )
    reasons = result.reasons(due)
    protected = {row: {each["column"] for each in reasons[row] if each["protected"]} for row in due}
    withheld = [words.case_name(cases[row][0]) for row in due if protected[row]]
    pages = {
        names[row]: render(result.context, result.details, cases[row], reasons[row])
        for row in due
        if not protected[row]
    }
    why = (
        f"No letter is written for {words.plural(len(withheld), 'case')} ({listing(withheld)}), "
        f"since the protected {listing(sorted(set().union(*protected.values())))} is among the "
        "principal reasons. Have a person look at this model, and send no earlier letter."
    )
    return Letters(pages, why * bool(withheld))


def check_folder(folder: PathLike) -> Path:
    if (path := Path(folder).expanduser()).exists() and not path.is_dir():
        raise InputError(f"{folder} is a file; name a folder for the letters.")
    return path


def write_letters(result: ExplainResult, folder: PathLike, template: PathLike | None) -> list[Path]:
    """All are made before any is written, so that a fault in a template leaves nothing behind."""
    folder, made = check_folder(folder), letters_of(result, template)
    pages = {folder / name: page for name, page in made.pages.items()}
    for file in filter(Path.is_symlink, pages):
        raise InputError(f"{file} is a link, which could lead out of the folder; remove it.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file, page in pages.items():
            file.write_text(page, "utf-8", "backslashreplace")
    except OSError as error:
        raise IfonlyError(f"Cannot write in {folder}: {error.strerror or error}.") from error
    _left_out(result.summary, ("timeout", "unreadable"))
    if made.withheld:
        warnings.warn(made.withheld, IfonlyWarning, stacklevel=3)
    return list(pages)


def _left_out(summary: pd.DataFrame, statuses: tuple[str, ...]) -> None:
    if len(lines := summary[summary["status"].isin(statuses)]):
        _logger.warning(
            f"No letter is written for {words.plural(len(lines), 'case')} that could not be read, "
            f"or ran out of time: {listing(map(words.case_name, lines.to_dict('records')))}."
        )


def _file_names(cases: list[dict[str, Any]]) -> Iterator[str]:
    """Distinct even where the disk ignores letter case."""
    taken = set()
    for case in cases:
        own = "" if pd.isna(case.get("id")) is True else spell(case["id"])
        stem = re.sub(r"[^\w .-]", "_", own)[:_LONGEST_NAME].strip(". ") or f"row-{case['row']}"
        stem = f"_{stem}" if _DEVICES.match(stem) or stem.startswith("-") else stem
        while loosely(stem) in taken:
            stem += f"-row-{case['row']}"
        taken.add(loosely(stem))
        yield f"{stem}.html"

"""Text files and workbooks as rows of text cells."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile, is_zipfile

from pandas.io.common import get_handle

from ifonly.errors import InputError, listing, suggestion
from ifonly.tables.cells import LabelIndex, spell
from ifonly.tables.io import limits
from ifonly.tables.io.outline import HEAD, Record, find_start
from ifonly.tables.io.source import Needs, TableFile

# The least likely to stand inside a cell comes first.
_SEPARATORS = "\t;|,"
_BLOCK = 1 << 24


class Records(NamedTuple):
    read: Callable[[], Iterator[Record]]  # from the top, each time
    separator: str | None  # None for a workbook


def from_text(source: TableFile, file: Path, needs: Needs) -> Records:
    head = list(islice(filter(str.strip, lines(source, file)), HEAD))
    marks = source.separator or _SEPARATORS + " " * set(_SEPARATORS).isdisjoint("".join(head[-1:]))
    separator = max(marks, key=lambda mark: find_start(list(_split(source, head, mark)), needs).fit)

    def read() -> Iterator[Record]:
        record = Record(0, [])
        # An unclosed quotation mark would swallow this last, empty line.
        for record in _split(source, chain(lines(source, file), ["\n"]), separator):
            yield record
        if record.cells:
            raise _unclosed(source, record.line)

    return Records(read, separator)


def lines(source: TableFile, file: Path) -> Iterator[str]:
    with get_handle(file, "r", encoding=source.encoding or "utf-8", compression="infer") as opened:
        for line in iter(partial(opened.handle.readline, limits.LONGEST_LINE), ""):
            if len(line) == limits.LONGEST_LINE:
                raise InputError(
                    f"{source} has a line over the limit of {limits.LONGEST_LINE:,} characters; "
                    "check that it is a table."
                )
            if "\0" in line:
                raise UnicodeError
            yield line.removeprefix("\N{BYTE ORDER MARK}")


def check_unpacked(source: TableFile, file: Path, columns: int) -> None:
    """A quick count of bytes and lines, before any of them is kept."""
    size = rows = 0
    with get_handle(file, "rb", compression="infer", is_text=False) as opened:
        for block in iter(partial(opened.handle.read, _BLOCK), b""):
            size, rows = size + len(block), rows + block.count(b"\n")
            limits.check_size(source, unpacked=size, cells=rows * columns)


def _split(source: TableFile, text: Iterable[str], separator: str) -> Iterator[Record]:
    reader, line = csv.reader(text, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            yield Record(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        if reader.line_num > line:
            raise _unclosed(source, line) from error
        if isinstance(text, list):  # only a trial, in which a wrong separator leaves lines whole
            return
        raise InputError(
            f"Line {line:,} of {source} has a cell over the limit of {limits.LONGEST_CELL:,} "
            "characters; shorten it."
        ) from error


def _unclosed(source: TableFile, line: int) -> InputError:
    return InputError(f'Line {line:,} of {source} opens a " that is never closed; close it.')


def from_workbook(source: TableFile, file: Path, needs: Needs) -> Records:
    """The sheet that is named, or else the only one with the columns that are needed."""
    from python_calamine import CalamineWorkbook

    _check_workbook(source, file)
    with CalamineWorkbook.from_path(file) as book:
        names = book.sheet_names
        if source.sheet is not None:
            position = LabelIndex(names).find(source.sheet)
            if position is None:
                advice = suggestion(source.sheet, names)
                raise InputError(f"{source} has no sheet {source.sheet!r}; {advice}")
            names = [names[position]]
        sheets = {name: book.get_sheet_by_name(name).to_python(False) for name in names}

    def read(name: str) -> Iterator[Record]:
        for line, cells in enumerate(sheets[name], 1):
            yield Record(line, [spell(cell).strip() for cell in cells])

    fits = {name: find_start(list(islice(read(name), HEAD)), needs).fit for name in names}
    best = [name for name in names if fits[name] == max(fits.values())]
    if len(best) > 1 and any(fits[best[0]]):
        raise InputError(
            f"{source} has tables on the sheets {listing(best)}; pick one with --sheet."
        )
    return Records(partial(read, best[0]), None)


def _check_workbook(source: TableFile, file: Path) -> None:
    """A sheet is held as a full rectangle, so one far-off cell could take all the memory."""
    if not is_zipfile(file):
        return
    with ZipFile(file) as archive:
        limits.check_size(source, unpacked=sum(part.file_size for part in archive.infolist()))
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                rows = columns = 0
                with archive.open(name) as sheet:
                    for block in iter(partial(sheet.read, _BLOCK), b""):
                        places: Any = re.findall(rb' r="([A-Z]+)(\d+)"', block)
                        rows = max([rows, *(int(row) for _, row in places)])
                        columns = max([columns, *map(_column_number, {c for c, _ in places})])
                limits.check_size(source, cells=rows * columns)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))

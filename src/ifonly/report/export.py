"""Frames as files."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ifonly.disk import PathLike, replacing, writable_file
from ifonly.errors import InputError, listing
from ifonly.report.escape import not_a_formula
from ifonly.tables.cells import as_written, plain


def as_json(frame: pd.DataFrame) -> str:
    """A list of records. pandas' own writer would round the numbers."""
    cells = _as_written(frame).astype(object)
    cells = cells.where(cells.notna(), None).rename(columns=str)
    records = [
        {name: _json_value(plain(cell)) for name, cell in zip(cells.columns, row, strict=True)}
        for row in cells.to_numpy()
    ]
    return json.dumps(records, ensure_ascii=False, indent=1, default=str)


def _as_written(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: as_written(cells).array for name, cells in frame.items()})


def _json_value(cell: Any) -> Any:
    return str(cell) if isinstance(cell, float) and abs(cell) == float("inf") else cell


def _write_delimited(frame: pd.DataFrame, path: Path) -> None:
    frame = _as_written(frame).rename(columns=not_a_formula)
    for position, kind in enumerate(frame.dtypes):
        if kind.kind not in "iufbmM":
            cells = [not_a_formula(cell) for cell in frame.iloc[:, position]]
            frame.isetitem(position, pd.array(cells, dtype=object))
    frame.to_csv(path, index=False, sep="\t" if path.suffix.lower() == ".tsv" else ",")


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    frame = frame.rename(columns=str)
    # A Parquet column has one type, so one that mixes text and numbers becomes text.
    mixed = [
        name
        for name in frame
        if frame[name].dtype == object
        and len({isinstance(c, str) for c in frame[name].dropna()}) > 1
    ]
    frame.astype(dict.fromkeys(mixed, "string")).to_parquet(path, index=False)


def _write_json(frame: pd.DataFrame, path: Path) -> None:
    path.write_text(as_json(frame) + "\n", encoding="utf-8")


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": _write_delimited,
    ".tsv": _write_delimited,
    ".parquet": _write_parquet,
    ".json": _write_json,
}


def check_destination(path: PathLike) -> None:
    if writable_file(path).suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path}: its name must end in one of {listing(_WRITERS)}.")


def write(frame: pd.DataFrame, path: PathLike) -> None:
    check_destination(path)
    with replacing(path) as temporary:
        _WRITERS[temporary.suffix.lower()](frame, temporary)


def beside(own: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The user's columns, then ours with a prefix. Ours replace those of an earlier run."""
    results = results.add_prefix("ifonly_").set_axis(own.index)
    return pd.concat([own.drop(columns=results.columns, errors="ignore"), results], axis=1)

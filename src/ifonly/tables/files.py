"""Table files as pandas frames."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Collection
from io import StringIO
from pathlib import Path

import arff
import pandas as pd
import pyarrow as pa
from pandas.io.common import get_handle

from ifonly.disk import PathLike, existing_file
from ifonly.errors import InputError
from ifonly.tables.cells import MISSING_SPELLINGS, NUMBER, ZERO_PADDED, loosely

_WHOLE = r"[+-]?[0-9]+"
_DAMAGE = (
    arff.ArffException,
    csv.Error,
    EOFError,
    lzma.LZMAError,
    OSError,
    pa.ArrowException,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_file(path: PathLike, text_columns: Collection[str] | None = None) -> pd.DataFrame:
    """Read by extension.

    `text_columns` are given for a model's cases. They stay text even where they look like
    numbers, and no text is blanked as missing, since the model knows whether "NA" is a category.
    """
    file = existing_file(path)
    extensions = {suffix.lower() for suffix in file.suffixes[-2:]}
    if extensions & {".xlsx", ".xls", ".ods", ".json", ".ifonly"}:
        raise InputError(f"{path} is not a kind of table that is read; use CSV, ARFF or Parquet.")
    try:
        if extensions & {".parquet", ".pq"}:
            return pd.read_parquet(file)
        text = _text(file)
        if not text.strip():
            raise InputError(f"{path} is empty; it needs a header and rows.")
        if ".arff" in extensions:
            return _read_arff(text)
        return _read_delimited(text, text_columns)
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'.") from error
    except _DAMAGE as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"{path} cannot be read as a table ({cause}); "
            "check that it is whole, starts with its header, and has no row longer than that."
        ) from error


def _text(file: Path) -> str:
    with get_handle(file, "r", encoding="utf-8-sig", compression="infer") as opened:
        return StringIO(opened.handle.read(), newline=None).read()


def _read_arff(text: str) -> pd.DataFrame:
    content = arff.loads(text)
    frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    for name, kind in content["attributes"]:
        if isinstance(kind, list):
            declared = pd.Categorical(frame[name], categories=kind)
            levels = _typed(pd.Series(kind, dtype="string"))
            keep_text = levels.hasnans or not levels.is_unique
            frame[name] = declared if keep_text else declared.rename_categories(levels.tolist())
        elif kind != "STRING":
            numbers = frame[name].astype(float)
            whole = (numbers % 1 == 0).all() and numbers.abs().max() < 2**53
            frame[name] = numbers.astype("int64") if whole else numbers
    return frame


def _read_delimited(text: str, text_columns: Collection[str] | None) -> pd.DataFrame:
    text = text.lstrip("\n")
    header = text.partition("\n")[0]
    separator = max(",;\t|", key=lambda mark: len(next(csv.reader([header], delimiter=mark))))
    cells = pd.read_csv(
        StringIO(text),
        sep=separator,
        header=None,
        dtype="string",
        keep_default_na=False,
        skipinitialspace=True,
    )
    cells = cells.fillna("").apply(lambda column: column.str.strip())
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    if cells.empty:
        return pd.DataFrame()
    names = [name or f"unnamed {position + 1}" for position, name in cells.iloc[0].items()]
    body = cells.iloc[1:].reset_index(drop=True)
    as_text, columns = set(map(loosely, text_columns or ())), []
    for name, (_, written) in zip(names, body.items(), strict=True):
        typed = written if loosely(name) in as_text else _typed(written)
        verbatim = text_columns is not None and typed.dtype == written.dtype
        columns.append(written.mask(written == "") if verbatim else typed)
    return pd.concat(columns, axis=1, keys=names)


def _typed(text: pd.Series) -> pd.Series:
    """A column of text in the narrowest type that loses nothing: 007 stays text."""
    lowered = text.str.lower()
    text = text.mask(lowered.isin(MISSING_SPELLINGS))
    present = text.dropna()
    if present.str.fullmatch(ZERO_PADDED).any():
        return text
    if len(present) and lowered[present.index].isin(["true", "false"]).all():
        return (text.str.lower() == "true").astype("boolean" if text.hasnans else bool)
    if not present.str.fullmatch(NUMBER).all():
        return text
    if len(present) and present.str.fullmatch(_WHOLE).all():
        if present.str.len().max() > 18:
            return text
        whole = present.str.removeprefix("+").astype("int64")
        return whole.astype("Int64").reindex(text.index) if text.hasnans else whole
    return present.astype(object).astype(float).reindex(text.index)

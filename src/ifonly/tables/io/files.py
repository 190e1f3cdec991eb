"""Table files as pandas frames, whole or in parts."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import arff
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from ifonly._util.disk import PathLike, existing_file
from ifonly.errors import InputError
from ifonly.tables.io import limits, records, spelling
from ifonly.tables.io.sheets import Sheet
from ifonly.tables.io.source import Needs, TableFile
from ifonly.tables.io.totals import without_totals

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_DAMAGE = (
    arff.ArffException,
    CalamineError,
    EOFError,
    ImportError,
    lzma.LZMAError,
    OSError,
    pa.ArrowException,
    tarfile.TarError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_file(path: PathLike, needs: Needs | None = None) -> pd.DataFrame:
    """Read by extension."""
    with _opening(path) as (source, file, extensions):
        if extensions & _PARQUET:
            facts = _parquet(source, file).metadata
            unpacked = sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups))
            limits.check_size(source, unpacked=unpacked, cells=facts.num_rows * facts.num_columns)
            return pd.read_parquet(file)
        if ".arff" in extensions:
            records.check_unpacked(source, file, 1)
            return _read_arff(source, "".join(records.lines(source, file)))
        sheet = _sheet(source, file, extensions, needs or Needs())
        if not extensions & _WORKBOOKS:
            records.check_unpacked(source, file, sheet.width)
        return pd.concat(without_totals(source, sheet.frames(None)), ignore_index=True)


def read_parts(path: PathLike, needs: Needs, size: int) -> Iterator[pd.DataFrame]:
    """Frames of up to `size` rows. CSV and Parquet are never in memory all at once."""
    with _opening(path) as (source, file, extensions):
        if extensions & _PARQUET and (opened := _parquet(source, file)).metadata.num_rows > size:
            names = [n for n in opened.schema_arrow.names if not n.startswith("__index_level_")]
            for batch in opened.iter_batches(size, columns=names):
                yield arrow_backed(pa.Table.from_batches([batch]))
        elif extensions & {*_PARQUET, ".arff"}:
            frame = read_file(source, needs)
            yield from (frame.iloc[at : at + size] for at in range(0, max(len(frame), 1), size))
        else:
            yield from without_totals(source, _sheet(source, file, extensions, needs).frames(size))


def arrow_backed(table: pa.Table) -> pd.DataFrame:
    """Every column keeps its type and its cells, whichever of them are missing."""
    return table.to_pandas(
        types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind),
        ignore_metadata=True,
    )


@contextmanager
def _opening(path: PathLike) -> Iterator[tuple[TableFile, Path, set[str]]]:
    source, file = path if isinstance(path, TableFile) else TableFile(path), existing_file(path)
    extensions = {suffix.lower() for suffix in file.suffixes[-2:]}
    if file.suffix.lower() in (".json", ".ifonly"):
        raise InputError(
            f"{source} is not a kind of table that is read; use CSV, Excel, ARFF or Parquet."
        )
    try:
        yield source, file, extensions
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{source} is not {source.encoding or 'UTF-8'} text; name its encoding with --encoding "
            "(in Python, ifonly.TableFile), such as cp1252 or utf-16, or save it as 'CSV UTF-8'."
        ) from error
    except _DAMAGE as error:
        cause = " ".join(str(error).split()).rstrip(".")[:200]
        raise InputError(
            f"{source} cannot be read as a table ({cause}); check that it is whole, and that its "
            "extension is right."
        ) from error


def _sheet(source: TableFile, file: Path, extensions: set[str], needs: Needs) -> Sheet:
    split = records.from_workbook if extensions & _WORKBOOKS else records.from_text
    return Sheet(source, split(source, file, needs), needs)


def _parquet(source: TableFile, file: Path) -> "pa.parquet.ParquetFile":
    from pyarrow.parquet import ParquetFile

    opened = ParquetFile(file, buffer_size=1 << 20)
    limits.check_columns(source, opened.metadata.num_columns)
    return opened


def _read_arff(source: TableFile, text: str) -> pd.DataFrame:
    content = arff.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    limits.check_columns(source, len(content["attributes"]))
    frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    for name, kind in content["attributes"]:
        if isinstance(kind, list):
            declared, written = (
                pd.Categorical(frame[name], categories=kind),
                pa.array(kind, "string"),
            )
            levels = pd.Series(
                spelling.typed(written, spelling.typing_of(spelling.tally(written), None))
            )
            keep_text = levels.hasnans or not levels.is_unique
            frame[name] = declared if keep_text else declared.rename_categories(levels.tolist())
        elif kind != "STRING":
            numbers = frame[name].astype(float)
            whole = (numbers % 1 == 0).all() and numbers.abs().max() < 2**53
            frame[name] = numbers.astype("int64") if whole else numbers
    return frame

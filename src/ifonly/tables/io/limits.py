"""How large a table's file may be."""

from ifonly.errors import InputError

MOST_COLUMNS = 20_000
LONGEST_CELL = 131_072  # that of Python's `csv`
LONGEST_LINE = 10_000_000
# For a table that is read whole.
MOST_BYTES = 2_000_000_000
MOST_CELLS = 200_000_000


def check_columns(path: object, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{path} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}; remove some."
        )


def check_size(path: object, *, unpacked: int = 0, cells: int = 0) -> None:
    if unpacked > MOST_BYTES or cells > MOST_CELLS:
        limit = (
            f"{MOST_BYTES:,} bytes unpacked" if unpacked > MOST_BYTES else f"{MOST_CELLS:,} cells"
        )
        raise InputError(
            f"{path} is over the limit of {limit}; use a part of it. Cases in CSV or Parquet "
            "have no such limit with `ifonly explain MODEL TABLE -o FILE`."
        )

"""Polars and Arrow frames to pandas and back, without changing a type or a cell."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa

from ifonly.errors import InputError
from ifonly.tables.io.parquet import arrow_backed


@dataclass(frozen=True)
class Foreign:
    empty: nw.DataFrame[Any]  # the frame without its rows
    pandas_types: dict[str, Any]  # what its columns became

    def restore(self, frame: pd.DataFrame) -> Any:
        """Columns get their own types back, unless an answer has widened them."""
        arrow = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
        kept = [
            name
            for name, kind in self.pandas_types.items()
            if name in frame and frame[name].dtype == kind
        ]
        if self.empty.implementation.is_pyarrow():
            own = self.empty.to_native().schema
            return arrow.cast(
                pa.schema([own.field(f.name) if f.name in kept else f for f in arrow.schema])
            )
        result, schema = nw.from_arrow(arrow, backend=self.empty.implementation), self.empty.schema
        return result.with_columns(
            result[name].cast(nw.String).cast(schema[name])
            for name in kept
            if result.schema[name] != schema[name]
        ).to_native()


def from_foreign(data: Any) -> tuple[pd.DataFrame, Foreign]:
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise InputError(
            "A table is a path, a pandas, Polars or Arrow frame, a NumPy array or a dict, "
            f"not a {type(data).__name__}."
        )
    converted = arrow_backed(frame.to_arrow())
    for name, kind in frame.schema.items():
        if isinstance(kind, nw.Enum):
            converted[name] = converted[name].cat.set_categories(kind.categories, ordered=True)
    return converted, Foreign(frame.head(0), converted.dtypes.to_dict())

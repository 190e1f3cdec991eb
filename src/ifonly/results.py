"""What `explain` returns."""

from typing import Any

import numpy as np
import pandas as pd

from ifonly.disk import PathLike
from ifonly.report import export, text
from ifonly.tables.frames import Table

_PRINTED_CASES = 20


class Explanations:
    """The answers for a table of cases. Its frames are of the kind that the cases came in."""

    def __init__(
        self, rows: Table, summary: pd.DataFrame, changes: pd.DataFrame, goals: list[str]
    ) -> None:
        # A row for each line of the summary: the answer, or else the case as it stands.
        self._rows = rows
        self._summary = summary
        self._changes = changes
        self._goals = goals

    @property
    def summary(self) -> Any:
        """A line per answer, and a line for each case without one, in input order."""
        return self._rows.in_own_kind(self._summary.copy())

    @property
    def counterfactuals(self) -> Any:
        """The verified rows, one for each `found` line, in the input's columns and types."""
        found = np.flatnonzero(self._summary["status"] == "found")
        return self._rows.in_own_kind(self._rows.frame.take(found))

    @property
    def changes(self) -> Any:
        """A line per changed cell: `row`, `rank`, `column`, `old` and `new`."""
        changes = self._changes.copy()
        if self._rows.foreign is not None:
            # Only pandas lets one column hold both numbers and categories.
            changes = changes.astype({"old": "string", "new": "string"})
        return self._rows.in_own_kind(changes)

    def to_frame(self) -> Any:
        """The user's columns, then the summary's with the prefix `ifonly_`, line for line."""
        return self._rows.in_own_kind(self._joined())

    def save(self, path: PathLike) -> None:
        """Write `to_frame()` as CSV, TSV, Parquet or JSON, by the extension of `path`."""
        export.write(self._joined(), path)

    def __repr__(self) -> str:
        return self._text(_PRINTED_CASES, "See .summary for them all.")

    def _joined(self) -> pd.DataFrame:
        return export.beside(self._rows.frame, self._summary)

    def _text(self, limit: int | None, hint: str) -> str:
        return text.explanations(self._summary, self._changes, self._goals, limit=limit, hint=hint)

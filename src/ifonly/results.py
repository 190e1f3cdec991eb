"""What `explain`, `price_of_certainty` and `audit` return."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from ifonly.disk import PathLike, replacing
from ifonly.errors import InputError, require_whole
from ifonly.report import export, groups, pages, plots, text
from ifonly.report.backdrop import Backdrop, Story
from ifonly.tables.frames import Table

_PRINTED_CASES = 20


class _Lines:
    """A summary, with a row of the user's for each of its lines."""

    def __init__(self, rows: Table, summary: pd.DataFrame, backdrop: Backdrop) -> None:
        self._rows = rows
        self._summary = summary
        self._backdrop = backdrop

    @property
    def summary(self) -> Any:
        """A frame of the kind that the rows came in, in input order."""
        return self._rows.in_own_kind(self._summary.copy())

    def to_frame(self) -> Any:
        """The user's columns, then the summary's with the prefix `ifonly_`, line for line."""
        return self._rows.in_own_kind(self._joined())

    def save(self, path: PathLike) -> None:
        """Write `to_frame()` as CSV, TSV, Excel, Parquet or JSON, by the extension of `path`."""
        export.write([self._joined()], path, self._backdrop.run)

    def _save_or_report(self, path: PathLike, page: Callable[[], str]) -> None:
        export.check_destination(path, report=True)
        if not export.is_report(path):
            return _Lines.save(self, path)
        with replacing(path) as temporary:
            temporary.write_text(page(), "utf-8", "backslashreplace")
        return None

    def _joined(self) -> pd.DataFrame:
        return export.beside(self._rows.frame, self._summary)


class _Answers(_Lines):
    """Each row is the answer, or else the case as it stands."""

    @property
    def counterfactuals(self) -> Any:
        """The verified rows, one for each `found` line, in the input's columns and types."""
        return self._rows.take(self._found).as_given()

    @property
    def _found(self) -> np.ndarray:
        return np.flatnonzero(self._summary["status"] == "found")


class Explanations(_Answers):
    """The answers for a table of cases: a line for each, and a line for each case without one."""

    def __init__(
        self,
        rows: Table,
        cases: Table,
        summary: pd.DataFrame,
        changes: pd.DataFrame,
        story: Story,
        backdrop: Backdrop,
        acceptance: Callable[[Any], np.ndarray],
    ) -> None:
        super().__init__(rows, summary, backdrop)
        self._cases = cases.take(np.arange(len(cases)))  # a copy, which the caller cannot edit
        self._changes = changes
        self._story = story
        self._acceptance = acceptance

    @property
    def changes(self) -> Any:
        """A line per changed cell: `row`, `rank`, `column`, `old` and `new`."""
        changes = self._changes.copy()
        if self._rows.foreign is not None:
            # Only pandas lets one column hold both numbers and categories.
            changes = changes.astype({"old": "string", "new": "string"})
        return self._rows.in_own_kind(changes)

    def by(self, column: str | int) -> Any:
        """The found rate and the mean cheapest cost, with 95% intervals, by the cases' `column`."""
        return self._rows.in_own_kind(groups.by_group(self._summary, self._cases.column(column)))

    def leans_on(self) -> Any:
        """The share of the cheapest answers that change each column, with a 95% interval."""
        return self._rows.in_own_kind(groups.by_column(self._summary, self._changes))

    def survival(self, models: Any) -> Any:
        """For each `found` line, how many of `models` give it its outcome, and what share."""
        accepted = self._acceptance(models)
        if not len(accepted):
            raise InputError("survival needs a list of your retrained models, and it is empty.")
        lines = self._summary[["row", "rank", "confidence"]].take(self._found)
        lines = lines.assign(accepted_by=accepted.sum(axis=0), survival=accepted.mean(axis=0))
        return self._rows.in_own_kind(lines.reset_index(drop=True))

    def save(self, path: PathLike, *, by: str | int | None = None) -> None:
        """Write a report as .html, or `to_frame()` as CSV, TSV, Excel, Parquet or JSON.

        Args:
            by: The column whose groups a report compares; by default, fixed categories.
        """
        self._save_or_report(path, lambda: self._page(by))

    def plot(self, row: int | None = None) -> Any:
        """A Matplotlib figure of the case at position `row`, or else of them all."""
        if row is not None:
            row = require_whole("row", row, 0, len(self._cases) - 1)
        return plots.explanations(self._backdrop, self._summary, self._changes, self._story, row)

    def _page(self, by: str | int | None = None, *, fragment: bool = False) -> str:
        names = self._backdrop.fixed_categories() if by is None else [by]
        grouped = [groups.by_group(self._summary, self._cases.column(name)) for name in names]
        return pages.explanations(
            self._backdrop, self._summary, self._changes, self._story, grouped, fragment=fragment
        )

    def _repr_html_(self) -> str:
        return self._page(fragment=True)

    def __repr__(self) -> str:
        return self._text(_PRINTED_CASES, "See .summary for them all.")

    def _text(self, limit: int | None, hint: str) -> str:
        changes = self._changes.head(0) if self._rows.image_shape else self._changes
        return text.explanations(self._summary, changes, self._story.goals, limit=limit, hint=hint)


class PriceOfCertainty(_Answers):
    """One case's cheapest answer at each of several confidences, a line for each."""

    def __init__(self, rows: Table, summary: pd.DataFrame, goal: str, backdrop: Backdrop) -> None:
        super().__init__(rows, summary, backdrop)
        self._goal = goal

    def plot(self) -> Any:
        """A Matplotlib figure of the cost against the confidence asked for."""
        return plots.price_of_certainty(self._summary, self._goal)

    def __repr__(self) -> str:
        return text.price_of_certainty(self._summary, self._goal)


class Audit(_Lines):
    """A verdict on each counterfactual, and figures for the whole set."""

    def __init__(
        self,
        rows: Table,
        summary: pd.DataFrame,
        overall: dict[str, Any],
        story: Story,
        backdrop: Backdrop,
    ) -> None:
        super().__init__(rows, summary, backdrop)
        self._story = story
        self._overall = overall

    @property
    def overall(self) -> dict[str, Any]:
        """The share that is `sound`, and how the set compares with real rows."""
        return deepcopy(self._overall)

    def save(self, path: PathLike) -> None:
        """Write a report as .html, or `to_frame()` as CSV, TSV, Excel, Parquet or JSON."""
        self._save_or_report(path, self._page)

    def plot(self) -> Any:
        """A Matplotlib figure of the verdicts, and of each row's confidence and plausibility."""
        return plots.audit(self._backdrop, self._summary, self._overall)

    def _page(self, *, fragment: bool = False) -> str:
        return pages.audit(
            self._backdrop, self._summary, self._overall, self._story, fragment=fragment
        )

    def _repr_html_(self) -> str:
        return self._page(fragment=True)

    def __repr__(self) -> str:
        return self._text(_PRINTED_CASES, "See .summary for them all.")

    def _text(self, limit: int | None, hint: str) -> str:
        return text.audit(self._summary, self._overall, limit=limit, hint=hint)

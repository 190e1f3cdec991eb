"""Reasons in words."""

from itertools import takewhile

import pandas as pd

from ifonly.report.changes import plain_label, value_in_words
from ifonly.report.escape import inert
from ifonly.report.words import case_name, percent, plural, rounded
from ifonly.rules.column_policy import ColumnPolicy
from ifonly.tables.columns import NumberColumn
from ifonly.tables.one_hot import is_dummy

# A number is high where this share more of the reference rows lie below it than above.
_HIGH = 0.5


def reason_in_words(
    group: list[ColumnPolicy], column: ColumnPolicy, code: float, standing: float, effect: float
) -> str:
    """`group` holds the column, and any others of its one-hot group."""
    fact = _fact(group, column, code, standing)
    if effect <= 0:
        return f"{fact} That does not hold the case back."
    return column.rule.reason or fact


def _fact(group: list[ColumnPolicy], column: ColumnPolicy, code: float, standing: float) -> str:
    label, value = plain_label(column), value_in_words(column, code)
    if len(group) > 1 and code == 1:
        places = zip(*(plain_label(each).split(" ")[:-1] for each in group), strict=False)
        shared = " ".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, places))
        return f"{shared} is {label[len(shared) + 1 :]}." if shared else f"{label}: yes."
    if is_dummy(column.column) or value in ("True", "False"):
        if code == code:
            return f"{label}: {'yes' if column.column.value(code) else 'no'}."
    elif isinstance(column.column, NumberColumn) and abs(standing) > _HIGH:
        return f"{label} is {'high' if standing > 0 else 'low'}, at {value}."
    return f"{label} is {value}."


def as_text(lines: pd.DataFrame, draws: str, limit: int | None, hint: str) -> str:
    """A block for each case, up to `limit`."""
    cases = list(lines.groupby("row"))
    if not cases:
        return "No case has anything that holds it back."
    text = ["Effect is a column's share of what the case lacks, compared with the reference rows."]
    if lines["confidence"].notna().any():
        text.append(f"Confidence is the share of the {draws} that also name that reason.")
    for _, own in cases[:limit]:
        records = own.to_dict("records")
        text += ["", case_name(records[0])]
        for line in records:
            figures = [f"effect {_figure(line['effect'])}"]
            figures[0] += f" ± {_figure(line['error'])}" * (
                line["error"] > 0.005 * abs(line["effect"])
            )
            figures += (
                [f"confidence {percent(line['confidence'])}"] if line["confidence"] >= 0 else []
            )
            figures += ["PROTECTED"] * line["protected"]
            text.append(f"  {line['rank'] + 1}. {line['text']} ({', '.join(figures)})")
    if limit is not None and len(cases) > limit:
        text += ["", f"… and {plural(len(cases) - limit, 'more case')}. {hint}"]
    return "\n".join(map(inert, text))


def _figure(value: float) -> str:
    return (
        rounded(value)
        if abs(value) >= 100
        else rounded(float(f"{value:.2g}" if abs(value) < 1 else f"{value:.3g}"))
    )

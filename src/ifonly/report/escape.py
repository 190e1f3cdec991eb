"""Keeping users' text as text wherever it is written."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"(?s)(?![+-]([\d.]+([eE][+-]?\d+)?|[\d.,]+ ?%)\Z)[=+\-@\t\r].")


def inert(text: str) -> str:
    """With anything that a terminal would obey spelt out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def not_a_formula(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a cell."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

"""What a row can break."""

from typing import NamedTuple


class Rule(NamedTuple):
    key: str
    column: int | None = None
    text: str = ""

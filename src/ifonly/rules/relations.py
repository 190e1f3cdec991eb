"""Linear relations such as `debt <= 0.4 * old(income)`, read by a parser and never run as code."""

import re
from itertools import pairwise
from math import isfinite
from typing import NamedTuple, NoReturn

from ifonly.errors import InputError

LONGEST_RELATION = 2_000
_DEEPEST_BRACKETS = 20
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?![\w.]))"
    r"|`(?P<quoted>[^`]+)`|(?P<name>[^\W\d][\w.]*)|(?P<mark>[<>=]=|\S)"
)
_SPELLINGS = {
    "≤": "<=",
    "≥": ">=",
    "=": "==",
    "\N{MINUS SIGN}": "-",
    "\N{MULTIPLICATION SIGN}": "*",
}
_COMPARISONS = ("<=", "<", ">=", ">", "==")


class Term(NamedTuple):
    column: str | None  # None for the constant
    old: bool = False


Linear = dict[Term, float]
_CONSTANT = Term(None)


class Inequality(NamedTuple):
    """The sum of the terms is at least 0, or above it if `strict`."""

    terms: Linear
    strict: bool


def parse_relation(text: object) -> list[Inequality]:
    if not isinstance(text, str) or len(text) > LONGEST_RELATION:
        raise InputError(
            f"Each relation in require is text of up to {LONGEST_RELATION:,} characters, such as "
            f'"debt <= 0.4 * income", and cannot be {str(text)[:60]!r}.'
        )
    return _Parser(text).relation()


def _added(left: Linear, right: Linear, factor: float) -> Linear:
    return {term: left.get(term, 0) + factor * right.get(term, 0) for term in left | right}


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        found = [(str(m.lastgroup), m[str(m.lastgroup)]) for m in _TOKEN.finditer(text)]
        self._tokens = [("end", ""), *reversed(found)]

    def relation(self) -> list[Inequality]:
        sides, signs = [self._sum(0)], []
        while sign := self._take(*_COMPARISONS):
            signs.append(sign)
            sides.append(self._sum(0))
        if self._tokens[-1][0] != "end":
            self._unexpected()
        if not signs:
            self._fail("compares nothing; add <=, >= or ==")
        inequalities = []
        for sign, (left, right) in zip(signs, pairwise(sides), strict=True):
            if sign[0] != "<":
                inequalities.append(Inequality(_added(left, right, -1), sign == ">"))
            if sign[0] != ">":
                inequalities.append(Inequality(_added(right, left, -1), sign == "<"))
        for terms, _ in inequalities:
            if not all(map(isfinite, terms.values())):
                self._fail("holds a number that is too large; scale it down")
            if not any(term.column and weight for term, weight in terms.items()):
                self._fail("depends on no column; name one")
        return inequalities

    def _sum(self, depth: int) -> Linear:
        total = self._product(depth)
        while sign := self._take("+", "-"):
            total = _added(total, self._product(depth), -1 if sign == "-" else 1)
        return total

    def _product(self, depth: int) -> Linear:
        total = self._factor(depth)
        while sign := self._take("*", "/"):
            other = self._factor(depth)
            if sign == "*" and set(total) == {_CONSTANT}:
                total, other = other, total
            if set(other) != {_CONSTANT}:
                self._fail("is not linear; write a / b <= 0.4 as a <= 0.4 * b")
            if sign == "/" and other[_CONSTANT] == 0:
                self._fail("divides by zero; correct it")
            total = _added({}, total, other[_CONSTANT] if sign == "*" else 1 / other[_CONSTANT])
        return total

    def _factor(self, depth: int) -> Linear:
        if depth > _DEEPEST_BRACKETS:
            self._fail(f"nests more than {_DEEPEST_BRACKETS} deep; simplify it")
        if sign := self._take("+", "-"):
            return _added({}, self._factor(depth + 1), -1 if sign == "-" else 1)
        if self._take("("):
            return self._closed(self._sum(depth + 1))
        if self._tokens[-1][0] == "number":
            return {_CONSTANT: float(self._tokens.pop()[1])}
        name = self._name()
        if name.lower() == "old" and self._take("("):
            return self._closed({Term(self._name(), old=True): 1.0})
        return {Term(name): 1.0}

    def _name(self) -> str:
        if self._tokens[-1][0] not in ("name", "quoted"):
            self._unexpected()
        return self._tokens.pop()[1]

    def _closed(self, inside: Linear) -> Linear:
        if not self._take(")"):
            self._unexpected()
        return inside

    def _take(self, *marks: str) -> str | None:
        kind, text = self._tokens[-1]
        text = _SPELLINGS.get(text, text)
        if kind != "mark" or text not in marks:
            return None
        self._tokens.pop()
        return text

    def _unexpected(self) -> NoReturn:
        kind, text = self._tokens[-1]
        self._fail(
            "ends too early; complete it"
            if kind == "end"
            else f"has an unexpected {text!r}; use numbers, columns, old(column), + - * / and "
            "brackets, and put a name with spaces or signs in `backticks`"
        )

    def _fail(self, why: str) -> NoReturn:
        raise InputError(f"The relation {self._text!r} {why}.")

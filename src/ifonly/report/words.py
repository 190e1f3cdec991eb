"""Changes, and the reasons for a case without an answer, as sentences."""

from collections.abc import Sequence
from math import floor, isnan

from ifonly.tables.cells import spell

TIMEOUT = "The time limit came before an answer; raise time_limit."


def percent(share: float) -> str:
    """Rounded down, so that a confidence is never overstated."""
    return f"{floor(100 * share + 1e-9)}%"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def change(name: str, old: object, new: object) -> str:
    return f"{name}: {spell(old)} → {spell(new)}"


def too_unsure(confidence: float, asked: float | None) -> str:
    if asked is None or confidence >= asked:
        return ""
    return f"Its confidence, {percent(confidence)}, is below the {100 * asked:.4g}% asked for."


def shortfall(found: int, asked: int, *, timed_out: bool) -> str:
    why = "before the time limit" if timed_out else "that differ in which columns they change"
    return f"Found only {found} of the {asked} answers asked for {why}." if found < asked else ""


def class_outcome(label: object, probability: float) -> str:
    if isnan(probability):
        return f"a class other than {label!r}"
    return f"a probability of {probability:.3g} for {label!r}"


def number_outcome(names: Sequence[str], values: Sequence[float]) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in zip(names, values, strict=True))

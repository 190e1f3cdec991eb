"""Changes, and the reasons for a case without an answer, as sentences."""

from collections.abc import Sequence
from math import floor, isnan

TIMEOUT = "The time limit came before an answer; raise time_limit."
AT_THE_FLOOR = (
    "This row is less typical than ifonly aims for, and meets only the plausibility floor."
)


def percent(share: float) -> str:
    """Rounded down, so that a confidence is never overstated."""
    return f"{floor(100 * share + 1e-9)}%"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def too_unsure(confidence: float, asked: float | None) -> str:
    if asked is None or confidence >= asked:
        return ""
    return f"Its confidence, {percent(confidence)}, is below the {100 * asked:.4g}% asked for."


def shortfall(found: int, asked: int, *, timed_out: bool) -> str:
    why = "before the time limit" if timed_out else "that differ in which columns they change"
    return f"Found only {found} of the {asked} answers asked for {why}." if found < asked else ""


def class_outcome(labels: Sequence[object], probability: float) -> str:
    named = " or ".join(map(repr, labels))
    if isnan(probability):
        return f"a class other than {named}"
    return f"a probability of {probability:.3g} for {named}"


def number_outcome(names: Sequence[str], values: Sequence[float]) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in zip(names, values, strict=True))

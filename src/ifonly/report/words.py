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


def none_found(
    *,
    can_move: bool,
    exhausted: bool,
    responds: bool,
    unsure: bool,
    confidence: float,
    outcome: str,
    way_out: str,
) -> str:
    """`unsure`: the decider gives the outcome, and too few draws do. `way_out` may be empty."""
    if not can_move:
        advice = way_out or "Loosen the rules."
        return f"No column can change, as each is fixed, missing or at its limit. {advice}"
    opening = (
        "No answer exists: every allowed change was tried." if exhausted else "No answer was found."
    )
    if unsure:
        best = f"The outcome is within reach, but only with confidence {percent(confidence)}"
        advice = f"ask for less. {way_out}" if way_out else "ask for less, or fit on more rows."
        return f"{opening} {best}; {advice}"
    sure = "" if isnan(confidence) else f", with confidence {percent(confidence)}"
    nearest = f"{opening} The nearest gave {outcome}{sure}."
    if way_out:
        return f"{nearest} {way_out}"
    if not responds:
        return (
            f"{nearest} The model barely responds to any column that can change; "
            "fill in missing cells, or fit it on more telling columns."
        )
    return f"{nearest} Ask for a nearer outcome, or go past a training range with min or max."


def method_failed(fault: str) -> str:
    return f'The method ended at a row that fails. {fault} Tune the method, or use method="auto".'

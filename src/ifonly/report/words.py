"""Changes, and the reasons for a case without an answer, as sentences."""

from collections.abc import Iterable, Sequence
from math import floor

from ifonly.errors import listing
from ifonly.tables.cells import spell

TIMEOUT = "The time limit came before an answer; raise time_limit."
NOTHING_MAY_CHANGE = (
    "No column can change, as each is fixed, missing or at its limit; loosen the rules."
)


def percent(share: float) -> str:
    """Rounded down, so that a confidence is never overstated."""
    return f"{floor(100 * share + 1e-9)}%"


def changes(cells: Iterable[tuple[str, object, object]]) -> str:
    return "; ".join(f"{name}: {spell(old)} → {spell(new)}" for name, old, new in cells)


def already(confidence: float, asked: float | None) -> str:
    if asked is None or confidence >= asked:
        return ""
    return f"Its confidence, {percent(confidence)}, is below the {100 * asked:.4g}% asked for."


def nearest_probability(label: object, probability: float) -> str:
    return f"the highest probability of {label!r} was {probability:.3g}"


def nearest_values(names: Sequence[str], values: Sequence[float]) -> str:
    pairs = (f"{name} = {value:.4g}" for name, value in zip(names, values, strict=True))
    return f"the nearest prediction was {', '.join(pairs)}"


def none_found(
    *,
    can_move: bool,
    responds: bool,
    reached: bool,
    confidence: float,
    nearest: str,
    freed_columns: Sequence[str],
) -> str:
    """`freed_columns` are those of an answer that exists without the rules, if one does."""
    if not can_move:
        return NOTHING_MAY_CHANGE
    unruled = f"Without them, changing {listing(freed_columns)} would do."
    if reached:
        best = f"The outcome is within reach, but only with confidence {percent(confidence)}"
        if freed_columns:
            return f"{best}; ask for less, or loosen the rules. {unruled}"
        return f"{best}; ask for less, or fit on more rows."
    if freed_columns:
        return f"No answer was found within the rules: {nearest}. {unruled}"
    if not responds:
        return (
            f"The model barely responds to any column that can change: {nearest}. "
            "Fill in missing cells, or fit it on more telling columns."
        )
    return (
        f"No answer was found within the training ranges: {nearest}. "
        "Ask for a nearer outcome, or widen a column's min or max."
    )

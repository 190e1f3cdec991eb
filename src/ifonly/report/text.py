"""Results as plain text for a terminal."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ifonly.report.escape import inert
from ifonly.report.words import percent
from ifonly.tables.cells import spell

_STATUSES = {
    "found": "answered",
    "already": "with the outcome already",
    "none": "without an answer",
    "timeout": "out of time",
    "unreadable": "unreadable",
}


def explanations(
    summary: pd.DataFrame,
    changes: pd.DataFrame,
    goals: list[str],
    *,
    limit: int | None = None,
    hint: str = "",
) -> str:
    """A block per case, up to `limit`, then the counts. `hint` says how to get the rest."""
    notable = summary[(summary["status"] != "already") | (len(summary) <= 10)]
    shown = notable.iloc[:limit]
    cells: dict[int, list[Any]] = {}
    for cell in changes[changes["row"].isin(shown["row"])].itertuples():
        cells.setdefault(cell.row, []).append(cell)
    lines = []
    for line in shown.to_dict("records"):
        lines += [*_case(line, cells.get(line["row"], []), goals[line["row"]]), ""]
    if len(shown) < len(notable):
        lines += [f"… and {len(notable) - len(shown):,} more. {hint}", ""]
    return "\n".join(map(inert, [*lines, counts(summary)]))


def counts(summary: pd.DataFrame) -> str:
    tally = summary["status"].value_counts()
    parts = [f"{tally[status]:,} {words}" for status, words in _STATUSES.items() if status in tally]
    total = f"{len(summary):,} case{'s' * (len(summary) != 1)}"
    return f"{total}: {', '.join(parts)}." if parts else f"{total}."


def _case(line: dict[str, Any], cells: list[Any], goal: str) -> Iterator[str]:
    if line["status"] == "found":
        figures = [f"confidence {percent(line['confidence'])}"]
        for name, value in line.items():
            if name == "probability":
                figures.append(f"probability {value:.2f}")
            elif name.startswith("prediction"):
                figures.append(f"{name.removeprefix('prediction_')} {value:.4g}")
        yield f"Row {line['row']}: to get {goal} ({', '.join(figures)}, cost {line['cost']:.2f})"
        width = max(len(cell.column) for cell in cells)
        for cell in cells:
            yield f"  {cell.column:<{width}}  {spell(cell.old)} → {spell(cell.new)}"
        return
    if line["status"] == "already":
        yield f"Row {line['row']}: already gets {goal} (confidence {percent(line['confidence'])})"
    else:
        yield f"Row {line['row']}: {_STATUSES[line['status']]}"
    if line["reason"]:
        yield f"  {line['reason']}"


def model(diagnostics: dict[str, Any]) -> list[str]:
    quality, sampler = diagnostics["held_out"], diagnostics["sampler"]
    if "accuracy" in quality:
        scores = (
            f"accuracy {quality['accuracy']:.3f} (guessing {quality['guessing_accuracy']:.3f}), "
            f"log-loss {quality['log_loss']:.3f} (guessing {quality['guessing_log_loss']:.3f})"
        )
    else:
        pairs = zip(quality["rmse"], quality["guessing_rmse"], strict=True)
        scores = "RMSE " + ", ".join(f"{own:.4g} (guessing {guess:.4g})" for own, guess in pairs)
    return [
        f"On {quality['rows']:,} held-out rows: {scores}.",
        f"{sampler['draws']} draws from {sampler['chains']} {sampler['inference']} chains: "
        f"R-hat {sampler['rhat']:.2f}, effective sample size {sampler['ess']:.0f}.",
    ]


def table(frame: pd.DataFrame) -> str:
    printable = frame.map(lambda cell: inert(cell) if isinstance(cell, str) else cell)
    return printable.rename(columns=inert).to_string(float_format="{:.4g}".format)

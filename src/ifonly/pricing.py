"""One case's answers at several confidences, as one table."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.errors import InputError
from ifonly.results import Explanations, PriceOfCertainty
from ifonly.verify.request import read_confidence
from ifonly.verify.verifier import votes_needed

_CONFIDENCES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def price(
    explain: Callable[[float], Explanations], confidences: Any, checking: int
) -> PriceOfCertainty:
    if confidences is None:
        confidences = [c for c in _CONFIDENCES if votes_needed(c, checking) < checking] or [0.5]
    if np.ndim(confidences) != 1 or not len(confidences) or None in list(confidences):
        raise InputError(f"confidences must list numbers such as [0.7, 0.9], not {confidences!r}.")
    asked = sorted({read_confidence(confidence, checking) or 0.0 for confidence in confidences})
    results = [explain(confidence) for confidence in asked]
    # An answer holds at every lower confidence too, where the search may have found a dearer one.
    costs = np.nan_to_num([result._summary["cost"].item() for result in results], nan=np.inf)
    results = [results[at + costs[at:].argmin()] for at in range(len(results))]
    summary = pd.concat([result._summary for result in results], ignore_index=True)
    summary = summary.drop(columns=["row", "rank"])
    summary.insert(0, "asked", asked)
    rows = replace(
        results[0]._rows, frame=pd.concat([r._rows.frame for r in results]), source_rows=None
    )
    backdrop = results[0]._backdrop
    run = backdrop.run | {"options": backdrop.run["options"] | {"confidence": asked}}
    return PriceOfCertainty(rows, summary, results[0]._story.goals[0], replace(backdrop, run=run))

"""Choosing a method's settings by paper A's rule."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ifonly._util import progress
from ifonly.errors import IfonlyWarning, InputError, require_choice, require_whole
from ifonly.explainer import Explainer, RulesLike
from ifonly.plausibility.detectors import LARGEST_INLIER_FACTOR, local_outlier_factor
from ifonly.research.unverified import open_study, propose
from ifonly.search.published.walk import Method

LEAST_VALIDITY = 0.7


@dataclass(frozen=True)
class Tuning:
    best: Method
    runs: pd.DataFrame  # the best first: the settings, `validity`, `lof` and `cost`


def tune(
    explainer: Explainer,
    method: Method,
    table: Any,
    desired: Any = None,
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    rules: RulesLike = None,
    threshold: Any = None,
    seed: int = 0,
) -> Tuning:
    """Of the settings that are 70% valid, pick that with most LOF inliers, then least cost.

    Args:
        explainer: The fitted model.
        desired, rules, threshold, seed: As in `Explainer.explain`.
        method: Its other settings are kept.
        table: Validation rows, which should be neither trained on nor scored later.
        grid: Values to try for each setting, in every combination; by default `method.grid`.

    Example:
        >>> method, grid = ifonly.methods.Gradient(), {"step": [0.01, 0.1]}
        >>> len(ifonly.methods.tune(explainer, method, declined, grid=grid).runs)
        2
    """
    question, cases = open_study(explainer, method, table, desired, rules, threshold)
    verifier = question.verifier
    if verifier.real_rows is None:
        raise InputError("Tuning needs the training rows, which this model lacks; fit it again.")
    if not len(cases):
        raise InputError("Tuning needs validation rows, and the table has none.")
    grid = method.grid if grid is None else grid
    for name, values in grid.items():
        require_choice("A key of grid", name, [field.name for field in fields(method)])
        if np.ndim(values) != 1 or not len(values):
            raise InputError(f"grid must list values for {name!r}, not {values!r}.")
    combinations = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    candidates = [replace(method, **combination) for combination in combinations]

    scaled = verifier.real_rows.encoding.min_max_scaled
    outlier_factor = local_outlier_factor(scaled(verifier.real_rows.sample.codes))
    advance, lines = progress.start("Tuning", len(candidates)), []
    for candidate, line in zip(candidates, combinations, strict=True):
        found = propose(question, candidate, cases, require_whole("seed", seed, 0))
        line |= {"validity": found.valid.mean(), "lof": np.nan, "cost": np.nan}
        if found.valid.any():
            ends, starts = (
                scaled(found.codes[found.valid]),
                scaled(cases.codes[found.owners[found.valid]]),
            )
            line["lof"] = (outlier_factor(ends) <= LARGEST_INLIER_FACTOR).mean()
            line["cost"] = np.linalg.norm(ends - starts, axis=1).mean()
        lines.append(line)
        advance(1)
    runs = pd.DataFrame(lines)
    order = np.lexsort((runs["cost"], -runs["lof"], -runs["validity"].clip(upper=LEAST_VALIDITY)))
    if runs["validity"].max() < LEAST_VALIDITY:
        warnings.warn(
            f"No setting was {LEAST_VALIDITY:.0%} valid, so the most valid "
            f"({runs['validity'].max():.0%}) is picked; try larger steps or more iterations.",
            IfonlyWarning,
            stacklevel=2,
        )
    return Tuning(candidates[order[0]], runs.take(order).reset_index(drop=True))

"""Checking a request against a table before a model has been fitted to it."""

from typing import Any

import numpy as np

from ifonly.inference.training import draw_count
from ifonly.models.stack import steering_count
from ifonly.tables.frames import Table
from ifonly.tables.training import read_training_data
from ifonly.verify.request import read_goal, read_terms, read_threshold


def check_request(
    table: Table, fitting: dict[str, Any], *, desired: Any, threshold: Any, **terms: Any
) -> None:
    """So that a misspelt label or rule is refused at once, and not after the fit."""
    ignore, categorical = (tuple(fitting.get(key, ())) for key in ("ignore", "categorical"))
    data = read_training_data(table, fitting["target"], fitting.get("task"), ignore, categorical)
    draws = draw_count(fitting.get("draws"))
    read_terms(data.schema, draws - steering_count(draws), **terms)
    gate = read_threshold(threshold, data.target)
    read_goal(desired, data.target, gate, 0, lambda: np.zeros((0, 2)))

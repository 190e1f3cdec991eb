"""Tangents by trying each move, for whatever depends on a column through a formula or a group."""

from collections.abc import Callable

import numpy as np

from ifonly.rules.space import Space

# Of a column's span: far enough that the rounding of a derived column hardly matters.
_STRIDE = 0.03


def tangents_by_trial(
    space: Space,
    points: np.ndarray,
    columns: np.ndarray,
    measure: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and option gains, with a last axis for what `measure` gives of cases and points.

    They are zero outside the mask `columns`.
    """
    cases, group = np.arange(len(points)), space.dependencies.program.group

    def at(column: int, values: np.ndarray) -> np.ndarray:
        """Of shape (trials, cases, measures). A level takes the place of its group's other."""
        mates = (group == group[column]) & (group >= 0)
        trials = np.tile(np.where(mates, space.origin, points), (len(values), 1))
        trials[:, column] = values.ravel()
        return measure(np.tile(cases, len(values)), trials).reshape(*values.shape, -1)

    count = measure(cases, points).shape[1]
    slopes, gains = (np.zeros((*part.shape, count)) for part in (space.lower, space.option_cost))
    open_, offered = space.lower <= space.upper, np.isfinite(space.option_cost)
    with np.errstate(invalid="ignore", divide="ignore"):
        for place in np.flatnonzero(columns[space.grid_columns] & open_.any(axis=0)):
            column = space.grid_columns[place]
            value, stride = (
                points[:, column],
                max(space.step[place], _STRIDE * space.schema.spans[column]),
            )
            low = np.minimum(value, np.maximum(value - stride, space.lower[:, place]))
            high = np.maximum(value, np.minimum(value + stride, space.upper[:, place]))
            below, above = at(column, np.array([low, high]))
            slopes[:, place] = (above - below) / (high - low)[:, None] * open_[:, [place]]
        for column in np.unique(space.option_column[columns[space.option_column]]):
            options = space.option_column == column
            own = space.origin[:, column]
            tried = at(
                column,
                np.vstack(
                    [own, np.where(offered[:, options], space.option_code[options], own[:, None]).T]
                ),
            )
            gains[:, options] = (tried[1:] - tried[0]).swapaxes(0, 1)
    return np.where(np.isfinite(slopes), slopes, 0), np.where(np.isfinite(gains), gains, 0)

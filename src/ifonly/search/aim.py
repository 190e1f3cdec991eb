"""What a plausible search aims at. It is more than the floor, which is only what it settles for."""

from dataclasses import replace

import numpy as np

from ifonly.search.problem import Problem
from ifonly.search.starts import similar_rows
from ifonly.verify.realism import FEWEST_REFERENCES

# Cheapest answers gather at whatever limit they are given, so at the floor they would all be odd.
_AIM = 0.25
# A number stays within the middle 60% of so many similar real rows, widened by a share of that at
# each end: by enough to take in the whole of an even spread, and none of a long tail.
_SIMILAR, _TAIL, _WIDENING = 100, 0.2, 0.4
# Even where that fails, it is kept from this share of all the rows of the outcome, at each end.
_RARE = 0.025


def ordinary(problem: Problem) -> Problem:
    """With the usual values of similar rows, and no odder than most rows or the case itself."""
    realism = problem.verifier.realism
    assert realism is not None
    limit = realism.most_oddness(np.full(len(problem), _AIM), problem.goal)
    limit = np.maximum(limit, realism.oddness(problem.cases.codes))
    return replace(
        problem,
        space=without_rare_values(problem).space.within(*_usual_values(problem)),
        most_oddness=np.minimum(problem.most_oddness, limit),
    )


def without_rare_values(problem: Problem) -> Problem:
    """An odd case's floor allows almost anything, such as a blood glucose of 0."""
    realism, space = problem.verifier.realism, problem.space
    ends = np.stack([space.lower, space.upper])
    for cases, examples in realism.examples(problem.goal) if realism else ():
        if len(examples) >= FEWEST_REFERENCES:
            ends[:, cases] = _middle(examples[None][..., space.sliders], _RARE)
    return replace(problem, space=space.within(*ends))


def _usual_values(problem: Problem) -> np.ndarray:
    """The low and the high end for each case and slider."""
    space = problem.space
    ends = np.stack([space.lower, space.upper])
    for cases, similar in similar_rows(problem, _SIMILAR):
        if similar.shape[1] >= FEWEST_REFERENCES:
            low, high = _middle(similar[..., space.sliders], _TAIL)
            ends[:, cases] = low - _WIDENING * (high - low), high + _WIDENING * (high - low)
    return ends


def _middle(values: np.ndarray, tail: float) -> np.ndarray:
    """Two quantiles along the second axis, without missing cells. `nanquantile` loops in Python."""
    values = np.sort(values, axis=1)
    last = (~np.isnan(values)).sum(axis=1, keepdims=True) - 1
    places = np.round(last * np.array([[tail], [1 - tail]])).astype(int)
    return np.take_along_axis(values, places, axis=1).swapaxes(0, 1)

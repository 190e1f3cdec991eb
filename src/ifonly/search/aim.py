"""What a plausible search aims at. It is more than the floor, which is only what it settles for."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ifonly.search.problem import Problem
from ifonly.verify.goal import ClassGoal
from ifonly.verify.realism import FEWEST_REFERENCES

# Cheapest answers gather at whatever limit they are given, so at the floor they would all be odd.
AIM = 0.25
IMAGE_AIM = 0.5
# A number moves no farther out than this share of the real rows of the outcome, at either end.
TAIL = 0.025


def ordinary(problem: Problem) -> Problem:
    """Within the usual values of each column, and no odder than most real rows or the case itself."""
    realism, space, goal = problem.verifier.realism, problem.space, problem.goal
    assert realism is not None
    if space.schema.image_shape and isinstance(goal, ClassGoal):
        # A person reads an image as a whole, so it must be like those of the class that it is to have.
        limit = realism.most_oddness(np.full(len(problem), IMAGE_AIM), goal)
        labels = np.array([normal.label for normal in realism.density.normals])
        fitting = (labels == goal.desired.argmax(axis=1)[:, None]) | np.isnan(labels)
        return replace(
            problem,
            most_oddness=np.where(
                fitting, np.minimum(problem.most_oddness, limit[:, None]), -1e100
            ),
        )

    low, high = space.lower.copy(), space.upper.copy()
    for cases, examples in realism.examples(goal):
        if len(examples) >= FEWEST_REFERENCES:
            ends = pd.DataFrame(examples[:, space.sliders]).quantile([TAIL, 1 - TAIL])
            low[cases], high[cases] = ends.to_numpy()
    limit = realism.most_oddness(np.full(len(problem), AIM), goal)
    limit = np.maximum(limit, realism.oddness(problem.cases.codes))
    return replace(
        problem,
        space=space.within(low, high),
        most_oddness=np.minimum(problem.most_oddness, limit[:, None]),
    )

"""A plausible image: the case, with the pixels in which it plainly differs from a similar real one.

A person reads an image by its shapes. The least change that a model and a density accept is a
faded blend, in which people still see the case.
"""

import numpy as np

from ifonly.search.candidates import Candidates, groups, try_points, unscored
from ifonly.search.problem import Problem
from ifonly.search.starts import real_points

_SIMILAR = 16
# A pixel is copied where it differs by more than this share of the range.
_PLAIN_DIFFERENCES = np.array([0.4, 0.25, 0.1, 0])


def imitate(problem: Problem) -> Candidates:
    best = unscored(problem.space.origin)
    spans = problem.space.schema.spans
    tries = len(_PLAIN_DIFFERENCES)
    for group in groups(problem, np.arange(len(problem)), _SIMILAR * tries):
        places, real = real_points(problem.take(group), _SIMILAR)
        own = problem.space.origin[group[places]]
        copied = np.abs(real - own) / spans > _PLAIN_DIFFERENCES[:, None, None]
        points = np.where(copied, real, own).reshape(-1, len(spans))
        try_points(problem, np.tile(group[places], tries), points, best, thrift=4)
    return best

"""The search on networks."""

from dataclasses import dataclass

import numpy as np

from ifonly.draws.neural.networks import Networks
from ifonly.search.blackbox import probing
from ifonly.search.candidates import Candidates, groups, leading, screen
from ifonly.search.gradient.rounds import search_from
from ifonly.search.problem import Problem
from ifonly.search.rounding import drop_idle
from ifonly.search.searcher import Searcher
from ifonly.search.starts import random_points, real_points
from ifonly.search.sweep import sweep

# For a case that fails from itself: so many more starts, the best of so many points.
_RESTARTS, _SCATTERED, _REAL = 4, 128, 32


@dataclass(frozen=True)
class GradientSearcher(Searcher):
    networks: Networks
    seed: int

    def search(self, problem: Problem, *, last_resort: bool = True) -> Candidates:
        best = self.quick_search(problem)
        for stuck in groups(problem, np.flatnonzero(best.slack < 0), _SCATTERED + _REAL):
            batch = problem.take(stuck)
            best.improve(stuck, search_from(batch, self.networks, self.seed, self._starts(batch)))
        # Under formulas, columns are far from adding up.
        if problem.space.dependencies.limits and len(coarse := sweep(problem, best)):
            starts = np.arange(len(coarse)), best.points[coarse]
            best.improve(
                coarse, search_from(problem.take(coarse), self.networks, self.seed, starts)
            )
        if problem.verifier.own_models:  # whose answers the draws cannot foresee
            probing.shrink(problem, best, self.seed)
            probing.scatter(problem, best, self.seed, last_resort=last_resort)
        if not problem.limits_anomaly:  # where it is done later, by the floor
            drop_idle(problem, best)
        return best

    def quick_search(self, problem: Problem) -> Candidates:
        return search_from(problem, self.networks, self.seed)

    def _starts(self, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
        scattered = np.repeat(np.arange(len(problem)), _SCATTERED)
        places, real = real_points(problem, _REAL)
        owners = np.concatenate([scattered, places])
        points = random_points(problem.space.take(scattered), _SCATTERED, self.seed)
        points = np.vstack([points, real])
        top = leading(owners, -screen(problem.take(owners), points), _RESTARTS)
        return owners[top], points[top]

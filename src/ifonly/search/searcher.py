"""What every search is to the rest of the program."""

from abc import ABC, abstractmethod
from functools import partial
from typing import ClassVar

import numpy as np

from ifonly.search.candidates import Candidates
from ifonly.search.holes import around_holes
from ifonly.search.problem import Problem
from ifonly.search.trees.bounds import lower_bounds


class Searcher(ABC):
    """It only proposes. Plausibility's aim, alternatives and obstacles are built on top of it."""

    # Whether its failure says something about the problem. That of a published method does not.
    thorough: ClassVar[bool] = True
    # Fewer cases than this are not worth a core of their own.
    smallest_batch: ClassVar[int] = 32

    @abstractmethod
    def search(self, problem: Problem, *, last_resort: bool = True) -> Candidates:
        """For each case, the cheapest point found that passes, or else the one that came nearest.

        Without `last_resort`, an easier problem follows for the cases that fail, so give up sooner.
        """

    def solve(self, problem: Problem, *, last_resort: bool = True) -> Candidates:
        """`search`, for a problem whose grids may have holes."""
        return around_holes(partial(self.search, last_resort=last_resort), problem)

    def quick_search(self, problem: Problem) -> Candidates:
        """Where it matters whether there is an answer, more than what it costs."""
        return self.search(problem, last_resort=False)

    def bounds(self, problem: Problem, best: Candidates, *, prove: bool) -> np.ndarray:
        """For each case, a cost that no answer can undercut, or NaN. This may improve `best`."""
        decider = problem.verifier.decider
        if decider is None or decider.copy is None or not self.thorough:
            return np.full(len(problem), np.nan)
        return lower_bounds(problem, best, prove=prove)

    def warm_up(self, problem: Problem) -> None:
        """Compile whatever a later call could be the first to need. `problem` has one case."""
        self.bounds(problem, self.search(problem), prove=False)

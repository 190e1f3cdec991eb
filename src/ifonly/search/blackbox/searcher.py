"""The search that works for any draws."""

from dataclasses import dataclass

from ifonly.search.blackbox.probing import scatter, shrink
from ifonly.search.candidates import Candidates, scored
from ifonly.search.problem import Problem
from ifonly.search.searcher import Searcher
from ifonly.search.sweep import sweep


@dataclass(frozen=True)
class BlackBoxSearcher(Searcher):
    seed: int

    def search(self, problem: Problem, *, last_resort: bool = True) -> Candidates:
        best = scored(problem, problem.space.origin.copy())
        scatter(problem, best, self.seed, last_resort=last_resort)
        if len(sweep(problem, best)):
            shrink(problem, best, self.seed)
        return best

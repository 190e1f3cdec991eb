"""Cases through the search and the verifier, a batch on each core."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil, isinf
from threading import Event
from time import monotonic
from typing import Any, NamedTuple

import jax
import numpy as np

from ifonly import progress
from ifonly.search.candidates import Candidates, unscored
from ifonly.search.choices import alternatives
from ifonly.search.default import search
from ifonly.search.obstacles import find_obstacles
from ifonly.search.problem import Problem, pose
from ifonly.search.published.walk import Method, search_by
from ifonly.search.sweep import exhaust
from ifonly.tables.decode import decode
from ifonly.threads import BLOCK, batches, core_count, run_all
from ifonly.verify.cases import Cases
from ifonly.verify.verifier import Verdict, Verifier

_LARGEST_BATCH = 512
_SMALLEST_BATCH = 32
_CELLS_PER_BATCH = 100_000


class Effort(NamedTuple):
    """For each case, how its search went."""

    can_move: np.ndarray
    timed_out: np.ndarray
    exhausted: np.ndarray  # every legal point was judged
    obstacle: np.ndarray  # an `Obstacle`, where loosening something would give an answer
    best_slack: np.ndarray  # with the rules or without


class Attempt(NamedTuple):
    """A line for each proposal, of which every case has at least one."""

    owners: np.ndarray
    verdict: Verdict
    effort: Effort


@dataclass(frozen=True)
class Answering:
    verifier: Verifier
    method: Method | None  # None for the default search
    count: int
    deadline: float
    seed: int

    def out_of_time(self) -> bool:
        return monotonic() >= self.deadline

    def attempt(self, cases: Cases) -> Attempt:
        advance = progress.start("Searching", len(cases))

        # Huge bounds overflow to infinity, which the search clips and the verifier would refuse.
        @np.errstate(over="ignore", invalid="ignore")
        def propose(at: np.ndarray, abandoned: Event) -> tuple[np.ndarray, np.ndarray, Effort]:
            def must_stop() -> bool:
                return abandoned.is_set() or self.out_of_time()

            owners, codes, effort = self._propose(pose(self.verifier, cases.take(at), must_stop))
            advance(len(at))
            return at[owners], codes, effort

        size = batch_size(
            len(cases), self.verifier.schema.width * self.count, hurried=not isinf(self.deadline)
        )
        owners, codes, effort = joined(run_all(propose, batches(len(cases), size)))
        return Attempt(owners, verify_codes(self.verifier, cases.take(owners), codes), effort)

    def _propose(self, problem: Problem) -> tuple[np.ndarray, np.ndarray, Effort]:
        solve: Callable[[Problem], Candidates] = partial(search, seed=self.seed)
        if self.method is not None:
            solve = partial(search_by, self.method, seed=self.seed)
        space, everyone = problem.space, np.arange(len(problem))
        best = unscored(space.origin)
        movable = np.flatnonzero(space.can_move)
        if len(movable) and not problem.must_stop():
            best.improve(movable, solve(problem.take(movable)))
        exhausted, obstacles = np.zeros(len(problem), bool), np.full(len(problem), None)
        best_slack = best.slack
        if self.method is None and (best.slack < 0).any():
            exhausted = exhaust(problem, best)
            obstacles, best_slack = find_obstacles(problem, best, self.seed)
        # A case is not called hopeless on the strength of a search that was cut short.
        timed_out = space.can_move & ~obstacles.astype(bool) & problem.must_stop()

        owners, points = everyone, best.points
        if self.count > 1:
            owners, points = alternatives(problem, best, self.count, solve)
            unanswered = np.setdiff1d(everyone, owners)
            owners = np.append(owners, unanswered)
            points = np.vstack([points, best.points[unanswered]])
            timed_out |= (best.slack >= 0) & problem.must_stop()
        effort = Effort(space.can_move, timed_out, exhausted, obstacles, best_slack)
        return owners, space.take(owners).codes(points), effort


def as_they_stand(verifier: Verifier, cases: Cases) -> Verdict:
    blocks = batches(len(cases), BLOCK)
    return joined(run_all(lambda at, _: verifier.as_they_stand(cases.take(at)), blocks))


def verify_codes(verifier: Verifier, cases: Cases, codes: np.ndarray) -> Verdict:
    """Write the codes into the cases' rows, and verify those."""

    def verify(at: np.ndarray, _: Event) -> Verdict:
        block = cases.take(at)
        return verifier.verify(decode(verifier.schema, block.table, block.codes, codes[at]), block)

    return joined(run_all(verify, batches(len(cases), BLOCK)))


def batch_size(cases: int, width: int, *, hurried: bool = False) -> int:
    # Against the clock, it is better to finish some cases than to start them all.
    most = 2 * _SMALLEST_BATCH if hurried else _LARGEST_BATCH
    largest = max(1, min(most, _CELLS_PER_BATCH // width))
    rounds = ceil(cases / (largest * core_count())) or 1
    return max(min(_SMALLEST_BATCH, largest), ceil(cases / (rounds * core_count())))


def joined(parts: list[Any]) -> Any:
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)

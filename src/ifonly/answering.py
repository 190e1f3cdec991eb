"""Cases through the search and the verifier, a batch on each core."""

from dataclasses import dataclass
from math import ceil, isinf
from threading import Event
from time import monotonic
from typing import Any, NamedTuple

import jax
import numpy as np

from ifonly import progress
from ifonly.rules.policy import Policy, bind
from ifonly.rules.space import compile_space
from ifonly.rules.spec import Rules
from ifonly.search.default import search
from ifonly.search.problem import Problem
from ifonly.tables.decode import decode, differences
from ifonly.tables.frames import Table
from ifonly.threads import BLOCK, batches, core_count, run_all
from ifonly.verify.goal import Goal, goal_rows
from ifonly.verify.verifier import Standing, Verdict, Verifier

_LARGEST_BATCH = 512
_SMALLEST_BATCH = 32
_CELLS_PER_BATCH = 100_000


class Proposals(NamedTuple):
    codes: np.ndarray
    slack: np.ndarray  # in the search's opinion, which is not the last word
    can_move: np.ndarray
    timed_out: np.ndarray


class Attempt(NamedTuple):
    verdict: Verdict
    can_move: np.ndarray
    timed_out: np.ndarray
    freed: np.ndarray  # (cases, columns): what an answer would change, were there no rules
    best_slack: np.ndarray  # with the rules or without


@dataclass(frozen=True)
class Answering:
    verifier: Verifier
    deadline: float
    seed: int

    def assess(self, codes: np.ndarray, goal: Goal) -> Standing:
        blocks = batches(len(codes), BLOCK)
        parts = run_all(lambda at, _: self.verifier.assess(codes[at], goal_rows(goal, at)), blocks)
        return _joined(parts)

    def attempt(self, cases: Table, codes: np.ndarray, goal: Goal, *, has_rules: bool) -> Attempt:
        schema = self.verifier.schema
        proposals = self._propose("Searching", self.verifier.policy, codes, goal)

        def verify(at: np.ndarray, _: Event) -> Verdict:
            rows = decode(schema, cases.take(at), codes[at], proposals.codes[at])
            return self.verifier.verify(rows, codes[at], goal_rows(goal, at))

        verdict: Verdict = _joined(run_all(verify, batches(len(codes), BLOCK)))
        freed, best_slack = np.zeros(codes.shape, bool), proposals.slack.copy()
        stuck = np.flatnonzero(~verdict.accepted & ~proposals.timed_out & proposals.can_move)
        if has_rules and len(stuck):
            unruled = bind(Rules(), schema)
            free = self._propose("Finding reasons", unruled, codes[stuck], goal_rows(goal, stuck))
            freed[stuck] = differences(codes[stuck], free.codes) & (free.slack >= 0)[:, None]
            proposals.timed_out[stuck] = free.timed_out & (free.slack < 0)
            best_slack[stuck] = np.maximum(best_slack[stuck], free.slack)
        return Attempt(verdict, proposals.can_move, proposals.timed_out, freed, best_slack)

    def _propose(self, task: str, policy: Policy, codes: np.ndarray, goal: Goal) -> Proposals:
        verifier = self.verifier
        advance = progress.start(task, len(codes))

        # Huge bounds overflow to infinity, which the search clips and the verifier would refuse.
        @np.errstate(over="ignore", invalid="ignore")
        def propose(at: np.ndarray, abandoned: Event) -> Proposals:
            stopped = Event()

            def must_stop() -> bool:
                if abandoned.is_set() or monotonic() >= self.deadline:
                    stopped.set()
                return stopped.is_set()

            space = compile_space(policy, verifier.schema, codes[at])
            points, slack = space.origin.copy(), np.full(len(at), -np.inf)
            movable = np.flatnonzero(space.can_move)
            if len(movable) and not must_stop():
                settings = (verifier.stack, verifier.confidence, verifier.norm, must_stop)
                problem = Problem(space, goal_rows(goal, at), *settings).take(movable)
                best = search(problem, self.seed)
                points[movable], slack[movable] = best.points, best.slack
            advance(len(at))
            timed_out = space.can_move & stopped.is_set()
            return Proposals(space.codes(points), slack, space.can_move, timed_out)

        # Against the clock, it is better to finish some cases than to start them all.
        most = _LARGEST_BATCH if isinf(self.deadline) else 2 * _SMALLEST_BATCH
        largest = min(most, _CELLS_PER_BATCH // verifier.schema.offsets[-1])
        rounds = ceil(len(codes) / (largest * core_count())) or 1
        size = max(min(_SMALLEST_BATCH, largest), ceil(len(codes) / (rounds * core_count())))
        return _joined(run_all(propose, batches(len(codes), size)))


def _joined(parts: list[Any]) -> Any:
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)

"""The search on exact copies of the user's models and their refits."""

from dataclasses import dataclass

import numpy as np

from ifonly._util.compiled import dense
from ifonly.search.beam import arrays
from ifonly.search.blackbox.searcher import BlackBoxSearcher
from ifonly.search.candidates import Candidates, groups, leading, scored, screen
from ifonly.search.problem import Problem
from ifonly.search.searcher import Searcher
from ifonly.search.starts import real_points
from ifonly.search.sweep import sweep
from ifonly.search.trees.anchors import Vote, search_case
from ifonly.search.trees.bounds import lower_bounds
from ifonly.search.trees.copies import copied_models, own_ensembles
from ifonly.verify.verifier import SAFETY_MARGIN, Verifier, votes_needed

_ANCHORS, _WIDTH = 8, 8
# For a case that fails from itself: so many more starts, the best of so many near real rows.
_RESTARTS, _REAL = 2, 24
_WIDER = 24
# Past this, a copy and its original cannot differ by rounding.
_CLEAR_MARGIN = 1e-4


def can_search(verifier: Verifier) -> bool:
    decider = verifier.decider
    draws_allow = verifier.confidence is None or verifier.draws.ensembles() is not None
    return decider is not None and decider.copy is not None and draws_allow


@dataclass(frozen=True)
class TreeSearcher(Searcher):
    seed: int
    smallest_batch = 4

    def search(self, problem: Problem, *, last_resort: bool = True) -> Candidates:
        best, promised = _from(problem, problem.space.origin, _WIDTH)
        failed = np.flatnonzero(~promised & last_resort)
        if len(failed):  # a proof either finds an answer or may show that none is worth looking for
            part = best.take(failed)
            possible = ~np.isinf(lower_bounds(problem.take(failed), part, prove=False))
            best.improve(failed, part)
            failed = failed[possible & (part.slack < 0)]
        for stuck in groups(problem, failed, _REAL):
            places, points = real_points(problem.take(stuck), _REAL)
            top = leading(places, -screen(problem.take(stuck[places]), points), _RESTARTS)
            owners, points = stuck[places[top]], points[top]
            found, passes = _from(problem.take(owners), points, _WIDER)
            best.improve(owners, found)
            promised[owners[passes]] = True
        if problem.space.dependencies.limits:  # under formulas, columns are far from adding up
            coarse = sweep(problem, best)
            best.improve(coarse, _from(problem.take(coarse), best.points[coarse], _WIDTH)[0])
        # The user's own models have the last word: at a tie, or where one has no copy.
        refused = np.flatnonzero(promised & (best.slack < 0))
        if len(refused) and len(copied_models(problem)) == len(problem.verifier.own_models):
            batch = problem.take(refused)
            best.improve(refused, _from(batch, batch.space.origin, _WIDTH, _CLEAR_MARGIN)[0])
            refused = refused[best.slack[refused] < 0]
        if len(refused):
            asking = BlackBoxSearcher(self.seed)
            best.improve(refused, asking.search(problem.take(refused), last_resort=last_resort))
        return best


def _from(
    problem: Problem, starts: np.ndarray, width: int, least: float | None = None
) -> tuple[Candidates, np.ndarray]:
    """The best point from each start, and whether the copies accept it."""
    verifier, space, goals = problem.verifier, problem.space, arrays.goals_of(problem.goal)
    own = draws = own_ensembles(problem)
    vote = Vote(0, 0, 0.0, 0.0)
    if verifier.confidence is not None:
        draws, checking = verifier.draws.ensembles(), verifier.draws.checking
        dissent = checking - votes_needed(verifier.confidence, checking)
        vote = Vote(verifier.draws.steering, dissent, problem.spreads, 3 * SAFETY_MARGIN)
    if least is not None:
        goals = goals._replace(least=np.full(len(problem), least))
    limits = arrays.relations_of(problem), arrays.formulas_of(problem), arrays.normals_of(problem)
    shared = arrays.columns_of(problem), goals, *limits, own, draws, vote
    points, promised = dense(space.chosen(starts)), np.zeros(len(problem), bool)
    for case in range(len(problem)):
        if problem.must_stop():
            break
        promised[case] = search_case(*shared, case, points[case], _ANCHORS, width)
    return scored(problem, space.as_typed(points)), promised

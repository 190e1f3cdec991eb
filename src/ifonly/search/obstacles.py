"""For a case without an answer: the best legal row, and what is known of the way to an answer."""

from dataclasses import dataclass, replace

import numpy as np

from ifonly.search.candidates import Candidates, scored
from ifonly.search.loosening import WayOut, ways_out
from ifonly.search.problem import Problem
from ifonly.search.searcher import Searcher
from ifonly.search.sweep import exhaust
from ifonly.verify.verifier import Verifier

# A model whose slack no search could raise by this much, in logits or in standard deviations
# of the target, does not respond to its inputs.
_NO_RESPONSE = 0.02


@dataclass(frozen=True)
class Obstacle:
    """Its name comes from the verifier's verdict on the best legal row."""

    can_move: bool = True
    impossible: bool = False  # proved: the decider accepts no legal change
    exhausted: bool = False  # every legal point was judged
    responds: bool = True  # some change moves the models, with the rules or without
    way_out: WayOut | None = None


def find_obstacles(
    searcher: Searcher, problem: Problem, best: Candidates, bounds: np.ndarray
) -> np.ndarray:
    """An `Obstacle` for each case. Where `best` fails, it becomes the best legal row."""
    can_move = problem.space.can_move
    obstacles = np.array([Obstacle(each, not each) for each in can_move.tolist()], object)
    stuck = np.flatnonzero(best.slack < 0)
    if not searcher.thorough or not len(stuck):
        return obstacles
    batch, nearest, proved = problem.take(stuck), best.take(stuck), np.isinf(bounds[stuck])
    rungs = [replace(batch, verifier=each) for each in _ladder(problem.verifier)]

    fallback = scored(rungs[0], nearest.points.copy())
    impossible, exhausted = _decider_alone(searcher, rungs, fallback, proved)
    climbed = (fallback.slack >= 0).astype(int)
    for height in range(1, len(rungs)):
        rows = np.flatnonzero(climbed == height)
        rung, found = rungs[height].take(rows), nearest.take(rows)
        if height < len(rungs) - 1:
            found = _searched(searcher, rung, scored(rung, found.points))
        else:
            found.improve(np.arange(len(rows)), scored(rung, fallback.points[rows]))
        exhausted[rows] = exhaust(rung, found, proved[rows])
        # What comes nearest to this rung is the better row, if it stands on the one below.
        better = rungs[height - 1].take(rows).slack(found.points) >= 0
        fallback.points[rows[better]] = found.points[better]
        climbed[rows] += found.slack >= 0
    for whole, part in zip(best, scored(batch, fallback.points), strict=True):
        whole[stuck] = part

    # Where only plausibility is in the way, no rule is to blame.
    rows = np.flatnonzero(climbed < len(rungs) - batch.limits_anomaly)
    ways, highest = ways_out(searcher, batch.take(rows), fallback.points[rows])
    cases = batch.cases.take(rows)
    before = problem.verifier.assess(cases, cases.codes).slack.min(axis=1)
    gains = np.maximum(highest, batch.take(rows).goal_slack(fallback.points[rows])) - before
    for at, way, gain in zip(rows, ways, gains, strict=True):
        obstacles[stuck[at]] = Obstacle(
            can_move[stuck[at]], impossible[at], exhausted[at], gain > _NO_RESPONSE, way
        )
    return obstacles


def _ladder(verifier: Verifier) -> list[Verifier]:
    """The rules and the decider; then also the challengers, the confidence and plausibility."""
    ladder = [verifier]
    if verifier.floor:
        ladder.append(replace(ladder[-1], floor=0.0))
    if verifier.confidence is not None:
        ladder.append(replace(ladder[-1], confidence=None))
    if verifier.challengers:
        ladder.append(replace(ladder[-1], challengers=()))
    return ladder[::-1]


def _decider_alone(
    searcher: Searcher, rungs: list[Problem], best: Candidates, proved: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Improves `best`. Says where the decider accepts nothing, and where all was tried."""
    problem = rungs[0]
    if rungs[-1].verifier.challengers:  # who were part of that proof
        rows, proved = np.flatnonzero(proved), np.zeros(len(problem), bool)
        proved[rows] = np.isinf(searcher.bounds(problem.take(rows), best.take(rows), prove=False))
    if len(rungs) > 1:
        _searched(searcher, problem, best)
    exhausted = exhaust(problem, best, proved)
    return (proved | exhausted | ~problem.space.can_move) & (best.slack < 0), exhausted


def _searched(searcher: Searcher, problem: Problem, best: Candidates) -> Candidates:
    rows = np.flatnonzero(problem.space.can_move)
    if len(rows) and not problem.must_stop():
        best.improve(rows, searcher.solve(problem.take(rows)))
    return best

"""Trying many points, and keeping what passes. It needs nothing of a model but its outputs."""

import numpy as np

from ifonly.search.candidates import Candidates, groups, try_points
from ifonly.search.problem import Problem
from ifonly.search.starts import random_points, real_points

_SCATTERED, _REAL = 256, 64
# For a case that still has no answer, in turn.
_LAST_RESORTS = (2_048, 16_384)
_ROUNDS = 10
_SHRINKS = np.array([0, 0.25, 0.5, 0.7, 0.85, 0.95, 0.99])
_MOST_SHRUNK = 12
_EXCHANGES = 128


def scatter(problem: Problem, best: Candidates, seed: int, *, last_resort: bool) -> None:
    """Try random legal points and real rows, and shrink the best of each kind that passes."""
    everyone = np.arange(len(problem))
    found = best.take(everyone)
    found.slack[:] = -np.inf
    for group in groups(problem, everyone, _SCATTERED + _REAL):
        owners, points = real_points(problem.take(group), _REAL)
        try_points(problem, group[owners], points, found, thrift=4)
        owners = np.repeat(group, _SCATTERED)
        try_points(
            problem,
            owners,
            random_points(problem.space.take(owners), _SCATTERED, seed),
            found,
            thrift=4,
        )
    for count in _LAST_RESORTS if last_resort else ():
        for group in groups(problem, np.flatnonzero((best.slack < 0) & (found.slack < 0)), count):
            owners = np.repeat(group, count)
            try_points(
                problem, owners, random_points(problem.space.take(owners), count, seed + 1), found
            )
    shrink(problem, found, seed)
    best.improve(everyone, found)


def shrink(problem: Problem, best: Candidates, seed: int) -> None:
    """Give back parts of an answer's changes, or exchange them for others, while it passes."""
    cases = np.flatnonzero(best.slack >= 0)
    for turn in range(_ROUNDS):
        before = best.cost[cases]
        for group in groups(problem, cases, _EXCHANGES + len(_SHRINKS) * _MOST_SHRUNK):
            owners, points = _neighbours(problem.take(group), best.points[group], seed + turn)
            try_points(problem, group[owners], points, best, thrift=4)
        cases = cases[best.cost[cases] < 0.998 * before]


def _neighbours(problem: Problem, points: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    space, columns = problem.space, points.shape[1]
    costs = space.costs(points)
    place = np.argsort(-costs, axis=1, kind="stable").argsort(axis=1)
    cases, changed = np.nonzero((costs > 0) & (place < _MOST_SHRUNK))
    # The share of each change that is kept: less of one of them, or of them all.
    one = (np.arange(columns) == changed[:, None])[:, None]
    kept = np.where(one, _SHRINKS[:, None], 1).reshape(-1, columns)
    kept = np.vstack([kept, np.tile(_SHRINKS[:, None], (len(points), columns))])
    owners = np.repeat(np.concatenate([cases, np.arange(len(points))]), len(_SHRINKS))
    shrunk = _partly(problem, owners, points[owners], kept)

    # Or less of one, and some of a random change to another column instead.
    random, others = np.random.default_rng(seed), np.repeat(np.arange(len(points)), _EXCHANGES)
    pick, keep, take = np.tile(random.random((3, _EXCHANGES, 1)), (1, len(points), 1))
    undone = place[others] == (pick * (costs[others] > 0).sum(axis=1, keepdims=True)).astype(int)
    exchanged = _partly(
        problem, others, points[others], np.where(undone, (2 * keep - 1).clip(0), 1)
    )
    batch = space.take(others)
    lone = random_points(batch, _EXCHANGES, seed, most_columns=1)
    partway = np.where(space.schema.numeric, exchanged + take**2 * (lone - exchanged), lone)
    exchanged = batch.legalised(np.where(lone != batch.origin, partway, exchanged))
    return np.concatenate([owners, others]), np.vstack([shrunk, exchanged])


def _partly(
    problem: Problem, owners: np.ndarray, points: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    """A category that goes part of the way takes a level between the two, which may be cheaper."""
    space = problem.space.take(owners)
    wanted = space.origin + kept * (points - space.origin)
    return space.legalised(np.where(space.schema.numeric, wanted, np.round(wanted)))

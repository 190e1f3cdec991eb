"""The search for plans. Every single step is tried; pairs and triples as their sums suggest."""

from collections.abc import Callable, Iterator
from threading import Event

import numpy as np

from ifonly._util import progress
from ifonly._util.batches import batches
from ifonly._util.threads import run_all
from ifonly.plans import selection
from ifonly.plans.actions import Action, Step, applied
from ifonly.plans.steps import near, steps_for
from ifonly.search.problem import Problem

MOST_STEPS = 3
_ROUNDS, _BEAM, _PROPOSED = 8, 8, 6
_ROWS_AT_ONCE = 2_000
# The checking draws are not asked where the steering draws' estimate is below this.
_HOPELESS = -0.75
# Of a wide table, only so many columns are tried: the most telling for so many cases.
_MOST_COLUMNS, _TRIAL_CASES = 25, 16


def search_plans(problem: Problem, count: int) -> list[Action]:
    """In the order in which they are offered."""
    steps = _telling(problem, steps_for(problem))
    if not steps:
        return []
    advance = progress.start("Searching", 2 * _ROUNDS)
    actions: list[Action] = [(step,) for step in steps]
    sums = _Sums(problem, steps)
    costs = _costs(problem, actions, sums.rooms[0] + sums.base[0] > _HOPELESS)
    chosen = selection.improved(costs, selection.widest(costs, count), count)
    advance(_ROUNDS)
    for _ in range(_ROUNDS):
        tried = set(actions)
        proposed = [each for row in chosen for each in _neighbours(problem, actions[row])]
        table = selection.priced(np.vstack([costs[chosen], np.full(len(problem), np.inf)]))
        for slot in range(min(count, len(chosen) + 1)):
            others = table if slot == len(chosen) else np.delete(table, slot, axis=0)
            proposed += sums.promising(others.min(axis=0), tried)
        proposed = [each for each in dict.fromkeys(proposed) if each not in tried]
        if not proposed or problem.must_stop():
            break
        actions, costs = actions + proposed, np.vstack([costs, _costs(problem, proposed)])
        chosen = selection.improved(costs, chosen, count)
        advance(1)
    return [actions[row] for row in selection.in_order(costs, chosen)]


class _Sums:
    """What each step adds to each case's slack, and to its room under each limit."""

    def __init__(self, problem: Problem, steps: list[Step]) -> None:
        self.steps, self.norm = steps, problem.norm
        self.most = min(MOST_STEPS, problem.space.max_columns)
        self.columns = np.array([step.column for step in steps])
        self.base = _rooms(problem, problem.space.origin)
        self.rooms = np.full((len(self.base), len(steps), len(problem)), -np.inf, np.float32)
        self.costs = np.zeros((len(steps), len(problem)), np.float32)

        def measure(at: np.ndarray, _: Event) -> None:
            rows, cases, points = _points(problem, [(steps[each],) for each in at])
            if len(rows) and not problem.must_stop():
                part = problem.take(cases)
                self.rooms[:, at[rows], cases] = _rooms(part, points) - self.base[:, cases]
                self.costs[at[rows], cases] = part.cost(points) ** self.norm

        run_all(measure, _blocks(problem, len(steps)))

    def promising(self, paid: np.ndarray, tried: set[Action]) -> list[Action]:
        """Untried actions that would most lower what the cases pay, if steps added up."""
        # Progress toward the goal counts for a little, or no pair would start with a weak step.
        lacking = np.maximum(-self.base[0], 1e-6)
        beam: list[tuple[int, ...]] = [()]
        worths: dict[tuple[int, ...], float] = {}
        for _ in range(self.most):
            ranking: dict[tuple[int, ...], float] = {}
            for start in map(list, beam):
                rooms = self.rooms + (self.base + self.rooms[:, start].sum(axis=1))[:, None]
                cost = (self.costs + self.costs[start].sum(axis=0)) ** (1 / self.norm)
                saving = (paid - cost).clip(0)
                worth = (saving * (rooms.min(axis=0) >= 0)).sum(axis=1)
                hope = worth + 0.5 * (saving * (1 + rooms[0] / lacking).clip(0, 1)).sum(axis=1)
                hope[np.isin(self.columns, self.columns[start])] = -1
                for step in self._best_of_each_column(hope):
                    key = tuple(sorted([*start, step]))
                    ranking[key], worths[key] = hope[step], worth[step]
            beam = sorted(ranking, key=lambda key: -ranking[key])[:_BEAM]
        ranked = (key for key in sorted(worths, key=lambda key: -worths[key]) if worths[key] > 0)
        actions = (tuple(sorted(self.steps[step] for step in key)) for key in ranked)
        return [action for action in actions if action not in tried][:_PROPOSED]

    def _best_of_each_column(self, hope: np.ndarray) -> list[int]:
        order = np.lexsort((-hope, self.columns))
        place = np.arange(len(order)) - np.searchsorted(self.columns[order], self.columns[order])
        return order[(place < 3) & (hope[order] > 0)].tolist()


def _rooms(problem: Problem, points: np.ndarray) -> np.ndarray:
    """(limits, points): an estimate of the slack, and then the room under each limit."""
    verifier, codes = problem.verifier, problem.space.codes(points)
    if verifier.draws_have_a_say:
        slack = problem.surrogate_slack(points)
    else:
        slack = problem.own_models_slack(points)
    rooms = [slack, *problem.space.rooms(points).T]
    rooms += [
        verifier.policy.room(each, problem.cases.codes, codes) for each in verifier.policy.relations
    ]
    rooms += [-problem.anomaly_excess(points)] if problem.limits_anomaly else []
    return np.array(rooms).clip(-1e12, 1e12)


def _costs(
    problem: Problem, actions: list[Action], hopeful: np.ndarray | None = None
) -> np.ndarray:
    """(actions, cases), as the verifier will see them; infinite where an action fails."""
    costs = np.full((len(actions), len(problem)), np.inf)

    def judge(at: np.ndarray, _: Event) -> None:
        rows, cases, points = _points(problem, [actions[each] for each in at])
        left = np.arange(len(rows))
        if hopeful is not None and problem.verifier.draws_have_a_say:
            left = left[hopeful[at[rows], cases]]
        for passes in _checks(problem):  # the cheapest first
            if problem.must_stop() or not len(left):
                return
            left = left[passes(problem.take(cases[left]), points[left])]
        costs[at[rows[left]], cases[left]] = problem.take(cases[left]).cost(points[left])

    run_all(judge, _blocks(problem, len(actions)))
    return costs


def _checks(problem: Problem) -> Iterator[Callable[[Problem, np.ndarray], np.ndarray]]:
    if problem.verifier.own_models:
        yield lambda part, points: part.own_models_slack(points) >= 0
    yield lambda part, points: part.excess(points) <= 0
    if problem.verifier.draws_have_a_say:
        yield lambda part, points: ~part.verifier.outvoted(part.cases, part.space.codes(points))
        yield lambda part, points: part.goal_slack(points) >= 0


def _points(problem: Problem, actions: list[Action]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Wherever one is allowed: the action's position, the case's, and the point."""
    points, allowed = map(
        np.array, zip(*(applied(problem.space, each) for each in actions), strict=True)
    )
    rows, cases = np.nonzero(allowed)
    return rows, cases, points[allowed]


def _blocks(problem: Problem, actions: int) -> list[np.ndarray]:
    return batches(actions, max(1, _ROWS_AT_ONCE // len(problem)))


def _neighbours(problem: Problem, action: Action) -> Iterator[Action]:
    """With one step left out, or of another size."""
    for at, step in enumerate(action):
        if len(action) > 1:
            yield (*action[:at], *action[at + 1 :])
        yield from ((*action[:at], other, *action[at + 1 :]) for other in near(problem, step))


def _telling(problem: Problem, steps: list[Step]) -> list[Step]:
    columns = np.unique([step.column for step in steps])
    if len(columns) <= _MOST_COLUMNS:
        return steps
    sums = _Sums(problem.take(np.arange(min(_TRIAL_CASES, len(problem)))), steps)
    gains = [sums.rooms[0, sums.columns == at].max(axis=0).clip(0).mean() for at in columns]
    kept = set(columns[np.argsort(-np.array(gains), kind="stable")[:_MOST_COLUMNS]].tolist())
    return [step for step in steps if step.column in kept]

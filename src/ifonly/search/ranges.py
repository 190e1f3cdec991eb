"""How far each new number may be missed: a box around an answer in which every point passes.

It starts as all that the rules allow, and each point in it that fails cuts it down.
"""

from itertools import product

import numpy as np

from ifonly.search.problem import Problem
from ifonly.search.trees.copies import copied_models

_CORNERS, _INSIDE = 32, 64
_RUNGS = np.array([0.01, 0.03, 0.07, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.87, 1])
_MOST_ROUNDS, _CLEAN_ROUNDS = 40, 3
# Of the way to a point that fails.
_KEPT = 0.85
_MOST_CELLS = 20_000


def find_ranges(problem: Problem, points: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """The low and the high ends, each shaped like `points`."""
    boxes = _Boxes(problem, points, changed)
    cases = np.flatnonzero(boxes.varied.any(axis=1)).tolist()
    for case in cases:
        boxes.cut_by_failures(case, boxes.along_each_column(case))
    for case in cases:
        clean = 0
        for turn in range(_MOST_ROUNDS):
            if clean == _CLEAN_ROUNDS or problem.must_stop():
                break
            clean = 0 if boxes.cut_by_failures(case, boxes.scattered(case, turn)) else clean + 1
        decider = problem.verifier.decider
        if clean < _CLEAN_ROUNDS:
            boxes.ends[:, case] = boxes.value[case]
        elif decider and decider.copy:
            boxes.prove(case)
    ends = np.array([points, points])
    ends[:, :, problem.space.grid_columns] = boxes.ends
    return ends


class _Boxes:
    """Its arrays have a column for each grid column."""

    def __init__(self, problem: Problem, points: np.ndarray, changed: np.ndarray) -> None:
        self.problem, self.points, space = problem, points, problem.space
        self.value, self.own = (each[:, space.grid_columns] for each in (points, space.origin))
        self.varied = changed[:, space.grid_columns] & (space.lower <= space.upper)
        value, own, low, high = self.value, self.own, space.lower.copy(), space.upper.copy()
        low = np.where(value > own, np.maximum(low, space.snapped(own + space.step)), low)
        high = np.where(value < own, np.minimum(high, space.snapped(own - space.step)), high)
        for place, (below, above) in zip(
            space.hole_place, space.holes.transpose(1, 2, 0), strict=True
        ):
            past = value[:, place] >= above
            low[:, place] = np.where(past, np.maximum(low[:, place], above), low[:, place])
            high[:, place] = np.where(past, high[:, place], np.minimum(high[:, place], below))
        self.ends = np.where(self.varied, [np.minimum(low, value), np.maximum(high, value)], value)

    def along_each_column(self, case: int) -> np.ndarray:
        value, lines = self.value[case], []
        for place, end in product(np.flatnonzero(self.varied[case]), self.ends[:, case]):
            lines.append(np.tile(value, (len(_RUNGS), 1)))
            lines[-1][:, place] += _RUNGS * (end - value)[place]
        return self._snapped(case, np.vstack(lines))

    def scattered(self, case: int, turn: int) -> np.ndarray:
        """Corners, and random points of which many lie on a face."""
        (low, high), random = self.ends[:, case], np.random.default_rng(turn)
        bits = (self.varied[case].cumsum() - 1).clip(0, 60)
        corners = np.arange(_CORNERS)[:, None] + turn * _CORNERS >> bits & 1
        shares = np.vstack([corners, (1.4 * random.random((_INSIDE, len(low))) - 0.2).clip(0, 1)])
        return np.unique(self._snapped(case, low + shares * (high - low)), axis=0)

    def cut_by_failures(self, case: int, values: np.ndarray, *, own_models: bool = False) -> bool:
        """Whether any point failed."""
        batch, points = (
            self.problem.take(np.full(len(values), case)),
            self.points[[case] * len(values)],
        )
        points[:, batch.space.grid_columns] = values
        slack = batch.own_models_slack(points) if own_models else batch.slack(points)
        value, (low, high) = self.value[case], self.ends[:, case]
        failing = values[(slack < 0) & (values != value).any(axis=1)]
        reach = np.where(failing > value, high - value, value - low)
        shares = np.abs(failing - value) / np.where(reach > 0, reach, 1)
        # Falling short of the advice is likelier to be at fault than going past it.
        shares *= 1 + ((failing - value) * (self.own[case] - value) > 0)
        for row in np.argsort(shares.max(axis=1, initial=0), kind="stable"):
            if ((low <= failing[row]) & (failing[row] <= high)).all():
                self._cut(case, int(shares[row].argmax()), failing[row])
        return bool(len(failing))

    def prove(self, case: int) -> None:
        """Between two cuts, a copy is flat or straight, so its cells' corners stand for all."""
        while (self.ends[0, case] < self.ends[1, case]).any():
            edges = [self._edges(case, place) for place in range(self.value.shape[1])]
            if np.prod([float(len(each)) for each in edges]) > _MOST_CELLS:
                place, (low, high) = int(np.argmax(list(map(len, edges)))), self.ends[:, case]
                farther = high if (high + low - 2 * self.value[case])[place] > 0 else low
                self._cut(case, place, farther)
                continue
            wide = [place for place, each in enumerate(edges) if len(each) > 1]
            cells = np.array(list(product(*(edges[place] for place in wide))))
            values = np.tile(self.value[case], (len(cells), 1))
            values[:, wide] = cells
            if not self.cut_by_failures(case, values, own_models=True):
                return

    def _edges(self, case: int, place: int) -> np.ndarray:
        space, (low, high) = self.problem.space, self.ends[:, case, place]
        column = space.grid_columns[place]
        if space.dependencies.leading[column]:  # a derived column has cuts of its own
            steps = round((high - low) / space.step[place])
            return np.linspace(low, high, min(steps, _MOST_CELLS) + 1).round(12)
        copies = [model.copy for model in copied_models(self.problem) if model.copy]
        cuts = np.concatenate([e.cut[slice(*e.first_split[column : column + 2])] for e in copies])
        return np.unique([low, high, *cuts[(low < cuts) & (cuts < high)]])

    def _cut(self, case: int, place: int, failing: np.ndarray) -> None:
        """To a round number short of the failing point."""
        value, step = self.value[case, place], self.problem.space.step[place]
        way, distance = np.sign(failing[place] - value), abs(failing[place] - value)
        unit = 10.0 ** np.floor(np.log10(distance / 5))
        wanted = self.value[[case]]
        wanted[0, place] = way * np.floor((way * value + _KEPT * distance - step / 2) / unit) * unit
        end = self.problem.space.take(np.array([case])).snapped(wanted)[0, place]
        self.ends[int(way > 0), case, place] = end if (end - value) * way > 0 else value

    def _snapped(self, case: int, values: np.ndarray) -> np.ndarray:
        space = self.problem.space.take(np.full(len(values), case))
        return space.snapped(values).clip(*self.ends[:, case])

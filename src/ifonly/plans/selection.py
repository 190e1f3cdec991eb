"""A few rows of a table of costs: first those that reach the most cases, then the cheapest.

A table has a row for each action and a column for each case, and is infinite where it fails.
"""

from itertools import permutations

import numpy as np

_MOST_ORDERED = 6
_MOST_NODES = 200


def priced(costs: np.ndarray) -> np.ndarray:
    """With a price on each failure that no saving on the other cases can make up for."""
    dearest = costs[np.isfinite(costs)].max(initial=1)
    return np.minimum(costs, (costs.shape[1] + 1) * dearest)


def improved(costs: np.ndarray, chosen: list[int], count: int) -> list[int]:
    """By adding the best row, and by swapping one for another, for as long as that helps."""
    table, chosen = priced(np.vstack([costs, np.full(costs.shape[1], np.inf)])), list(chosen)
    chosen += [len(costs)] * (count - len(chosen))
    total, stable, slot = table[chosen].min(axis=0).sum(), 0, count - 1
    while stable < count:
        others = table[[len(costs), *chosen[:slot], *chosen[slot + 1 :]]].min(axis=0)
        totals = np.minimum(table, others).sum(axis=1)
        stable += 1
        if totals.min() < total * (1 - 1e-12):
            chosen[slot], total, stable = int(totals.argmin()), totals.min(), 1
        slot = (slot - 1) % count
    return [row for row in chosen if row < len(costs)]


def widest(costs: np.ndarray, count: int) -> list[int]:
    """The rows that reach the most cases together, by integer programming."""
    from scipy.optimize import Bounds, LinearConstraint, milp  # which is slow to import

    reached, rows = np.unique(np.isfinite(costs), axis=0, return_index=True)
    within = reached.astype(np.float32) @ (~reached).T.astype(np.float32) == 0
    kept = (within.sum(axis=1) == 1) & reached.any(axis=1)
    if kept.sum() <= count:
        return rows[kept].tolist()
    cases, weights = np.unique(reached[kept].T, axis=0, return_counts=True)
    is_action = np.append(np.ones(kept.sum()), np.zeros(len(cases)))
    solution = milp(
        np.append(np.zeros(kept.sum()), -weights),
        integrality=is_action,
        bounds=Bounds(0, 1),
        constraints=[
            LinearConstraint(np.hstack([cases, -np.eye(len(cases))]), 0, np.inf),
            LinearConstraint(is_action, 0, count),
        ],
        options={"node_limit": _MOST_NODES},
    ).x
    return [] if solution is None else rows[kept][solution[: kept.sum()] > 0.5].tolist()


def in_order(costs: np.ndarray, chosen: list[int]) -> list[int]:
    """A case takes the first that reaches it, so this is the cheapest order, or else the widest."""

    def total(order: tuple[int, ...]) -> float:
        table = costs[list(order)]
        paid = table[np.isfinite(table).argmax(axis=0), np.arange(table.shape[1])]
        return round(float(paid[np.isfinite(paid)].sum()), 9)

    if len(chosen) > _MOST_ORDERED:
        return sorted(chosen, key=lambda row: costs[row][np.isfinite(costs[row])].mean())
    chosen = sorted(chosen, key=lambda row: -np.isfinite(costs[row]).sum())
    return list(min(permutations(chosen), key=total)) if chosen else []

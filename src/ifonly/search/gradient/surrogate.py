"""The steering draws near an anchor, as the beam's tables.

A short move follows each draw's tangent at the anchor, and a long one its profile at the case. So
the tables also know how the draws part ways.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import inlined, vectorised
from ifonly.search.beam.moves import Moves
from ifonly.search.beam.surrogate import Surrogate
from ifonly.search.beam.trials import Trials
from ifonly.search.gradient.profiles import Profiles

# In standard deviations of a column: where its tangent counts half, and the stretch over which a
# profile's slope is taken.
_TANGENTS_REACH, _STRETCH = 1.5, 0.1
# Each draw's moves do not add up, and a sum of them overstates the spread. This share of it is kept
# for all but the shortest moves.
_SPREAD_KEPT, _SHORT = 0.7, 0.1


class Inputs(NamedTuple):
    """How the networks read each column."""

    first: np.ndarray  # its first input; -1 if it is hidden
    scale: np.ndarray  # 0 for categories


@vectorised
def surrogate_at(
    margins: np.ndarray,
    gradients: np.ndarray,
    profiles: Profiles,
    inputs: Inputs,
    spreads: float,
    links: int,
    case: int,
    trials: Trials,
    moves: Moves,
) -> Surrogate:
    """`margins` and `gradients` are the anchor's. It has room for the terms of so many limits."""
    count, (ends, draws), anchor = moves.first[-1], margins.shape, trials.anchor
    terms, gains = (
        np.zeros((count + 1, ends + 2 * links)),
        np.zeros((count + 1, ends, draws), np.float32),
    )
    trial, kept = 0, np.ones(count + 1)
    base = np.zeros((2, ends, draws), np.float32)  # a profile's value at the anchor, and its slope
    for column in range(len(moves.own)):
        place, here = profiles.place[column], anchor[column]
        if place >= 0:
            base.fill(0.0)
            _add_profile(base, 0, profiles, case, place, here, 1.0)
            for side in (-_STRETCH * inputs.scale[column], _STRETCH * inputs.scale[column]):
                _add_profile(base, 1, profiles, case, place, here + side, 0.5 / side)
        for move in range(moves.first[column], moves.first[column + 1]):
            shift, weight = moves.value[move] - here, 1.0
            far = abs(shift) / inputs.scale[column] if inputs.scale[column] else inf
            kept[move] -= (1 - _SPREAD_KEPT) * (1 - 1 / (1 + far / _SHORT)) if far > 0 else 0.0
            if place >= 0 and far > 0:
                weight = 1 / (1 + far / _TANGENTS_REACH)
                _add_profile(gains, move, profiles, case, place, moves.value[move], 1.0)
                for end in range(ends):
                    for draw in range(draws):
                        gains[move, end, draw] -= (
                            base[0, end, draw] + np.float32(weight * shift) * base[1, end, draw]
                        )
            if trial == len(trials.move) or trials.move[trial] != move:
                _add_tangent(
                    gains, move, gradients, inputs, column, here, moves.value[move], weight
                )
                continue
            old, new, trial = trials.slots[trials.held[trial]], trials.slots[trial], trial + 1
            for each in range(len(moves.own)):
                _add_tangent(gains, move, gradients, inputs, each, old[each], new[each], weight)
    for end in range(ends):
        for draw in range(draws):
            gains[count, end, draw] = margins[end, draw]
    for move in range(count + 1):
        factor = np.float32(kept[move] * spreads / sqrt(draws))
        for end in range(ends):
            total = np.float32(0)
            for draw in range(draws):
                total += gains[move, end, draw]
            terms[move, end] = mean = total / np.float32(draws)
            for draw in range(draws):
                gains[move, end, draw] = (gains[move, end, draw] - mean) * factor
    return Surrogate(terms, gains, 0, ends)


@inlined
def _add_profile(
    gains: np.ndarray,
    move: int,
    profiles: Profiles,
    case: int,
    place: int,
    value: float,
    weight: float,
) -> None:
    """It is straight between its knots, and goes on so beyond them."""
    knots, low = profiles.knots, -1
    for knot in range(knots.shape[2] - 1):
        if knots[case, place, knot] < knots[case, place, knot + 1] and (
            low < 0 or knots[case, place, knot] <= value
        ):
            low = knot
    if low < 0:
        return
    share = (value - knots[case, place, low]) / (
        knots[case, place, low + 1] - knots[case, place, low]
    )
    below, above = np.float32(weight * (1 - share)), np.float32(weight * share)
    for end in range(gains.shape[1]):
        for draw in range(gains.shape[2]):
            gains[move, end, draw] += (
                below * profiles.margins[case, place, low, end, draw]
                + above * profiles.margins[case, place, low + 1, end, draw]
            )


@inlined
def _add_tangent(
    gains: np.ndarray,
    move: int,
    gradients: np.ndarray,
    inputs: Inputs,
    column: int,
    old: float,
    new: float,
    weight: float,
) -> None:
    first, scale = inputs.first[column], inputs.scale[column]
    if first < 0 or not abs(new - old) > 0:
        return
    for end in range(gains.shape[1]):
        if scale:
            amount = np.float32(weight * (new - old) / scale)
            for draw in range(gains.shape[2]):
                gains[move, end, draw] += amount * gradients[end, draw, first]
        else:
            for draw in range(gains.shape[2]):
                gain = (
                    gradients[end, draw, first + int(new)] - gradients[end, draw, first + int(old)]
                )
                gains[move, end, draw] += np.float32(weight) * gain

"""Costs compared at equal survival. A *ladder* is one way's answers, from loose to strict."""

import numpy as np


def matched(baseline, ladder):
    """Both costs where both answer, at the baseline's survival; and whether the ladder gets there.

    Between two rungs, costs are interpolated. A ladder that falls short gives its best rung.
    """
    below = None
    for own in ladder:
        both = baseline["usable"] & own["usable"] & (True if below is None else below["usable"])
        if both.sum() < 3:
            break
        costs, wanted = own["cost"][both], baseline["survival"][both].mean()
        if (reached := own["survival"][both].mean()) >= wanted:
            if below is not None and (before := below["survival"][both].mean()) < reached:
                share = max(0, (wanted - before) / (reached - before))
                costs = share * costs + (1 - share) * below["cost"][both]
            return costs.to_numpy(), baseline["cost"][both].to_numpy(), True
        below = own
    both = baseline["usable"] & (False if below is None else below["usable"])
    return (
        (baseline if below is None else below)["cost"][both].to_numpy(),
        baseline["cost"][both].to_numpy(),
        False,
    )


def cost_ratio(pairs):
    """The settings' geometric mean of the ratio of mean costs, with a bootstrap interval."""
    pairs = [pair for pair in pairs if len(pair[0]) >= 3]
    if not pairs:
        return "too few"
    random, logs = np.random.default_rng(0), []
    for own, theirs, _ in pairs:
        picks = np.vstack([np.arange(len(own)), random.integers(len(own), size=(2000, len(own)))])
        logs.append(np.log(own[picks].mean(axis=1) / theirs[picks].mean(axis=1)))
    ratio, *resampled = np.exp(np.mean(logs, axis=0))
    low, high = np.percentile(resampled, [2.5, 97.5])
    return f"{ratio:.2f} ({low:.2f}-{high:.2f}), {sum(pair[2] for pair in pairs)}/{len(pairs)}"

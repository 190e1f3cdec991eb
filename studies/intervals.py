"""95% intervals that cover both the seeds and the cases."""

import numpy as np
import pandas as pd

_RESAMPLES = 2_000


def resampled_means(values, seeds):
    """Seeds are drawn with replacement, and then each one's cases. `values` may have columns."""
    random, values = np.random.default_rng(0), np.asarray(values, float)
    groups = [values[np.asarray(seeds) == seed] for seed in np.unique(seeds)]
    totals, counts = np.zeros((_RESAMPLES, *values.shape[1:])), np.zeros(_RESAMPLES)
    for picks in random.integers(len(groups), size=(len(groups), _RESAMPLES)):
        for number, group in enumerate(groups):
            at = np.flatnonzero(picks == number)
            totals[at] += group[random.integers(len(group), size=(len(at), len(group)))].sum(axis=1)
            counts[at] += len(group)
    return (totals.T / counts).T


def named(name, value, resampled):
    low, high = np.percentile(resampled, [2.5, 97.5]) if len(resampled) else (np.nan, np.nan)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def mean(lines, column):
    """Of a frame with a `seed` column. Missing values are left out."""
    known = lines[lines[column].notna()]
    if len(known) < 2:
        return named(column, known[column].mean(), [])
    return named(column, known[column].mean(), resampled_means(known[column], known["seed"]))


def means(lines, by, columns):
    """A line for each group, in order of appearance."""
    return pd.DataFrame(
        dict(zip(by, key, strict=True))
        | {name: value for column in columns for name, value in mean(group, column).items()}
        for key, group in lines.groupby(by, sort=False)
    )

"""Experiment 1: the variance at counterfactuals, at real rows, and at real rows as undecided."""

import numpy as np
import pandas as pd

from ifonly import metrics
from studies.paper_b.counterfactuals import sources

# A control is the mean of up to this many real rows, whose probability is at most this far off.
_CONTROLS, _CALIPER = 5, 0.025


def lines_of(run, part):
    """A line for each counterfactual and each judge of its uncertainty."""
    judges = {"dropout": run.dropout} | ({"BNN": run.bnn} if run.bnn else {})
    inputs, own = run.table[0], run.part(part)[0].index
    lines = []
    for judge, model in judges.items():
        real = _spread(model, inputs)
        for source, rows in sources(run, part).items():
            if not len(rows):
                continue
            spread = _spread(model, rows)
            lines.append(
                spread.assign(
                    judge=judge,
                    source=source,
                    number=rows.index,
                    own_variance=real["variance"][own].to_numpy()[rows["case"]],
                    real_variance=real["variance"][own].mean(),
                    real_deviation=real["deviation"][own].mean(),
                    control=control(spread["probability"], real),
                    survival=metrics.survival(
                        run.labels_after_retraining(rows), rows["desired"], each=True
                    ),
                )
            )
    return pd.concat(lines, ignore_index=True).assign(part=part)


def control(probabilities, real):
    """The variance of the real rows nearest in probability; NaN where none is near."""
    gaps = np.abs(np.subtract.outer(np.asarray(probabilities), real["probability"].to_numpy()))
    nearest = np.argsort(gaps, axis=1, kind="stable")[:, :_CONTROLS]
    near = np.take_along_axis(gaps, nearest, axis=1) <= _CALIPER
    return pd.DataFrame(real["variance"].to_numpy()[nearest]).where(near).mean(axis=1).to_numpy()


def _spread(model, rows):
    draws = model.predict_draws(rows)[..., 1]
    return pd.DataFrame(
        {
            "probability": draws.mean(axis=0),
            "variance": draws.var(axis=0),
            "deviation": draws.std(axis=0),
        }
    )

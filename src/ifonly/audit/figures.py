"""Paper B's figures: how uncertain and how novel counterfactuals are, beside real rows."""

import numpy as np
import pandas as pd

from ifonly.model.fitted import Fitted
from ifonly.plausibility.detectors import DETECTORS, LARGEST_INLIER_FACTOR
from ifonly.verify.cases import Cases
from ifonly.verify.goal import ClassGoal


def uncertainties_of(fitted: Fitted, rows: Cases, codes: np.ndarray | None = None) -> pd.DataFrame:
    classes = rows.goal.desired.argmax(axis=1) if isinstance(rows.goal, ClassGoal) else None
    return fitted.uncertainties(rows.changed_to(rows.codes if codes is None else codes), classes)


def beside_real_rows(
    fitted: Fitted, rows: Cases, uncertainties: pd.DataFrame
) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """Each detector's scores and percentiles, and paper B's figures for the set."""
    names = [f"{name}{suffix}" for name in DETECTORS for suffix in ("", "_percentile")]
    columns, real_rows = {name: np.full(len(rows), np.nan) for name in names}, fitted.real_rows
    if real_rows is None or not len(rows):
        return columns, {}
    own, real = (
        real_rows.encoding.min_max_scaled(codes)
        for codes in (rows.codes, real_rows.reference_codes)
    )
    real_scores = {}
    for name, score in real_rows.detectors.items():
        columns[name], real_scores[name] = score(own), score(real)
    # For each row: the mean over the real rows that it is compared with.
    typical = pd.DataFrame(np.nan, range(len(rows)), [*uncertainties, "lof_inliers", "autoencoder"])
    for cases, references in real_rows.references(rows.goal):
        for name, scores in real_scores.items():
            ladder = np.sort(scores[references])
            below = [
                np.searchsorted(ladder, columns[name][cases], side) for side in ("left", "right")
            ]
            columns[f"{name}_percentile"][cases] = 100 * np.mean(below, axis=0) / len(ladder)
        same_goal = rows.take(np.full(references.sum(), cases.argmax()))
        typical.loc[cases] = [
            *uncertainties_of(fitted, same_goal, real_rows.reference_codes[references]).mean(),
            (real_scores["lof"][references] <= LARGEST_INLIER_FACTOR).mean(),
            real_scores["autoencoder"][references].mean(),
        ]
    figures: dict[str, float] = {}
    means = {
        **uncertainties.mean(),
        "lof_inliers": (columns["lof"] <= LARGEST_INLIER_FACTOR).mean(),
    }
    for name, value in means.items():
        figures |= {name: float(value), f"real_{name}": float(typical[name].mean())}
    return columns, figures | {
        "svm_auc": float(columns["svm_percentile"].mean() / 100),
        "reconstruction_ratio": float(
            columns["autoencoder"].mean() / typical["autoencoder"].mean()
        ),
    }

"""The papers' novelty detectors. They judge answers, and never guide a search.

Each is fitted to min-max scaled rows, and gives a function whose scores rise as a row gets odder.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ifonly._util.forks import uses_openmp

Scorer = Callable[[np.ndarray], np.ndarray]

NEIGHBOURS = 20
# Where scikit-learn, and so paper A, draws the line between inliers and outliers.
LARGEST_INLIER_FACTOR = 1.5
_SVM_OUTLIER_SHARE = 0.1


@uses_openmp
def local_outlier_factor(rows: np.ndarray, neighbours: int = NEIGHBOURS) -> Scorer:
    from sklearn.neighbors import LocalOutlierFactor

    # Repeated rows have an infinite density, beside which every other row looks like an outlier.
    distinct = np.unique(rows, axis=0)
    if len(distinct) < 2:
        return partial(_factor_beside_one_row, distinct)
    model = LocalOutlierFactor(min(neighbours, len(distinct) - 1), novelty=True).fit(distinct)
    return partial(_negated, model.score_samples)


def one_class_svm(rows: np.ndarray) -> Scorer:
    from sklearn.svm import OneClassSVM

    model = OneClassSVM(nu=_SVM_OUTLIER_SHARE, gamma="scale").fit(rows)
    return partial(_negated, model.decision_function)


def autoencoder(rows: np.ndarray) -> Scorer:
    from ifonly.plausibility.autoencoder import fit_autoencoder

    return fit_autoencoder(rows)


# Scorers are not lambdas, so that an explainer can still be pickled after an audit.
@uses_openmp
def _negated(score: Scorer, rows: np.ndarray) -> np.ndarray:
    return -score(rows)


def _factor_beside_one_row(row: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.where((others == row).all(axis=1), 1.0, np.inf)


DETECTORS: dict[str, Callable[[np.ndarray], Scorer]] = {
    "lof": local_outlier_factor,
    "svm": one_class_svm,
    "autoencoder": autoencoder,
}

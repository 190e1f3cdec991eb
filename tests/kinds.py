"""One linear rule behind each kind of search, so that a test can run on them all."""

import warnings

import numpy as np
import pytest
from own_models import boosted
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ifonly

every_kind = pytest.mark.parametrize("kind", ["network", "trees", "linear", "black box"])
two_kinds = pytest.mark.parametrize("kind", ["network", "trees"])


def explainer_of(kind, table, weights, share=0.4, **options):
    """The outcome is "yes" for that share of the rows, by their weighted sum."""
    slopes = np.array([weights.get(name, 0) for name in table], float)
    scores = table.astype(float).fillna(table.astype(float).mean()).to_numpy() @ slopes
    bias = -np.quantile(scores, 1 - share) - 1e-3
    labels = np.where(scores + bias > 0, "yes", "no")
    with warnings.catch_warnings(action="ignore", category=ifonly.IfonlyWarning):
        if kind == "network":
            biases = np.float32(bias + np.random.default_rng(0).normal(0, 0.05 * scores.std(), 64))
            return ifonly.from_draws(
                table,
                labels,
                network=lambda bias, rows: rows @ np.float32(slopes) + bias,
                parameters=biases,
                **options,
            )
        learner = boosted(min_child_samples=5)
        if kind != "trees":
            learner = make_pipeline(StandardScaler(), LogisticRegression())
        if kind == "black box":
            learner = Opaque()
        model = learner.fit(table, labels)
        return ifonly.fit(table, labels, model=model, inference="refit", draws=16, **options)


class Opaque(ClassifierMixin, BaseEstimator):
    """A learner that ifonly cannot copy."""

    def fit(self, rows, outcomes):
        self.classes_, rows = np.unique(outcomes), np.asarray(rows, float)
        self.weights_ = np.linalg.lstsq(np.c_[rows, np.ones(len(rows))], outcomes == "yes")[0]
        return self

    def predict_proba(self, rows):
        yes = (np.asarray(rows, float) @ self.weights_[:-1] + self.weights_[-1]).clip(0.01, 0.99)
        return np.column_stack([1 - yes, yes])

    def predict(self, rows):
        return self.classes_[self.predict_proba(rows).argmax(axis=1)]


def declined(explainer, table, count=12):
    return table[(explainer.predict(table)["prediction"] == "no").to_numpy()].head(count)

"""Models of the user's own, for the made-up loans."""

import os

import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tables_for_tests import loans

BARE = {"confidence": None, "plausible": False}
LOANS = loans().astype({"branch": "category"})
INPUTS, LABELS = LOANS.drop(columns="decision"), LOANS["decision"]
USEFUL = INPUTS.drop(columns="applicant")
NUMBERS = ["income", "debt", "months", "rate", "savings"]


def library(name):
    return __import__(name) if os.environ.get("IFONLY_REQUIRE_DATA") else pytest.importorskip(name)


def encoded(learner, rows=slice(None)):
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (
            OneHotEncoder(categories=[["007", "012", "120", "999"], [False, True]]),
            ["branch", "owner"],
        ),
        (OneHotEncoder(), ["education"]),
    )
    return make_pipeline(encoder, learner).fit(INPUTS.iloc[rows], LABELS.iloc[rows])


def boosted(**options):
    settings = {"n_estimators": 30, "num_leaves": 8, "n_jobs": 1, "verbose": -1}
    return library("lightgbm").LGBMClassifier(**settings | options)

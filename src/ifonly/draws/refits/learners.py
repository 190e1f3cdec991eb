"""A fitted model's learner, with the same settings, fitted again."""

from inspect import signature
from typing import Any

import numpy as np

from ifonly.draws.libraries import is_a, layers_of, library_of, with_constant, wrapped_by

_SEEDS = ("random_state", "random_seed")


def can_be_cloned(model: Any) -> bool:
    if library_of(model) == "statsmodels":
        return hasattr(model, "model")
    return hasattr(model, "get_params") and hasattr(model, "fit")


def runs_alone(model: Any) -> bool:
    """CatBoost's log is global, so it fits one model at a time, on every core."""
    return library_of(layers_of(model)[-1]) == "catboost"


def refitted(model: Any, rows: Any, outcomes: np.ndarray, counts: np.ndarray, seed: int) -> Any:
    """On each row as many times as `counts` says."""
    from sklearn import config_context

    if library_of(model) == "statsmodels":
        return _from_statsmodels(model, *repeated(rows, outcomes, counts))
    learner = _unfitted(model)
    settings = learner.get_params()
    learner.set_params(
        **{name: seed for name in settings if name.rpartition("__")[2] in _SEEDS},
        **{name: 1 for name in settings if name.endswith("n_jobs") and settings[name] is not None},
    )
    for layer in layers_of(learner):
        if library_of(layer) in ("lightgbm", "xgboost"):
            layer.set_params(n_jobs=1)
    keyword = _weights_keyword(model)
    weights = {keyword: counts[counts > 0]} if keyword else {}
    with config_context(skip_parameter_validation=True):  # a forest does it for every tree
        return learner.fit(*repeated(rows, outcomes, counts > 0 if keyword else counts), **weights)


def repeated(rows: Any, outcomes: np.ndarray, counts: np.ndarray) -> tuple[Any, np.ndarray]:
    """Copies stay side by side, and so within one of a learner's own folds."""
    from sklearn.utils import _safe_indexing  # documented, despite its name

    positions = np.repeat(np.arange(len(counts)), counts)
    rows = _safe_indexing(rows, positions)
    return rows.reset_index(drop=True) if hasattr(rows, "iloc") else rows, outcomes[positions]


def _unfitted(model: Any) -> Any:
    """A search's winner is kept, and whatever was frozen is fitted again."""
    from sklearn.base import clone

    if is_a(model, "BaseSearchCV", "FrozenEstimator"):
        return _unfitted(wrapped_by(model))
    if library_of(model) == "catboost":
        return _from_catboost(model)
    if is_a(model, "Pipeline"):
        steps = [(name, _unfitted(s) if hasattr(s, "get_params") else s) for name, s in model.steps]
        return type(model)(steps)
    if is_a(model, "CalibratedClassifierCV", "BaseThresholdClassifier"):
        settings = model.get_params(deep=False)
        inner = wrapped_by(model) or layers_of(model)[1]
        folds = {"cv": None, "refit": True} if settings.get("cv") == "prefit" else {}
        folds = {name: value for name, value in folds.items() if name in settings}
        return type(model)(**settings | folds | {"estimator": _unfitted(inner)})
    learner = clone(model)
    # Early stopping needs rows that we do not have, so stop where the user's model did.
    if library_of(model) == "lightgbm":
        stops = {name: None for name in model.get_params() if name.startswith("early_stopping_r")}
        rounds = model.best_iteration_ or model.n_estimators
        learner.set_params(**stops, n_estimators=rounds, verbose=-1)
    elif library_of(model) == "xgboost" and model.get_booster().attr("best_iteration"):
        rounds = model.best_iteration + 1
        learner.set_params(early_stopping_rounds=None, callbacks=None, n_estimators=rounds)
    elif hasattr(model, "do_early_stopping_"):  # "auto" would go by the number of distinct rows
        learner.set_params(early_stopping=model.do_early_stopping_)
    return learner


def _from_catboost(model: Any) -> Any:
    replaced = (
        "verbose",
        "silent",
        "logging_level",
        "n_estimators",
        "num_",
        "od_",
        "early_",
        "random_s",
    )
    settings = {
        name: value
        for name, value in model.get_params().items()
        if not name.startswith(replaced) or name in ("random_strength", "num_leaves")
    }
    return type(model)(
        **settings
        | {
            "iterations": model.tree_count_,
            "learning_rate": model.learning_rate_,
            "cat_features": model.get_cat_feature_indices() or None,
            "use_best_model": False,
            "allow_writing_files": False,
            "logging_level": "Silent",
            "random_seed": 0,
        }
    )


def _from_statsmodels(result: Any, rows: Any, outcomes: np.ndarray) -> Any:
    model = result.model
    options = {"family": model.family} if is_a(model, "GLM") else {}
    if formula := getattr(model, "formula", None):
        table = rows.assign(ifonly_outcome=outcomes.astype(float))
        formula = f"ifonly_outcome ~ {formula.partition('~')[2]}"
        learner = type(model).from_formula(formula, table, **options)
    else:
        learner = type(model)(outcomes.astype(float), with_constant(result, rows), **options)
    refit = learner.fit(**{"disp": 0} if is_a(model, "DiscreteModel") else {})
    if not formula:
        refit.model.exog_names[:] = model.exog_names
    return refit


def _weights_keyword(model: Any) -> str | None:
    """Where copies of a row would leak into the split that a learner stops early by."""
    prefix = ""
    while is_a(model, "Pipeline", "BaseSearchCV", "FrozenEstimator"):
        prefix += f"{model.steps[-1][0]}__" if is_a(model, "Pipeline") else ""
        model = layers_of(model)[1]
    stops = getattr(model, "do_early_stopping_", getattr(model, "early_stopping", False)) or (
        is_a(model, "BaseGradientBoosting") and model.n_iter_no_change
    )
    takes_weights = "sample_weight" in signature(model.fit).parameters
    return f"{prefix}sample_weight" if stops and takes_weights else None

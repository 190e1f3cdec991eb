"""The papers' searches, against their definitions written out in NumPy."""

import numpy as np
import pandas as pd
import pytest
from conftest import refusal
from scipy.special import expit
from tables_for_tests import linear_explainer, real_linear_explainer, span, uniform

import ifonly
from ifonly.methods import Gradient, Saliency, Wachter, tune, unverified

TABLE = uniform(decimals=6, x=(0, 1), z=(0, 10), idle=(0, 1))
WEIGHTS, BIAS = np.array([8, 0.3, 0]), -7
SPANS, CASE = np.array([span(TABLE[name]) for name in TABLE]), {"x": 0.2, "z": 2.0, "idle": 0.5}
LINEAR = real_linear_explainer(TABLE, dict(zip(TABLE, WEIGHTS, strict=True)), BIAS)
START = np.array(list(CASE.values()))
METHODS = [Gradient(), Saliency(), Wachter()]


def path_of(method, explainer=LINEAR, **options):
    return unverified(explainer, method, CASE, "yes", path=True, **options)[list(TABLE)].to_numpy()


@pytest.mark.parametrize("loss", ["linear", "cross_entropy"])
@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_gradient_is_algorithm_1(loss, p):
    shift, expected = np.zeros(3), [START]
    for _ in range(37):
        pull = 1 if loss == "linear" else expit(-(expected[-1] @ WEIGHTS + BIAS))
        shares = np.abs(shift) / (np.linalg.norm(shift, p) or 1)
        distance = np.sign(shift) * (shares == 1 if p == np.inf else shares ** (p - 1))
        shift = shift - 0.004 * (-pull * WEIGHTS * SPANS + 0.5 * distance)
        expected.append(np.clip(START + shift * SPANS, TABLE.min(), TABLE.max()).to_numpy())
        shift = (expected[-1] - START) / SPANS
    method = Gradient(step=0.004, distance_weight=0.5, iterations=37, loss=loss, p=p)
    np.testing.assert_allclose(path_of(method), expected, atol=1e-4)


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_gradient_stays_in_its_ball(p):
    sizes = np.linalg.norm(
        (path_of(Gradient(iterations=50, p=p, radius=0.2)) - START) / SPANS, p, axis=1
    )
    assert sizes.max() == pytest.approx(0.2, abs=1e-4)


def test_a_ball_too_small_for_a_category_keeps_it():
    table = TABLE.assign(kind=np.resize(["a", "b"], len(TABLE)))
    explainer, case = linear_explainer(table, {"kind": {"b": 9}}, -5), CASE | {"kind": "a"}
    ends = [
        unverified(explainer, Gradient(iterations=50, radius=r), case, "yes") for r in (1.0, 1.5)
    ]
    assert [end["kind"].item() for end in ends] == ["a", "b"]


@pytest.mark.parametrize("method", [Gradient(step=0.001), Saliency(step=0.01)])
def test_without_iterations_it_stops_at_the_first_valid_point(method):
    valid = unverified(LINEAR, method, CASE, "yes", path=True)["ifonly_valid"].tolist()
    assert valid == [False] * (len(valid) - 1) + [True]


def test_saliency_moves_the_steepest_column_until_it_is_used_up():
    path = path_of(Saliency(probability=0.95))
    moves = np.diff(path, axis=0) / (TABLE.max() - TABLE.min()).to_numpy()
    moves = moves[np.abs(moves).max(axis=1) > 1e-5]
    assert ((np.abs(moves) > 1e-5).sum(axis=1) == 1).all()
    assert moves.argmax(axis=1).tolist() == [0] * 8 + [1] * 5
    np.testing.assert_allclose(moves.max(axis=1)[:7], 0.1, atol=1e-5)
    assert 0.95 <= expit(path[-1] @ WEIGHTS + BIAS) < 0.965


def test_wachter_finds_the_minimum_of_its_objective():
    # The hinge ends at a logit of 1, and x gives most for each median absolute deviation.
    ends = unverified(LINEAR, Wachter(), CASE, "yes")
    assert ends["ifonly_start"].tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(ends[list(TABLE)], [[(1 - BIAS - 0.6) / 8, 2, 0.5]] * 4, atol=0.03)


def test_the_diversity_term_spreads_the_starts():
    def spread(weight):
        ends = unverified(LINEAR, Wachter(diversity_weight=weight), CASE, "yes")
        assert ends["ifonly_valid"].all()
        return ifonly.metrics.diversity([ends[list(TABLE)] / SPANS])

    assert spread(1) > 10 * spread(0)


@pytest.mark.parametrize("method", METHODS)
def test_only_categories_can_change(lender, refused, method):
    result = lender.explain(
        refused,
        rules={"vary": ["education", "branch", "owner"]},
        method=method,
        confidence=None,
        plausible=False,
    )
    possible = lender.explain(
        refused, rules={"vary": ["education", "branch", "owner"]}, confidence=None, plausible=False
    )
    assert len(result.counterfactuals) >= 0.7 * len(possible.counterfactuals) > 0


@pytest.mark.parametrize("method", METHODS)
def test_even_unverified_rows_keep_to_the_rules_on_columns(lender, refused, method):
    columns = {
        "debt": {"direction": "down", "step": 2},
        "months": {"allowed": [12, 48]},
        "education": {"direction": "up"},
    }
    rules = {"fixed": ["income"], "max_columns": 2, "columns": columns}
    rows = unverified(lender, method, refused, rules=rules)
    summary = lender.audit(rows, "approved", originals=refused, rules=rules).summary
    assert (summary["broken_rules"] == "").all()
    assert (summary["valid"].to_numpy() == rows["ifonly_valid"]).all()
    assert summary["valid"].any()


@pytest.mark.parametrize("method", METHODS)
def test_regression_bounds(method):
    explainer = ifonly.from_draws(
        TABLE, TABLE.to_numpy() @ WEIGHTS, network=lambda w, x: x @ w, parameters=WEIGHTS[None]
    )
    answers = explainer.explain(
        TABLE.head(10), (8, 9), method=method, plausible=False
    ).counterfactuals
    assert len(answers) >= 7
    assert pd.Series(answers.to_numpy() @ WEIGHTS).between(8, 9).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_case_alone_gets_the_same_row(lender, refused, method):
    together, alone = (unverified(lender, method, rows) for rows in (refused, refused.tail(1)))
    pd.testing.assert_frame_equal(
        together.tail(len(alone)).drop(columns="ifonly_row"), alone.drop(columns="ifonly_row")
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_valid_row_is_moved_within_a_relation_and_the_floor(method):
    rules = {"require": ["z >= 10 * x"]}
    assert not unverified(LINEAR, method, CASE, "yes").eval("z >= 10 * x").any()
    result = LINEAR.explain(CASE, "yes", method=method, rules=rules, plausible=0.2)
    assert result.counterfactuals.eval("z >= 10 * x - 1e-9").item()
    assert result.summary["plausibility"].item() >= 0.2


def test_an_invalid_row_is_never_an_answer():
    timid = Gradient(step=1e-4, iterations=2)
    [line] = LINEAR.explain(CASE, "yes", method=timid).summary.itertuples()
    assert line.status == "none"
    assert "which is not the outcome" in line.reason
    [row] = unverified(LINEAR, timid, CASE, "yes").itertuples()
    assert (row.ifonly_status, row.ifonly_valid) == ("unverified", False)
    assert row.x > CASE["x"]


def test_only_all_draws_follows_the_checking_draws():
    weights = np.repeat([[8, 0, 0], [0, 0.8, 0]], [32, 96], axis=0)
    explainer = ifonly.from_draws(
        TABLE,
        TABLE.to_numpy() @ weights.mean(axis=0) > 4,
        network=lambda w, x: x @ w - 4,
        parameters=weights,
    )
    steered, whole = (
        unverified(explainer, Gradient(iterations=5), CASE, True, all_draws=on)
        for on in (False, True)
    )
    assert steered["z"].item() == CASE["z"] < whole["z"].item()


def test_the_tuner_drops_the_invalid_and_then_goes_by_lof_and_cost():
    tuning = tune(
        LINEAR, Gradient(p=1), TABLE.head(30), grid={"step": [1e-5, 0.01, 1], "iterations": [10]}
    )
    runs = tuning.runs.set_index("step")
    assert runs["validity"][1e-5] < 0.7 <= runs["validity"][[0.01, 1]].min()
    assert runs["lof"][0.01] >= runs["lof"][1]
    assert tuning.best == Gradient(p=1, step=0.01, iterations=10)
    with pytest.warns(ifonly.IfonlyWarning, match="No setting was 70% valid"):
        tune(LINEAR, Gradient(), TABLE.head(30), grid={"step": [1e-5], "iterations": [1]})
    assert "did you mean 'step'" in refusal(tune, LINEAR, Gradient(), TABLE, grid={"steps": [1]})


@pytest.mark.parametrize("method", METHODS)
def test_each_default_grid_has_a_valid_setting(lender, refused, method):
    tuning = tune(lender, method, refused)
    assert unverified(lender, tuning.best, refused)["ifonly_valid"].mean() >= 0.7


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (Gradient, {"step": 0}),
        (Gradient, {"p": 0.5}),
        (Gradient, {"loss": "hinge"}),
        (Saliency, {"step": 2}),
        (Wachter, {"starts": 0}),
        (Wachter, {"iterations": None}),
    ],
)
def test_wrong_settings(kind, settings):
    assert next(iter(settings)) in refusal(kind, **settings)


def test_compare_gives_each_model_with_intervals(loan_table):
    frame = ifonly.compare(loan_table, "decision", hidden=(16,), cases=20).set_index("model")
    assert list(frame.index) == ["MLP", "Ensemble", "Dropout", "Bayesian"]
    assert (frame[["accuracy", "validity"]] >= 0.6).all(axis=None)
    for name in ("accuracy", "validity", "lof", "implausibility", "robustness_ratio", "cost"):
        assert frame[name].between(frame[f"{name}_low"], frame[f"{name}_high"]).all()
        assert (frame[f"{name}_low"] < frame[f"{name}_high"]).all()
    assert "for classification" in refusal(ifonly.compare, loan_table, "income")

"""The models that are optimised, not sampled, and the choice between samplers."""

import numpy as np
import pytest
from conftest import QUICK, refusal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from tables_for_tests import loans, uniform

import ifonly
from ifonly import methods
from ifonly.draws.neural.inference import training
from ifonly.explainer import fitted_of

DRAWS = {"mlp": 1, "ensemble": 50, "dropout": 192, "variational": 192, "sgmcmc": 192}


@pytest.fixture(scope="module", params=DRAWS)
def model(request, loan_table):
    return ifonly.fit(loan_table, "decision", inference=request.param, hidden=(16,))


def test_each_learns_and_keeps_its_draws(model, tmp_path):
    fresh = loans(1000, seed=1)
    draws = model.predict_draws(fresh)
    assert len(draws) == DRAWS[model.diagnostics["sampler"]["inference"]]
    assert len(np.unique(draws[:, :20].reshape(len(draws), -1), axis=0)) > 0.9 * len(draws)
    assert (model.predict(fresh)["prediction"] == fresh["decision"]).mean() > 0.85
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(ifonly.load(tmp_path / "model").predict_draws(fresh), draws)


@pytest.mark.parametrize(
    "method", ["auto", methods.Gradient(), methods.Saliency(), methods.Wachter()]
)
def test_every_method_runs_on_every_model(model, loan_table, method):
    cases = loan_table.head(30)
    result = model.explain(cases, method=method)
    assert len(result.counterfactuals) >= 0.7 * len(cases)
    before = model.predict(cases.loc[result.counterfactuals.index])["prediction"]
    assert (model.predict(result.counterfactuals)["prediction"] != before).all()


def test_one_draw_claims_no_confidence(loan_table):
    mlp = ifonly.fit(loan_table, "decision", inference="mlp", hidden=(16,))
    result = mlp.explain(loan_table.head(5), "approved")
    assert result.summary["confidence"].isna().all()
    assert mlp.predict(loan_table)["confidence"].isna().all()
    assert "confidence" not in str(result)
    assert set(mlp.audit(result, "approved").summary["verdict"]) == {"sound"}
    assert "one draw has no confidence" in refusal(mlp.explain, loan_table, confidence=0.9)


def test_a_linear_mlp_is_logistic_regression():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(2000, 3))
    labels = inputs @ [1.5, -1, 0] + random.logistic(size=2000) > 0
    ours = ifonly.fit(inputs, labels, inference="mlp", hidden=()).predict_draws(inputs)[0]
    theirs = LogisticRegression().fit(inputs, labels).predict_proba(inputs)
    assert log_loss(labels, ours) == pytest.approx(log_loss(labels, theirs), abs=0.005)


def test_a_dropout_draw_drops_whole_units(loan_table):
    explainer = ifonly.fit(loan_table, "decision", inference="dropout", hidden=(16,))
    stack = fitted_of(explainer).draws.stack
    weights = stack.parameters[1][0]
    dropped = (weights == 0).all(axis=2)
    assert dropped.mean() == pytest.approx(0.3, abs=0.03)
    whole = np.where(dropped[..., None], np.nan, weights)
    np.testing.assert_allclose(np.nanmax(whole, axis=0), np.nanmin(whole, axis=0))


def test_adversarial_training_flattens_a_sharp_boundary():
    table, across = uniform(x=(0, 1), z=(0, 1)), np.array([[0.45, 0.5], [0.55, 0.5]])

    def rise(**options):
        explainer = ifonly.fit(
            table, table["x"].to_numpy() > 0.5, inference="mlp", hidden=(16,), **options
        )
        return np.diff(explainer.predict_draws(across)[0, :, 1]).item()

    assert 0 < rise(adversarial=0.2) < 0.5 * rise()


def test_auto_turns_to_mini_batches_by_size_and_says_so(lender, loan_table, monkeypatch):
    assert "mclmc" in repr(lender)
    monkeypatch.setattr(training, "_MOST_FULL_BATCH_WORK", 100_000)
    assert "sgmcmc" in repr(ifonly.fit(loan_table, "decision", **QUICK))

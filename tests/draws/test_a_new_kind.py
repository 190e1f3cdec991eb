"""A kind of draws that ifonly has never heard of: a few linear models, in NumPy."""

import numpy as np
import pytest
from conftest import refusal
from tables_for_tests import span, uniform

import ifonly
from ifonly.draws.base import EVERY_DRAW, Draws, Saved
from ifonly.model.build import assemble
from ifonly.tables.training import read_training_data

TABLE = uniform(400, 2, income=(0, 10), debt=(0, 10))
LABELS = np.where(TABLE["income"] - 0.5 * TABLE["debt"] > 3, "yes", "no")
WEIGHTS = np.random.default_rng(0).normal([1, -0.5, -3], [0.03, 0.03, 0.2], (40, 3))
CASES = TABLE.query("income - 0.5 * debt < 2").head(10)


class Lines(Draws):
    tag = "lines"
    description = "straight lines"
    steering = 10

    def __init__(self, weights):
        self.weights = weights

    def __len__(self):
        return len(self.weights)

    def outputs(self, rows, which=EVERY_DRAW):
        weights = self.weights[which]
        log_odds = (rows.codes * weights[:, None, :2]).sum(axis=2) + weights[:, 2:]
        return np.stack([np.zeros_like(log_odds), log_odds], axis=2)

    def saved(self):
        return Saved({}, {"weights": self.weights})

    @classmethod
    def restored(cls, saved, form, given):
        return cls(saved.arrays["weights"])


def votes(rows):
    return (WEIGHTS[10:, :2] @ np.transpose(rows) + WEIGHTS[10:, 2:] > 0).mean(axis=0)


@pytest.fixture(scope="module")
def explainer():
    scores = {"rows": 0, "accuracy": 1, "log_loss": 0}
    scores |= {"guessing_accuracy": 0, "guessing_log_loss": 0}
    report = {"held_out": scores, "sampler": {"inference": "lines", "draws": 40}, "warnings": []}
    data = read_training_data(TABLE, LABELS, None, (), ())
    fitted = assemble(data, lambda *_: (Lines(WEIGHTS), report), seed=0)
    return ifonly.Explainer(fitted)


def test_its_answers_are_verified_and_near_the_cheapest(explainer):
    result = explainer.explain(CASES, "yes", plausible=False)
    assert len(result.counterfactuals) == len(CASES)
    np.testing.assert_array_equal(result.summary["confidence"], votes(result.counterfactuals))
    assert result.summary["confidence"].min() >= 0.9
    grid = np.mgrid[0:10:0.02, 0:10:0.02].reshape(2, -1).T
    passing, spans = grid[votes(grid) >= 0.9], [span(TABLE[name]) for name in TABLE]
    cheapest = [(np.abs(passing - case) / spans).sum(axis=1).min() for case in CASES.to_numpy()]
    assert (result.summary["cost"] / cheapest).mean() < 1.05


def test_it_gets_alternatives_obstacles_and_prices(explainer):
    case = {"income": 5.0, "debt": 5.0}
    several = explainer.explain(case, "yes", count=2, plausible=False)
    assert several.changes["column"].tolist() == ["income", "debt"]
    blocked = explainer.explain({"income": 1.0, "debt": 1.0}, "yes", rules={"fixed": "income"})
    assert "Without the rule that 'income' is fixed" in blocked.summary["reason"].item()
    costs = explainer.price_of_certainty(case, "yes", confidences=[0.5, 0.9], plausible=False)
    costs = costs.summary["cost"]
    assert 0 < costs[0] < costs[1]
    assert "no gradients" in refusal(explainer.explain, case, method=ifonly.methods.Gradient())


def test_it_is_audited(explainer):
    rows = [{"income": income, "debt": 4.0} for income in (4.0, 5.1, 8.0)]
    assert explainer.audit(rows, "yes").summary["verdict"].tolist() == [
        "not_reached",
        "fragile",
        "sound",
    ]


def test_it_is_saved_and_reported(explainer, tmp_path):
    explainer.save(tmp_path / "lines.ifonly")
    result = ifonly.load(tmp_path / "lines.ifonly").explain(CASES, "yes")
    assert len(result.counterfactuals) == len(CASES)
    assert result.to_frame().equals(explainer.explain(CASES, "yes").to_frame())
    result.save(tmp_path / "report.html")
    assert "straight lines" in (tmp_path / "report.html").read_text("utf-8")

"""Derived columns and non-linear limits, in every search and in the audit."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from conftest import refusal
from kinds import declined, every_kind, explainer_of, two_kinds
from own_models import BARE
from tables_for_tests import span, uniform

import ifonly
from ifonly.explainer import fitted_of
from ifonly.rules.binding import bind
from ifonly.rules.spec import as_rules

BODIES = uniform(500, 1, weight=(50, 130), sugar=(70, 200)).assign(
    height=np.random.default_rng(1).integers(150, 200, 500)
)
BODIES["bmi"] = (BODIES["weight"] / (BODIES["height"] / 100) ** 2).round(1)
BMI = {"derived": {"bmi": "weight / (height / 100) ** 2"}, "fixed": ["height"]}
LOANS = uniform(500, 0, amount=(1, 30), months=(1, 24), income=(1, 12))
LOANS["load"] = (LOANS["amount"] * LOANS["months"] / 10).round(1)


@cache
def clinic(kind):
    return explainer_of(kind, BODIES, {"bmi": -0.3, "weight": -0.01, "sugar": -0.01})


@cache
def lender(kind):
    return explainer_of(kind, LOANS, {"months": -0.2, "load": -0.1, "income": 0.2})


def test_formulas_agree_with_python():
    random, schema = np.random.default_rng(0), fitted_of(clinic("network")).schema
    names = {"log": np.log, "sqrt": np.sqrt, "min": np.minimum, "max": np.maximum}

    def formula(depth):
        if not depth:
            return random.choice(["weight", "sugar", "2.5", "height"])
        a, b = formula(depth - 1), formula(depth - 1)
        return random.choice(
            [
                *(f"{a} {sign} {b}" for sign in "+-*/"),
                *(f"{name}({a})" for name in ("log", "sqrt", "abs", "-")),
                *(f"min({a}, {b})", f"max({a}, {b})", f"-({a}) ** 2", f"({a}) ** -2 ** -1"),
            ]
        )

    compared = 0
    for text in (f"weight * 0 + {formula(3)}" for _ in range(300)):
        policy = bind(as_rules({"derived": {"new": text}}), schema)
        known = policy.dependencies.known(BODIES.head(5).to_numpy(), np.zeros((5, 0)))
        ours = known[:, policy.dependencies.block(0)][:, 0]
        with np.errstate(all="ignore"):
            columns = {name: BODIES[name].head(5).to_numpy(float) for name in BODIES}
            theirs = eval(text.replace("2.5", "two"), names | columns | {"two": np.float64(2.5)})
        assert np.isinf(ours[~np.isfinite(theirs)]).all()
        np.testing.assert_allclose(ours[np.isfinite(ours)], theirs[np.isfinite(ours)], rtol=1e-12)
        compared += np.isfinite(ours).all()
    assert 150 < compared < 300


@every_kind
@pytest.mark.parametrize("options", [BARE, {"confidence": 0.8}])
def test_a_derived_column_follows_and_is_free(kind, options):
    cases = declined(clinic(kind), BODIES)
    rules = BMI | {"vary": ["weight"], "max_columns": 1}
    result = clinic(kind).explain(cases, "yes", rules=rules, **options)
    rows, found = result.counterfactuals, result.summary.query("status == 'found'")
    assert len(rows) >= 9
    np.testing.assert_allclose(
        rows["bmi"], rows["weight"] / (rows["height"] / 100) ** 2, atol=0.0501
    )
    assert rows["bmi"].equals(rows["bmi"].round(1))
    paid = (rows["weight"] - cases["weight"]).dropna().abs() / span(BODIES["weight"])
    np.testing.assert_allclose(found["cost"], paid)
    assert found["changes"].str.fullmatch(r"weight: .* → .*; so bmi .* → .*").all()
    audit = clinic(kind).audit(result, "yes", rules=rules, **options)
    assert set(audit.summary["verdict"]) == {"sound"}


@every_kind
def test_against_brute_force(kind):
    rules = {
        "derived": {"load": "amount * months / 10", "payment": "amount / months"},
        "require": ["payment <= max(0.4 * income, old(payment))", "sqrt(amount) >= cap"],
        "columns": {"income": {"max_change": 2}},
    }
    cases = declined(lender(kind), LOANS, 25).assign(cap=np.resize([1, 2, 2.5, np.nan], 25))
    grid = pd.DataFrame(
        product(range(1, 31), range(1, 25), range(1, 13)), columns=LOANS.columns[:3]
    )
    grid = grid.assign(load=(grid["amount"] * grid["months"] / 10).round(1))
    grid = grid[lender(kind).predict(grid)["prediction"] == "yes"]
    grid = grid[grid["load"].between(LOANS["load"].min(), LOANS["load"].max())]
    best = []
    for case in cases.itertuples():
        most = np.maximum(0.4 * grid["income"], case.amount / case.months)
        legal = (grid["amount"] / grid["months"] <= most + 1e-12) & ~(
            grid["amount"] ** 0.5 < case.cap
        )
        legal &= (grid["income"] - case.income).abs() <= 2
        costs = sum(abs(grid[n] - getattr(case, n)) / span(LOANS[n]) for n in LOANS.columns[:3])
        best.append(costs[legal].min())
    costs = lender(kind).explain(cases, "yes", rules=rules, **BARE).summary["cost"]
    np.testing.assert_array_equal(costs.isna(), np.isnan(best))
    assert costs.count() >= 20
    assert 1 - 1e-9 <= (costs / best).min() <= (costs / best).mean() < 1.03


@two_kinds
def test_rules_on_a_derived_column_hold(kind):
    rules = BMI | {"columns": {"bmi": {"max_change": 3}}}
    cases = declined(clinic(kind), BODIES, 30)
    rows = clinic(kind).explain(cases, "yes", rules=rules, **BARE).counterfactuals
    fallen = (cases["bmi"] - rows["bmi"]).dropna()
    assert len(rows) >= 5
    assert 2.8 < fallen.max() <= 3 + 1e-9


def test_the_audit_names_a_column_that_did_not_follow():
    case = declined(clinic("linear"), BODIES, 1)
    rows = pd.concat([case.assign(bmi=20.0), case.assign(weight=55.0, bmi=19.0)])
    for originals in (case, None):
        audit = clinic("linear").audit(rows, "yes", originals=originals, rules=BMI)
        assert audit.summary["verdict"].tolist() == ["breaks_rules"] * 2
        assert audit.summary["reason"].str.contains("bmi = weight / ", regex=False).all()


def test_a_formula_that_the_rows_do_not_bear_out_is_warned_of():
    with pytest.warns(ifonly.IfonlyWarning, match="bmi = weight / height disagrees with 500 of"):
        clinic("linear").explain(BODIES.head(1), rules={"derived": {"bmi": "weight / height"}})


def test_a_division_by_zero_breaks_the_rule_and_a_missing_cell_skips_it():
    case, rules = declined(lender("trees"), LOANS, 1), {"require": "amount / cap <= 100"}
    cases = pd.concat([case] * 4).assign(cap=[0, None, 1, "n/k"])
    summary = lender("trees").explain(cases, "yes", rules=rules, **BARE).summary
    assert summary["status"].tolist() == ["none", "found", "found", "unreadable"]
    assert "amount / cap <= 100, which here divides by zero" in summary["reason"][0]
    assert "'cap'" in refusal(lender("trees").explain, case, rules=rules)


@two_kinds
def test_an_equality_holds_to_the_precision_of_its_columns(kind):
    table = BODIES.assign(bmi=(0.271267 * BODIES["weight"]).round(1)).drop(columns="height")
    explainer = explainer_of(kind, table, {"bmi": -0.3, "weight": -0.01})
    rules = {"require": "bmi == 0.271267 * weight"}
    rows = explainer.explain(declined(explainer, table), rules=rules, **BARE).counterfactuals
    assert len(rows) == 12
    np.testing.assert_allclose(rows["bmi"], 0.271267 * rows["weight"], atol=0.0501)


def test_a_derived_column_that_only_the_cases_have_is_recomputed():
    cases = declined(lender("trees"), LOANS).eval("payment = amount / months").round(2)
    rules = {"derived": {"payment": "amount / months"}, "vary": ["months"]}
    rows = lender("trees").explain(cases, rules=rules, **BARE).counterfactuals
    assert len(rows) >= 3
    np.testing.assert_allclose(rows["payment"], rows["amount"] / rows["months"], atol=0.00501)


def test_labels_and_units_are_in_every_text(tmp_path):
    columns = {"weight": {"label": "Body weight", "unit": "kg"}, "bmi": {"label": "BMI"}}
    rules = BMI | {"vary": ["weight"], "columns": columns}
    result = clinic("trees").explain(declined(clinic("trees"), BODIES, 1), rules=rules)
    result.save(tmp_path / "report.html")
    for text in (str(result), result.summary["changes"][0], (tmp_path / "report.html").read_text()):
        assert "Body weight" in text
        assert " kg → " in text
        assert "so BMI " in text
    assert result.changes["column"].tolist() == ["weight", "bmi"]

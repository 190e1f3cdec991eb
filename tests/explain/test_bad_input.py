"""Wrong input is refused in one sentence that names the cause."""

import numpy as np
import pytest
from conftest import refusal

import ifonly


def column(name, **rule):
    return {"columns": {name: rule}}


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"fixd": ["debt"]}, "did you mean 'fixed'"),
        ({"fixed": ["incme"]}, "did you mean 'income'"),
        ({"fixed": ["debt"], "vary": ["debt"]}, "both fixed and vary"),
        ({"max_columns": 0}, "max_columns"),
        ({"columns": ["debt"]}, "[columns.age]"),
        ({"columns": {"debt": (1, 5)}}, "'debt' must have keys"),
        ({"columns": {"debt": {}, "Debt": {}}}, "twice"),
        (column("dept", min=1), "did you mean 'debt'"),
        (column("debt", maximum=1), "no key 'maximum'"),
        (column("debt", min="low"), "min of 'debt' must be a finite number"),
        (column("debt", min=5, max=1), "above its max"),
        (column("debt", direction="upward"), "up"),
        (column("debt", max_change="a lot"), "max_change of 'debt'"),
        (column("debt", max_change=-1), "max_change of 'debt'"),
        (column("debt", step=0), "above 0"),
        (column("debt", step=0.5), "whole numbers"),
        (column("debt", cost=float("nan")), "finite"),
        (column("debt", allowed=[]), "empty"),
        (column("debt", allowed=["some"]), "must list numbers"),
        (column("debt", allowed=[1, 2], min=3), "No allowed value"),
        (column("debt", order=[1, 2]), "order is for categories"),
        (column("branch", min=1), "min is for numbers"),
        (column("branch", direction="up"), "needs an order"),
        (column("branch", order=["007", "012"]), "leaves out '120'"),
        (column("branch", order=["007", "012", "120", "007"]), "twice"),
        (column("education", allowed=["mastr"]), "did you mean 'master'"),
        (column("education", max_change="10%"), "counts steps"),
        ({"require": ["dept < 3"]}, "did you mean 'debt'"),
        ({"require": ["branch < 3"]}, "no order"),
        ({"links": [{"when": "applicant", "then": "debt", "by": 1}]}, "leaves out"),
        ({"require": ["debt / incme < 3"]}, "did you mean 'income'"),
        ({"require": ["exp(debt) < 3"]}, "unexpected '('"),
        ({"derived": {"debt": "2 * rate", "rate": "debt / 2"}}, "follow from itself"),
        ({"derived": {"debt": "old(rate)"}}, "old()"),
        ({"derived": {"branch": "rate"}}, "only a number"),
        ({"derived": {"debt": "rate"}, "fixed": "debt"}, "cannot also be fixed"),
        ({"derived": {"debt": "rate"}, "columns": {"debt": {"step": 2}}}, "cannot have step"),
        ({"derived": {"require": ["debt < 3"]}}, "above the first heading"),
        ({"one_hot": [["owner", "debt"]]}, "only 0 and 1"),
        (column("debt", step=2, round_to=5), "keep one"),
        (column("debt", min_change=5, max_change=2), "swap them"),
        (column("debt", fill="yes"), "true or false"),
        ({"require": ["debt + 3"]}, "compares nothing"),
        ({"require": ["debt <"]}, "ends too early"),
        ({"require": ["net income > 3"]}, "`backticks`"),
        ({"require": ["__import__('os') > 0"]}, "unexpected '('"),
        ({"require": ["1 < 2"]}, "no column"),
        ({"require": [3]}, "must be text"),
        ({"links": [{"when": "education", "then": "debt"}]}, "when, then and by"),
        ({"links": [{"when": "education", "than": "debt", "by": 1}]}, "did you mean 'then'"),
        ({"links": [{"when": "debt", "then": "debt", "by": 1}]}, "to itself"),
        ({"links": [{"when": "education", "then": "debt", "by": 0}]}, "other than 0"),
        (column("debt", require=["debt < 3"]), "above the first [columns]"),
        ("no-such-rules.toml", "no file no-such-rules.toml"),
        (7, "rules must be"),
    ],
)
def test_rules(lender, refused, rules, words):
    assert words in refusal(lender.explain, refused, "approved", rules=rules)


def test_a_direction_may_be_typed_in_any_case():
    typed, clean = (ifonly.Rules(**column("debt", direction=word)) for word in (" UP", "up"))
    assert repr(typed) == repr(clean)


def test_an_empty_rules_file_gets_a_notice(lender, refused, tmp_path, caplog):
    (tmp_path / "rules.toml").touch()
    lender.explain(refused[:1], rules=tmp_path / "rules.toml")
    assert "rules.toml holds no rules" in caplog.text


def test_a_rules_file_equals_its_dict_and_its_faults_name_it(lender, refused, tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text('\ufefffixed = ["income"]\n[columns.debt]\nmax_change = "25%"\n', "utf-8")
    same = ifonly.Rules(fixed=["income"], **column("debt", max_change="25%"))
    from_file, from_object, free = (lender.explain(refused, rules=r) for r in (path, same, None))
    assert from_file.summary.equals(from_object.summary)
    assert not from_file.summary.equals(free.summary)
    for content in ("fixed = [income]", "fix = []"):
        path.write_text(content)
        assert "rules.toml" in refusal(lender.explain, refused, rules=path)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"desired": "aproved"}, "did you mean 'approved'"),
        ({"desired": ["approved"] * 3}, "3 values for 30 cases"),
        ({"confidence": 90}, "between 0 and 1"),
        ({"confidence": 0.999}, "48 checking draws cannot resolve"),
        ({"norm": "l3"}, "norm"),
        ({"threshold": 0.7}, "names one class"),
        ({"threshold": {"approved": 70}}, "between 0 and 1"),
        ({"time_limit": -1}, "time_limit"),
        ({"count": 0}, "count"),
        ({"plausible": 5}, "floor below 1"),
        ({"method": "gradient"}, "ifonly.methods.Gradient()"),
        ({"challengers": "model.pkl"}, "list of fitted models"),
        ({"seed": "a"}, "seed"),
    ],
)
def test_explain_options(lender, refused, options, words):
    assert words in refusal(lender.explain, refused, **options)


def test_cases_that_lack_a_column(lender, refused):
    assert "did you mean 'dept'" in refusal(
        lender.explain, refused.rename(columns={"debt": "dept"})
    )
    assert "has 2 columns" in refusal(lender.predict, np.zeros((3, 2)))


@pytest.mark.parametrize(
    ("spoil", "options", "words"),
    [
        (lambda t: t, {"target": "decison"}, "did you mean 'decision'"),
        (lambda t: t, {"target": np.zeros(7)}, "7 values"),
        (lambda t: t, {"ignore": ["incme"]}, "did you mean 'income'"),
        (lambda t: t, {"task": "regression"}, "holds 'refused'"),
        (lambda t: t, {"inference": "nut"}, "did you mean 'nuts'"),
        (lambda t: t, {"hidden": 50}, "hidden"),
        (lambda t: t, {"hidden": (50_000, 50_000)}, "limit"),
        (lambda t: t, {"draws": 3}, "draws"),
        (lambda t: t, {"inference": "mlp", "draws": 64}, "one draw"),
        (lambda t: t, {"inference": "dropout", "hidden": ()}, "hidden layer"),
        (lambda t: t, {"adversarial": 0.1}, "mlp, ensemble and dropout"),
        (lambda t: t, {"inference": "mlp", "adversarial": True}, "share of each column's range"),
        (lambda t: t, {"model": 3}, "must be a fitted model"),
        (lambda t: t.assign(decision="approved"), {}, "only 'approved'"),
        (lambda t: t.assign(income=t["income"].replace(t["income"].iloc[4], np.inf)), {}, "row 4"),
        (lambda t: t.head(50), {"target": "applicant"}, "no label twice"),
        (lambda t: t.assign(decision=[[1]] * len(t)), {}, "only '[1]'"),
        (lambda t: t.head(3), {}, "at least 10 rows"),
        (lambda t: t[["applicant", "decision"]], {}, "'applicant' is an identifier"),
        (lambda t: 42, {}, "A table is"),
    ],
)
def test_fit(loan_table, spoil, options, words):
    table = spoil(loan_table.sort_values("decision", ascending=False))
    assert words in refusal(ifonly.fit, table, **{"target": "decision", **options})

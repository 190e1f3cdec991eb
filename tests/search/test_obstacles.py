"""What a case without an answer is told, against closed forms and brute force."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from kinds import declined, every_kind, explainer_of
from tables_for_tests import linear_explainer, real_linear_explainer, uniform

TABLE = uniform(decimals=2, a=(0, 1), b=(0, 1), c=(0, 1), d=(0, 1))
CASE = dict.fromkeys("abcd", 0.1)
DOUBTFUL = np.tile(np.linspace(-2, 2, 32), 4)


def refused(explainer, case=CASE, **options):
    result = explainer.explain(case, "yes", **options)
    [line] = result.summary.itertuples()
    assert (line.status, len(result.counterfactuals)) == ("none", 0)
    return line, result.fallbacks.iloc[0].to_dict()


@pytest.mark.parametrize(
    ("rules", "blamed", "need"),
    [
        ({"fixed": ["a", "c"]}, "rule that 'a' is fixed, changing 'a'", "'a' becoming 0.7."),
        ({"columns": {"a": {"max": 0.3}, "b": {"max": 0.3}}}, "at most 0.3", "max = 0.68 for 'a'"),
        (
            {"columns": {"a": {"direction": "down"}, "c": {"step": 0.5}}},
            "rule that 'a' only goes down",
            "'a' becoming 0.7.",
        ),
        ({"columns": {"a": {"max_change": "10%"}}}, "at most 10%", "max_change = 510% for 'a'"),
        ({"require": ["a <= 0.2", "c <= 0.9"]}, "rule that a <= 0.2 (require),", "by 0.4"),
        ({"require": ["a * a <= 0.09"]}, "rule that a * a <= 0.09 (require),", "by 0.3"),
        ({"fixed": ["a"], "require": ["a < 0.2"]}, "rules that 'a' is fixed; that a < 0.2", ""),
    ],
)
def test_the_rule_to_loosen_is_named_with_the_amount(rules, blamed, need):
    # With b at 1, a must reach 0.61, and with b as it is, 0.7. A relation gives by a little more.
    line, _ = refused(linear_explainer(TABLE, {"a": 10, "b": 1}, -7.005), rules=rules)
    assert line.obstacle == "unreached"
    assert blamed in line.reason
    assert need in line.reason.partition("That takes")[2]


def test_max_columns_is_raised_no_further_than_it_must_be():
    explainer = linear_explainer(TABLE, dict.fromkeys("abcd", 10), -19)
    assert "max_columns = 2." in refused(explainer, rules={"max_columns": 1}, norm="l2")[0].reason


def test_what_can_be_loosened_comes_before_a_fixed_column_and_age_never_does():
    table, case = TABLE.rename(columns={"a": "age"}), {"age": 0.1} | dict.fromkeys("bcd", 0.1)
    explainer = linear_explainer(table, {"age": 20, "b": 15, "c": 10}, -10)
    rules = {"fixed": ["age", "b"], "columns": {"c": {"max": 0.2}}}
    reason = refused(explainer, case, rules=rules)[0].reason
    assert "rule that 'c' is at most 0.2" in reason
    assert "fixed" not in reason
    only_age = linear_explainer(table, {"age": 20}, -10)
    assert "'age'" not in refused(only_age, case, rules={"fixed": ["age"]})[0].reason


def test_a_protected_column_is_never_suggested():
    explainer = explainer_of("linear", TABLE, {"a": 10, "b": 1}, protected=["a"])
    line, fallback = refused(explainer, rules={"columns": {"b": {"max": 0.5}}})
    assert (line.obstacle, fallback["a"]) == ("impossible", 0.1)
    assert "'a'" not in line.reason


def test_impossible_is_said_only_after_trying_every_change():
    explainer = linear_explainer(TABLE, {"a": 10, "b": 1}, -7)
    few, nearest = refused(explainer, rules={"vary": ["b"]})
    assert (few.obstacle, nearest) == ("impossible", CASE | {"b": TABLE["b"].max()})
    assert few.reason.startswith("No answer exists")
    many, _ = refused(explainer, rules={"vary": [*"bcd"]})
    assert many.obstacle == "unreached"
    assert many.reason.startswith("No answer was found")


def test_a_fragile_case_gets_the_surest_row_and_the_confidence_that_takes_it():
    explainer = linear_explainer(TABLE, {"a": 10}, -5.01, DOUBTFUL)
    rules = {"vary": ["a"], "columns": {"a": {"max": 0.6}}}
    line, fallback = refused(explainer, rules=rules)
    assert (line.obstacle, fallback) == ("fragile", CASE | {"a": 0.6})
    assert line.confidence == (DOUBTFUL[32:] + 0.99 > 0).mean()
    assert re.match(r"The model would accept .*a: 0.1 → 0.6.*only 75% .*max = 0.67", line.reason)
    lowered = float(re.search(r"lower confidence to ([\d.]+\d)", line.reason)[1])
    assert len(explainer.explain(CASE, "yes", rules=rules, confidence=lowered).counterfactuals)


def test_plausibility_alone_is_not_blamed_on_a_rule():
    table = TABLE.assign(b=(TABLE["a"] + 0.05 * TABLE["b"]).round(2))
    explainer, case = real_linear_explainer(table, {"a": 10}, -8), dict.fromkeys("abcd", 0.3)
    line, fallback = refused(explainer, case, rules={"require": ["b <= 0.3"]})
    assert line.obstacle == "unusual"
    assert fallback["a"] > 0.8
    assert "require" not in line.reason


def test_a_challenger_that_refuses_all_that_the_model_accepts():
    def challenger(rows):
        return np.where(rows["a"] < 0.5, "yes", "no")

    line, fallback = refused(linear_explainer(TABLE, {"a": 10}, -7), challengers=[challenger])
    assert line.obstacle == "challenged"
    assert fallback["a"] >= 0.7


@every_kind
def test_against_brute_force(kind):
    table = uniform(decimals=0, a=(0, 40), b=(0, 40), c=(0, 40))
    explainer = explainer_of(kind, table, {"a": 0.3, "b": 0.2, "c": 0.3})
    cases = declined(explainer, table, 40)
    rules = {"fixed": ["c"], "columns": {name: {"max_change": 4} for name in "ab"}}
    result = explainer.explain(cases, "yes", rules=rules)
    none = (result.summary["status"] == "none").to_numpy()
    assert (result.summary["obstacle"] != "").tolist() == none.tolist()

    shifts = pd.DataFrame(product(range(-4, 5), range(-4, 5), [0]), columns=[*"abc"])
    rows = pd.concat([(shifts + case).clip(0, 40) for _, case in cases[none].iterrows()])
    accepts = (explainer.predict(rows)["prediction"] == "yes").to_numpy()
    accepts, fallbacks = accepts.reshape(none.sum(), -1).any(axis=1), result.fallbacks
    assert 0 < accepts.sum() < none.sum()
    assert (result.summary["obstacle"][none] == "impossible").tolist() == (~accepts).tolist()
    assert (explainer.predict(fallbacks)["prediction"] == "yes").tolist() == accepts.tolist()
    assert fallbacks.index.equals(cases.index[none])
    assert ((fallbacks - cases[none]).abs() <= [4, 4, 0]).all(axis=None)

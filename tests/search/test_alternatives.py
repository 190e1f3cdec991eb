"""Several answers for a case, the reasons for none, and answers across cases."""

from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import refusal
from scipy.stats import binomtest
from tables_for_tests import linear_explainer, uniform

TABLE = uniform(decimals=2, a=(0, 1), b=(0, 1), c=(0, 1), d=(0, 1))
CASE = dict.fromkeys("abcd", 0.1)
DOUBTFUL = np.tile(np.linspace(-2, 2, 32), 4)


@pytest.mark.parametrize("count", [1, 4, 10, 50])
def test_where_only_two_answers_exist(count):
    result = linear_explainer(TABLE, {"a": 10, "b": 8}, -7).explain(CASE, "yes", count=count)
    assert result.changes[["rank", "column"]].to_numpy().tolist() == [[0, "a"], [1, "b"]][:count]
    assert (f"only 2 of the {count}" in result.summary["reason"].iloc[-1]) == (count > 2)
    assert "1 case: 1 answered" in str(result)


def test_every_least_set_of_columns_is_found_cheapest_first():
    # Any two columns will do, and no single one.
    result = linear_explainer(TABLE, {"a": 10, "b": 9, "c": 8, "d": 7}, -15).explain(
        CASE, "yes", count=9
    )
    sets = result.changes.groupby("rank")["column"].agg(tuple)
    assert sorted(sets) == list(combinations("abcd", 2))
    assert result.summary["cost"].is_monotonic_increasing


def test_no_answer_adds_to_another(lender, loan_table):
    cases = loan_table.head(30)
    result = lender.explain(cases, "approved", count=3)
    assert result.summary["row"].is_monotonic_increasing
    assert len(result.counterfactuals) > 2.5 * result.changes["row"].nunique()
    assert (lender.predict(result.counterfactuals)["confidence"] >= 0.9).all()
    for _, changes in result.changes.groupby("row"):
        sets = changes.groupby("rank")["column"].agg(frozenset)
        assert not any(one <= other or other <= one for one, other in combinations(sets, 2))
    cheapest = result.summary.query("rank == 0")["cost"].to_numpy()
    assert (cheapest <= lender.explain(cases, "approved").summary["cost"]).all()


@pytest.mark.parametrize(
    ("rules", "blamed"),
    [
        ({"fixed": ["a", "c"]}, "rule that 'a' is fixed, changing 'a'"),
        ({"columns": {"a": {"max": 0.3}, "b": {"max": 0.3}}}, "rule that 'a' is at most 0.3"),
        (
            {"columns": {"a": {"direction": "down"}, "c": {"step": 0.5}}},
            "rule that 'a' only goes down",
        ),
        ({"columns": {"a": {"max_change": "10%"}}}, "'a' changes by at most 10%"),
        ({"require": ["a <= 0.2", "c <= 0.9"]}, "rule that a <= 0.2 (require),"),
        ({"vary": ["c"]}, "rule that 'a' is fixed"),
        ({"fixed": ["a"], "require": ["a < 0.2"]}, "rules that 'a' is fixed; that a < 0.2"),
    ],
)
def test_none_names_the_rule_to_loosen(rules, blamed):
    [line] = (
        linear_explainer(TABLE, {"a": 10, "b": 1}, -7)
        .explain(CASE, "yes", rules=rules)
        .summary.itertuples()
    )
    assert line.status == "none"
    assert blamed in line.reason
    assert "with confidence 0%" in line.reason


def test_max_columns_is_named():
    explainer = linear_explainer(TABLE, {"a": 10, "b": 10}, -15)
    assert (
        "(max_columns)"
        in explainer.explain(CASE, "yes", rules={"max_columns": 1}).summary["reason"][0]
    )


def test_no_answer_exists_is_said_only_after_trying_them_all():
    explainer = linear_explainer(TABLE, {"a": 10}, -7)
    few, many = (
        explainer.explain(CASE, "yes", rules={"vary": [*names]}).summary["reason"][0]
        for names in ("b", "bcd")
    )
    assert few.startswith("No answer exists")
    assert many.startswith("No answer was found")


def test_the_price_of_certainty_follows_the_draws_quantiles():
    explainer = linear_explainer(TABLE, {"a": 10}, -5.01, DOUBTFUL)
    rules = {"columns": {"a": {"max": 0.68}}}
    price = explainer.price_of_certainty(
        CASE, "yes", confidences=[0.99 - 0.02, 0.5, 0.75], rules=rules
    )
    assert price.summary["status"].tolist() == ["found", "found", "none"]
    needed = [
        np.ceil(100 * (5.01 - np.sort(DOUBTFUL[32:])[::-1][int(c * 96) - 1]) / 10) / 100
        for c in (0.5, 0.75)
    ]
    assert price.counterfactuals["a"].tolist() == [max(0.51, needed[0]), needed[1]]
    [curve, *_] = price.plot().axes[0].lines
    np.testing.assert_array_equal(curve.get_xydata(), price.summary[["asked", "cost"]].head(2))
    assert "without an answer" in str(price)
    assert "one case" in refusal(explainer.price_of_certainty, TABLE)


def test_the_price_never_falls_as_confidence_rises(lender, refused):
    assert lender.price_of_certainty(refused.head(1)).summary["cost"].is_monotonic_increasing


def test_by_group_and_by_column():
    table = TABLE.assign(sex=np.resize(["f", "m"], len(TABLE)))
    explainer = linear_explainer(table, {"a": 10, "sex": {"m": 6}}, -9.5)
    rules = {"fixed": ["sex"], "columns": {"a": {"max_change": 0.3}}}
    result = explainer.explain(table, "yes", rules=rules, count=2)
    groups = result.by("sex").set_index("sex")
    for sex, lines in result.summary.groupby(table["sex"]):
        found, searched = (lines["status"] == "found").sum(), (lines["status"] != "already").sum()
        wilson = binomtest(found, searched).proportion_ci(method="wilson")
        assert groups.loc[
            sex, ["found_rate", "found_rate_low", "found_rate_high"]
        ].tolist() == pytest.approx([found / searched, *wilson])
        assert groups.loc[sex, "cost"] == pytest.approx(
            lines.query("status == 'found'")["cost"].mean()
        )
    assert groups.loc["f", "found_rate_high"] < groups.loc["m", "found_rate_low"]
    assert result.leans_on()[["column", "share"]].to_numpy().tolist() == [["a", 1]]
    assert result.by("a")["cases"].sum() == len(table)
    assert result.by("a")["a"][0].startswith("0 to ")
    assert "did you mean 'sex'" in refusal(result.by, "sx")


def test_groups_with_missing_cells_in_polars(lender, loan_table):
    groups = lender.explain(pl.from_pandas(loan_table.head(40)), "approved").by("savings")
    assert groups["cases"].sum() == 40
    assert pd.isna(groups["savings"][-1])

"""Plans, against brute force and against their own words."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from conftest import refusal
from kinds import declined, every_kind, explainer_of
from own_models import LOANS
from tables_for_tests import real_linear_explainer, uniform

import ifonly
from ifonly.plans import selection

TABLE = uniform(decimals=0, a=(0, 100), b=(0, 100), c=(0, 100))
WEIGHTS = {"a": 0.1, "b": -0.08, "c": 0.05}


def followed(action, case):
    """Do what the words say."""
    case = case.copy()
    for verb, name, size, percent in re.findall(r"(?i)(\w+) (\w) (?:to|by) (\d+)(%?)", action):
        amount = int(size) * (case[name] / 100 if percent else 1)
        case[name] = {"set": amount, "raise": case[name] + amount, "lower": case[name] - amount}[
            verb.lower()
        ]
    return case


@every_kind
def test_each_reached_case_has_the_row_that_its_plan_describes(kind):
    explainer = explainer_of(kind, TABLE, WEIGHTS)
    cases, rules = (
        declined(explainer, TABLE, 25),
        {"fixed": ["c"], "columns": {"a": {"max_change": 32}, "b": {"max_change": "30%"}}},
    )
    plans = explainer.plans(cases, "yes", rules=rules)
    summary, rows, lines = plans.summary, plans.counterfactuals, plans.to_frame()
    assert 8 < len(rows) == summary["reached"].sum() < len(cases)
    assert summary["share"].tolist() == (summary["reached"].cumsum() / 25).tolist()
    audit = explainer.audit(rows, "yes", originals=cases.loc[rows.index], rules=rules).summary
    assert (audit["verdict"] == "sound").all()
    taken = lines["ifonly_plan"][rows.index].to_numpy(int)
    np.testing.assert_allclose(audit["cost"].groupby(taken).mean(), summary["cost"])
    for (name, row), plan in zip(rows.iterrows(), taken, strict=True):
        assert (followed(summary["action"][plan], cases.loc[name]) - row).abs().max() < 1


def test_they_reach_as_many_as_the_best_three_of_one_column():
    table = uniform(decimals=0, a=(0, 9), b=(0, 9), c=(0, 9))
    explainer = real_linear_explainer(table, {"a": 1, "b": 1.3, "c": -0.9}, -9.05)
    cases = declined(explainer, table, 60)
    rules = {"max_columns": 1, "columns": {name: {"max_change": 4} for name in table}}
    sets = set()
    for name in table:
        for new in [
            *(cases[name] + by for by in range(-4, 5)),
            *(cases[name] * 0 + to for to in range(10)),
        ]:
            passes = cases.assign(**{name: new}) @ [1, 1.3, -0.9] > 9.05
            sets.add(
                frozenset(
                    cases.index[passes & new.between(0, 9) & ((new - cases[name]).abs() <= 4)]
                )
            )
    best = max(len(a | b | c) for a, b, c in combinations(sets, 3))
    plans = explainer.plans(cases, "yes", rules=rules, plausible=False)
    assert 20 < best <= len(plans.counterfactuals) < 60


def test_the_widest_choice_is_not_the_greedy_one():
    reached = np.array([[1, 1, 0, 1, 1, 0], [1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]])
    assert sorted(selection.widest(np.where(reached, 1.0, np.inf), 2)) == [1, 2]


def test_a_pair_whose_steps_each_break_a_formula_and_no_more_than_is_needed():
    explainer = real_linear_explainer(TABLE, {"a": -1, "b": -1}, 100.5)
    cases = pd.DataFrame({"a": [60, 64, 70], "b": [60, 64, 70], "c": 5})
    rules = {"require": ["a / b <= 1.02", "b / a <= 1.02"]}
    plans = explainer.plans(cases, "yes", rules=rules, plausible=False, count=1)
    assert plans.summary["reached"].tolist() == [3]
    assert plans.counterfactuals[["a", "b"]].sum(axis=1).max() >= 94


def test_its_report_plot_groups_and_command(run, refitted, page, tmp_path):
    refitted.save("trees.ifonly")
    cases = LOANS.head(60)
    cases.to_csv("few.csv", index=False)
    plans = refitted.plans(cases, "approved", count=2)
    printed = run("plans trees.ifonly few.csv --desired approved --count 2 --by owner -o out.html")
    page.goto((tmp_path / "out.html").as_uri())
    for action in plans.summary["action"]:
        assert action in printed.stdout
        assert action in page.inner_text("body")
    assert plans.by("owner")["found"].sum() == len(plans.counterfactuals)
    bars = plans.plot().axes[0].patches[-len(plans.summary) :]
    np.testing.assert_allclose(
        [bar.get_x() + bar.get_width() for bar in bars], plans.summary["share"]
    )


def test_nothing_to_plan_and_refusals(refitted, tmp_path):
    cases = LOANS.head(20)
    for plans in (
        refitted.plans(cases, "approved", rules={"vary": []}),
        refitted.plans(cases, "approved", time_limit=0),
        refitted.plans(cases[:0], "approved"),
    ):
        assert isinstance(plans, ifonly.Plans)
        assert len(plans.summary) == len(plans.counterfactuals) == 0
        plans.save(tmp_path / "none.html")
        assert plans.plot().axes
        assert re.search("No plan|0 cases", str(plans))
    assert "desired" in refusal(refitted.plans, cases)
    assert "ranges" in refusal(refitted.plans, cases, "approved", ranges=True)
    with pytest.raises(ifonly.IfonlyError, match="1 to 10"):
        refitted.plans(cases, "approved", count=11)

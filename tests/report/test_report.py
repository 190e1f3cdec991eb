"""Reports in a real browser, plots, and users' text wherever it is written."""

import hashlib
import json
import re
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from conftest import QUICK
from matplotlib.text import Text
from python_calamine import CalamineWorkbook
from sklearn.datasets import load_digits
from tables_for_tests import AWKWARD, awkward_table, real_linear_explainer, uniform

import ifonly


def opened(page, result, folder, **options):
    result.save(folder / "report.html", **options)
    page.goto((folder / "report.html").as_uri())
    return page.inner_text("body")


def test_each_case_is_told_in_full(page, lender, loan_table, refused, tmp_path):
    rules = {"vary": ["income", "debt"], "columns": {"income": {"max_change": 9}}}
    rules["columns"]["debt"] = {"max_change": 6}
    result = lender.explain(refused, "approved", rules=rules)
    whole = opened(page, result, tmp_path)
    assert set(result.summary["status"]) == {"found", "none"}
    before = (lender.predict_draws(refused)[16:, :, 0] > 0.5).sum(axis=0)
    for line, words in zip(
        result.summary.itertuples(), page.locator("article").all_inner_texts(), strict=True
    ):
        assert "decision = refused" in words
        assert line.reason in words
        if line.status == "found":
            votes = re.findall(r"(\d+) of 48", words)
            assert votes == [str(before[line.row]), str(round(48 * line.confidence))]
            for change in result.changes.query("row == @line.row").itertuples():
                assert f"{change.column} from {change.old:g} to {change.new:g}" in words
    assert page.locator("svg.marks").count() == len(result.changes)
    for words in ("not cause and effect", "held-out rows", "Calibration", "R-hat", "leans on"):
        assert words in whole
    assert page.locator("th", has_text="branch").count() == 1  # a fixed category's groups
    assert [url for url in page.requested if not url.startswith("data:")] == [page.url]
    assert page.pdf().startswith(b"%PDF")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_marks_stand_where_the_values_do(page, tmp_path):
    explainer = real_linear_explainer(uniform(2_000, x=(0, 100), z=(0, 1)), {"x": 1}, -75)
    opened(page, explainer.explain({"x": 25, "z": 0.5}, plausible=False), tmp_path)
    axis, move = (page.locator(name).evaluate("e => e.getBBox().x") for name in (".axis", ".move"))
    length = page.locator(".move").evaluate("e => e.getTotalLength()")
    assert [(move - axis) / 300, length / 300] == pytest.approx([0.25, 0.5], abs=0.02)


def test_what_it_records_repeats_the_result(run, page, refused, tmp_path):
    refused.head(5).to_csv("few.csv", index=False)
    (tmp_path / "rules.toml").write_text('require = ["debt <= 30"]\n[columns.income]\nstep = 2')
    line = "explain loans.ifonly few.csv --desired approved --rules rules.toml --seed 7 --norm l2"
    records = json.loads(run(f"{line} --confidence 0.8 --json -o report.html").stdout)
    noted = records[0]["ifonly_run"]
    checksum = hashlib.sha256((tmp_path / "loans.ifonly").read_bytes()).hexdigest()
    assert (noted["version"], noted["model_sha256"]) == (ifonly.__version__, checksum)
    assert noted["options"].pop("model") is None
    again = ifonly.load("loans.ifonly").explain(
        "few.csv", rules=noted["rules"], seed=noted["seed"], **noted["options"]
    )
    assert again.summary["changes"].tolist() == [record["ifonly_changes"] for record in records]
    page.goto((tmp_path / "report.html").as_uri())
    for words in (checksum, "debt <= 30", '"norm": "l2"', "Seed\n7"):
        assert words in page.inner_text("footer")


def test_an_unsaved_model_has_the_checksum_of_its_file(lender, refused, tmp_path):
    lender.save(tmp_path / "model")
    checksum = hashlib.sha256((tmp_path / "model").read_bytes()).hexdigest()
    lender.audit(refused, "approved").save(tmp_path / "audit.json")
    assert checksum in (tmp_path / "audit.json").read_text("utf-8")


def test_ten_thousand_cases_are_summarised(page, tmp_path):
    table = uniform(10_000, x=(0, 1), z=(0, 1))
    result = real_linear_explainer(table[:300], {"x": 9}, -0.9).explain(table, "yes")
    found = (result.summary["status"] == "found").sum()
    whole = opened(page, result, tmp_path)
    assert page.locator("article").count() == 100
    assert f"{10_000 - found:,} cases with the outcome already; {found - 100:,} later" in whole


def test_an_audit(page, lender, refused, tmp_path):
    rows = pd.concat([lender.explain(refused[:3]).counterfactuals, refused[3:5]])
    rows.iloc[4, rows.columns.get_loc("branch")] = "999"
    audit = lender.audit(rows, "approved", originals=refused[:5])
    opened(page, audit, tmp_path)
    assert page.locator(".tag").all_inner_texts() == [*["sound"] * 3, "not reached", "unreadable"]
    assert [bar.get_width() for bar in audit.plot().axes[0].patches] == [3, 0, 0, 0, 1, 1]


def test_images_come_with_their_difference(page, tmp_path):
    digits = load_digits()
    explainer = ifonly.fit(digits.images[:500], digits.target[:500], inference="mlp", hidden=())
    result = explainer.explain(digits.images[:1], 6)
    opened(page, result, tmp_path)
    assert page.locator("figcaption").all_inner_texts() == ["Original", "Answer", "Difference"]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [8] * 3
    _, answer, difference = (axes.images[0].get_array() for axes in result.plot().axes)
    np.testing.assert_allclose(answer[..., 0], result.counterfactuals[0] / 16)
    assert ((difference[..., 0] < 1) == (result.counterfactuals[0] != digits.images[0])).all()


def test_regression_and_no_cases(page, tmp_path):
    table = uniform(x=(0, 1), z=(0, 1))
    explainer = ifonly.from_draws(
        table,
        table["x"].to_numpy(),
        network=lambda b, rows: rows[:, 0] + b,
        parameters=np.zeros(64),
    )
    assert "from 0.2 to 0.7" in opened(
        page, explainer.explain({"x": 0.2, "z": 0.5}, (0.7, 1)), tmp_path
    )
    for empty in (explainer.explain(table[:0], (0.7, 1)), explainer.audit(table[:0], (0.7, 1))):
        assert "0 " in opened(page, empty, tmp_path)
        assert empty.plot().axes


def test_users_text_stays_text(page, run, tmp_path):
    script, formula, markup, mathematics, _ = AWKWARD
    table = awkward_table()
    explainer = ifonly.fit(table, mathematics, **QUICK)
    result = explainer.explain(table[:20], markup, count=3)
    audit = explainer.audit(result)

    for each in (result, audit):
        assert all(words in opened(page, each, tmp_path) for words in AWKWARD)
        page.set_content(each._repr_html_())
        assert page.locator("script").count() == 0
        assert script in page.inner_text("body")

    row = int(result.changes.set_index("column")["row"][AWKWARD[-1]].iloc[0])
    price = explainer.price_of_certainty(table.iloc[[row]], markup)
    for figure in (result.plot(), result.plot(row), price.plot()):
        figure.savefig(BytesIO(), format="png")
        labels = [label for label in figure.findobj(Text) if "$" in label.get_text()]
        assert labels
        assert not any(label.get_parse_math() for label in labels)

    result.save("out.xlsx")  # a formula would be read back as its value
    header, *rows = CalamineWorkbook.from_path("out.xlsx").get_sheet_by_index(0).to_python()
    assert header == list(result.to_frame())
    assert [row[2] for row in rows] == result.to_frame()[formula].tolist()

    explainer.save("awkward.ifonly")
    table[:20].to_csv("awkward.csv", index=False)
    assert f"to get {mathematics} = {markup}" in run("explain awkward.ifonly awkward.csv").stdout

"""Letters, read as the person who gets one would."""

import html
import re

import numpy as np
import pytest
from conftest import refusal
from own_models import LOANS
from sklearn.linear_model import LogisticRegression
from tables_for_tests import uniform

import ifonly

RULES = {
    "vary": ["income"],
    "columns": {"income": {"max_change": 12, "label": "Yearly income", "unit": "k€"}},
}
JARGON = "shapley|log-odds|draws|refit|plausib|confidence|fragile|threshold|probabilit|counterfact"


def words_of(file):
    return html.unescape(re.sub(r"(?s)<style.*</style>|<[^>]*>", "", file.read_text("utf-8")))


@pytest.fixture(scope="module")
def result(refitted):
    return refitted.explain(LOANS.head(40), "approved", rules=RULES, ranges=True, count=2)


def test_each_declined_case_gets_its_own(result, refitted, tmp_path, page):
    (tmp_path / "notes.txt").write_text("mine")
    written, lines = result.letters(tmp_path), result.summary.query("status != 'already'")
    assert set(lines["status"]) == {"found", "none"}
    assert {each.name for each in tmp_path.iterdir()} == {"notes.txt", *(lines["id"] + ".html")}
    reasons = refitted.reasons(LOANS.head(40), "approved", rules=RULES)
    for file, line in zip(written, lines.itertuples(), strict=True):
        words = words_of(file)
        assert set(re.findall(r"A\d{4}", words)) == {line.id}
        assert all(part in words for part in ("result is refused", "not a promise"))
        assert all(text in words for text in reasons.query("row == @line.row")["text"])
        assert not re.search(JARGON, words.lower())
        assert ("Raise" in words, "found none" in words) == (
            line.status == "found",
            line.status == "none",
        )
        for cell in result.changes.query("row == @line.row").itertuples():
            assert f"Yearly income from {cell.old:g} k€ to {cell.new:g} k€" in words
            assert cell.low == cell.high or f"from {cell.low:g} k€ to {cell.high:g} k€)" in words
            assert re.search("worked with (at least 9 in 10|all) of", words)
    page.goto(written[0].as_uri())
    assert page.pdf(format="A4").count(b"/Type /Page\n") == 1


def test_an_id_is_no_path_and_no_markup(refitted, tmp_path):
    ids = ["../../up", "/tmp/root", "same", "same", "SAME", "nul", "", "..", "<b>x</b>", "é" * 400]
    cases = LOANS[refitted.predict(LOANS)["prediction"] == "refused"].head(len(ids))
    result = refitted.explain(cases.assign(who=ids), "approved", id="who")
    written = result.letters(tmp_path / "a" / "b")
    assert sorted(tmp_path.rglob("*.*")) == sorted(written)
    assert len({each.name.lower() for each in written}) == len(ids)
    assert {each.parent for each in written} == {tmp_path / "a" / "b"}
    assert "Your reference: <b>x</b>" in words_of(written[8])


def test_a_protected_reason_withholds_the_letter(tmp_path):
    table = uniform(x=(0, 1)).assign(sex=np.resize([0, 1], 300), id=range(300))
    good = (table["x"] + table["sex"] / 2 > 0.8).to_numpy()
    model = LogisticRegression().fit(table[["x", "sex"]], good)
    with pytest.warns(ifonly.IfonlyWarning):
        explainer = ifonly.fit(table, good, model=model, protected=["sex"], draws=16)
    result = explainer.explain(table.head(2).assign(x=0.01), True)
    with pytest.warns(ifonly.IfonlyWarning, match=r"1 case \('Case 0'\).*protected 'sex'"):
        assert result.letters(tmp_path) == [tmp_path / "1.html"] == list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{{ reasons.__class__.__mro__ }}", "SecurityError"),
        ("{% include 'mine.html' %}", "no other file"),
        ("{{ applicant }}", "'applicant' is undefined"),
        ("\n{% if %}", "Line 2"),
    ],
)
def test_a_faulty_template_writes_nothing(result, tmp_path, template, words):
    (tmp_path / "mine.html").write_text(template)
    assert words in refusal(result.letters, tmp_path / "out", tmp_path / "mine.html")
    assert not (tmp_path / "out").exists()


def test_the_command_with_a_template_and_from_a_saved_result(run, refitted, tmp_path):
    refitted.save("trees.ifonly")
    LOANS.head(30).to_csv("few.csv", index=False)
    (tmp_path / "mine.html").write_text("{{ id }}: {{ reasons[0] }} {{ options[0].sentence }}")
    line = "explain trees.ifonly few.csv --template mine.html"
    run(f"{line} --desired approved --letters now -o saved.xlsx")
    run(f"{line} --saved saved.xlsx --letters later")
    now, later = (
        {f.name: f.read_text() for f in (tmp_path / n).iterdir()} for n in ("now", "later")
    )
    assert now == later
    assert len(now) > 5
    assert all(words.startswith(f"{name[:5]}: ") for name, words in now.items())
    assert "--desired" in run(f"{line} --letters mixed", 2).stderr

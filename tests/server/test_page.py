"""The what-if page in a real browser, on a table whose every name is awkward."""

import json
import tomllib

import httpx
import pytest
from conftest import QUICK
from playwright.sync_api import expect
from serving import served
from tables_for_tests import AWKWARD, awkward_table

import ifonly

SCRIPT, KIND, GOOD, TARGET, OTHER = AWKWARD
CASES = [{SCRIPT: 0.4, OTHER: 0.3, KIND: GOOD}, {SCRIPT: 0.9, OTHER: 0.8, KIND: SCRIPT}]
TOKEN = "open-sesame"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def explainer():
    return ifonly.fit(awkward_table(), TARGET, **QUICK)


@pytest.fixture(scope="module")
def address(explainer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    rows = [list(CASES[0]), *(case.values() for case in CASES)]
    (folder / "cases.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    with served(explainer, folder, "--data", "cases.csv", IFONLY_TOKEN=TOKEN) as address:
        yield address


@pytest.fixture
def page(page, address):
    page.goto(address)
    page.get_by_label("token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_have_count(1)
    return page


def expect_advice(page, explainer, **options):
    result = explainer.explain(CASES[0], **options)
    lines = [f"{each.column}: {each.old} → {each.new}" for each in result.changes.itertuples()]
    expect(page.locator(".answer li")).to_have_text(lines)
    expect(page.locator(".answer")).to_contain_text(f"Cost{result.summary['cost'][0]:.2f}")
    return result


def downloaded(page, what):
    with page.expect_download() as download:
        page.get_by_role("button", name=f"Download {what}").click()
    return download.value.path().read_text("utf-8")


def test_the_prediction_follows_the_case(page, explainer, address):
    def expect_decision(case):
        [line] = explainer.predict(case).itertuples()
        odds = f"{line.probability:.2f} ± {line.epistemic**0.5:.2f}"
        expect(page.locator("#decision")).to_contain_text(f"= {line.prediction}Probability{odds}")

    expect_decision(CASES[0])
    page.get_by_role("spinbutton", name=SCRIPT, exact=True).fill("0.97")
    expect_decision(CASES[0] | {SCRIPT: 0.97})
    page.get_by_label("Row").fill("1")
    expect_decision(CASES[1])
    assert page.evaluate("window.ran") is None
    assert all(url.startswith((address, "data:")) for url in page.requested)


def test_locks_limits_and_confidence_reach_the_advice_and_the_downloads(page, explainer):
    expect_advice(page, explainer)
    page.get_by_label(f"Lock {KIND}").check()
    page.get_by_label(f"Limits on {OTHER}").click()
    page.get_by_label(f"{OTHER}: At most").fill("0.7")
    rules = {"fixed": [KIND], "columns": {OTHER: {"max": 0.7}}}
    expect_advice(page, explainer, rules=rules)
    page.get_by_label("Confidence asked for").fill("60")
    result = expect_advice(page, explainer, rules=rules, confidence=0.6)
    expect(page.locator("#prices tbody tr")).to_have_count(2)

    assert tomllib.loads(downloaded(page, "rules")) == rules
    [answer] = json.loads(downloaded(page, "result"))["answers"]
    assert answer["changes"] == result.summary["changes"][0]
    assert "To repeat this" in downloaded(page, "report")


def test_by_keyboard_at_phone_width(page):
    def tab_to(name):
        for _ in range(40):
            page.keyboard.press("Tab")
            if (
                page.evaluate(
                    "document.activeElement.ariaLabel ?? document.activeElement.innerText"
                )
                == name
            ):
                return
        pytest.fail(f"{name} cannot be reached")

    page.set_viewport_size({"width": 360, "height": 700})
    tab_to(f"Lock {KIND}")
    earlier = page.locator(".answer").element_handle()
    page.keyboard.press("Space")
    earlier.wait_for_element_state("hidden")  # or its button would go while it has the focus
    expect(page.locator(".answer")).not_to_contain_text(f"{KIND}:")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    tab_to("Try these values")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_have_text(f"{TARGET} = {GOOD}")


@pytest.mark.parametrize("path", ["/v1/schema", "/openapi.json", "/page/cases"])
def test_without_the_token_nothing_is_told(address, path):
    for headers in ({}, {"Authorization": "Bearer something-else"}):
        assert httpx.get(address + path, headers=headers).status_code == 401
    assert httpx.get(f"{address}/health").status_code == 200

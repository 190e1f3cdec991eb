"""Files saved in every released format still open. The files under formats/ never change."""

from pathlib import Path

import pandas as pd
import pytest

import ifonly
from ifonly.storage import FORMAT

FOLDERS = [Path(__file__).parent / "formats" / str(number + 1) for number in range(FORMAT)]


@pytest.mark.parametrize("folder", FOLDERS)
@pytest.mark.parametrize("task", ["classes", "numbers"])
def test_a_model_predicts_as_when_it_was_saved(folder, task):
    predictions = ifonly.load(folder / f"{task}.ifonly").predict(folder / "cases.csv")
    expected = pd.read_csv(folder / f"{task}.csv")
    pd.testing.assert_frame_equal(predictions, expected, check_dtype=False, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("folder", FOLDERS)
def test_rules_still_hold(folder):
    explainer = ifonly.load(folder / "classes.ifonly")
    changes = explainer.explain(
        folder / "cases.csv", "approved", rules=folder / "rules.toml"
    ).changes
    assert 0 < changes.groupby("row").size().max() <= 3
    assert set(changes["column"]) <= {"income", "debt", "months", "education", "branch"}

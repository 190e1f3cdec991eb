"""Files saved in every released format still open. The files under formats/ never change."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import ifonly

FOLDERS = sorted((Path(__file__).parents[1] / "formats").iterdir())


@pytest.mark.parametrize("folder", FOLDERS)
@pytest.mark.parametrize("task", ["classes", "numbers"])
def test_a_model_predicts_as_when_it_was_saved(folder, task):
    predictions = ifonly.load(folder / f"{task}.ifonly").predict(folder / "cases.csv").iloc[:, :-1]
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


def test_format_2_keeps_its_rows():
    folder = FOLDERS[1]
    summary = ifonly.load(folder / "classes.ifonly").audit(folder / "cases.csv", "approved").summary
    assert summary["plausibility"].between(0, 1).all()


def test_format_2_takes_a_model_and_a_network_again():
    explainer = ifonly.load(
        FOLDERS[1] / "own.ifonly",
        model=lambda rows: rows.sum(axis=(1, 2)) > 2,
        network=lambda draw, images: (images * draw["weights"]).sum(axis=(1, 2)) + draw["rest"][0],
    )
    np.testing.assert_allclose(
        explainer.predict_draws(np.ones((2, 2)))[:, 0, 1], expit(np.linspace(7, 9, 8)), rtol=1e-5
    )
    assert explainer.predict(np.zeros((2, 2)))["prediction"].tolist() == [False]

"""Draws made elsewhere."""

import runpy
from collections import namedtuple
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from conftest import refusal
from scipy.special import expit

import ifonly

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RANDOM.normal(50, 10, 200).round(1),
        "kind": RANDOM.choice(["b", "a"], 200),
        "one": 1,
        "n": range(200),
    }
)
INPUTS = np.column_stack(
    [TABLE["x"], TABLE["kind"] == "a", TABLE["kind"] == "b", TABLE["one"], TABLE["n"]]
)
PARAMETERS = {
    "w": RANDOM.normal([0.2, 1, 0, -10, 0], [0.005, 0.1, 0.1, 0.1, 0], (64, 5)),
    "rest": (np.zeros(64),),
}
SCORES = PARAMETERS["w"] @ INPUTS.T
LABELS = SCORES.mean(axis=0) > 0


def network(parameters, inputs):
    return inputs @ parameters["w"] + parameters["rest"][0]


def test_the_function_gets_every_column_as_it_is_written():
    explainer = ifonly.from_draws(TABLE, LABELS, network=network, parameters=PARAMETERS)
    np.testing.assert_allclose(explainer.predict_draws(TABLE)[..., 1], expit(SCORES), atol=1e-5)
    assert set(explainer.explain(TABLE.head(9)).summary["status"]) == {"found"}


def test_regression_is_in_the_targets_units():
    values = SCORES.mean(axis=0) + RANDOM.normal(0, 2, 200)
    explainer = ifonly.from_draws(TABLE, values, network=network, parameters=PARAMETERS)
    np.testing.assert_allclose(explainer.predict_draws(TABLE)[..., 0], SCORES, atol=1e-4)
    assert explainer.predict(TABLE)["aleatoric"].mean() == pytest.approx(4, rel=0.25)


def test_loading_takes_the_same_function_again(tmp_path):
    explainer, path = (
        ifonly.from_draws(TABLE, LABELS, network=network, parameters=PARAMETERS),
        tmp_path / "m",
    )
    explainer.save(path)
    loaded = ifonly.load(path, network=network)
    assert loaded.explain(TABLE.head(9)).summary.equals(explainer.explain(TABLE.head(9)).summary)
    assert "network=" in refusal(ifonly.load, path)
    assert "different one" in refusal(ifonly.load, path, network=lambda *given: -network(*given))


def test_parameters_that_only_code_could_rebuild_are_not_saved(tmp_path):
    parameters = namedtuple("Weights", "w")(PARAMETERS["w"])
    explainer = ifonly.from_draws(
        TABLE, LABELS, network=lambda p, x: x @ p.w, parameters=parameters
    )
    assert "plain dicts" in refusal(explainer.save, tmp_path / "m")


@pytest.mark.parametrize(
    ("function", "parameters", "words"),
    [
        (network, PARAMETERS | {"other": np.zeros(3)}, "first axis"),
        (lambda p, x: x[:, :2] @ p["w"], PARAMETERS, "raised TypeError"),
        (lambda p, x: x, PARAMETERS, "returned the shape"),
        (lambda p, x: jax.nn.sigmoid(network(p, x)), PARAMETERS, "probabilities"),
        (lambda p, x: network(p, x) * np.nan, PARAMETERS, "NaN"),
    ],
)
def test_mistakes_are_named(function, parameters, words):
    assert words in refusal(
        ifonly.from_draws, TABLE, LABELS, network=function, parameters=parameters
    )


def test_classes_in_the_wrong_order_warn():
    with pytest.warns(ifonly.IfonlyWarning, match="sorted order"):
        ifonly.from_draws(TABLE, ~LABELS, network=network, parameters=PARAMETERS)


def test_the_worked_example():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "numpyro_draws.py"))
    assert "found" in set(example["result"].summary["status"])

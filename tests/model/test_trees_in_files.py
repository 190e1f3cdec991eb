"""Refits and the copy of the decider, as a model file holds them."""

import json

import numpy as np
import pytest
from conftest import refusal
from own_models import LOANS, boosted, encoded
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import ifonly
from ifonly.model import arrays
from ifonly.model.file import checksum

CASES = LOANS.head(20)


@pytest.fixture
def file(refitted, tmp_path):
    refitted.save(tmp_path / "model.ifonly")
    return tmp_path / "model.ifonly"


def test_it_answers_alike_with_its_model_and_without(refitted, deployed, file, caplog):
    expected = refitted.explain(CASES).to_frame()
    assert ifonly.load(file, model=deployed).explain(CASES).to_frame().equals(expected)
    assert "copy" not in caplog.text
    alone = ifonly.load(file).explain(CASES).to_frame()
    assert "the copy of your model" in caplog.text
    assert alone.drop(columns="ifonly_probability").equals(
        expected.drop(columns="ifonly_probability")
    )
    other = encoded(boosted(), slice(300))
    assert "different one" in refusal(ifonly.load, file, model=other)


def test_it_needs_no_training_rows(refitted, deployed, file):
    refitted.save(file, rows=False)
    assert b"A0000" not in file.read_bytes()
    ours, theirs = (
        each.explain(CASES, plausible=False).counterfactuals
        for each in (refitted, ifonly.load(file, model=deployed))
    )
    assert len(ours) == len(CASES)
    assert ours.equals(theirs)


def test_the_copy_refuses_a_missing_cell_that_the_original_would(tmp_path):
    from sklearn.linear_model import LogisticRegression

    table = LOANS[["income", "debt"]]
    model = LogisticRegression().fit(table, LOANS["decision"])
    ifonly.fit(table, LOANS["decision"], model=model, draws=4).save(tmp_path / "model")
    case = {"income": 50, "debt": None}
    assert "'debt' is missing" in refusal(ifonly.load(tmp_path / "model").predict, case)


def forged(file, name, array):
    """With that array replaced, and a checksum to match."""
    with safe_open(file, "np") as opened:
        description = json.loads(opened.metadata()["ifonly"])
    del description["checksum"]
    tensors = load_file(file) | {name: array}
    description["checksum"] = checksum(description, tensors)
    save_file(tensors, file.with_name("forged"), {"ifonly": json.dumps(description)})
    return file.with_name("forged")


def test_rows_that_fit_no_column_and_trees_that_share_nodes_are_refused(file):
    tensors = load_file(file)
    for name, array in {
        "model.codes": 0 * tensors["model.codes"] - 1,
        "rows.codes": tensors["rows.codes"] + 99,
        "rows.outcomes": tensors["rows.outcomes"] + 2,
        "rows.reference": tensors["rows.reference"] | True,
        "draws.roots": 0 * tensors["draws.roots"],
    }.items():
        assert "not a whole" in refusal(ifonly.load, forged(file, name, array))


@pytest.mark.parametrize("ending", ["roots", "nodes"])
def test_too_many_trees_or_nodes_are_neither_read_nor_written(refitted, file, monkeypatch, ending):
    tensors, what = load_file(file), arrays.MOST[ending][0]
    count = len(tensors[f"draws.{ending}"]) + len(tensors[f"copy.{ending}"])
    monkeypatch.setitem(arrays.MOST, ending, (what, count - 1))
    for call in (ifonly.load, refitted.save):
        assert f"has {count:,} {what}, and the limit" in refusal(call, file)


def test_forged_arrays_are_refused_or_stay_in_bounds(file):
    """Compiled loops check no index, so a wrong one would end this process."""
    tensors, random, refused = load_file(file), np.random.default_rng(0), []
    names = [
        name
        for name in sorted(tensors)
        if name.startswith(("draws.", "copy.")) and tensors[name].size
    ]
    for name in names * 3:
        array = tensors[name].copy()
        if random.random() < 0.2:
            array = array[:-1]
        else:
            wild = np.array(random.choice([-(10**9), -1, 0, 1, 7, 10**9]))
            array.flat[random.integers(array.size)] = wild.astype(array.dtype)
        try:
            ifonly.load(forged(file, name, array)).explain(CASES.head(2), plausible=False)
        except ifonly.IfonlyError:
            refused.append(name)
    assert len(names) < len(refused) < 2.8 * len(names)

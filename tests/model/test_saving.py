"""The model file, and results as files."""

import csv
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import ifonly
from ifonly.model import file as storage


@pytest.fixture
def model_file(lender, tmp_path):
    lender.save(tmp_path / "loans.ifonly")
    return tmp_path / "loans.ifonly"


def test_a_loaded_model_is_the_same(lender, refused, model_file):
    loaded = ifonly.load(model_file)
    np.testing.assert_array_equal(loaded.predict_draws(refused), lender.predict_draws(refused))
    assert loaded.explain(refused).to_frame().equals(lender.explain(refused).to_frame())
    assert loaded.diagnostics == lender.diagnostics


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:100],
        lambda content: content[:-1],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b"bachelor", b"bachelos"),
        lambda content: b"a,b\n1,2\n" * 9,
    ],
)
def test_a_damaged_model_is_refused(model_file, damage):
    model_file.write_bytes(damage(model_file.read_bytes()))
    with pytest.raises(ifonly.IfonlyError, match=r"loans\.ifonly"):
        ifonly.load(model_file)


def test_a_newer_format_asks_for_an_upgrade(lender, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", storage.FORMAT + 1)
        lender.save(tmp_path / "new")
    with pytest.raises(ifonly.IfonlyError, match="upgrade ifonly"):
        ifonly.load(tmp_path / "new")


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_save_leaves_only_the_old_file(lender, model_file, monkeypatch, failure):
    def fail(_):
        raise failure

    model_file.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((KeyboardInterrupt, ifonly.IfonlyError)):
        lender.save(model_file)
    assert [file.read_bytes() for file in model_file.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx", "parquet", "json"])
def test_saved_answers_still_hold(lender, loan_table, tmp_path, extension):
    result, path = lender.explain(loan_table.head(40), "approved"), tmp_path / f"out.{extension}"
    result.save(path)
    saved = lender.predict(json.loads(path.read_text("utf-8")) if extension == "json" else path)
    np.testing.assert_allclose(saved["probability"], result.summary["probability"], rtol=1e-12)
    np.testing.assert_array_equal(saved["confidence"], result.summary["confidence"])


def test_the_frame_matches_the_summary(lender, loan_table):
    cases = loan_table.head(40)
    result = lender.explain(cases, "approved")
    frame, found = result.to_frame(), (result.summary["status"] == "found").to_numpy()
    own = list(cases.columns.drop("decision"))
    assert list(frame) == own + [f"ifonly_{name}" for name in result.summary]
    pd.testing.assert_frame_equal(frame[own][found], result.counterfactuals)
    pd.testing.assert_frame_equal(frame[own][~found], cases[own][~found])
    assert list(lender.explain(frame, "approved").to_frame()) == list(frame)


def test_text_stays_text(lender, refused, tmp_path):
    cases = refused.head(3).assign(**{"@note": ["=1+1", "-2.5", "-2+3"]})
    lender.explain(cases).save(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        assert [row["'@note"] for row in csv.DictReader(file)] == ["'=1+1", "-2.5", "'-2+3"]
    assert "\x1b" not in str(lender.explain(cases.assign(branch="\x1b[2J")))


def test_results_and_explainers_can_go_to_another_process(lender, refused):
    result = lender.explain(refused)
    audit = lender.audit(result)
    for each in (result, audit):
        assert pickle.loads(pickle.dumps(each)).to_frame().equals(each.to_frame())
    assert b"Networks" in pickle.dumps(lender)
    assert b"Networks" not in pickle.dumps(result)
    assert pickle.loads(pickle.dumps(lender)).audit(result).summary.equals(audit.summary)


def test_a_kill_during_a_save_leaves_the_old_file(model_file):
    old = model_file.read_bytes()
    script = (
        "import os, sys, ifonly\n"
        "os.fsync = lambda _: os._exit(9)\n"
        "ifonly.load(sys.argv[1]).save(sys.argv[1], rows=False)"
    )
    assert subprocess.run([sys.executable, "-c", script, model_file]).returncode == 9
    assert model_file.read_bytes() == old


@pytest.mark.parametrize("extension", ["ifonly", "csv", "parquet", "json", "xlsx", "html"])
def test_a_write_that_runs_out_of_room_leaves_the_old_file(lender, refused, tmp_path, extension):
    resource, file = pytest.importorskip("resource"), tmp_path / f"old.{extension}"
    saved = lender if extension == "ifonly" else lender.explain(refused)
    saved.save(file)
    old, limits = file.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000, limits[1]))
    try:
        with pytest.raises(ifonly.IfonlyError, match=f"Cannot write .*old.{extension}"):
            saved.save(file)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [old]


def test_a_model_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(storage.LARGEST_FILE + 1)
    with pytest.raises(ifonly.IfonlyError, match="over the limit of 2,500,000,000 bytes"):
        ifonly.load(tmp_path / "huge")

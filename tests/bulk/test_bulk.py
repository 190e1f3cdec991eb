"""Many cases: streamed to a file, in parts to a folder, and on a cluster."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from own_models import LOANS
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

import ifonly
from ifonly.bulk import parts
from ifonly.tables.io.files import read_file

EXPLAIN = "explain loans.ifonly 'cases/*.parquet' --desired approved -o out/"


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch):
    monkeypatch.setattr(parts, "_MOST_ROWS", 20)


@pytest.fixture
def expected(run, lender, loan_table):
    """Writes two files of cases, and gives their answers from single calls."""
    Path("cases").mkdir()
    for name, table in {"a": loan_table[:250], "b": loan_table[250:]}.items():
        table.to_parquet(f"cases/{name}.parquet", index=False)
    files = sorted(Path("cases").iterdir())
    return pd.concat([lender.explain(file, "approved").to_frame() for file in files])


def assert_folder_holds(expected):
    found = pd.read_parquet("out").sort_values(["ifonly_file", "ifonly_row"])
    for name in ("applicant", "income", "ifonly_row", "ifonly_status", "ifonly_changes"):
        assert found[name].tolist() == expected[name].tolist()


@pytest.mark.parametrize(
    ("source", "output"), [("csv", "csv"), ("csv", "json"), ("parquet", "parquet"), ("csv", "xlsx")]
)
def test_streaming_writes_what_save_does(run, loan_table, source, output):
    # Only the last part shows that incomes have decimals, and that savings can be missing.
    cases = (
        loan_table.head(50).fillna({"savings": 1}).round({"income": 0}).astype({"income": object})
    )
    cases.iloc[-1, [1, 5]] = 44.5, None
    getattr(cases, f"to_{source}")(f"cases.{source}", index=False)
    run(f"explain loans.ifonly cases.{source} --desired approved -o streamed.{output}")
    ifonly.load("loans.ifonly").explain(f"cases.{source}", "approved").save(f"whole.{output}")
    streamed, whole = (
        pd.DataFrame(json.loads(file.read_text("utf-8"))) if output == "json" else read_file(file)
        for file in (Path(f"streamed.{output}"), Path(f"whole.{output}"))
    )
    pd.testing.assert_frame_equal(streamed, whole, check_dtype=False, check_categorical=False)


def test_a_fault_late_in_the_file_leaves_the_old_output(run):
    Path("out.csv").write_text("old")
    Path("loans.csv").write_text(Path("loans.csv").read_text() + "1,2,3\n")
    assert "Line 402" in run("explain loans.ifonly loans.csv -o out.csv", status=2).stderr
    assert sorted(os.listdir()) == ["loans.csv", "loans.ifonly", "out.csv"]
    assert Path("out.csv").read_text() == "old"


def test_a_rerun_does_only_the_missing_parts_of_the_same_run(run, expected, lender):
    first = run(EXPLAIN).stdout
    assert_folder_holds(expected)
    lost, *kept = sorted(Path("out").glob("*.parquet"))
    lost.unlink()
    inodes = [file.stat().st_ino for file in kept]
    assert run(EXPLAIN).stdout == first
    assert [file.stat().st_ino for file in kept] == inodes
    assert_folder_holds(expected)

    assert "differs in 'options'" in run(f"{EXPLAIN} --confidence 0.8", status=2).stderr
    assert "holds other files" in run(EXPLAIN.replace("out/", "cases/"), status=2).stderr
    pd.read_parquet("cases/b.parquet")[1:].to_parquet("cases/b.parquet")
    assert "differs in 'inputs'" in run(EXPLAIN, status=2).stderr
    lender.save("loans.ifonly", rows=False)
    assert "'model_sha256'" in run(f"{EXPLAIN} --no-plausible", status=2).stderr


def test_a_rerun_with_a_stricter_challenger_of_the_same_class_is_refused(run, refused):
    def rerun(model, files="b.csv", status=0):
        joblib.dump(model, "challenger.joblib")
        return run(f"explain loans.ifonly {files} --challengers challenger.joblib -o out/", status)

    def fitted(penalty=1, threshold=0.5):
        model = FixedThresholdClassifier(LogisticRegression(C=penalty), threshold=threshold)
        return model.fit(LOANS[["income", "debt"]], LOANS["decision"])

    refused[:2].to_csv("a.csv", index=False)
    refused[2:4].to_csv("b.csv", index=False)
    rerun(fitted())
    assert "Kept 1 of 2" in rerun(fitted(), "a.csv b.csv").stderr
    for other in (fitted(threshold=0.1), fitted(penalty=0.01)):
        assert "differs in 'fingerprints'" in rerun(other, "a.csv b.csv", status=2).stderr


def test_trees_are_streamed_as_they_are_explained_whole(run, refitted):
    refitted.save("trees.ifonly")
    LOANS.head(50).to_parquet("cases.parquet")
    run("explain trees.ifonly cases.parquet --desired approved -o streamed.parquet")
    streamed, whole = (
        pd.read_parquet("streamed.parquet"),
        refitted.explain(LOANS.head(50), "approved"),
    )
    assert len(whole.counterfactuals) > 10
    for name in ("status", "changes"):
        assert streamed[f"ifonly_{name}"].tolist() == whole.summary[name].tolist()


def test_a_worker_killed_mid_run_loses_and_doubles_nothing(run, expected):
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor() as pool,
    ):
        worker = min(client.run(os.getpid).values())

        def kill_after_the_first_part():
            while not (written := list(Path("out").glob("[ab]*.parquet"))) and client.scheduler:
                time.sleep(0.005)
            os.kill(worker, signal.SIGKILL)
            return len(written)

        killing = pool.submit(kill_after_the_first_part)
        try:
            run(f"{EXPLAIN} --cluster {cluster.scheduler_address}")
        finally:
            client.close()
        assert killing.result() < 10
    assert_folder_holds(expected)


def test_a_worker_opens_a_file_of_refits_with_the_model_alone(run, refitted, deployed):
    joblib.dump(deployed, "model.joblib")
    refitted.save("trees.ifonly", rows=False)
    settings = {"processes": False, "n_workers": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", protocol="tcp", **settings) as cluster:
        line = (
            "explain trees.ifonly loans.csv --model model.joblib --no-plausible --desired approved"
        )
        run(f"{line} -o here.parquet")
        run(f"{line} -o out/ --cluster {cluster.scheduler_address}")
    here = pd.read_parquet("here.parquet")
    assert (here["ifonly_status"] == "found").sum() > 100
    assert pd.read_parquet("out")["ifonly_changes"].tolist() == here["ifonly_changes"].tolist()

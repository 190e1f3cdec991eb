"""In a forked process, a call works or names the remedy. It does not hang."""

import multiprocessing

import pytest
from conftest import QUICK
from own_models import LABELS, NUMBERS, USEFUL, boosted

import ifonly

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def in_a_child(call):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def report():
        try:
            theirs.send(call())
        except ifonly.IfonlyError as error:
            theirs.send(str(error))

    (child := context.Process(target=report)).start()
    try:
        assert ours.poll(60), "it hangs"
        return ours.recv()
    finally:
        child.kill()
        child.join()


def test_networks_predict_and_what_needs_jax_names_spawn(lender, loan_table):
    expected = lender.predict(loan_table)
    assert in_a_child(lambda: lender.predict(loan_table)).equals(expected)
    assert "spawn" in in_a_child(lambda: ifonly.fit(loan_table, "decision", **QUICK))


def test_a_model_that_has_used_openmp_is_fitted_and_asked():
    table = USEFUL[NUMBERS]
    model = boosted(n_jobs=2).fit(table, LABELS)

    def predictions():
        return ifonly.fit(table, LABELS, model=model, draws=4).predict(table)

    expected = predictions()
    assert in_a_child(predictions).equals(expected)

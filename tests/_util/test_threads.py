"""Jobs on every core, and giving them up."""

from threading import Event, current_thread

import pytest

from ifonly._util.threads import Abandoned, run_all, run_until


@pytest.mark.parametrize("jobs", [1, 9])
def test_jobs_within_jobs_hear_that_the_caller_left_and_give_no_partial_result(jobs):
    left, heard = Event(), []

    def inner(_, abandoned):
        left.set()
        heard.append(abandoned.is_set())

    with pytest.raises(Abandoned):
        run_until(left, run_all, lambda *_: run_all(inner, [0]), range(jobs))
    assert set(heard) == {True}
    assert run_all(lambda job, abandoned: (job, abandoned.is_set()), [7]) == [(7, False)]


def test_a_failed_job_does_not_abandon_its_caller():
    def recover():
        with pytest.raises(ZeroDivisionError):
            run_all(lambda job, _: 1 / job, [0, 1])
        return run_all(lambda job, _: 1 / job, [1, 2])

    assert run_until(Event(), recover) == [1, 0.5]


def test_no_thread_outlives_its_jobs():
    for _ in range(50):
        threads = run_all(lambda *_: current_thread(), range(4))
        assert not any(thread.is_alive() for thread in threads)

"""Errors that carry their facts, and work that goes on whatever the threads and streams."""

import pickle
import shlex
import signal
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

import genonorm as gn
from genonorm._support.errors import DesignError, as_flag
from genonorm._support.messages import note, stage, status_line
from genonorm._support.parallel import meanwhile, thread_map


@pytest.mark.parametrize("column", ["patient", "a b", "$(touch x); {y}", "it's", "-5"])
def test_a_remedy_is_spelled_for_python_and_for_a_shell(column):
    error = DesignError("These are pairs.", "Pass {paired:{column}}", column=column)
    assert str(error) == f"These are pairs. Pass paired={column!r}"
    words = shlex.split(error.remedy_in_a_run(as_flag))
    assert words[1:] in (["--paired", column], [f"--paired={column}"])
    assert error.suggested_options() == [("paired", column)]


@pytest.mark.parametrize("name", gn.errors.__all__)
def test_each_kind_is_one_that_programs_already_catch_and_survives_a_worker_process(name):
    kind = getattr(gn.errors, name)
    assert issubclass(kind, ValueError | KeyError | OSError | UserWarning)
    error = pickle.loads(pickle.dumps(kind("A {cause}.", "Use {paired:{column}}.", column="p")))
    assert (str(error), error.facts) == ("A {cause}. Use paired='p'.", {"column": "p"})


@pytest.mark.parametrize("allowed", [0, 1])
def test_work_goes_on_when_a_thread_cannot_start(monkeypatch, allowed):
    values = np.random.default_rng(0).normal(size=(200, 6000))
    expected, started = gn.models.QuantileNormalizer().fit_transform(values), []

    def start(thread, original=threading.Thread.start):
        if sum(other.is_alive() for other in started) >= allowed:
            raise RuntimeError("can't start new thread")
        started.append(thread)
        original(thread)

    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    monkeypatch.setattr("genonorm._support.parallel._caller.pools", {})
    monkeypatch.setattr(threading.Thread, "start", start)
    assert list(thread_map(abs, range(-9, 0))) == list(range(9, 0, -1))
    np.testing.assert_array_equal(gn.models.QuantileNormalizer().fit_transform(values), expected)


def test_a_thread_that_the_workers_wait_for_can_map_too():
    def through_another_thread(number):
        """As a fold that reads a Dask array does."""
        found = []
        other = threading.Thread(target=lambda: found.extend(thread_map(abs, [number, -1], 2)), daemon=True)
        all_busy.wait(10)
        other.start()
        other.join(10)
        return list(found)

    all_busy = threading.Barrier(2)
    assert list(thread_map(through_another_thread, [-2, -3], 2)) == [[2, 1], [3, 1]]


@pytest.mark.skipif(sys.platform == "win32", reason="a thread cannot be sent a signal")
def test_ctrl_c_does_not_leave_a_job_running(monkeypatch):
    def job():
        time.sleep(0.2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.2)
        ended.set()

    ended = threading.Event()
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), meanwhile(job):
            pass
    finally:
        signal.signal(signal.SIGINT, before)
    assert ended.is_set()


@pytest.mark.parametrize("has_stream", [True, False])
def test_a_stage_needs_no_real_stream(monkeypatch, with_progress, has_stream):
    written = []
    logger = SimpleNamespace(write=written.append, flush=lambda: None)
    monkeypatch.setattr(sys, "stderr", logger if has_stream else None)
    monkeypatch.setattr("genonorm._support.messages._QUICK_S", 0)
    with status_line():
        stage("Reading")
        stage("Testing")
        note("A note.")
    assert ("Testing ..." in "".join(written)) == has_stream

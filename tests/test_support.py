"""Errors that carry their facts, and work that goes on where threads cannot start."""

import pickle
import shlex
import threading

import numpy as np
import pytest

import genonorm as gn
from genonorm._support.errors import DesignError, as_flag
from genonorm._support.parallel import thread_map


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
    monkeypatch.setattr("genonorm._support.parallel._pools", {})
    monkeypatch.setattr(threading.Thread, "start", start)
    assert list(thread_map(abs, range(-9, 0))) == list(range(9, 0, -1))
    np.testing.assert_array_equal(gn.models.QuantileNormalizer().fit_transform(values), expected)

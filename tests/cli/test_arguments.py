import logging
import re
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import genonorm as gn

COMMANDS = ["run", "fetch", "rma", "compare", "predict", "validate"]


def test_version(genonorm):
    outcome = genonorm("--version")
    assert (outcome.status, outcome.out) == (0, f"genonorm {gn.__version__}\n")


def test_help_through_python_m_imports_no_scientific_library():
    command = [sys.executable, "-X", "importtime", "-m", "genonorm", "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--positive" in done.stdout
    assert "argparse" in done.stderr
    assert not re.search(r"numpy|pandas|anndata|matplotlib", done.stderr)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_flag(genonorm, command):
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text()
    flags = set(re.findall(r"^  (--[a-z-]+)", genonorm(command, "--help").out, re.MULTILINE))
    assert "--out" in flags
    assert [flag for flag in flags if f"`{flag}" not in manual] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "COMMAND"),
        (["run"], "--out"),
        (["run", "--out", ""], "it is empty"),
        (["run", "--out", "x", "--fdr", "5"], "at most 1"),
        (["run", "--out", "x", "--fdr", "nan"], "at most 1"),
        (["run", "--out", "x", "--fdr", "5%"], "such as 0.05"),
        (["run", "--out", "x", "--lab", "y"], "unrecognized"),
        (["compare", "--cv", "1"], "at least 2"),
    ],
)
def test_bad_arguments_exit_with_2(genonorm, words, message):
    outcome = genonorm(*words)
    assert outcome.status == 2
    assert message in outcome.error


@pytest.mark.parametrize("words", [["--traceback", "run"], ["run", "--traceback"]])
def test_a_traceback_only_on_request(genonorm, words):
    assert "absent.csv does not exist" in genonorm("run", "absent.csv", "--out", "x").error
    outcome = genonorm(*words, "absent.csv", "--out", "x")
    assert outcome.status == 1
    assert "Traceback (most recent call last)" in outcome.err


def test_main_leaves_logging_warnings_and_signals_as_they_were(genonorm):
    def state():
        log = logging.getLogger("genonorm")
        return (
            log.handlers[:],
            log.level,
            log.propagate,
            warnings.filters[:],
            signal.getsignal(signal.SIGTERM),
        )

    before = state()
    assert genonorm("run", "absent.csv", "--out", "x").status == 1
    assert state() == before

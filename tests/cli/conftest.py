from dataclasses import dataclass

import pytest

from genonorm.cli import main
from tests.cli.studies import simulate_study, write_study


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def error(self):
        """The one message of a command that failed."""
        assert self.status != 0
        assert self.out == ""
        assert "Traceback" not in self.err
        (message,) = [line for line in self.err.splitlines() if line.startswith("genonorm: error: ")]
        assert "Unexpected" not in message
        return message


@pytest.fixture
def genonorm(capsys, monkeypatch, tmp_path):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def study(tmp_path):
    """The arguments that name a small logged table, its sample sheet and its label."""
    return write_study(tmp_path, *simulate_study())

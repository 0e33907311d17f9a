"""Every public function and class has an example in its docstring, and it runs."""

import doctest
import inspect

import matplotlib
import pytest

import genonorm as gn

MODULES = (gn, gn.io, gn.datasets, gn.pp, gn.tl, gn.get, gn.evaluate, gn.pl, gn.models)
PUBLIC = {
    f"{module.__name__}.{name}": item
    for module in MODULES
    for name in module.__all__
    if callable(item := getattr(module, name)) and not (inspect.isclass(item) and issubclass(item, Exception))
}


def test_every_public_name_has_an_example():
    assert [name for name, item in PUBLIC.items() if ">>> " not in (item.__doc__ or "")] == []


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:5 of the 128 samples are flagged")  # the leukaemia cohort's recorded sex
@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    report = []
    failed, _ = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, out=report.append)
    pytest.importorskip("matplotlib.pyplot").close("all")
    assert not failed, "".join(report)

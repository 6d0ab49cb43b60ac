"""The code in the manual and in docstrings runs, and prints what they say."""

import doctest
import importlib
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]


def with_examples(paths):
    return [str(p.relative_to(ROOT)) for p in sorted(paths) if ">>> " in p.read_text("utf-8")]


@pytest.fixture(scope="module")
def after_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    script = ROOT / "examples/eight_schools.py"
    subprocess.run([sys.executable, script, "build/demo"], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("page", with_examples([ROOT / "README.md", *ROOT.glob("docs/*.md")]))
def test_page(page, after_demo, monkeypatch):
    monkeypatch.chdir(after_demo)
    pyplot.switch_backend("agg")
    results = doctest.testfile(
        str(ROOT / page),
        module_relative=False,
        encoding="utf-8",
        optionflags=doctest.NORMALIZE_WHITESPACE,
    )
    pyplot.close("all")
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("source", with_examples(ROOT.glob("src/**/*.py")))
def test_docstrings(source):
    module = importlib.import_module(".".join(Path(source).with_suffix("").parts[1:]))
    results = doctest.testmod(module)
    assert results.attempted
    assert not results.failed

"""Fixtures shared by the tests and the doctests."""

import os
import re
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from ir_lab.cli.main import main

EXTRAS = (
    "torch|transformers|tokenizers|sentence_transformers|datasets|faiss"
    "|lightgbm|sklearn|gensim|pycrfsuite|pyserini|ciff_toolkit|starlette|uvicorn|dask|distributed"
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Skip a module that imports an extra which is not installed. CI must have them all."""
    report = yield
    if report.failed and not os.environ.get("CI"):
        lacking = re.search(rf"No module named '({EXTRAS})[.']", report.longreprtext)
        if lacking and not find_spec(lacking[1]):
            report.outcome = "skipped"
            report.longrepr = (str(collector.path), 1, f"needs {lacking[1]}, from an extra")
    return report


@pytest.fixture(scope="session", autouse=True)
def _cache_of_wider_fixtures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IR_LAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def cache_folder(_cache_of_wider_fixtures):
    """Each test has a cache of its own, which is not made until it is used."""
    with TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setenv("IR_LAB_CACHE", str(Path(scratch, "cache")))
        yield Path(scratch, "cache")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    folder = os.environ.get("IR_LAB_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    reason = "set IR_LAB_DATA to the folder of real data sets (see docs/development.md)"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def java():
    """The `java` command of Java 21, for tests that need it and Pyserini's jar."""
    from ir_lab.core.errors import UserError
    from ir_lab.interop.java import anserini_jar, find_java

    try:
        anserini_jar()
        return find_java()
    except UserError as error:
        reason = str(error)
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Run `ir-lab` in this process: `cli("info", path)`."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capfd.readouterr())

    return run

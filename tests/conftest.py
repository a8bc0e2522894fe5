import os
import shutil
import signal

import pytest
from harness import CASES, DATA


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked as slow")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SHARDTUNE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"would skip: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data():
    if not (DATA / "multi30k").is_dir():
        pytest.skip(f"no outside data in {DATA}; set SHARDTUNE_DATA")
    return DATA


@pytest.fixture
def toy(tmp_path):
    """A small task in the current folder: bitext, grammar, cdec.ini, nbest, start.weights and conf."""
    for name in ("bitext", "grammar", "cdec.ini", "nbest", "start.weights"):
        shutil.copyfile(CASES / name, tmp_path / name)
    (tmp_path / "conf").write_text("bitext=bitext\ndecoder_conf=cdec.ini\nlearning_rate=0.001\n")
    return tmp_path


def pytest_sessionstart():
    """A shell that starts the tests in the background has them ignore Ctrl-C, and their drivers would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)

"""A pytest plugin that writes down which source a run really used, and what failed in it."""

import json
import sys
from importlib import import_module
from pathlib import Path

_seen = {"read": [], "passed": [], "failed": [], "broken": [], "causes": []}


def pytest_addoption(parser):
    parser.addoption("--witness", type=Path)
    parser.addoption("--planted", action="append", default=[])


def pytest_sessionstart(session):
    planted = session.config.getoption("planted")

    def note(event, arguments):
        if event == "open" and (path := str(arguments[0])) in planted:
            _seen["read"].append(path)

    sys.addaudithook(note)
    # Now, so that a module that cannot be imported ends the run before any test can fail on it.
    for path in planted:
        if path.endswith(".py"):
            import_module(path.rpartition("/src/")[2].removesuffix(".py").replace("/", "."))


def pytest_runtest_logreport(report):
    if report.failed and report.when == "call":
        said = (line[1:].strip() for line in report.longreprtext.splitlines() if line[:2] == "E ")
        _seen["causes"].append(next(said, ""))
    if report.when == "call" and not report.skipped and not hasattr(report, "context"):
        _seen["failed" if report.failed else "passed"].append(report.nodeid)
    elif report.failed:
        # A subtest's report has a context. Anything else here is a fixture's.
        _seen["failed" if report.when == "call" else "broken"].append(report.nodeid)


def pytest_sessionfinish(session):
    ours = [module for name, module in sys.modules.items() if name.startswith("counterfoil.")]
    imported = [module.__file__ for module in ours if module.__file__]
    session.config.getoption("witness").write_text(json.dumps(_seen | {"imported": imported}))

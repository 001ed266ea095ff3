"""Runs tests on a copy of the source. The checkout is only ever read."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import cache_from_source
from pathlib import Path
from tempfile import TemporaryDirectory

from mutants.model import Unplantable

# pytest's own bytecode names the files that it was made from.
_LEFT_OUT = shutil.ignore_patterns(".git", ".venv", ".*_cache", ".env", "rails.env", "*pytest*.pyc")


class Inconclusive(Exception):
    """The run says nothing about the tests."""


@dataclass
class Verdict:
    kind: str
    detail: str
    # The first line of what the test that failed said.
    cause: str = ""


def copy_source(source, target):
    return shutil.copytree(source, target, ignore=_LEFT_OUT)


def judge(defect, source, whole_suite):
    """Caught, with the test that failed; survived; or an error, with its cause."""
    with TemporaryDirectory(prefix="mutant-") as folder:
        root = copy_source(source, Path(folder, "source").resolve())
        try:
            planted = _plant(defect, root)
            seen = run_tests(root, defect.tests, planted)
            if whole_suite and defect.elsewhere_too and not seen["failed"]:
                rest = [f"--ignore={path}" for path in (*defect.tests, "tests-e2e/test_mutants.py")]
                seen = run_tests(root, rest, planted)
        except (Unplantable, Inconclusive) as error:
            return Verdict("error", str(error))
    if not seen["failed"]:
        return Verdict("survived", "no test failed")
    return Verdict("caught", seen["failed"][0], seen["causes"][0])


def run_tests(root, arguments, planted=(), stop_early=True):
    """What the witness saw, provided that it saw this copy at work and no other."""
    record = root / "witness.json"
    record.unlink(missing_ok=True)
    roots = [*root.glob("libs/*/src"), *root.glob("services/*/src"), root / "tests-support"]
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not long", "-p", "mutants.witness"]
    command += [f"--witness={record}", *(f"--planted={path}" for path in planted), *arguments]
    finished = subprocess.run(
        [*command, "--tb=short", f"--basetemp={root.parent}/tmp", *(["-x"] * stop_early)],
        cwd=root,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, roots))},
        capture_output=True,
        text=True,
    )
    output = "\n".join((finished.stdout + finished.stderr).splitlines()[-15:])
    if finished.returncode not in (0, 1) or not record.exists():
        raise Inconclusive(f"the tests could not run:\n{output}")
    seen = json.loads(record.read_text())
    if seen["broken"] and not seen["failed"]:
        raise Inconclusive(f"a fixture of {seen['broken'][0]} failed:\n{output}")
    if strays := [path for path in seen["imported"] if not Path(path).is_relative_to(root)]:
        raise Inconclusive(f"{strays[0]} was imported, and is not in the copy")
    if unread := set(planted) - {*seen["read"], *seen["imported"]}:
        raise Inconclusive(f"{min(unread)} was never read")
    return seen


def _plant(defect, root):
    texts = defect.sources(root)
    for path, text in texts.items():
        (root / path).write_text(text)
        Path(cache_from_source(root / path)).unlink(missing_ok=True)
    return [str(root / path) for path in texts]

"""A tutorial's shell blocks are run, and must print what their comments say."""

import os
import re
import subprocess
from pathlib import Path

import pytest

DOCS = Path(__file__).parent.parent / "docs"


@pytest.mark.parametrize("page", ["first-payment.md"])
def test_a_tutorial_prints_what_it_says(stack, page):
    script = "".join(re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))
    promised = re.findall(r"^# ?(.*)$", script, re.MULTILINE)
    assert len(promised) > 5
    stack.up("--one-process")
    path = f"{stack.program.parent}{os.pathsep}{os.environ['PATH']}"
    finished = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        env=stack.variables | {"PATH": path, "no_proxy": "*"},
        cwd=stack.home,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    assert [line.rstrip() for line in finished.stdout.splitlines()] == promised

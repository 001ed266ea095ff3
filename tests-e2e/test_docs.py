"""A page's examples are run, and must print what their comments say."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parent.parent / "docs"


@pytest.mark.parametrize(
    "page", ["first-payment.md", pytest.param("wallet.md", marks=pytest.mark.long)]
)
def test_a_tutorial_prints_what_it_says(stack, page):
    stack.up("--one-process")
    check(stack, page, "sh", ["bash", "-euo", "pipefail", "-c"])


@pytest.mark.long
def test_the_sandboxs_examples_print_what_they_say(stack):
    stack.up("--one-process", "--sandbox")
    check(stack, "sandbox.md", "sh", ["bash", "-euo", "pipefail", "-c"])


@pytest.mark.long
def test_the_clients_examples_print_what_they_say(stack):
    stack.up()
    check(stack, "client.md", "python", [sys.executable, "-c"])


def check(stack, page, language, interpreter):
    script = "".join(re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))
    promised = re.findall(r"^# ?(.*)$", script, re.MULTILINE)
    assert len(promised) > 5
    path = f"{stack.program.parent}{os.pathsep}{os.environ['PATH']}"
    finished = subprocess.run(
        [*interpreter, script],
        env=stack.variables | {"PATH": path, "no_proxy": "*"},
        cwd=stack.home,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert finished.returncode == 0, finished.stderr
    assert [line.rstrip() for line in finished.stdout.splitlines()] == promised


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\(docs/([\w-]+\.md)\)", (DOCS.parent / "README.md").read_text())
    assert set(listed) == {page.name for page in DOCS.glob("*.md")}


def test_every_link_between_pages_leads_somewhere():
    links = [
        (page, *link)
        for page in (DOCS.parent / "README.md", *DOCS.glob("*.md"))
        for link in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert len(links) > 20
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), (page.name, path)
        text = target.read_text() if anchor else ""
        headings = re.findall(r"^#+ (.*)$", text.lower().replace(",", ""), re.MULTILINE)
        assert not anchor or anchor in [h.replace(" ", "-") for h in headings], (page.name, anchor)

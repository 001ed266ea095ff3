"""Text that the locale cannot spell stops no command."""

import json
import os
import subprocess
import sys

COMMAND = """
from counterfoil.cli import main
from counterfoil.cli.views import print_json

def greet(prog_name):
    print("W\\u00fcrth")
    print_json({"name": "W\\u00fcrth"})

main._app_for = lambda words: greet
main.main()
"""


def test_a_name_is_escaped_under_an_ascii_locale():
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([sys.executable, "-c", COMMAND, "greet"], env=environment)
    text, _, document = printed.partition(b"\n")
    assert (text, json.loads(document)) == (rb"W\xfcrth", {"name": "Würth"})

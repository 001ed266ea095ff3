import subprocess
import sys

TAKING = "from counterfoil.cli.stack import ports; print(*(ports.free_span() for _ in range(200)))"


def test_a_span_is_not_given_twice_though_nothing_listens_on_it_yet():
    # In a process of its own, which gives the spans back by ending.
    spans = subprocess.check_output([sys.executable, "-c", TAKING]).split()
    assert len(set(spans)) == 200

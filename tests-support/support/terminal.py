"""Runs commands through `main`, in this process."""

import json
import sys
from dataclasses import dataclass
from uuid import uuid4

import pytest

from counterfoil.cli import main

NASTY = "[red]x[/red]\x1b[2J\x9b\u202e\nnext"


@dataclass
class Said:
    status: int
    out: str
    err: str


class Terminal:
    """In a command, {float}, {mina} and {omar} are accounts of this test's own."""

    def __init__(self, monkeypatch, capsys):
        self._monkeypatch, self._capsys = monkeypatch, capsys
        own = uuid4().hex[:8]
        self.names = {
            "own": own,
            "float": f"asset.float.{own}.EUR",
            "mina": f"liability.customer.{own}.mina.EUR",
            "omar": f"liability.customer.{own}.omar.EUR",
        }

    def run(self, command, *more):
        words = command.format(**self.names).split()
        self._monkeypatch.setattr(sys, "argv", ["counterfoil", *words, *more])
        with pytest.raises(SystemExit) as exit:
            main.main()
        out, err = self._capsys.readouterr()
        code = exit.value.code
        return Said(1, out, f"{err}{code}\n") if isinstance(code, str) else Said(code, out, err)

    def ok(self, command, *more):
        said = self.run(command, *more)
        assert said.status == 0, said
        return said.out

    def json(self, command, *more):
        return json.loads(self.ok(command, *more, "--json"))

"""Imports files that a test writes, into a ledger that runs inside the test."""

import re
from inspect import cleandoc

from counterfoil.cli.importing.model import Options
from counterfoil.cli.importing.run import import_through
from counterfoil.client import Retries
from counterfoil.client.session import Session
from counterfoil.client.wire import AsyncWire
from support.books import code


class Importer:
    def __init__(self, http, folder):
        self.http = http
        self.folder = folder

    def file(self, text, name="history.csv", encoding="utf-8"):
        """`@mina` stands for her account's code."""
        text = re.sub(r"@(\w+(?:\.[A-Z]+)?)", lambda found: code(found[1]), cleandoc(text))
        (self.folder / name).write_text(text + "\n", encoding)
        return self.folder / name

    async def run(self, *files, **options):
        paths = [self.file(file) if isinstance(file, str) else file for file in files]
        token = self.http.headers["Authorization"].split()[1]
        session = Session(AsyncWire(self.http), str(self.http.base_url), token, 90, Retries())
        return await import_through(session, paths, Options(**options))

    async def load(self, *files, **options):
        """Gives how many journals were already there, and how many were posted."""
        report = await self.run(*files, **options)
        assert report.ok, report
        return report.already_posted, report.posted

    async def problems(self, *files, **options):
        report = await self.run(*files, **options)
        assert not report.written, report
        return [f"{problem.row}: {problem.cause}" for problem in report.problems]

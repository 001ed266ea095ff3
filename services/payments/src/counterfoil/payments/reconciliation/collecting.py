"""Collects statements from banks' SFTP servers.

    inbox/x  ->  working/<time>-x  ->  done/, or refused/ with the cause in <time>-x.txt

A statement that is loaded twice counts once, so every step can be repeated after a kill.
"""

import logging
from collections.abc import Sequence

from counterfoil.common.database import is_passing
from counterfoil.common.errors import Problem
from counterfoil.payments.rails.files import reading
from counterfoil.payments.rails.files.receiving import on_disk
from counterfoil.payments.rails.files.remote import Entry, Remote
from counterfoil.payments.rails.files.visiting import Visitor
from counterfoil.payments.reconciliation.loading import Arrival, Loader
from counterfoil.payments.reconciliation.model import MAX_BYTES
from counterfoil.payments.reconciliation.options import Options

log = logging.getLogger(__name__)


class Collector(Visitor):
    def __init__(self, name: str, options: Options, loader: Loader) -> None:
        variables = f"COUNTERFOIL_RAILS__RECONCILIATION__BANKS__{name.upper()}"
        super().__init__(f"statements.{name}", variables, options.banks[name], options)
        self._bank = name
        self._account = options.banks[name].account
        self._loader = loader

    def looks_whole(self, head: bytes, tail: bytes) -> bool:
        # An MT940 may end with its own mark, and no line break.
        return reading.looks_whole(head, tail) or tail.endswith((b"\n-", b"}", b"\x03"))

    async def work_on(self, server: Remote, working: Sequence[Entry]) -> None:
        for entry in working:
            folder = b"done/"
            try:
                await self._load(server, entry)
            except Problem as problem:
                if is_passing(problem):
                    raise
                folder, cause = b"refused/", f"{problem.code}: {problem.detail}\n"
                await server.write(folder + entry.name + b".txt", [cause.encode(errors="replace")])
                about = {"sender": self._bank, "code": problem.code}
                log.error("a statement was refused", extra=about)
            await server.move(b"working/" + entry.name, folder + entry.name)

    async def _load(self, server: Remote, entry: Entry) -> None:
        if entry.size > MAX_BYTES:
            raise Problem("too_large", f"it is larger than {MAX_BYTES >> 20} MiB; split it")
        async with on_disk(server.read(b"working/" + entry.name, 0, MAX_BYTES)) as path:
            await self._loader.load(Arrival(path, self._bank, "sftp", self._account))

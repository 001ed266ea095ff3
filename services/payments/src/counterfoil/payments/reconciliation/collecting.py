"""Collects statements from banks' SFTP servers.

    inbox/x  ->  working/<time>-x  ->  done/, or refused/ with the cause in <time>-x.txt

A statement that is loaded twice counts once, so every step can be repeated after a kill. One that
changes while it is read goes back to the inbox, and is loaded again once it is whole.
"""

import logging
from collections.abc import Sequence

from counterfoil.common.database import is_passing
from counterfoil.common.errors import Problem
from counterfoil.payments.rails.files import reading
from counterfoil.payments.rails.files.visiting import Visitor
from counterfoil.payments.rails.files.working_folder import FileChanged, WorkingFile, WorkingFolder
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

    async def work_on(self, folder: WorkingFolder, working: Sequence[WorkingFile]) -> None:
        for file in working:
            try:
                await self._file(folder, file, await self._load(folder, file))
            except FileChanged:
                log.warning("a statement changed while it was read", extra={"sender": self._bank})
                await folder.put_back(file)

    async def _load(self, folder: WorkingFolder, file: WorkingFile) -> Problem | None:
        """Why it was refused, if it was. Raises `FileChanged` if it is no longer what was read."""
        if file.entry.size > MAX_BYTES:
            return Problem("too_large", f"it is larger than {MAX_BYTES >> 20} MiB; split it")
        refusal = None
        async with folder.download(file, MAX_BYTES) as (path, checksum):
            try:
                await self._loader.load(Arrival(path, self._bank, "sftp", self._account))
            except Problem as problem:
                if is_passing(problem):
                    raise
                refusal = problem
        if not await folder.still_has(file, checksum, MAX_BYTES):
            raise FileChanged
        return refusal

    async def _file(
        self, folder: WorkingFolder, file: WorkingFile, refusal: Problem | None
    ) -> None:
        if refusal:
            cause = f"{refusal.code}: {refusal.detail}\n".encode(errors="replace")
            await folder.server.write(b"refused/%b.txt" % file.entry.name, [cause])
            log.error("a statement was refused", extra={"sender": self._bank, "code": refusal.code})
        await folder.file_under(file, b"refused" if refusal else b"done")

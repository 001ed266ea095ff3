"""Collects payment files from senders' SFTP servers.

    inbox/x  ->  working/<time>-x  ->  done/ or refused/, after reports/<time>-x.pain002.xml

A file is first moved to a name that no other has, so what is reported on and put away is what was
read, even if the sender uses its name again. Every later step can be repeated after a kill.
"""

from collections.abc import Sequence

from counterfoil.common.ids import derive_id
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments.rails.files import reading, reporting, store
from counterfoil.payments.rails.files.model import MAX_BYTES, Arrival, File, Findings
from counterfoil.payments.rails.files.options import Options
from counterfoil.payments.rails.files.receiving import Receiver, on_disk
from counterfoil.payments.rails.files.remote import Entry, Remote
from counterfoil.payments.rails.files.visiting import Visitor
from counterfoil.payments.rails.hosting import Host

_CUT_SHORT = "it does not end with a line break, so it may be cut short; add one and send it again"


class Collector(Visitor):
    folders = (*Visitor.folders, b"reports")

    def __init__(self, name: str, options: Options, host: Host, receiver: Receiver) -> None:
        variables = f"COUNTERFOIL_RAILS__FILES__SENDERS__{name.upper()}"
        super().__init__(name, variables, options.senders[name], options)
        self._sender = options.senders[name]
        self._pool = host.pool
        self._bic = host.settings.bic
        self._receiver = receiver

    async def work_on(self, server: Remote, working: Sequence[Entry]) -> None:
        claims = {derive_id("claim", self._name, entry.name.hex()): entry for entry in working}
        known = await store.claimed(self._pool, list(claims)) if claims else {}
        for claim, entry in claims.items():
            if claim not in known:
                file = await self._receive(server, entry)
                await store.claim(self._pool, claim, file.id)
                known[claim] = file.id, file.status
        for claim, (id, status) in known.items():
            if status != "paying" and (ended := await store.find(self._pool, id)):
                await self._put_away(server, claims[claim].name, ended)

    async def _receive(self, server: Remote, entry: Entry) -> File:
        sender, found = self._sender, Findings()
        if entry.size > MAX_BYTES:
            found.defects.add("FF01", f"it is larger than {MAX_BYTES >> 20} MiB; split it")
        most = 0 if found.defects.count else MAX_BYTES
        async with on_disk(server.read(b"working/" + entry.name, 0, most)) as path:
            name = entry.name.decode(errors="replace")
            subject = sender.subject or self._name
            arrival = Arrival(
                path, subject, "sftp", new_traceparent(), name, sender.encoding, sender.accounts
            )
            if not sender.marker and reading.is_unfinished_list(path):
                found.defects.add("FF01", _CUT_SHORT)
            if found.defects.count:
                return await self._receiver.refuse(arrival, found)
            return (await self._receiver.receive(arrival))[0]

    async def _put_away(self, server: Remote, name: bytes, file: File) -> None:
        report, draft = b"reports/%b.pain002.xml" % name, b"reports/.%b.part" % name
        if not await server.exists(report):
            await server.write(draft, await reporting.report(self._pool, file, self._bic))
            await server.move(draft, report)
        await server.move(b"working/" + name, b"%b/%b" % (file.status.encode(), name))

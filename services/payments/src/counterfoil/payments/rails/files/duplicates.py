"""Finds why a file that is not an exact copy of an earlier one might still pay something twice."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from counterfoil.common.chart import currency_of
from counterfoil.common.database import Connection
from counterfoil.common.directory import Directory
from counterfoil.payments.rails.files import chunks, identity, identity_store
from counterfoil.payments.rails.files.model import Arrival, Findings, unpack
from counterfoil.payments.rails.files.reading import Spool


@dataclass
class DuplicateCheck:
    """`tx` holds the locks of the file's identity. The sender may debit each of its debtors."""

    tx: Connection
    directory: Directory
    arrival: Arrival
    found: Findings
    spool: Spool

    async def causes(self) -> list[str]:
        """The reasons to refuse the file, if there are any."""
        if self.found.message_id:
            return await self._message_id_used(self.found.message_id)
        if earlier := await identity_store.same_payments(self.tx, self.found):
            file, received_at = earlier
            return [identity.sent_before(await self._named(file), received_at)]
        return await self._lines_sent_before()

    async def _message_id_used(self, message_id: str) -> list[str]:
        earlier = await identity_store.files_debiting(self.tx, message_id, self.found.debtors)
        if not earlier:
            return []
        (file, account), *others = earlier.items()
        named = await self._named(file) + (" and others" if others else "")
        places = await self._also_in(earlier)
        return [identity.message_id_used(named, account, self.found.place, places)]

    async def _also_in(self, files: Iterable[str]) -> list[int]:
        """The places of this file's payments that have the accounts and amount of one of theirs."""
        theirs = Counter[tuple[str, str | None, str, str | None]]()
        for file in files:
            async for _, lines in chunks.each(self.tx, file):
                theirs.update(
                    (line.source, line.destination, line.amount, names.account)
                    for line, names in lines
                    if line.source in self.found.debtors
                )
        places = []
        for _, _, packed, people in self.spool:
            for line, names in unpack(packed, people):
                # A creditor's outside account that was erased, or lost in a restore, matches any.
                for account in (names.account, None):
                    if theirs[key := (line.source, line.destination, line.amount, account)]:
                        theirs[key] -= 1
                        places.append(line.place)
                        break
            await asyncio.sleep(0)
        return places

    async def _lines_sent_before(self) -> list[str]:
        """With no message id, a corrected copy of a file would otherwise pay its other lines."""
        senders = await identity_store.legacy_senders(self.tx, self.found.debtors)
        by_file: dict[str, list[int]] = defaultdict(list)
        for _, _, packed, people in self.spool:
            marks = [
                (identity.mark(line, names, legacy_sender=sender), line.place)
                for line, names in unpack(packed, people)
                for sender in ("", *senders.get(line.source, ()))
            ]
            taken = await identity_store.marked(self.tx, [mark for mark, _ in marks])
            for mark, place in marks:
                if mark in taken:
                    by_file[taken[mark]].append(place)
        return [
            identity.lines_sent_before(await self._named(file), self.found.place, places)
            for file, places in by_file.items()
        ]

    async def _named(self, file: str) -> str:
        """A sender is told a file's id only if it may debit every account in that file."""
        allowed = self.arrival.accounts
        if "*" in allowed or all(
            any(self.directory.account(each, currency_of(debtor)) == debtor for each in allowed)
            for debtor in await identity_store.debtors(self.tx, file)
        ):
            return f"file {file}"
        return "an earlier file"

"""The bank's behaviour. It writes its record first, and only then tells us."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import uuid4

from counterfoil.cli.sandbox.bank import messages, statement
from counterfoil.cli.sandbox.bank.model import Entry, Request
from counterfoil.cli.sandbox.logbook import Logbook
from counterfoil.cli.sandbox.script import Script, less_one_unit
from counterfoil.common.bus.direct import DirectTransport
from counterfoil.common.bus.kafka.consuming import KafkaConsumer
from counterfoil.common.bus.kafka.publishing import KafkaPublisher
from counterfoil.common.bus.transport import Publisher
from counterfoil.common.errors import Problem
from counterfoil.common.messages.envelope import Record
from counterfoil.common.messages.topics import FROM_BANK, TO_BANK, Subscription

log = logging.getLogger(__name__)

# A kill may have come between writing one of the last entries and telling of it.
_TOLD_AGAIN = 1000


class Bank:
    subscription = Subscription("counterfoil.sandbox.bank", f"^{TO_BANK}$")

    def __init__(self, script: Script, path: Path | None = None) -> None:
        """`path` keeps its record through a restart."""
        self.script = script
        self._logbook = Logbook(path, Entry)
        self._entries = list(self._logbook.read())
        self._known = {(entry.key, entry.kind): entry for entry in self._entries}
        self._publisher: Publisher | None = None
        self._telling = asyncio.Lock()

    @property
    def record(self) -> list[Entry]:
        """The money that really moved, in order."""
        return [entry for entry in self._entries if entry.kind != "refused"]

    def net(self) -> dict[str, Decimal]:
        """By currency, how much our account at the bank has risen."""
        net: dict[str, Decimal] = defaultdict(Decimal)
        for entry in self.record:
            net[entry.currency] += entry.change
        return dict(net)

    def statement(self, currency: str, opening: str = "0", since: date = date.min) -> bytes:
        """A camt.053 up to now. `opening` is what the account held before the record began."""
        return statement.camt053(self.record, currency, Decimal(opening), since)

    def join(self, transport: DirectTransport) -> None:
        """Take the place of Kafka's topics, within one process."""
        transport.attach(self)
        self._publisher = transport

    @asynccontextmanager
    async def running(self, kafka: dict[str, Any]) -> AsyncIterator[None]:
        self._publisher = publisher = KafkaPublisher(kafka)
        told = [e for e in self._entries[-_TOLD_AGAIN:] if e.kind in ("received", "returned")]
        work = [
            asyncio.create_task(self._tell([_news_of(entry) for entry in told])),
            asyncio.create_task(KafkaConsumer(kafka, "sandbox", self).run()),
        ]
        try:
            yield
        finally:
            for task in work:
                task.cancel()
            await asyncio.wait(work)
            await publisher.close()

    async def pay_in(self, account: str, amount: str, currency: str, name: str) -> str:
        """`account` is our customer's IBAN or number, and `name` the payer's. Gives the UETR."""
        key, message = str(uuid4()), uuid4().hex
        entry = Entry(key, "received", amount, currency, account, name, message, messages.now())
        await self._tell([_news_of(self._write(entry))])
        return key

    async def send_back(self, key: str) -> None:
        """Return a payout in full. For one that is back already, repeat the message."""
        if (key, "paid") not in self._known:
            raise Problem("not_found", f"the bank has paid nothing with the key {key}")
        await self._tell([self._return(key)])

    def ignores(self, type: bytes, bodies: bytes) -> bool:
        return False

    async def deliver(self, records: Sequence[Record]) -> None:
        answers = []
        for record in records:
            try:
                request = messages.read(record.value or b"")
            except (ValueError, KeyError, SyntaxError) as error:
                await self.park(record, type(error).__name__)
            else:
                answers += self._answer(request)
        await self._tell(answers)

    async def park(self, record: Record, cause: str) -> None:
        log.warning("the bank could not read a message", extra={"cause": cause})

    def _answer(self, request: Request) -> list[bytes]:
        known = self._known.get((request.key, "paid")) or self._known.get((request.key, "refused"))
        asking = request.format.startswith("pacs.028")
        if known is None and not asking:
            return self._decide(request)
        if self.script.usual == "down":
            return []
        if known is None:
            return [messages.status(request, "RJCT", "NOOR")]
        return [_outcome(request, known) if asking else messages.status(request, "RJCT", "AM05")]

    def _decide(self, request: Request) -> list[bytes]:
        behaviour = self.script.take()
        if behaviour in ("time_out", "down"):
            return []
        amount = less_one_unit(request.amount) if behaviour == "settle_short" else request.amount
        payee = (request.currency, request.account, request.name)
        entry = Entry(request.key, "paid", amount, *payee, uuid4().hex, messages.now())
        if behaviour == "refuse":
            entry.kind = "refused"
        answer = _outcome(request, self._write(entry))
        match behaviour:
            case "lose_answer":
                return []
            case "answer_twice":
                return [answer, answer]
            case "return":
                return [answer, self._return(request.key)]
        return [answer]

    def _return(self, key: str) -> bytes:
        entry = self._known.get((key, "returned"))
        if entry is None:
            paid = self._known[key, "paid"]
            entry = replace(paid, kind="returned", message=uuid4().hex, at=messages.now())
            self._write(entry)
        return _news_of(entry)

    def _write(self, entry: Entry) -> Entry:
        self._logbook.write(entry)
        self._entries.append(entry)
        self._known[entry.key, entry.kind] = entry
        return entry

    async def _tell(self, xmls: list[bytes]) -> None:
        assert self._publisher is not None, "the bank is neither running nor joined"
        async with self._telling:
            while xmls:
                try:
                    await self._publisher.publish([Record(FROM_BANK, None, x, []) for x in xmls])
                    return
                except Exception as error:
                    log.warning("the bank must wait for Kafka", extra={"cause": repr(error)})
                    await asyncio.sleep(0.5)


def _outcome(request: Request, entry: Entry) -> bytes:
    if entry.kind == "refused":
        return messages.status(request, "RJCT", "AC04")
    return messages.status(request, "ACSC", paid=entry)


def _news_of(entry: Entry) -> bytes:
    return messages.credit(entry) if entry.kind == "received" else messages.payment_return(entry)

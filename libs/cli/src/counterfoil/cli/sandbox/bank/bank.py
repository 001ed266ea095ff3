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
from counterfoil.cli.sandbox.bank.calendar import Calendar
from counterfoil.cli.sandbox.bank.model import Decision, Entry, Request, TransferKind
from counterfoil.cli.sandbox.logbook import Logbook
from counterfoil.cli.sandbox.script import Script, less_one_unit
from counterfoil.common.bus.direct import DirectTransport
from counterfoil.common.bus.kafka.consuming import KafkaConsumer
from counterfoil.common.bus.kafka.publishing import KafkaPublisher
from counterfoil.common.bus.transport import Publisher
from counterfoil.common.errors import Problem
from counterfoil.common.messages.envelope import Record
from counterfoil.common.messages.topics import FROM_BANK, TO_BANK, Subscription
from counterfoil.common.settings import Settings

log = logging.getLogger(__name__)

# A kill may have come between writing one of the last entries and telling of it.
_TOLD_AGAIN = 1000


class Bank:
    subscription = Subscription("counterfoil.sandbox.bank", f"^{TO_BANK}$")

    def __init__(
        self, script: Script, path: Path | None = None, customer: Settings | None = None
    ) -> None:
        """`path` keeps its record through a restart. `customer` gives our BIC and time zone."""
        customer = customer or Settings.model_construct()
        self.script = script
        self._customer_bic = customer.bic
        self._calendar = Calendar(customer.time_zone, self._book_due)
        self._logbook = Logbook(path, Entry)
        self._entries: list[Entry] = []
        self._known: dict[tuple[str, str], Entry] = {}
        # By message, the money that has been announced and is neither booked nor rejected.
        self._unsettled: dict[str, Entry] = {}
        self._needs_calendar = asyncio.Event()
        for entry in self._logbook.read():
            self._index(entry)
        self._publisher: Publisher | None = None
        self._telling = asyncio.Lock()

    @property
    def record(self) -> list[Entry]:
        """The money that really moved, in order."""
        self._book_due()
        return [e for e in self._entries if e.kind != "refused" and e.status == "booked"]

    @property
    def unsettled(self) -> list[Entry]:
        """The money that the bank has announced, and has neither moved nor rejected."""
        self._book_due()
        return list(self._unsettled.values())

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
        transport.attach(self._calendar)
        self._publisher = transport

    @asynccontextmanager
    async def running(self, kafka: dict[str, Any]) -> AsyncIterator[None]:
        self._publisher = publisher = KafkaPublisher(kafka)
        told = [e for e in self._entries[-_TOLD_AGAIN:] if e.kind in ("received", "returned")]
        work = [
            asyncio.create_task(self._tell([self._news_of(entry) for entry in told])),
            asyncio.create_task(self._follow_calendar(kafka)),
            asyncio.create_task(KafkaConsumer(kafka, "sandbox", self).run()),
        ]
        try:
            yield
        finally:
            for task in work:
                task.cancel()
            await asyncio.wait(work)
            await publisher.close()

    async def pay_in(
        self,
        account: str,
        amount: str,
        currency: str,
        name: str,
        kind: TransferKind = "standard",
        settles_on: date | None = None,
        decision: Decision | None = None,
        decision_first: bool = False,
    ) -> str:
        """`account` is our customer's IBAN or number, and `name` the payer's. Gives the UETR.

        `decision` is sent with the transfer: after it, or with `decision_first` before it.
        """
        key, message = str(uuid4()), uuid4().hex
        entry = Entry(key, "received", amount, currency, account, name, message, messages.now())
        entry = self._announced(replace(entry, transfer=kind, settles_on=settles_on))
        entries = [entry, _decided(entry, decision)] if decision else [entry]
        xmls = [self._news_of(self._write(each)) for each in entries]
        self._book_due()
        await self._tell(xmls[::-1] if decision_first else xmls)
        return key

    async def decide(self, key: str, decision: Decision) -> None:
        """Confirm an offer or a cover, or reject any transfer or return that has not settled."""
        entry = next((each for each in self.unsettled if each.key == key), None)
        if entry is None:
            raise Problem("not_found", f"the bank has nothing unsettled with the key {key}")
        xml = self._news_of(self._write(_decided(entry, decision)))
        self._book_due()
        await self._tell([xml])

    async def send_back(
        self, key: str, amount: str | None = None, settles_on: date | None = None
    ) -> None:
        """Return a payout in full. For one that is back already, repeat the message.

        Each call with an `amount` is a further return, which may exceed what was paid.
        """
        if (key, "paid") not in self._known:
            raise Problem("not_found", f"the bank has paid nothing with the key {key}")
        await self._tell([self._return(key, amount, settles_on)])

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

    def _return(self, key: str, amount: str | None = None, settles_on: date | None = None) -> bytes:
        entry = self._known.get((key, "returned"))
        if entry is None or amount or entry.status == "rejected":
            paid = self._known[key, "paid"]
            entry = replace(paid, kind="returned", message=uuid4().hex, at=messages.now())
            entry.amount, entry.settles_on = amount or paid.amount, settles_on
            self._write(self._announced(entry))
        return messages.payment_return(entry)

    def _announced(self, entry: Entry) -> Entry:
        """The entry is booked at once unless it waits for a confirmation or for its date."""
        announced = replace(entry, status="announced")
        return entry if self._is_due(announced) else announced

    def _is_due(self, entry: Entry) -> bool:
        in_future = entry.settles_on is not None and entry.settles_on > self._calendar.today()
        return not (in_future or entry.needs_confirmation)

    def _book_due(self) -> None:
        for entry in list(filter(self._is_due, self._unsettled.values())):
            self._write(replace(entry, status="booked", at=messages.now()))

    async def _follow_calendar(self, kafka: dict[str, Any]) -> None:
        """The bank reads the ledger's events only once some money has a settlement date."""
        await self._needs_calendar.wait()
        # A new group reads from the start, so a restarted bank learns the day again.
        group = f"{Calendar.subscription.group}.{uuid4().hex}"
        self._calendar.subscription = replace(Calendar.subscription, group=group)
        await KafkaConsumer(kafka, None, self._calendar).run()

    def _news_of(self, entry: Entry) -> bytes:
        if entry.status in ("confirmed", "rejected"):
            return messages.decision(entry)
        if entry.kind == "received":
            return messages.credit(entry, self._customer_bic)
        return messages.payment_return(entry)

    def _write(self, entry: Entry) -> Entry:
        self._logbook.write(entry)
        self._index(entry)
        return entry

    def _index(self, entry: Entry) -> None:
        self._entries.append(entry)
        self._known[entry.key, entry.kind] = entry
        if entry.status in ("announced", "confirmed"):
            self._unsettled[entry.message] = entry
        else:
            self._unsettled.pop(entry.message, None)
        if entry.settles_on:
            self._needs_calendar.set()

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


def _decided(entry: Entry, decision: Decision) -> Entry:
    if entry.status == "booked":
        raise Problem("invalid_request", "a transfer that settles at once takes no decision")
    if decision == "confirm" and (entry.transfer == "misrouted" or not entry.needs_confirmation):
        raise Problem("invalid_request", "only an open instant offer or cover can be confirmed")
    return replace(entry, status="confirmed" if decision == "confirm" else "rejected")

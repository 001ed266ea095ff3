"""Turns the services' answers, or their silence, into what a person should know. No I/O."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from counterfoil.client import errors
from counterfoil.client.errors import CounterfoilError
from counterfoil.common.messages import topics
from counterfoil.common.telemetry.status import MOST_COUNTED, GroupLag, Queues
from counterfoil.common.telemetry.statuses import (
    CustomersStatus,
    LedgerStatus,
    PaymentsStatus,
    ReadModelStatus,
    RelayStatus,
)
from counterfoil.readmodel.console.templates import duration, explain

Tone = Literal["good", "warn", "bad", "quiet"]

_LATE_SECONDS, _MANY_RECORDS = 5, 10_000
_READERS = {
    topics.LEDGER.group: "Ledger",
    topics.PAYMENTS.group: "Payments",
    topics.CUSTOMERS.group: "Customers",
    topics.READMODEL.group: "Read model",
    topics.BANK_RAIL.group: "Bank rail",
    topics.HOLDERS.group: "Queries for payers' names",
    topics.PAYERS.group: "Replies with payers' names",
    topics.CROSSINGS_GROUP: "Payments between regions",
}
_WHILE_DOWN = {
    "Ledger": "No money can move.",
    "Payments": "No payment can be made, and those under way wait.",
    "Customers": "Customers, their accounts and loans cannot be opened or looked up.",
    "Read model": "The overview is out of date, and no loan can be opened.",
    "Relay": "Writes are kept, but payments stay pending and the overview falls behind.",
}
_WHILE_RESTORED = {
    "Ledger": "No money can move.",
    "Payments": "The rails are held.",
    "Customers": "Customers may be missing.",
    "Read model": "The overview may be wrong.",
}


@dataclass
class Concern:
    tone: Tone
    what: str
    so: str = ""
    link: str | None = None


@dataclass
class Row:
    """A service. `why` is empty when it is up, and `queues` is None if it gave none."""

    name: str
    state: str
    tone: Tone
    why: str = ""
    queues: Queues | None = None

    @property
    def is_late(self) -> bool:
        outbox = self.queues and self.queues.outbox
        return bool(outbox and outbox.age_seconds >= _LATE_SECONDS)


@dataclass
class Seen:
    ledger: LedgerStatus | CounterfoilError
    payments: PaymentsStatus | CounterfoilError
    customers: CustomersStatus | CounterfoilError
    readmodel: ReadModelStatus | CounterfoilError
    relay: RelayStatus | CounterfoilError

    @property
    def services(self) -> list[Row]:
        answers = (self.ledger, self.payments, self.customers, self.readmodel, self.relay)
        return list(map(_row, _WHILE_DOWN, answers))

    @property
    def groups(self) -> list[tuple[str, GroupLag]] | None:
        """Each with the name of its reader. None if nobody could ask Kafka."""
        for answer in (self.readmodel, self.relay):
            if not isinstance(answer, CounterfoilError) and answer.consumers is not None:
                return [(_READERS.get(each.group, each.group), each) for each in answer.consumers]
        return None

    @property
    def kafka_is_down(self) -> bool:
        asked = not all(isinstance(a, CounterfoilError) for a in (self.readmodel, self.relay))
        return asked and self.groups is None

    @staticmethod
    def count(number: int) -> str:
        return f"{number:,}+" if number >= MOST_COUNTED else f"{number:,}"


def concerns(seen: Seen) -> list[Concern]:
    """The worst first, and causes before their effects."""
    found = [*_outages(seen), *_restores(seen), *_backlogs(seen)]
    if isinstance(seen.ledger, LedgerStatus):
        found += _of_the_books(seen.ledger)
    if isinstance(seen.payments, PaymentsStatus):
        has_peers = isinstance(seen.readmodel, ReadModelStatus) and len(seen.readmodel.regions) > 1
        found += _of_payments(seen.payments, has_peers)
    return sorted(found, key=lambda concern: ("bad", "warn", "quiet").index(concern.tone))


def _row(
    name: str,
    answer: LedgerStatus
    | PaymentsStatus
    | CustomersStatus
    | ReadModelStatus
    | RelayStatus
    | CounterfoilError,
) -> Row:
    match answer:
        case errors.Forbidden() | errors.NotConfigured():
            return Row(name, "Unknown", "quiet", explain(answer))
        case errors.Unavailable():
            return Row(name, "No database", "bad", "is running, but its database does not answer")
        case CounterfoilError():
            return Row(name, "Down", "bad", "does not answer")
        case RelayStatus(stalled=[]):
            return Row(name, "Up", "good")
        case RelayStatus():
            return Row(name, "Stalled", "bad", f"cannot publish for {', '.join(answer.stalled)}")
        case _ if not answer.queues.messaging:
            return Row(name, "Cut off", "warn", "is not connected to Kafka", answer.queues)
        case _:
            return Row(name, "Up", "good", "", answer.queues)


def _outages(seen: Seen) -> Iterator[Concern]:
    if seen.kafka_is_down:
        yield Concern("bad", "Kafka does not answer.", _WHILE_DOWN["Relay"])
    for row in seen.services:
        subject = f"The {row.name.lower()}" + " service" * row.name.endswith("s")
        if row.tone == "quiet":
            yield Concern("quiet", f"{subject} could not be checked.", row.why)
        elif row.why and not (seen.kafka_is_down and row.state in ("Stalled", "Cut off")):
            so = _WHILE_DOWN[row.name] if row.tone == "bad" else "Its messages wait."
            yield Concern(row.tone, f"{subject} {row.why}.", so)


def _restores(seen: Seen) -> Iterator[Concern]:
    waiting = [row.name for row in seen.services if row.queues and row.queues.restore_since]
    if waiting:
        effects = [_WHILE_RESTORED[name] for name in waiting]
        so = " ".join([*effects, "Run counterfoil recover."])
        yield Concern("bad", "A database was restored, and has yet to be recovered.", so)


def _backlogs(seen: Seen) -> Iterator[Concern]:
    queues = [row.queues for row in seen.services if row.queues]
    oldest = max((each.outbox.age_seconds for each in queues if each.outbox), default=0)
    if oldest >= _LATE_SECONDS:
        yield Concern("warn", f"Messages have waited {duration(oldest)} to be published.")
    for name, group in seen.groups or ():
        if group.records >= _MANY_RECORDS:
            yield Concern("warn", f"{name} has {group.records:,} messages still to read.")
    if isinstance(seen.readmodel, ReadModelStatus):
        if (lag_ms := seen.readmodel.lag_ms) is None:
            yield Concern("warn", "The overview has yet to hear from every service.")
        elif lag_ms >= _LATE_SECONDS * 1000:
            yield Concern("warn", f"The overview is {duration(lag_ms / 1000)} behind.")
        for peer in seen.readmodel.regions[1:]:
            so = "Payments to it wait, and its figures in the overview are old."
            if peer.lag_ms is None:
                yield Concern("warn", f"Region {peer.region} has yet to be heard from.", so)
            elif peer.lag_ms >= _LATE_SECONDS * 1000:
                late = duration(peer.lag_ms / 1000)
                yield Concern("warn", f"Region {peer.region} is {late} behind.", so)
    if letters := sum(each.dead_letters for each in queues):
        what = _some(letters, "message could not be handled.", "messages could not be handled.")
        yield Concern("warn", what, link="/dead-letters")


def _of_the_books(ledger: LedgerStatus) -> Iterator[Concern]:
    if ledger.last_audit and (faults := ledger.last_audit.faults):
        what = f"The last audit found {faults:,} {'fault' if faults == 1 else 'faults'}."
        yield Concern("bad", what, "Run counterfoil verify to list them.")
    if ledger.days_behind:
        what = _some(ledger.days_behind, "business day has", "business days have")
        yield Concern("warn", f"{what} yet to finish running.", "Interest waits for this.")


def _of_payments(payments: PaymentsStatus, has_peers: bool) -> Iterator[Concern]:
    def waited(count: int) -> str:
        return _some(count, "payment has waited", "payments have waited")

    pending = "/payments?status=pending"
    if payments.stalled:
        whom = "the ledger or another region" if has_peers else "the ledger"
        what = f"{waited(payments.stalled)} over five minutes for {whom}."
        yield Concern("bad", what, link=pending)
    for rail in payments.rails:
        if rail.unattended:
            what = f"{waited(rail.unattended)} over five minutes for the {rail.rail} rail."
            yield Concern("bad", what, "No process is working on it, or none keeps up.", pending)
        if rail.unanswered:
            what = f"{waited(rail.unanswered)} over a day for an answer on the {rail.rail} rail."
            yield Concern("warn", what, link=pending)
    if payments.parked:
        what = _some(payments.parked, "payment waits for a person.", "payments wait for a person.")
        yield Concern("warn", what, link="/parked")
    if payments.failing_webhooks:
        what = _some(payments.failing_webhooks, "webhook endpoint is", "webhook endpoints are")
        yield Concern("warn", f"{what} over 15 minutes behind.")


def _some(count: int, one: str, many: str) -> str:
    return f"{Seen.count(count)} {one if count == 1 else many}"

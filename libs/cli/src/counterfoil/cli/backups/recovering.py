"""`counterfoil recover`: brings each service up to what Kafka and the others know, then lets go.

The ledger is held while it is written again, so nothing new can spend money that a lost journal
had spent, or use an id that was refused. The rails are let go last, after an audit.
"""

import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import uuid4

from counterfoil.cli import rebuilding
from counterfoil.cli.backups import operations
from counterfoil.cli.backups.reach import Reach
from counterfoil.cli.backups.witnesses import Witnesses
from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.folder import SERVICES
from counterfoil.cli.target import Target
from counterfoil.cli.verify.audit import Report, until_fresh, verify
from counterfoil.common import restores
from counterfoil.common.audit import store as audit
from counterfoil.common.bus.kafka.reading import read_back
from counterfoil.common.database import Pool, open_pool, transaction
from counterfoil.common.messages import customers, payments, topics
from counterfoil.common.messages.envelope import MessageType
from counterfoil.common.settings import Settings
from counterfoil.customers.restores.recovering import Reinstating
from counterfoil.ledger.books import read_books
from counterfoil.ledger.days import store as calendar
from counterfoil.ledger.restores import epochs, redoing
from counterfoil.ledger.restores.batches import Batches
from counterfoil.ledger.restores.redoing import Redoer
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.quotes import fee_accounts
from counterfoil.payments.rails.files import lost_files
from counterfoil.payments.rails.files import recovery as files
from counterfoil.payments.restores import dispatches, holding, parties
from counterfoil.payments.restores import recovering as lost_payments
from counterfoil.payments.restores.records import QUOTES, RECORDS

_SHORTEST_WAIT = 60


@dataclass
class Recovered:
    """`lost` is what could not be written again, and `to_do` what is left for a person."""

    released: bool = False
    recovered: dict[str, int] = field(default_factory=dict)
    lost: dict[str, str] = field(default_factory=dict)
    to_do: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)


@dataclass
class Recovery:
    target: Target
    settings: Settings
    # aiokafka's connection arguments, or None to do without what Kafka holds.
    kafka: dict[str, Any] | None
    accept_losses: bool = False
    since: datetime | None = None
    wait: float = 30
    say: Callable[[str], None] = lambda _: None

    async def run(self) -> Recovered:
        self.target.client(*SERVICES).close()  # a missing URL or token is said before any work
        async with AsyncExitStack() as stack:
            pools = {
                service: await stack.enter_async_context(
                    open_pool(self.target.dsn(service), service)
                )
                for service in SERVICES
            }
            await _hold(pools)
            report = await self._write_again(pools)
            if report.lost and not self.accept_losses:
                return report
            await restores.end(pools["customers"])
            await restores.end(pools["ledger"])
            audited = await self._settle(pools["payments"])
            # Money that waits for a person is no reason to hold the rails.
            report.differences = audited.differences
            report.to_do += audited.first_unattended
            if self.accept_losses or not report.differences:
                await self._release(pools["payments"], report)
        return report

    async def _write_again(self, pools: dict[str, Pool]) -> Recovered:
        region = (await read_books(pools["ledger"])).region
        settings = self.settings.model_copy(update={"region": region})
        ledger = Redoer(pools["ledger"], settings, self.accept_losses)
        saga = Saga(pools["payments"], settings)
        reach, batches = Reach(pools["ledger"]), Batches(pools["ledger"])
        async for events in self._ledger_events(pools, region):
            await reach.check(events)
            await batches.survey(events)
        done, lost = Counter[str](), dict(reach.gaps)
        # Nothing is written if there is a gap, so a run that reads further back keeps the order.
        if lost and not self.accept_losses:
            return Recovered(False, {}, await batches.incomplete() | lost)
        # Payments comes first, because it acts on the events that the ledger publishes again.
        await self._recover_payments(pools, done, lost)
        async for events in self._ledger_events(pools, region):
            await ledger.events(batches.assemble(events))
        lost = await batches.incomplete() | lost
        people = Reinstating(pools["customers"], settings)
        witnesses = Witnesses(pools, ledger, saga, region)
        async for events in self._published(pools, "customers", customers.ALL):
            await people.events(events, await witnesses.products(events))
        self.say("Comparing the ledger with payments and customers")
        await witnesses.testify(await self._since(pools["ledger"]))
        if self.accept_losses:
            await ledger.force(witnesses.cover)
        lost |= {id: why.detail for id, why in ledger.lost.items()}
        report = Recovered(False, dict(ledger.done + people.done + done), lost)
        report.to_do = [f"{who}: enter {what} again" for who, what in people.to_enter.items()]
        report.to_do += witnesses.covers
        report.to_do += await files.finish(pools["payments"])
        await operations.reconcile(pools["ledger"], pools["payments"])
        # The ledger has no event for these, and payments announced only the corridors that it had.
        await fee_accounts.announce_all(pools["payments"], region)
        if await holding.went_back(pools["payments"]):
            await self._resume_payments(pools["ledger"], pools["payments"], saga)
            report.to_do += [
                f"{each.reference}: have {each.actor} repeat its request, which names its "
                + ("payer" if each.kind == "charge" else "payee")
                for each in await parties.lacking(pools["payments"])
            ]
        return report

    async def _resume_payments(self, ledger: Pool, pool: Pool, saga: Saga) -> None:
        doubted = await lost_payments.doubt(pool, saga)
        self.say(f"Payments that their rails will be asked about first: {doubted:,}")
        thawed = await ledger.fetch(
            """
            SELECT code FROM account JOIN position ON account = id
            WHERE code = ANY($1) AND status IN ('open', 'frozen_debits')
            """,
            await lost_payments.awaited_accounts(pool),
        )
        day = (await calendar.read(ledger)).date
        await lost_payments.resume(pool, saga, day, {row[0] for row in thawed})

    async def _recover_payments(
        self, pools: dict[str, Pool], done: Counter[str], lost: dict[str, str]
    ) -> None:
        pool, topic, reinstated = pools["payments"], topics.PAYMENTS_RECOVERY, set[str]()
        async for events in self._published(pools, "payments", QUOTES.types, topic):
            await lost_payments.replay_records(pool, QUOTES, events, done, lost)
        async for events in self._published(pools, "payments", payments.ALL):
            reinstated.update(await lost_payments.reinstate(pool, events))
            await lost_files.note(pool, events)
        done["payments"] = len(reinstated)
        async for events in self._published(pools, "payments", RECORDS.types, topic):
            await lost_payments.replay_records(pool, RECORDS, events, done, lost)

    async def _ledger_events(
        self, pools: dict[str, Pool], region: str
    ) -> AsyncGenerator[list[Any], None]:
        async for events in self._published(pools, "ledger", redoing.TYPES):
            yield [event for event in events if event.region == region]

    async def _published(
        self,
        pools: dict[str, Pool],
        owner: str,
        types: Sequence[MessageType[Any]],
        name: str | None = None,
    ) -> AsyncGenerator[list[Any], None]:
        """The owner's events, from its events topic unless `name` gives another."""
        if self.kafka is None:
            return
        topic = self.settings.naming.topic(name or topics.events(owner))
        self.say(f"Reading {topic}")
        async with aclosing(read_back(self.kafka, topic, await self._since(pools[owner]))) as read:
            async for records in read:
                yield list(restores.decoded(records, types))

    async def _since(self, pool: Pool) -> datetime | None:
        return self.since or await restores.last_recovered(pool)

    async def _settle(self, payments_pool: Pool) -> Report:
        patience = max(self.wait, _SHORTEST_WAIT)
        if not await dispatches.wait_for_all(payments_pool, time.monotonic() + patience):
            raise _not_caught_up("payments")
        # An event from before the restore that the read model had yet to take would spoil it again.
        if not await until_fresh(self.target, time.monotonic() + patience):
            raise _not_caught_up("the read model")
        await rebuilding.readmodel(self.target, self.say)
        self.say("Auditing")
        return await verify(self.target, self.wait)

    async def _release(self, pool: Pool, report: Recovered) -> None:
        detail = "with losses accepted" if self.accept_losses else None
        await audit.record(pool, "repairs", "restore", "rails_released", "rails", None, detail)
        await restores.end(pool)
        report.released = True


def _not_caught_up(service: str) -> Failure:
    return Failure(
        f"The ledger takes writes again, but {service} has not caught up. "
        "See that every service and the relay are running, and run this again."
    )


async def _hold(pools: dict[str, Pool]) -> None:
    causes = {cause for pool in pools.values() for cause in await restores.causes(pool)}
    if not causes:
        raise Failure(
            "Nothing waits to be recovered. If a database was restored by other means, "
            "run `counterfoil restored` first."
        )
    for pool in pools.values():
        await restores.refuse_half_loaded(pool)
    ledger = pools["ledger"]
    if not await restores.open_since(ledger):
        async with transaction(ledger) as tx:
            if "noticed" in causes:  # by another service, so no epoch has been begun for it
                await epochs.begin(tx, "epoch")
            else:
                await restores.begin(tx, str(uuid4()), "epoch")
    # If payments heard of the epoch only after the end, that would hold the rails again.
    for (id,) in await ledger.fetch("SELECT id::text FROM restore WHERE ended_at IS NULL"):
        await restores.begin(pools["payments"], id, "epoch")

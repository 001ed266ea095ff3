"""What payments and customers remember of the ledger, for when Kafka cannot say."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from counterfoil.common.assets import Assets
from counterfoil.common.database import Pool
from counterfoil.common.messages.commands import PLACE_HOLD, RELEASE_HOLD, OpenAccount
from counterfoil.common.messages.customers import AccountChanged
from counterfoil.common.messages.ledger import AssetRegistered, Refusal
from counterfoil.common.messages.payments import Step
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.ledger.model import Origin
from counterfoil.ledger.restores.redoing import Redoer
from counterfoil.payments import chart
from counterfoil.payments.payments import store as payments
from counterfoil.payments.payments.model import State
from counterfoil.payments.payments.moves import hold_of
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.payments.work import opening
from counterfoil.payments.quotes import rules as quoting
from counterfoil.payments.quotes import store as quotes
from counterfoil.payments.restores import recovering, rules

_AT_ONCE = 1000
_Sent = tuple[Any, Origin, datetime]


def _origin(service: str) -> Origin:
    return Origin(f"kafka:{service}", new_traceparent(), service)


@dataclass
class Witnesses:
    pools: dict[str, Pool]
    ledger: Redoer
    saga: Saga
    region: str
    # A sentence for each adjustment that now waits for a person.
    covers: list[str] = field(default_factory=list)

    async def products(self, events: Sequence[object]) -> dict[str, str | None]:
        codes = [event.code for event in events if isinstance(event, AccountChanged)]
        rows = await self.pools["ledger"].fetch(
            "SELECT code, product FROM account WHERE code = ANY($1)", codes
        )
        return {row[0]: row[1] for row in rows}

    async def testify(self, since: datetime | None) -> None:
        await self._share_assets()
        await self._open_accounts()
        sent: list[_Sent] = []
        async for states in recovering.changed(self.pools["payments"], since):
            sent += await self._lacking(states)
        await self.ledger.commands(await self._quotes_let_go())
        await self.ledger.commands(sorted(sent, key=lambda each: each[2]))
        await self.ledger.retry()
        await self._void_abandoned_steps()
        await self.ledger.commands(
            await self._holds(await recovering.open_quotes(self.pools["payments"]))
        )

    async def cover(self, needed_by: str, account: str, amount: str) -> None:
        state = await recovering.cover(self.saga, needed_by, account, amount)
        await self.ledger.open(
            [(opening(chart.suspense(state.payment.currency)), _origin("payments"))]
        )
        # Payments has sent the same command, and is answered when the ledger is let go.
        now = datetime.now(UTC)
        await self.ledger.commands(
            [(each, _origin("payments"), now) for _, each in rules.commands(state)]
        )
        what = f"{amount} for {account} came out of suspense"
        self.covers.append(f"{state.payment.reference}: {what}; resolve it")

    async def _void_abandoned_steps(self) -> None:
        """Their commands are waiting for the ledger to be let go."""
        steps, by = await recovering.abandoned_steps(self.pools["payments"]), _origin("payments")
        decided = await self.ledger.refused(steps)
        why = "voided", "its payment had ended in the time that a restore lost"
        await self.ledger.outcomes(
            [
                Refusal(id, *why, True, payment, by.owner, by.actor, self.region, 0)
                for id, payment in steps.items()
                if id not in decided and id not in self.ledger.lost
            ]
        )

    async def _share_assets(self) -> None:
        """Each service keeps a copy, and any of them may have lost some."""
        every: dict[str, int] = {}
        for service in ("customers", "payments", "ledger"):
            rows = await self.pools[service].fetch("SELECT code, decimals FROM asset")
            every |= {row[0]: row[1] for row in rows}
        lacking = every.keys() - {row[0] for row in rows}
        await self.ledger.events(
            [AssetRegistered(code, every[code], "restore", self.region, 0) for code in lacking]
        )
        for service in ("customers", "payments"):
            await Assets(self.pools[service]).add(every)

    async def _open_accounts(self) -> None:
        origin = _origin("customers")
        for column, table in (
            ("code", "account WHERE status = 'open'"),
            ("account", "loan WHERE payout IS NOT NULL"),
        ):
            page = f"SELECT {column}, product FROM {table} AND {column} > $1 ORDER BY 1 LIMIT $2"
            after = ""
            while rows := await self.pools["customers"].fetch(page, after, _AT_ONCE):
                await self.ledger.open([(OpenAccount(code=c, product=p), origin) for c, p in rows])
                after = rows[-1][0]
        rows = await self.pools["payments"].fetch("SELECT code FROM system_account")
        await self.ledger.open([(opening(code), _origin("payments")) for (code,) in rows])
        # Payments learns of floats from events, and a ledger that lost nothing repeats none.
        floats = "SELECT code FROM account WHERE starts_with(code, 'asset.float.')"
        rows = await self.pools["ledger"].fetch(floats)
        await payments.note_opened(self.pools["payments"], [code for (code,) in rows])

    async def _lacking(self, states: list[State]) -> list[_Sent]:
        """The commands that succeeded and that the ledger lacks. Refusals are written at once."""
        steps = [(state, step) for state in states for step in rules.answered(state.payment)]
        quoted = {s.payment.quote for s in states if s.payment.quote and s.payment.journals}
        refused = await self.ledger.refused([step.id for _, step in steps])
        sent, refusals, origin = await self._holds(sorted(quoted)), [], _origin("payments")
        for state, step in steps:
            if step.id in refused:
                self.ledger.compare(step.id, step.status == "refused", refused[step.id])
            elif step.status == "refused":
                refusals.append(self._refusal(state, step, origin))
            else:
                at = step.ended_at or state.changed_at
                sent += [(each, origin, at) for its, each in rules.commands(state) if its is step]
        await self.ledger.outcomes(refusals)
        return sent

    def _refusal(self, state: State, step: Step, by: Origin) -> Refusal:
        why = step.code or "", step.detail or ""
        return Refusal(step.id, *why, True, state.payment.id, by.owner, by.actor, self.region, 0)

    async def _holds(self, of_quotes: list[str]) -> list[_Sent]:
        there = await self.ledger.refused([hold_of(id) for id in of_quotes])
        lacking = [id for id in of_quotes if hold_of(id) not in there]
        return [
            (
                PLACE_HOLD.decode(quoting.hold(q, self.region, "")[-1]),
                _origin("payments"),
                q.created_at,
            )
            for q in (await quotes.find(self.pools["payments"], lacking)).values()
            if q.status != "expired"
        ]

    async def _quotes_let_go(self) -> list[_Sent]:
        """Holds that the ledger has kept, of quotes that have since ended unspent."""
        rows = await self.pools["ledger"].fetch(
            """
            SELECT operation_id FROM open_hold JOIN account_change USING (account, version)
            WHERE owner = 'payments' AND kind = 'quote'
            """
        )
        held = (await quotes.find(self.pools["payments"], [row[0] for row in rows])).values()
        used = await payments.find(self.pools["payments"], [q.payment for q in held if q.payment])
        unspent = {id for id, s in used.items() if s.payment.ended_at and not s.payment.journals}
        now = datetime.now(UTC)
        return [
            (
                RELEASE_HOLD.decode(quoting.release(q.id, self.region, "")[-1]),
                _origin("payments"),
                now,
            )
            for q in held
            if q.status in ("released", "expired") or q.payment in unspent
        ]

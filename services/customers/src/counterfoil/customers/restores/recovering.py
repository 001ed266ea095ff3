"""Brings customers, their accounts and loans up to their last events. It is safe to repeat.

Events hold no personal data, so a customer comes back without a name.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field

from counterfoil.common import references
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.messages.customers import AccountChanged, CustomerChanged, Loan
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.customers.accounts.rules import allocated
from counterfoil.customers.customers import names, store

LOST_NAME = "Name lost in a restore"


@dataclass
class Reinstating:
    pool: Pool
    settings: Settings
    done: Counter[str] = field(default_factory=Counter)
    # By a customer's reference, what a person has to enter again.
    to_enter: dict[str, str] = field(default_factory=dict)

    async def events(self, events: Sequence[object], products: Mapping[str, str | None]) -> None:
        """`products` are the ledger's, by account code."""
        async with transaction(self.pool) as tx:
            for event in events:
                match event:
                    case CustomerChanged():
                        await self._customer(tx, event)
                    case AccountChanged():
                        await self._account(tx, event, products.get(event.code))
                    case Loan():
                        await self._loan(tx, event)

    async def _customer(self, tx: Connection, event: CustomerChanged) -> None:
        known = await store.lock(tx, event.id)
        if known and known.version >= event.version:
            return
        label = known.reference if known else await self._insert(tx, event)
        self.to_enter.setdefault(label, "their last change" if known else "their name and email")
        if event.erased:
            await store.erase(tx, event.id)
            self.done["erasures"] += 1
            del self.to_enter[label]
        await tx.execute("UPDATE customer SET version = $2 WHERE id = $1", event.id, event.version)
        await tx.execute(
            """
            INSERT INTO customer_change (customer, version, actor, erased) VALUES ($1, $2, $3, $4)
            ON CONFLICT DO NOTHING
            """,
            *(event.id, event.version, event.actor, event.erased),
        )

    async def _insert(self, tx: Connection, event: CustomerChanged) -> str:
        label = event.reference
        await references.pass_over(self.pool, "customer", references.number_of(label))
        # A service that ran on unaware may have given the reference to someone else.
        if await tx.fetchval("SELECT true FROM customer WHERE reference = $1", label):
            (number,) = await references.Allocator(self.pool, "customer").take(1)
            label = references.reference("cust", references.prefix_of(label), number)
        await tx.execute(
            """
            INSERT INTO customer (id, reference, region, name, folded) VALUES ($1, $2, $3, $4, $5)
            """,
            *(event.id, label, event.region, LOST_NAME, names.fold(LOST_NAME)),
        )
        self.done["customers"] += 1
        return label

    async def _account(self, tx: Connection, event: AccountChanged, product: str | None) -> None:
        number = _number_in(event.code)
        if await tx.fetch(
            """
            INSERT INTO account (
                id, code, currency, actor, created_at, account_number, product, traceparent,
                sort_code, customer, resend_at
            )
            SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, id, now() FROM customer WHERE id = $10
            ON CONFLICT DO NOTHING RETURNING 1
            """,
            *(event.id, event.code, event.currency, event.actor, event.created_at, number, product),
            *(new_traceparent(), self.settings.sort_code, event.customer),
        ):
            await references.pass_over(self.pool, "account number", allocated(number))
            self.done["customers' accounts"] += 1
        # A pending account whose number was taken has been given a higher one.
        elif await tx.fetch(
            """
            UPDATE account SET code = $2, account_number = $3
            WHERE id = $1 AND status = 'pending' AND code < $2
              AND NOT EXISTS (SELECT FROM account WHERE (sort_code, account_number) = ($4, $3))
            RETURNING 1
            """,
            *(event.id, event.code, number, self.settings.sort_code),
        ):
            await references.pass_over(self.pool, "account number", allocated(number))
        if event.status != "pending":
            ended = "UPDATE account SET status = $2 WHERE id = $1 AND status = 'pending'"
            await tx.execute(ended, event.id, event.status)

    async def _loan(self, tx: Connection, loan: Loan) -> None:
        is_new = await tx.fetchval(
            """
            INSERT INTO loan (
                id, customer, account, destination, amount, currency, product, status, payout, code,
                detail, actor, created_at, ended_at, traceparent
            )
            SELECT $1, $2, $3, code, $5::text::numeric, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15
            FROM account WHERE code = $4 AND customer = $2
                AND NOT EXISTS (SELECT FROM loan WHERE account = $3 AND id <> $1)
            ON CONFLICT (id) DO UPDATE
            SET (account, status, payout, code, detail, ended_at) = (
                greatest(excluded.account, loan.account),
                excluded.status, coalesce(excluded.payout, loan.payout), excluded.code,
                excluded.detail, excluded.ended_at
            )
            WHERE loan.status = 'pending' RETURNING xmax = 0
            """,
            *(*astuple(loan), new_traceparent()),
        )
        if is_new is not None:
            number = allocated(_number_in(loan.account))
            await references.pass_over(self.pool, "account number", number)
        if is_new:
            self.done["loans"] += 1


def _number_in(code: str) -> str:
    return code.rpartition(".")[0][-8:]

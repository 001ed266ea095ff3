from collections.abc import Collection, Mapping
from datetime import datetime

from counterfoil.common.database import Connection, columns
from counterfoil.common.messages.customers import Loan
from counterfoil.common.messages.payments import Payment
from counterfoil.customers.accounts.model import Answer
from counterfoil.customers.loans import rules
from counterfoil.customers.tables import Table

_COLUMNS = """
    t.id::text, t.customer::text, t.account, t.destination, t.amount::text, t.currency, t.product,
    t.status, t.payout::text, t.code, t.detail, t.actor, t.created_at, t.ended_at
"""
LOANS = Table("loan", _COLUMNS, "account", Loan, rules.event)
_NOT_OPENED = "ended_at IS NULL AND payout IS NULL"
# Those of some accounts that wait for the ledger's answer.
AWAITED = f"SELECT account FROM loan WHERE account = ANY($1) AND {_NOT_OPENED} ORDER BY account"


async def take_turn(tx: Connection, currency: str) -> None:
    """Approvals in one currency queue here, whichever replica they come to."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('lending'), hashtext($1))", currency)


async def lent_since(tx: Connection, currency: str, as_of: datetime) -> str:
    """The loans that a reading of that time may lack: those not known to be paid out by then."""
    total: str = await tx.fetchval(
        """
        SELECT coalesce(sum(amount), 0)::text FROM loan
        WHERE currency = $1 AND coalesce(ended_at, 'infinity') >= $2 AND status <> 'failed'
        """,
        currency,
        as_of,
    )
    return total


async def insert(tx: Connection, loan: Loan, traceparent: str) -> bool:
    """False if the id is taken."""
    inserted = await tx.fetchval(
        """
        INSERT INTO loan (
            id, customer, account, destination, amount, currency, product, actor, created_at,
            traceparent
        )
        VALUES ($1, $2, $3, $4, $5::text::numeric, $6, $7, $8, $9, $10)
        ON CONFLICT (id) DO NOTHING RETURNING true
        """,
        *(loan.id, loan.customer, loan.account, loan.destination, loan.amount, loan.currency),
        *(loan.product, loan.actor, loan.created_at, traceparent),
    )
    return bool(inserted)


async def renumber(tx: Connection, accounts: Mapping[str, str]) -> dict[str, Loan]:
    """Gives loans whose accounts are not open new ones. Both mappings are by the old account."""
    rows = await tx.fetch(
        f"""
        UPDATE loan t SET account = n.new FROM unnest($1::text[], $2::text[]) AS n (old, new)
        WHERE t.account = n.old AND {_NOT_OPENED} RETURNING n.old, {_COLUMNS}
        """,
        *columns(accounts.items()),
    )
    return {row[0]: Loan(*row[1:]) for row in rows}


async def opened(tx: Connection, accounts: Collection[str]) -> list[Loan]:
    """The loans with these accounts that are still to be paid out, asked for before or not."""
    rows = await tx.fetch(
        f"""
        UPDATE loan t SET payout = new.payout
        FROM unnest($1::text[], $2::uuid[]) AS new (account, payout)
        WHERE t.account = new.account AND t.ended_at IS NULL RETURNING {_COLUMNS}
        """,
        list(accounts),
        list(map(rules.payout_of, accounts)),
    )
    return [Loan(*row) for row in rows]


async def not_opened(tx: Connection, answers: Collection[Answer]) -> list[Loan]:
    """Once a payout has been asked for, only its outcome can end the loan."""
    rows = await tx.fetch(
        f"""
        UPDATE loan t
        SET status = 'failed', code = new.code, detail = new.detail, ended_at = clock_timestamp()
        FROM unnest($1::text[], $2::text[], $3::text[]) AS new (account, code, detail)
        WHERE t.account = new.account AND t.ended_at IS NULL AND t.payout IS NULL
        RETURNING {_COLUMNS}
        """,
        *columns((answer.code, answer.refusal, answer.detail) for answer in answers),
    )
    return [Loan(*row) for row in rows]


async def end(tx: Connection, payouts: Collection[Payment]) -> list[Loan]:
    rows = await tx.fetch(
        f"""
        UPDATE loan t
        SET status = CASE new.status WHEN 'completed' THEN 'paid_out' ELSE 'failed' END,
            code = new.code, detail = new.detail, ended_at = clock_timestamp()
        FROM unnest($1::uuid[], $2::text[], $3::text[], $4::text[])
            AS new (payout, status, code, detail)
        WHERE t.payout = new.payout AND t.ended_at IS NULL RETURNING {_COLUMNS}
        """,
        *columns((payout.id, payout.status, payout.code, payout.detail) for payout in payouts),
    )
    return [Loan(*row) for row in rows]

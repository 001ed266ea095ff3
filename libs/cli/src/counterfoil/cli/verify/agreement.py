"""Compares the services with each other, reading each in key order so that memory stays flat.

The system may be live. Snapshots are taken downstream first, so that a reader can only be behind
its source. What was recorded before `since` must have arrived, and what is newer must be right as
far as it has come.
"""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime

from msgspec import json

from counterfoil.common.database import Connection, Row
from counterfoil.payments import audit as payments_audit
from counterfoil.payments.payments.store import STATE, state_of
from counterfoil.readmodel.parts import LIVE
from counterfoil.readmodel.projections.deferrals import DEFERRED

_JOURNALS = json.Decoder(dict[str, tuple[datetime, list[tuple[str, int]]]])
_PAYOUT_STATUS = {"paid_out": "completed", "failed": "failed"}


@dataclass
class Snapshots:
    readmodel: Connection
    customers: Connection
    payments: Connection
    ledger: Connection
    since: datetime
    # The condition for this region's rows in that read model.
    shown: str = LIVE


async def faults(at: Snapshots) -> AsyncIterator[str]:
    of_the_read_model = _balances, _deferrals, _statuses, _counts
    for check in (payments_posted, _accounts_opened, loans_paid_out, *of_the_read_model):
        async for fault in check(at):
            yield fault


async def payments_posted(at: Snapshots) -> AsyncIterator[str]:
    payments = rows(at.payments, f"SELECT id, status, {STATE} FROM payment ORDER BY id")
    operations = rows(
        at.ledger,
        """
        SELECT coalesce(operation_id, id), json_object_agg(id, json_build_array(recorded_at, array(
            SELECT json_build_array(code, CASE WHEN debit THEN amount ELSE -amount END)
            FROM entry JOIN account ON account.id = entry.account
            WHERE entry.journal = journal.number
        )))
        FROM journal WHERE owner = 'payments' GROUP BY 1 ORDER BY 1
        """,
    )
    async for row, operation in paired(payments, operations):
        journals = _JOURNALS.decode(operation[1]) if operation else {}
        if row is None:
            for id, (recorded_at, _) in journals.items():
                if recorded_at < at.since:
                    yield f"journal {id} is owned by payments, which has no payment for it"
            continue
        state = state_of(row[2:])
        if row["status"] != state.payment.status:
            yield f"payment {state.payment.reference} is filed as {row['status']}, wrongly"
        elif fault := payments_audit.fault(state, journals, at.since):
            yield f"payment {state.payment.reference} {fault}"


async def _accounts_opened(at: Snapshots) -> AsyncIterator[str]:
    wanted = rows(
        at.customers,
        """
        SELECT code, status, created_at FROM account
        UNION ALL
        SELECT account, CASE WHEN payout IS NULL THEN status ELSE 'open' END, created_at FROM loan
        ORDER BY code
        """,
    )
    opened = rows(
        at.ledger, "SELECT code, opened_at FROM account WHERE owner = 'customers' ORDER BY code"
    )
    async for ours, theirs in paired(wanted, opened):
        if ours is None:
            if theirs and theirs["opened_at"] < at.since:
                yield f"account {theirs['code']} was opened for a customer, and belongs to none"
        elif ours["status"] == "pending":
            if ours["created_at"] < at.since:
                yield f"account {ours['code']} is still being opened"
        elif (ours["status"] == "open") != (theirs is not None):
            yield f"account {ours['code']} is {ours['status']} in customers, and not in the ledger"


async def loans_paid_out(at: Snapshots) -> AsyncIterator[str]:
    loans = rows(
        at.customers,
        """
        SELECT payout, account, destination, amount::text, status, created_at FROM loan
        WHERE payout IS NOT NULL ORDER BY payout
        """,
    )
    payouts = rows(
        at.payments, f"SELECT id, {STATE} FROM payment WHERE kind = 'loan_payout' ORDER BY id"
    )
    async for loan, row in paired(loans, payouts):
        payout = state_of(row[1:]).payment if row else None
        if loan is None:
            if payout and payout.created_at < at.since:
                yield f"payment {payout.reference} pays out a loan that was not approved"
        elif payout and (payout.source, payout.destination, payout.amount) != tuple(loan[1:4]):
            yield f"payment {payout.reference} is not what loan {loan['account']} approved"
        elif loan["status"] == "pending":
            if loan["created_at"] < at.since:
                yield f"loan {loan['account']} is still being paid out"
        elif not payout or payout.status != _PAYOUT_STATUS[loan["status"]]:
            its = payout.status if payout else "missing"
            yield f"loan {loan['account']} is {loan['status']}, and its payout is {its}"


async def _balances(at: Snapshots) -> AsyncIterator[str]:
    shown = rows(
        at.readmodel,
        f"SELECT code, version, posted, held FROM balance WHERE {at.shown} ORDER BY code",
    )
    # The ledger's own audit has compared its positions with their history.
    actual = rows(
        at.ledger,
        """
        SELECT code, version, balance, held, id, opened_at
        FROM account LEFT JOIN position ON account = id ORDER BY code
        """,
    )
    async for theirs, ours in paired(shown, actual):
        if theirs is None:
            if ours and ours["opened_at"] < at.since:
                yield f"the read model lacks account {ours['code']}"
        elif ours is None:
            yield f"the read model has account {theirs['code']}, and the ledger does not"
        elif theirs[:4] != ours[:4] and not await _is_recent_truth(at, theirs, ours["id"]):
            yield f"{ours['code']} is {_state(theirs)} in the read model, not {_state(ours)}"


def _state(row: Row) -> str:
    return f"{row[2]} minor units ({row[3]} held) at version {row[1]}"


async def _is_recent_truth(at: Snapshots, shown: Row, account: int) -> bool:
    """Whether the account was so once, and changed again only after the audit began."""
    agrees: bool = await at.ledger.fetchval(
        """
        SELECT later.recorded_at >= $3
           AND coalesce(was.balance, 0) = $4 AND coalesce(was.held, 0) = $5
        FROM account_history later
        LEFT JOIN account_history was ON was.account = $1 AND was.version = $2
        WHERE later.account = $1 AND later.version = $2::bigint + 1
        """,
        *(account, shown["version"], at.since, shown["posted"], shown["held"]),
    )
    return agrees


async def _deferrals(at: Snapshots) -> AsyncIterator[str]:
    """Compares what is posted but not yet available, where both are at one version."""
    shown = rows(
        at.readmodel,
        f"SELECT code, version, {DEFERRED} FROM balance WHERE {at.shown} ORDER BY code",
    )
    actual = rows(
        at.ledger,
        """
        SELECT code, version, coalesce(deferred, 0) FROM account a JOIN position p ON account = id
        LEFT JOIN (SELECT account, sum(amount) AS deferred FROM future_credit GROUP BY account) f
            USING (account)
        LEFT JOIN availability_notice n USING (account)
        WHERE n.account IS NULL OR n.published_at < $1 ORDER BY code
        """,
        at.since,
    )
    async for theirs, ours in paired(shown, actual):
        if theirs and ours and theirs[1] == ours[1] and theirs[2] != ours[2]:
            future = f"{theirs[2]} minor units dated in the future"
            yield f"{ours['code']} has {future} in the read model, not {ours[2]}"


async def _statuses(at: Snapshots) -> AsyncIterator[str]:
    shown = rows(at.readmodel, f"SELECT id, status FROM payment WHERE {at.shown} ORDER BY id")
    actual = rows(
        at.payments, "SELECT id, reference, status, created_at, changed_at FROM payment ORDER BY id"
    )
    async for theirs, ours in paired(shown, actual):
        if theirs is None:
            if ours and ours["created_at"] < at.since:
                yield f"the read model lacks payment {ours['reference']}"
        elif ours is None:
            yield f"the read model has payment {theirs['id']}, and payments does not"
        elif theirs["status"] != ours["status"] and ours["changed_at"] < at.since:
            yield f"the read model has {ours['reference']} as {theirs['status']}, wrongly"


async def _counts(at: Snapshots) -> AsyncIterator[str]:
    for table, source, time in (
        ("journal", at.ledger, "recorded_at"),
        ("customer", at.customers, "created_at"),
    ):
        ((fewest, most),) = await source.fetch(
            f"SELECT count(*) FILTER (WHERE {time} < $1), count(*) FROM {table}", at.since
        )
        tally = f"SELECT count FROM tally WHERE {at.shown} AND name = '{table}s'"
        shown = await at.readmodel.fetchval(tally) or 0
        if not fewest <= shown <= most:
            yield f"the read model counts {shown} {table}s, and there are {most}"


def rows(snapshot: Connection, query: str, *arguments: object) -> AsyncIterator[Row]:
    return aiter(snapshot.cursor(query, *arguments, prefetch=2000))


async def paired(
    left: AsyncIterator[Row], right: AsyncIterator[Row]
) -> AsyncIterator[tuple[Row | None, Row | None]]:
    """A full outer join of two streams that are sorted by their first column."""
    a, b = await anext(left, None), await anext(right, None)
    while a or b:
        take_a = a and (not b or a[0] <= b[0])
        take_b = b and (not a or b[0] <= a[0])
        yield (a if take_a else None), (b if take_b else None)
        if take_a:
            a = await anext(left, None)
        if take_b:
            b = await anext(right, None)

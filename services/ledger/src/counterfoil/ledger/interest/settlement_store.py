"""Reads and ends the accruals of accounts that are closing, in the writer's transaction."""

from collections.abc import Collection, Mapping

from counterfoil.common.database import Connection
from counterfoil.ledger.days.store import ONE_DAY
from counterfoil.ledger.interest import products, rules, store
from counterfoil.ledger.interest.settlement import Accrued, Settlement
from counterfoil.ledger.interest.store import Change


async def counterparts(tx: Connection, codes: Collection[str]) -> dict[str, str]:
    """For each of these accounts that has a product, the account that its interest goes against."""
    rows = await tx.fetch(
        """
        SELECT a.code, p.kind FROM account a JOIN accrual i ON i.account = a.id
        JOIN product p ON p.code = i.product WHERE a.code = ANY($1)
        """,
        list(codes),
    )
    return {code: rules.counterpart(code, kind) for code, kind in rows}


async def read(tx: Connection, counterparts: Mapping[str, str], dry: bool) -> dict[str, Accrued]:
    """Call it with the positions locked. It keeps the day's run waiting until the commit."""
    if not dry:
        await store.take_turn(tx)
    rows = await tx.fetch(
        """
        SELECT code, i.account, i.product, seen, since, day, posted, accrued
        FROM account a JOIN accrual i ON i.account = a.id WHERE code = ANY($1)
        """,
        list(counterparts),
    )
    known, found = await products.find(tx, {row["product"] for row in rows}), {}
    for code, account, product, seen, *state in rows:
        found[code] = accrued = Accrued(account, counterparts[code], known[product], *state)
        for day, is_fresh, is_interest, net in await tx.fetch(
            """
            SELECT effective_date, e.version > $2,
                   (SELECT owner FROM journal WHERE number = e.journal) IS NOT DISTINCT FROM $3,
                   sum(CASE WHEN debit = debit_normal THEN amount ELSE -amount END)
            FROM entry e JOIN position USING (account) WHERE account = $1 GROUP BY 1, 2, 3
            """,
            *(account, seen, rules.OWNER),
        ):
            if is_fresh or is_interest:
                accrued.note(day, net, is_interest)
            else:
                accrued.absorbed[day] += net
    return found


async def end(tx: Connection, settled: Settlement) -> None:
    """Call it once the closing is inserted. The account then has nothing accrued and nothing due.

    If the day's run is about to post what was due, that journal is refused, as the account is
    closed. A reserve is left for the run to end, so that its successor starts on a later day.
    """
    account, today, yesterday = settled.account, settled.day, settled.day - ONE_DAY
    for change in (
        Change(account, yesterday, "interest", -settled.unposted, settled.earned, 0),
        Change(account, today, "interest", settled.owed, 0, settled.restated),
    ):
        if change.posted or change.earned or change.restated:
            await store.change(tx, [change], post=False)
    await tx.execute(
        """
        WITH paid AS (DELETE FROM interest_due WHERE account = $1)
        UPDATE accrual
        SET day = greatest(day, $2), ended = NOT is_reserve,
            seen = (SELECT version FROM position WHERE account = $1)
        WHERE account = $1
        """,
        *(account, yesterday),
    )

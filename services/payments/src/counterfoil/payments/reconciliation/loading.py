"""Takes a file of statements in. It is stored whole or refused whole, in one transaction."""

import asyncio
import hashlib
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from prometheus_client import Counter

from counterfoil.common.audit import store as audit
from counterfoil.common.chart import currency_of
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id
from counterfoil.common.money import parse_signed
from counterfoil.common.vocabulary import Door
from counterfoil.payments.rails.files import store as files
from counterfoil.payments.reconciliation import (
    accounts,
    overlaps,
    rereading,
    rules,
    spooling,
    store,
    working,
)
from counterfoil.payments.reconciliation.model import Account, Reading, Span, plain_identifier
from counterfoil.payments.reconciliation.rereading import Source
from counterfoil.payments.reconciliation.spooling import Spooled, storable
from counterfoil.payments.statements.model import Profile, Statement

_STATEMENTS = Counter("counterfoil_statements", "Statements that came.", ["door", "outcome"])


@dataclass
class Arrival:
    """`path` is in a folder of its own. `account` is given if the sender has chosen one."""

    path: Path
    sender: str
    door: Door
    account: str | None = None

    @property
    def rows(self) -> Path:
        return self.path.with_name("rows")


class Loader:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._turn = asyncio.Lock()

    async def load(self, arrival: Arrival) -> tuple[list[str], bool]:
        """The ids of its statements, and whether any is new. It is safe to repeat."""
        if arrival.account:
            await accounts.must_exist(self._pool, arrival.account)
        try:
            async with self._turn:
                read, profile = await self._read(arrival)
                digest = await asyncio.to_thread(_digest, arrival.path)
                source = Source(arrival.path, digest, profile)
                async with transaction(self._pool) as tx:
                    kept = await _keep_all(tx, arrival, source, read)
        except Problem:
            _STATEMENTS.labels(arrival.door, "refused").inc()
            raise
        for _, fresh in kept:
            _STATEMENTS.labels(arrival.door, "loaded" if fresh else "repeated").inc()
        return list(dict(kept)), any(fresh for _, fresh in kept)

    async def _read(
        self, arrival: Arrival
    ) -> tuple[list[tuple[Statement, Spooled]], Profile | None]:
        """A CSV is read with its account's profile, though it may take a reading to know which."""
        saved, floats = await accounts.every(self._pool), await accounts.floats(self._pool)
        known = await files.decimals(self._pool)
        certain = arrival.account or (floats[0] if len(floats) == 1 else None)
        likely = certain or (next(iter(saved)) if len(saved) == 1 else None)

        def profile_of(code: str | None) -> Profile | None:
            return saved[code].profile if code in saved else None

        async def read(profile: Profile | None) -> list[tuple[Statement, Spooled]]:
            currency = currency_of(certain) if certain else None
            return await asyncio.to_thread(
                spooling.spool, arrival.path, arrival.rows, profile, currency, known
            )

        statements = await read(profile_of(likely))
        profiles = [
            profile_of(
                rules.account_for(_identifier(s), s.currency, arrival.account, saved, floats)
            )
            for s, _ in statements
            if s.format == "csv"
        ]
        if any(profile != profiles[0] for profile in profiles):
            raise Problem("wrong_account", "its accounts have different profiles; send each alone")
        if profiles and profiles[0] != profile_of(likely):
            return await read(profiles[0]), profiles[0]
        return statements, profile_of(likely)


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _identifier(statement: Statement) -> str | None:
    return plain_identifier(storable(statement.account) or "") or None


async def _keep_all(
    tx: Connection, arrival: Arrival, source: Source, read: list[tuple[Statement, Spooled]]
) -> list[tuple[str, bool]]:
    await accounts.lock(tx)
    await working.by_sets(tx)
    await tx.execute(f"CREATE TEMP TABLE arrived ({spooling.COLUMNS}) ON COMMIT DROP")
    with await asyncio.to_thread(arrival.rows.open, "rb") as rows:
        await tx.copy_to_table("arrived", source=rows, null="", timeout=working.PATIENCE)
    if len(read) > 1:
        await tx.execute("CREATE INDEX ON arrived (statement)", timeout=working.PATIENCE)
    await tx.execute("ANALYZE arrived (statement)")
    await overlaps.prepare(tx)
    saved, floats, readings = await accounts.every(tx), await accounts.floats(tx), []
    for statement, spooled in read:
        identifier = _identifier(statement)
        code = rules.account_for(identifier, statement.currency, arrival.account, saved, floats)
        if code not in saved or (identifier and not saved[code].identifiers):
            await accounts.enrol(tx, code, identifier)
            saved = await accounts.every(tx)
        readings.append(_reading(saved[code], statement, spooled))
    await rereading.refuse(tx, source, readings)
    kept = [(each.id, await _keep(tx, arrival, each)) for each in readings]
    await rereading.remember(tx, source, dict(kept).keys())
    return kept


def _reading(account: Account, statement: Statement, spooled: Spooled) -> Reading:
    opening, closing = (
        None if text is None else parse_signed(text, account.currency, account.decimals)
        for text in (statement.opening, statement.closing)
    )
    first, last = statement.first_day or date.max, statement.last_day or date.min
    if statement.format == "mt940" and first < min(last, spooled.earliest):
        # Its opening balance may be dated on the day that the statement before it closed.
        first += timedelta(1)
    days = (first, last) if first <= last else (None, None)
    id = derive_id(
        "statement", account.code, f"{days} {opening} {closing}", spooled.content.hexdigest()
    )
    names = storable(statement.id), _identifier(statement)
    return Reading(id, account, statement, *names, days, opening, closing, spooled.lines)


async def _keep(tx: Connection, arrival: Arrival, it: Reading) -> bool:
    """False if the statement is there already."""
    repeat = "UPDATE statement SET identifier = coalesce($2, identifier) WHERE id = $1 RETURNING 1"
    if await tx.fetchval(repeat, it.id, it.identifier):
        return False
    account, statement = it.account, it.statement
    first, last = it.days[0] or date.max, it.days[1] or date.min
    apart: set[int] = set()
    if it.lines and it.opening is not None and it.closing is not None:
        span = Span(0, it.id, first, last, it.opening, it.closing)
        apart = await _apart(tx, account, statement, span)
    known = await overlaps.drop_known(
        tx, statement.index, statement.format, account.number, (first, last), apart
    )
    number = await tx.fetchval(
        """
        INSERT INTO statement (id, account, sender, door, format, label, identifier, first_day,
                               last_day, opening, closing, lines, known, adds_up, problems)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15) RETURNING number
        """,
        *(it.id, account.number, arrival.sender, arrival.door, statement.format, it.label),
        *(it.identifier, *it.days, it.opening, it.closing, it.lines, known, statement.adds_up),
        [storable(problem) for problem in statement.problems],
    )
    await _insert_lines(tx, account.number, number, statement.index)
    await audit.record(
        tx, "reconciliation", arrival.sender, "statement_loaded", it.id, account.code
    )
    return True


async def _apart(tx: Connection, account: Account, statement: Statement, new: Span) -> set[int]:
    """The statements whose balances show that they share no line with it."""
    days = new.first_day, new.last_day
    near = await store.spans(tx, account.number, *days)
    chained = rules.chained_to(new, near)
    pages = {span.number for span in near if (span.first_day, span.last_day) == days}
    return chained - await overlaps.repeated_at_no_cost(
        tx, statement.index, account.number, days, chained - pages
    )


async def _insert_lines(tx: Connection, account: int, statement: int, index: int) -> None:
    await tx.execute(
        """
        WITH added AS (
            INSERT INTO item (account, statement, ours, place, day, currency, amount, keys, batch,
                              reference, counterparty, remittance, total, bank_key, digest,
                              line_keys)
            SELECT $1, $2::integer, false, place, day, currency, amount, keys, batch # $2::integer,
                   reference, counterparty, remittance, total, bank_key, digest, line_keys
            FROM arrived WHERE statement = $3
            RETURNING account, day
        )
        INSERT INTO item_news SELECT account, min(day), max(day) FROM added GROUP BY 1
        """,
        *(account, statement, index),
        timeout=working.PATIENCE,
    )

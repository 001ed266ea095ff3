"""Reads all that a batch of drafts needs, taking the locks on the way."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter

from msgspec.json import Decoder

from counterfoil.common import restores
from counterfoil.common.database import Connection, Row, literal
from counterfoil.common.errors import Problem
from counterfoil.common.messages.ledger import AccountStatus, HoldChange, Journal
from counterfoil.ledger.accounts import closing, control_store
from counterfoil.ledger.accounts.controls import Controls
from counterfoil.ledger.days.store import SHARE_THE_DAY
from counterfoil.ledger.holds import store as holds
from counterfoil.ledger.interest import settlement_store as accruals
from counterfoil.ledger.operations import store as operations
from counterfoil.ledger.writing import reading
from counterfoil.ledger.writing.batch import Batch
from counterfoil.ledger.writing.model import (
    AccountFacts,
    Atomic,
    Capture,
    Control,
    Draft,
    Position,
    Posting,
    Release,
    Reservation,
    Reversal,
)
from counterfoil.ledger.writing.recorder import Recorder

_CACHED_ACCOUNTS = 100_000
EXPIRIES_A_TRANSACTION = 500
# A condition that is tried once, before any row is read, and so saves a round trip.
_AFTER_THE_DAY_LOCK = f"AND (SELECT {SHARE_THE_DAY}::text) = ''"
# Positions come as one piece of JSON, so that they can share a row with the books.
_read_states = Decoder(list[tuple[int, int, int | None, int, AccountStatus]]).decode
_read_deferred = Decoder(dict[int, int]).decode


class TooManyDue(Exception):
    """More holds are due on these accounts than one transaction should expire."""

    def __init__(self, accounts: list[str]) -> None:
        self.accounts = accounts


class WentBack(Exception):
    """The books lack the id that this process last committed, and are in no new epoch."""


@dataclass
class _Needs:
    accounts: set[str]
    ids: list[str] = field(default_factory=list)
    journals: set[str] = field(default_factory=set)
    holds: set[str] = field(default_factory=set)
    closing: set[str] = field(default_factory=set)
    freezing: set[str] = field(default_factory=set)

    def add(self, drafts: Sequence[Draft]) -> None:
        self.ids += [draft.id for draft in drafts]
        self.accounts.update([line[0] for d in drafts if type(d) is Posting for line in d.lines])
        for draft in [draft for draft in drafts if type(draft) is not Posting]:
            match draft:
                case Control(change="closed"):
                    self.accounts.update(filter(None, (draft.account, draft.pay_to)))
                    self.closing.add(draft.account)
                    self.ids += closing.journal_ids(draft.id)
                case Control():
                    self.accounts.add(draft.account)
                    self.freezing.add(draft.account)
                case Reservation():
                    self.accounts.add(draft.account)
                case Capture():
                    self.accounts.update(line[0] for line in draft.lines)
                    self.holds.add(draft.hold)
                case Release():
                    self.holds.add(draft.hold)
                case Reversal():
                    self.journals.add(draft.journal)
                case Atomic():
                    self.add(draft.members)


class Loader:
    """With `redoing`, it loads books that a restore holds, and leaves due holds as they are."""

    def __init__(self, region: str, redoing: type[Batch] | None = None) -> None:
        self._region = region
        self._redoing = redoing
        self._epoch: int | None = None
        # The last id that this process committed.
        self.witness: str | None = None
        self._accounts: dict[str, AccountFacts] = {}

    async def load(
        self, tx: Connection, drafts: Sequence[Draft], also: Iterable[str] = (), dry: bool = False
    ) -> Batch:
        """Holds that are due on any of the accounts, or on those in `also`, come back expired.

        A dry run takes no lock and no number.
        """
        needs = _Needs(set(also))
        needs.add(drafts)
        # Journals and holds never change, so they can be read first to learn what to lock.
        outcomes = await reading.outcomes(tx, needs.journals | needs.holds)
        for outcome in outcomes.values():
            if isinstance(outcome.result, Journal):
                needs.accounts.update(entry.account for entry in outcome.result.entries)
            elif isinstance(outcome.result, HoldChange):
                needs.accounts.add(outcome.result.account)
        earning = await accruals.counterparts(tx, needs.closing) if needs.closing else {}
        needs.accounts.update(earning.values())
        accounts = await self._facts(tx, needs.accounts)
        # A dry run's snapshot may be older than the witness.
        positions, books = await _begin(tx, accounts, needs.ids, None if dry else self.witness, dry)
        now, day, numbers = books["now"], books["day"], books["numbers"]
        self._check_history(books["epoch"], books["restoring"], books["witnessed"])
        if len(positions) < len(accounts):
            self._accounts = {}
            # Not unknown_account: that would be recorded, for ever, against an account that exists.
            detail = "a position is missing; run `counterfoil rebuild positions`"
            raise Problem("unavailable", detail)
        holding = [] if self._redoing else [p.account.id for p in positions.values() if p.held]
        due = await holds.due(tx, holding, now, EXPIRIES_A_TRANSACTION + 1) if holding else []
        if len(due) > EXPIRIES_A_TRANSACTION and drafts:
            raise TooManyDue([code for code, position in positions.items() if position.held])
        if due and not dry:
            numbers += await tx.fetchval(
                "SELECT numbers FROM begin_deciding('{}', $1, NULL, '{}')", len(due)
            )
        outcomes |= await reading.numbered(tx, books["used"]) | await reading.outcomes(tx, due)
        numbering = count() if dry else iter(numbers)
        accrued = await accruals.read(tx, earning, dry) if earning else {}
        record = Recorder(self._region, books["epoch"], now, day, numbering, positions, accrued)
        batch = (self._redoing or Batch)(
            record,
            outcomes,
            await _reversals(tx, needs.journals, record) if needs.journals else {},
            {id: how for id, (how, _) in (await holds.endings(tx, needs.holds)).items()},
            books["closed_through"],
            await self._controls(tx, needs, dry),
        )
        for id in due:
            batch.expire(id)
        return batch

    async def _controls(self, tx: Connection, needs: _Needs, dry: bool) -> Controls:
        controls = Controls()
        if needs.freezing:
            controls.in_force = await control_store.in_force(tx, needs.freezing)
        controls.closings.is_dry_run = dry
        # A closing that is redone did happen. If it should not have, the account is reopened.
        if needs.closing and not self._redoing:
            controls.closings.system = await control_store.system_accounts(tx, needs.closing)
            controls.closings.under_way = await operations.under_way(tx, needs.closing, limit=1)
        return controls

    def _check_history(self, epoch: int, is_held: bool, witnessed: bool) -> None:
        if is_held and not self._redoing:
            raise restores.held()
        known, self._epoch = self._epoch, epoch
        if known not in (None, epoch):
            # Accounts that were lost have been opened again, under other ids.
            self._accounts, witness, self.witness = {}, self.witness, None
            if known is not None and epoch < known:
                raise WentBack(witness or f"epoch {known}")
            raise Problem("unavailable", "the books are in a new epoch; send this again")
        if not witnessed:
            raise WentBack(self.witness)

    async def _facts(self, tx: Connection, codes: set[str]) -> list[AccountFacts]:
        if len(self._accounts) > _CACHED_ACCOUNTS:
            self._accounts = {}  # not cleared: another transaction may be reading the old one
        cached = self._accounts
        if missing := codes.difference(cached):
            rows = await tx.fetch(
                """
                SELECT code, id, debit_normal, currency,
                       (SELECT decimals FROM asset WHERE code = account.currency)
                FROM account WHERE code = ANY($1)
                """,
                list(missing),
            )
            cached.update((row["code"], AccountFacts(*row)) for row in rows)
        return [account for account in map(cached.get, codes) if account]


async def _begin(
    tx: Connection,
    accounts: Collection[AccountFacts],
    ids: list[str],
    witness: str | None,
    dry: bool,
) -> tuple[dict[str, Position], Row]:
    """Lock the positions, and only then read the clock, the books and the ids, and take numbers.

    So each account's times and numbers rise with its versions.
    """
    # Every writer locks in id order, so opposite transfers queue instead of deadlocking.
    ordered = sorted(accounts, key=attrgetter("id"))
    (row,) = await tx.fetch(
        f"""
        SELECT positions, books.* FROM (
            SELECT count(*), '[' || coalesce(string_agg(concat(
                '[', balance, ',', held, ',', coalesce(floor::text, 'null'), ',', version, ',"',
                status, '"]'
            ), ','), '') || ']' AS positions
            FROM (
                SELECT * FROM position WHERE account = ANY($1::text::integer[])
                    {"" if dry else _AFTER_THE_DAY_LOCK}
                ORDER BY account {"" if dry else "FOR NO KEY UPDATE"}
            ) in_order
        -- Naming `locked` makes the call wait for it.
        ) locked, begin_deciding(
            $2::text::uuid[], $3 + 0 * locked.count::integer, $4, $1::text
        ) books
        """,
        *(literal([account.id for account in ordered]), literal(ids)),
        *(0 if dry else len(ids), witness),
    )
    states = _read_states(row["positions"])
    if len(states) < len(ordered):
        return {}, row
    pairs = zip(ordered, states, strict=True)
    positions = {account.code: Position(account, *state) for account, state in pairs}
    if row["deferred"]:
        deferred = _read_deferred(row["deferred"])
        for position in positions.values():
            position.deferred = deferred.get(position.account.id, 0)
    return positions, row


async def _reversals(tx: Connection, ids: Collection[str], record: Recorder) -> dict[str, str]:
    """By journal, its reversal. The recorder is told which of the journals have future credits."""
    rows = await tx.fetch(
        """
        SELECT j.id::text, (SELECT id::text FROM journal WHERE reverses = j.id),
               available_from(j.id) > $2 AS is_future, available_from(j.reverses) > $2 AS took_back
        FROM journal j WHERE number = ANY(array(SELECT number FROM outcome WHERE id = ANY($1)))
        """,
        list(ids),
        record.day,
    )
    record.future.update(row[0] for row in rows if row["is_future"])
    record.took_back.update(row[0] for row in rows if row["took_back"])
    return {row[0]: row[1] for row in rows if row[1]}

"""Finds what earlier runs left in the ledger. The ledger is the only record of them."""

from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from counterfoil.cli.importing import identity
from counterfoil.cli.importing.ledger import Ledger, net_debit
from counterfoil.cli.importing.model import Journal, Progress, Report
from counterfoil.cli.importing.plan import POSTED, Plan
from counterfoil.common.tabular.cells import Unreadable

# A page of journals costs about as much as this many look-ups by id.
_LOOKUPS_A_PAGE = 25
_LEAST_PAGES = 20
_IDS_A_QUESTION = 10_000
_SAMPLE = 20
_STRAYS_KEPT = 10_000


@dataclass
class Earlier:
    ledger: Ledger
    plan: Plan
    report: Report
    show: Progress
    # Journals that came in one batch with some of the files' own, but are in the files no more.
    strays: dict[str, str] = field(default_factory=dict)
    # Empty opening balances that an earlier run may have posted with an amount.
    _empty: dict[bytes, tuple[str, int]] = field(default_factory=dict)

    async def find(self) -> None:
        plan = self.plan
        for key, (table, row, code) in plan.empty_openings.items():
            before = plan.chart.by_code[code].before
            if before and before.version and key not in plan.marks:
                self._empty[key] = table, row
        if not plan.marks and not self._empty:
            return
        is_used = any(account.before and account.before.version for account in plan.chart.accounts)
        # If nothing has touched these accounts, none of the journals can be in the ledger.
        if is_used and await self._has_run_before() and not await self._scan():
            for _, chunk in plan.pending():
                for journal in chunk:
                    if not await self._is_original(journal[1]):
                        await self._look_up(journal)
            for key in list(self._empty):
                await self._look_up_empty(key)
        await self._pass_refusals()

    async def _has_run_before(self) -> bool:
        ids = chain(self.plan.first_ids(), map(identity.id_of, self._empty))
        while some := list(islice(ids, _IDS_A_QUESTION)):
            if (await self.ledger.post("/v1/outcomes/used", {"ids": some}))["used"]:
                return True
        return False

    async def _scan(self) -> bool:
        """Reads the ledger's journals. Gives up if asking for each id would be quicker."""
        pages = _LEAST_PAGES + (len(self.plan.marks) + len(self._empty)) // _LOOKUPS_A_PAGE
        last_batch = None
        async for journals, more in self.ledger.pages("/v1/journals", order="oldest"):
            for journal in journals:
                if key := self.plan.key_of(journal["id"]):
                    self._found(key, journal)
                    last_batch = journal["recorded_at"]
                elif (key := identity.key_in(journal["id"])) and key in self._empty:
                    self.report.complain(*self._empty.pop(key), _changed(journal))
                elif journal["reverses"]:
                    self.strays.pop(journal["reverses"], None)
                elif (
                    journal["recorded_at"] == last_batch
                    and identity.key_in(journal["id"])
                    and len(self.strays) < _STRAYS_KEPT
                ):
                    self.strays[journal["id"]] = _summary(journal)
            self.show("Finding earlier imports", self.report.already_posted, len(self.plan.marks))
            pages -= 1
            if more and not pages:
                return False
        return True

    async def _pass_refusals(self) -> None:
        # A run stops at the first batch with a refusal, so refused ids come before unused ones.
        unused = 0
        journals = (journal for _, chunk in self.plan.pending() for journal in chunk)
        while unused < _SAMPLE and (sample := list(islice(journals, _SAMPLE))):
            for journal in sample:
                unused = 0 if await self._look_up(journal) else unused + 1

    async def _is_original(self, key: bytes) -> bool:
        """Whether the ledger has the journal under the UUIDv8 that its row gives."""
        id = self.plan.derived_ids.get(key)
        if id and (journal := await self.ledger.find(f"/v1/journals/{id}")):
            self._found(key, journal)
            return True
        return False

    async def _look_up_empty(self, key: bytes) -> None:
        for attempt in range(identity.MAX_ATTEMPTS):
            outcome = await self.ledger.find(f"/v1/outcomes/{identity.id_of(key, attempt)}")
            if outcome is None:
                return
            if outcome["journal"]:
                self.report.complain(*self._empty.pop(key), _changed(outcome["journal"]))
                return

    async def _look_up(self, journal: Journal) -> bool:
        """Whether the journal's first id has an outcome."""
        _, key, _, _, fields = journal
        id = (fields or {}).get("id") or identity.id_of(key)
        for attempt in range(identity.MAX_ATTEMPTS):
            if attempt:
                id = self.plan.retries[key] = identity.id_of(key, attempt)
            outcome = await self.ledger.find(f"/v1/outcomes/{id}")
            if outcome is None:
                return attempt > 0
            if outcome["journal"]:
                self._found(key, outcome["journal"])
                self.show("Finding earlier imports", self.report.already_posted, None)
                break
        return True

    def _found(self, key: bytes, journal: dict[str, Any]) -> None:
        plan = self.plan
        if plan.marks[key] == POSTED:
            return
        lines = []
        for entry in journal["entries"]:
            account, units = plan.chart.by_code.get(entry["account"]), net_debit(entry)
            lines.append((account.number if account else -1, units))
            if account:
                account.posted_earlier += units
                if account.before and entry["version"] > account.before.version:
                    account.posted_late += units
        if stated := plan.stated(key):
            table, row, stamp = stated
            forms, (number, units) = [lines], lines[0]
            if len(lines) == 3 and all(line[0] == number for line in lines):
                # An import posts a transfer within one account as three entries.
                forms.append([(number, units), (number, -units)])
            days = journal["effective_date"], None
            if all(identity.stamp(day, form) != stamp for day in days for form in forms):
                self.report.complain(table, row, _changed(journal))
        plan.marks[key] = POSTED
        self.report.already_posted += 1


def _summary(journal: dict[str, Any]) -> str:
    first = journal["entries"][0]
    return (
        f"journal {journal['id']} ({journal['effective_date']}, "
        f"{first['direction']} {first['account']} {first['amount']})"
    )


def _changed(journal: dict[str, Any]) -> Unreadable:
    return Unreadable(
        f"it was imported before with another date, account or amount, as {_summary(journal)}. "
        "Put the row back and add a correcting one, or, if this file is from another system, "
        "name that with --source"
    )

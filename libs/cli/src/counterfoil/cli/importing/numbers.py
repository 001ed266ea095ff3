"""Finds the files' accounts whose numbers the customers service has already given to someone."""

from counterfoil.cli.importing.ledger import Ledger
from counterfoil.cli.importing.model import Account, Report
from counterfoil.cli.importing.plan import Plan
from counterfoil.common.regions import Numbered, numbered

_ALLOCATOR = "customers"


async def check_numbers(ledger: Ledger, plan: Plan, report: Report) -> None:
    """The ledger would refuse a new code with such a number, after the import had begun.

    A file may name that service's very account, to load its balance, so that is only noted.
    """
    new: dict[Numbered, list[Account]] = {}
    for account in plan.chart.accounts:
        if account.before is None:
            if account.wanted and (number := numbered(account.code)):
                new.setdefault(number, []).append(account)
        elif account.listed_at and account.before.owner == _ALLOCATOR:
            report.note(f"{account.code} is a customer's account already, and gets its rows.")
    if not new:
        return
    async for items, _ in ledger.pages("/v1/accounts"):
        for item in items:
            number = numbered(item["code"]) if item["owner"] == _ALLOCATOR else None
            for account in new.get(number, ()) if number else ():
                file, row = account.listed_at or (account.code, None)
                report.complain(
                    file,
                    row,
                    f"{account.code} has the number of {item['code']}, which the customers "
                    "service gave out. Give it another number",
                )

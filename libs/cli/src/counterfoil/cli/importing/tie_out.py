"""What the files add to each account, against what the ledger holds.

The ledger's side is read from the ledger: the journals that were already there, plus how far the
balance has moved since, less what other writers posted meanwhile.
"""

from collections import Counter, defaultdict

from counterfoil.cli.importing.ledger import Ledger, net_debit
from counterfoil.cli.importing.model import Account, Position, Report, Tie, Total
from counterfoil.cli.importing.plan import POSTED, Plan
from counterfoil.common.money import format_amount


async def tie_out(ledger: Ledger, plan: Plan, report: Report) -> None:
    accounts = plan.chart.accounts
    async for account, now in ledger.positions(accounts):
        moved = (now.posted - (account.before.posted if account.before else 0)) * account.sign
        if account.posted_earlier + moved != account.in_files:
            moved -= await _by_others(ledger, plan, account, now)
        account.posted_now = moved
    in_files: dict[str, int] = defaultdict(int)
    in_ledger: dict[str, int] = defaultdict(int)
    for account in accounts:
        held = account.posted_earlier + account.posted_now
        in_files[account.currency] += max(account.in_files, 0)
        in_ledger[account.currency] += max(held, 0)
        if held != account.in_files:
            sides = (units * account.sign for units in (account.in_files, held))
            report.differences.append(
                Tie(account.code, *(format_amount(units, account.decimals) for units in sides))
            )
    for currency, count in sorted(Counter(account.currency for account in accounts).items()):
        decimals = plan.chart.decimals[currency]
        sums = (format_amount(side[currency], decimals) for side in (in_files, in_ledger))
        report.totals.append(Total(currency, count, *sums))


async def _by_others(ledger: Ledger, plan: Plan, account: Account, now: Position) -> int:
    since = account.before.version if account.before else 0
    total = 0
    async for journals, _ in ledger.pages("/v1/journals", account=account.code, order="newest"):
        for journal in journals:
            key = plan.key_of(journal["id"])
            for entry in journal["entries"]:
                if entry["account"] != account.code or entry["version"] > now.version:
                    continue
                if entry["version"] <= since:
                    return total
                if key is None or plan.marks[key] == POSTED:
                    total += net_debit(entry)
    return total

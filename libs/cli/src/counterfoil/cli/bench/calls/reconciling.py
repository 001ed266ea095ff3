"""Banks' statements, proofs and breaks."""

import random
from functools import partial

from counterfoil.cli.bench.calls.crowds import CAPITAL, DAILY, statement
from counterfoil.cli.bench.calls.watch import ITEMS, WHOLE, Call, Watch
from counterfoil.cli.bench.workloads import BATCH, new_id
from counterfoil.client import Client

_SIZED = "an account of a short statement, and one of a long"
_WHY = "Agreed with the bank"


def measure(watch: Watch, bank: Client) -> None:
    sized = sized_accounts(bank)
    _reads(watch, bank, sized)
    _breaks(watch, bank, sized)
    _loading(watch, bank)


def sized_accounts(bank: Client) -> tuple[str, str]:
    """Those of the statements that have been timed."""
    loaded = [each for each in bank.bank_statements.search() if each.account != DAILY]
    loaded.sort(key=lambda statement: statement.lines)
    return loaded[0].account, loaded[-1].account


def open_break(bank: Client, account: str) -> str:
    return next(bank.breaks.search(account=account, status="open", page_size=1)).id


def open_items(bank: Client) -> list[int]:
    amounts = _both_sides(bank)
    bank.reconciliations.run()
    return [
        i.number for i in bank.reconciliations.items(DAILY, status="open") if i.amount in amounts
    ]


def suggestion(bank: Client) -> int:
    """The number of a new match by amount and date."""
    amount = f"{random.randrange(10**6, 10**7)}.50"
    day = bank.journals.transfer(DAILY, CAPITAL, amount).effective_date
    bank.bank_statements.load(statement(day, amount), account=DAILY)
    bank.reconciliations.run()
    return next(bank.reconciliations.matches(DAILY, status="suggested", newest_first=True)).match


def _both_sides(bank: Client) -> set[str]:
    """An entry of ours, and two lines of the bank's that no rule can tell add up to it."""
    parts = [random.randrange(10**6, 10**7) for _ in range(2)]
    day = bank.journals.transfer(DAILY, CAPITAL, str(sum(parts))).effective_date
    bank.bank_statements.load(statement(day, *map("{}.00".format, parts)), account=DAILY)
    return {f"{amount}.00" for amount in (*parts, sum(parts))}


def _reads(watch: Watch, bank: Client, sized: tuple[str, str]) -> None:
    statements, proofs = bank.bank_statements, bank.reconciliations
    loaded = [next(statements.search(account=account)).id for account in sized]
    watch.compare(
        _SIZED,
        lambda long: partial(statements.get, loaded[long]),
        lambda long: partial(proofs.get, sized[long]),
        lambda long: partial(proofs.set, sized[long], match_days=5),
        lambda long: partial(proofs.items, sized[long]),
        lambda long: partial(proofs.items, sized[long], side="ledger", status="open"),
        lambda long: partial(proofs.items, sized[long], side="statement", status="matched"),
        lambda long: partial(proofs.matches, sized[long]),
    )
    watch.time(
        "an account of many days' statements",
        lambda: partial(proofs.get, DAILY),
        lambda: partial(statements.search, account=DAILY),
        lambda: partial(statements.search, adds_up=False),
        lambda: partial(proofs.match, DAILY, open_items(bank), reason=_WHY),
        lambda: partial(proofs.confirm, DAILY, [suggestion(bank)]),
        lambda: partial(proofs.undo, DAILY, suggestion(bank), reason=_WHY),
    )

    def run() -> Call:
        _both_sides(bank)
        return partial(proofs.run)

    watch.time(WHOLE, lambda: partial(proofs.all), run)


def _breaks(watch: Watch, bank: Client, sized: tuple[str, str]) -> None:
    breaks = bank.breaks
    watch.compare(
        _SIZED,
        lambda long: partial(breaks.search, account=sized[long], status="open"),
        lambda long: partial(breaks.search, account=sized[long], owner="nobody"),
        lambda long: partial(breaks.get, open_break(bank, sized[long])),
        lambda long: partial(breaks.counterparts, open_break(bank, sized[long])),
        lambda long: partial(breaks.assign, open_break(bank, sized[long]), new_id()),
        lambda long: partial(breaks.resolve, open_break(bank, sized[long]), reason=_WHY),
    )


def _loading(watch: Watch, bank: Client) -> None:
    statements, today = bank.bank_statements, bank.days.get().date

    def load(long: bool) -> Call:
        amounts = (f"{random.randrange(1, 9999)}.25" for _ in range(BATCH if long else 1))
        return partial(statements.load, statement(today, *amounts), account=DAILY)

    def withdraw(long: bool) -> Call:
        return partial(statements.withdraw, load(long)().statements[0].id, reason="A draft")

    watch.compare(ITEMS, withdraw, load)

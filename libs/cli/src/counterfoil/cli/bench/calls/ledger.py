"""Accounts, journals, holds and their history."""

import random
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from counterfoil.cli.bench.calls.crowds import PRODUCTS, correction
from counterfoil.cli.bench.calls.watch import ITEMS, ONE_READ, ONE_WRITE, SEARCH, Call, Watch
from counterfoil.cli.bench.history import LARGE, SMALL, some_day
from counterfoil.cli.bench.workloads import ACCOUNTS, BATCH, FLOAT, even, new_id
from counterfoil.client import Client, NewAccount, NewJournal, NewTransfer, credit

SIZED = (SMALL, LARGE)
PREFIXES = (ACCOUNTS[0].rpartition(".")[0][:-1], "liability.")
_BY_ENTRIES = "an account of a thousand entries, and the largest"


def measure(watch: Watch, bank: Client) -> None:
    _history(watch, bank)
    _searches(watch, bank)
    _writes(watch, bank)
    _controls(watch, bank)


def new_code() -> str:
    return f"liability.spare.{new_id()}.EUR"


def one_day() -> dict[str, Any]:
    return dict.fromkeys(("from_date", "to_date"), some_day())


def _history(watch: Watch, bank: Client) -> None:
    accounts, statements = bank.accounts, bank.statements
    began = next(bank.journals.search(account=LARGE, order="oldest")).recorded_at
    ended = next(bank.journals.search(account=LARGE)).recorded_at

    def moment() -> datetime:
        return began + (ended - began) * random.random()

    watch.compare(
        _BY_ENTRIES,
        lambda large: partial(accounts.get, SIZED[large]),
        lambda large: partial(accounts.get, SIZED[large], on=some_day()),
        lambda large: partial(accounts.get, SIZED[large], known_at=moment()),
        lambda large: partial(accounts.get, SIZED[large], on=some_day(), known_at=moment()),
        lambda large: partial(accounts.entries, SIZED[large]),
        lambda large: partial(statements.page, SIZED[large], from_date=some_day()),
        lambda large: partial(statements.page, SIZED[large], order="newest"),
        lambda large: partial(statements.page, SIZED[large], known_at=moment()),
        lambda large: partial(statements.get, SIZED[large], **one_day()),
        lambda large: partial(statements.pages, SIZED[large], **one_day()),
        lambda large: partial(statements.download, SIZED[large], "csv", **one_day()),
        lambda large: partial(statements.download, SIZED[large], "camt053", **one_day()),
        lambda large: partial(bank.holds.on, SIZED[large]),
        lambda large: partial(bank.journals.search, account=SIZED[large]),
        lambda large: partial(bank.readmodel.balance, SIZED[large]),
    )


def _searches(watch: Watch, bank: Client) -> None:
    journals, accounts = bank.journals.search, bank.accounts.search
    batches = ({"batch": "none"}, {"batch": "opening"})
    watch.compare(
        SEARCH,
        lambda many: partial(journals, prefix=PREFIXES[many]),
        lambda many: partial(journals, **({"from_date": some_day()} if many else one_day())),
        lambda many: partial(journals, min_amount="123.45", max_amount=("123.45", "999")[many]),
        lambda many: partial(journals, kind=("reversal", "transfer")[many]),
        lambda many: partial(journals, currency=("JPY", "EUR")[many]),
        lambda many: partial(journals, metadata=batches[many]),
        lambda many: partial(accounts, prefix=PREFIXES[many]),
        lambda many: partial(accounts, currency=("JPY", "EUR")[many]),
        lambda many: partial(accounts, status="open" if many else "closed"),
        lambda many: partial(accounts, min_balance=("900000000", "1")[many]),
        lambda many: partial(bank.accounts.totals, prefix=PREFIXES[many]),
    )
    watch.time(
        ONE_READ,
        lambda: partial(journals, operation_id=new_id()),
        lambda: partial(accounts, metadata=batches[0]),
        lambda: partial(bank.holds.get, bank.holds.place(LARGE, "1").id),
        lambda: partial(bank.assets.all),
        lambda: partial(bank.seals.head),
    )


def _writes(watch: Watch, bank: Client) -> None:
    journals = bank.journals

    def transfers(many: bool) -> list[NewTransfer]:
        return [NewTransfer(*even(), "1") for _ in range(BATCH if many else 1)]

    def journal(long: bool) -> str:
        return journals.post(correction(BATCH if long else 2)).id

    def capture(long: bool) -> Call:
        payer, *payees = random.sample(ACCOUNTS, BATCH if long else 2)
        hold = bank.holds.place(payer, "1000").id
        return partial(bank.holds.capture, hold, entries=[credit(code, "1") for code in payees])

    def seal(many: bool) -> Call:
        journals.transfer_many(transfers(many))
        return partial(bank.seals.seal)

    def close(many: bool) -> Call:
        code = bank.accounts.open(new_code()).code
        there_and_back = [(FLOAT, code), (code, FLOAT)] * (BATCH // 2 if many else 1)
        journals.transfer_many(NewTransfer(*ends, "1") for ends in there_and_back)
        return partial(bank.accounts.close, code)

    def each(many: bool, make: Callable[[], Any]) -> list[Any]:
        return [make() for _ in range(BATCH if many else 1)]

    watch.compare(
        ITEMS,
        lambda many: partial(journals.transfer_many, transfers(many)),
        lambda many: partial(journals.transfer_many, transfers(many), dry_run=True),
        lambda many: partial(journals.post_many, each(many, lambda: NewJournal(correction(2)))),
        lambda many: partial(journals.post_atomically, transfers(many)),
        lambda long: partial(journals.post, correction(BATCH if long else 2)),
        lambda long: partial(journals.get, journal(long)),
        lambda long: partial(journals.reverse, journal(long)),
        lambda many: partial(bank.outcomes.get, journals.post_atomically(transfers(many)).id),
        lambda many: partial(bank.outcomes.used, each(many, new_id)),
        lambda many: partial(bank.accounts.open_many, each(many, lambda: NewAccount(new_code()))),
        capture,
        seal,
        close,
    )


def _controls(watch: Watch, bank: Client) -> None:
    accounts, holds, other = bank.accounts, bank.holds, ACCOUNTS[0]

    def held(large: bool) -> str:
        return holds.place(SIZED[large], "1").id

    def thawed(large: bool) -> str:
        for each in list(accounts.freezes(SIZED[large])):
            accounts.unfreeze(SIZED[large], freeze=each.id)
        return SIZED[large]

    def unfreeze(large: bool) -> Call:
        return partial(accounts.unfreeze, accounts.freeze(thawed(large)).account)

    def transfer(large: bool, **dated: Any) -> Call:
        return partial(bank.journals.transfer, SIZED[large], other, "1", **dated)

    watch.compare(
        _BY_ENTRIES,
        transfer,
        lambda large: transfer(large, effective_date=some_day()),
        lambda large: partial(holds.place, SIZED[large], "1"),
        lambda large: partial(holds.capture, held(large), debit=other),
        lambda large: partial(holds.release, held(large)),
        lambda large: partial(accounts.set_floor, SIZED[large], "-1"),
        lambda large: partial(accounts.freeze, thawed(large)),
        lambda large: partial(accounts.freezes, SIZED[large]),
        lambda large: partial(accounts.payments_under_way, SIZED[large]),
        unfreeze,
    )
    watch.time(
        ONE_WRITE,
        lambda: partial(accounts.open, new_code()),
        lambda: partial(accounts.close_together, [accounts.open(new_code()).code]),
        lambda: partial(accounts.start_interest, accounts.open(new_code()).code, PRODUCTS[1]),
        lambda: partial(bank.assets.register, f"N{random.getrandbits(32):X}", 2),
        lambda: partial(bank.outcomes.void, new_id()),
    )

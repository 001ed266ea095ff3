"""Reports, products, the day, closed periods and manual journals."""

from datetime import date, timedelta
from functools import partial

from counterfoil.cli.bench.calls.crowds import LONG_AGO, PRODUCTS, correction
from counterfoil.cli.bench.calls.watch import ITEMS, ONE_READ, ONE_WRITE, SEARCH, WHOLE, Call, Watch
from counterfoil.cli.bench.days import saver
from counterfoil.cli.bench.history import some_day
from counterfoil.cli.bench.workloads import BATCH, new_id
from counterfoil.client import Client


def measure(watch: Watch, bank: Client, approver: Client) -> None:
    _reports(watch, bank)
    _products(watch, bank)
    _closing(watch, bank, approver)


def _reports(watch: Watch, bank: Client) -> None:
    reports, today = bank.reports, bank.days.get().date

    def day(now: bool) -> date:
        return today if now else some_day()

    def since(long: bool) -> date:
        return today - timedelta(365 if long else 1)

    watch.compare(
        "a past day, and today",
        lambda now: partial(reports.trial_balance, on=day(now)),
        lambda now: partial(reports.balance_sheet, on=day(now)),
        lambda now: partial(reports.float_cover, on=day(now)),
        lambda now: partial(reports.fx_exposure, on=day(now)),
        lambda now: partial(reports.reserve, on=day(now)),
        lambda now: partial(reports.download, "trial-balance", on=day(now)),
    )
    watch.compare(
        "a day, and a year",
        lambda long: partial(reports.profit_and_loss, from_date=since(long)),
        lambda long: partial(reports.interest_margin, from_date=since(long)),
    )


def _products(watch: Watch, bank: Client) -> None:
    products, tomorrow = bank.products, bank.days.get().date + timedelta(1)
    watch.compare(
        "a product of one rate, and one of many",
        lambda many: partial(products.get, PRODUCTS[many]),
        lambda many: partial(products.set_rate, PRODUCTS[many], "0.02", starts=tomorrow),
    )
    watch.time(
        ONE_READ,
        lambda: partial(products.all),
        lambda: partial(bank.accounts.interest, saver(0)),
        lambda: partial(bank.days.get),
    )
    watch.time(
        ONE_WRITE,
        lambda: partial(products.create, f"p{new_id()[:8]}", "deposit", "0.01", cycle="daily"),
    )
    watch.once(WHOLE, partial(bank.days.advance, tomorrow))


def _closing(watch: Watch, bank: Client, approver: Client) -> None:
    periods, proposals = bank.periods, bank.proposals

    def propose(long: bool, by: Client = bank) -> Call:
        return partial(by.proposals.propose, correction(BATCH if long else 2), reason="An error")

    def last_closed() -> date:
        return next(periods.all()).closed_through or LONG_AGO

    watch.compare(
        ITEMS,
        propose,
        lambda long: partial(proposals.get, propose(long)().id),
        lambda long: partial(proposals.approve, propose(long, approver)().id),
        lambda long: partial(proposals.reject, propose(long, approver)().id),
        lambda long: partial(proposals.withdraw, propose(long)().id),
    )
    watch.compare(
        SEARCH,
        lambda many: partial(proposals.search, status="pending" if many else "rejected"),
        lambda many: partial(proposals.search, proposed_by="bench" if many else "nobody"),
        lambda many: partial(proposals.search, not_proposed_by="nobody" if many else "bench"),
    )
    watch.time(
        ONE_READ,
        lambda: partial(proposals.search, newest_first=True),
        lambda: partial(periods.all),
    )
    watch.time(
        ONE_WRITE,
        lambda: partial(periods.close, last_closed() + timedelta(1)),
        lambda: partial(periods.reopen, last_closed(), reason="A late invoice"),
    )

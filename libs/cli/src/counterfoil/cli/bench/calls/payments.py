"""Payments, quotes, files and webhooks.

A write is timed until its outcome is known, and a replay until its work is queued.
"""

from functools import partial
from itertools import islice
from operator import attrgetter

from counterfoil.cli.bench.calls import crowds
from counterfoil.cli.bench.calls.crowds import ABROAD, CARD, ENDPOINTS, PAYEES, PENNILESS, REFUNDED
from counterfoil.cli.bench.calls.watch import (
    ITEMS,
    ONE_READ,
    ONE_WRITE,
    PAGE,
    SEARCH,
    Call,
    Watch,
)
from counterfoil.cli.bench.workloads import ACCOUNTS, BATCH, even, new_id
from counterfoil.client import Client, NewPayment, Outsider, QuotedPayment


def measure(watch: Watch, bank: Client, receiver: str) -> None:
    _reads(watch, bank)
    _quotes(watch, bank)
    _paying(watch, bank)
    _attention(watch, bank)
    _files(watch, bank)
    _webhooks(watch, bank, receiver)


def payee(rail: str) -> Outsider:
    return Outsider(rail, PAYEES[rail], "Payee", customer_name="Payer")


def sized_files(bank: Client) -> tuple[str, str]:
    files = sorted(bank.files.search(page_size=BATCH), key=attrgetter("lines"))
    return files[0].id, files[-1].id


def parked(bank: Client) -> str:
    """One that needs attention, once any that were replayed do so again."""
    crowds.until(lambda: not any(bank.payments.search(status="pending", kind="incoming")))
    return next(bank.payments.search(status="needs_attention", page_size=1)).id


def scheduled(bank: Client) -> str:
    return bank.payments.pay(*even(), "1", execute_at=crowds.later()).id


def _reads(watch: Watch, bank: Client) -> None:
    pay, search = bank.payments, bank.payments.search
    payout = pay.pay(ACCOUNTS[0], payee("bank"), "1")
    ids = [payment.id for payment in islice(search(), PAGE)]
    watch.compare(
        SEARCH,
        lambda many: partial(search, status="completed" if many else "returned"),
        lambda many: partial(search, code="insufficient_funds" if many else "account_frozen"),
        lambda many: partial(search, kind="refund" if many else "payout"),
        lambda many: partial(search, rail="acquirer" if many else "bank"),
        lambda many: partial(search, parent=REFUNDED[many]),
        lambda many: partial(search, failed_for=PENNILESS if many else ACCOUNTS[1]),
        lambda many: partial(search, ids=ids if many else ids[:1]),
    )
    watch.time(
        ONE_READ,
        lambda: partial(search),
        lambda: partial(search, status="pending"),
        lambda: partial(search, reference=payout.reference),
        lambda: partial(search, known_as=new_id()),
        lambda: partial(pay.parties, payout.id),
        lambda: partial(pay.trail, payout.id),
    )
    watch.compare(
        "a payment of one refund, and one of many",
        lambda many: partial(pay.get, REFUNDED[many]),
        lambda many: partial(pay.refund, REFUNDED[many], "0.01"),
    )


def _quotes(watch: Watch, bank: Client) -> None:
    quotes, pay = bank.quotes, bank.payments

    def quote(converted: bool, wait: int = 10) -> Call:
        source, other = even()
        return partial(quotes.create, source, ABROAD if converted else other, "33.33", wait=wait)

    def quoted(many: bool) -> Call:
        ids = [quote(True, wait=0)().id for _ in range(PAGE - 1 if many else 0)]
        crowds.until(lambda: all(quotes.get(id).status == "open" for id in ids))
        return partial(pay.pay_many, [QuotedPayment(id) for id in (*ids, quote(True)().id)])

    watch.compare(
        "one currency, and two",
        quote,
        lambda converted: partial(quotes.get, quote(converted)().id),
        lambda converted: partial(quotes.release, quote(converted)().id),
        lambda converted: partial(pay.execute, quote(converted)().id),
        lambda converted: partial(pay.refund, pay.execute(quote(converted)().id).id),
    )
    watch.compare("one quoted payment, and a hundred", quoted)
    bank.corridors.set("EUR", "EUR", rail="bank")
    abroad = quotes.create(ACCOUNTS[0], payee("bank"), "5").id
    watch.time(
        ONE_READ,
        lambda: partial(quotes.parties, abroad),
        lambda: partial(bank.corridors.all),
        lambda: partial(bank.rates.all),
    )
    watch.time(
        ONE_WRITE,
        lambda: partial(bank.corridors.set, "EUR", "JPY"),
        lambda: partial(bank.rates.set, "EUR", "JPY", "160", valid_until=crowds.later()),
    )


def _paying(watch: Watch, bank: Client) -> None:
    pay = bank.payments

    def payouts(rail: str, many: bool) -> Call:
        made = [NewPayment(even()[0], payee(rail), "1") for _ in range(PAGE if many else 1)]
        return partial(pay.pay_many, made)

    def within(many: bool) -> Call:
        return partial(
            pay.pay_many, [NewPayment(*even(), "1") for _ in range(BATCH if many else 1)]
        )

    watch.compare(ITEMS, within)
    for rail in PAYEES:
        watch.compare(f"one payout by the sandbox's {rail}, and a hundred", partial(payouts, rail))
    watch.time(
        "a charge through the sandbox's acquirer", lambda: partial(pay.pay, CARD, even()[0], "1")
    )
    watch.time(
        ONE_WRITE,
        lambda: partial(pay.pay, *even(), "1"),
        lambda: partial(pay.cancel, scheduled(bank)),
    )


def _attention(watch: Watch, bank: Client) -> None:
    pay, why = bank.payments, "The payer said whose it is"

    def replay(every: bool) -> Call:
        one = parked(bank)
        return partial(pay.replay, None if every else [one])

    watch.compare("one payment that needs attention, and all", replay)
    watch.time(
        ONE_WRITE,
        lambda: partial(pay.resolve, parked(bank), "move", account=ACCOUNTS[0], reason=why),
    )


def _files(watch: Watch, bank: Client) -> None:
    files, sized = bank.files, sized_files(bank)
    watch.compare(
        "a file of one line, and the longest",
        lambda long: partial(files.get, sized[long]),
        lambda long: partial(files.lines, sized[long]),
        lambda long: partial(files.lines, sized[long], status="failed"),
        lambda long: partial(files.report, sized[long]),
    )
    watch.compare(
        SEARCH,
        lambda many: partial(files.search, status="done" if many else "refused"),
        lambda many: partial(files.search, sender="bench" if many else "nobody"),
    )
    watch.compare(
        ITEMS,
        lambda long: partial(files.send, crowds.payroll(BATCH if long else 1)),
    )


def _webhooks(watch: Watch, bank: Client, receiver: str) -> None:
    hooks = bank.webhooks

    def newest(busy: bool) -> str:
        return next(hooks.deliveries(ENDPOINTS[busy], page_size=1)).id

    def enable(busy: bool) -> Call:
        return partial(hooks.enable, hooks.disable(ENDPOINTS[busy]).id)

    def create() -> Call:
        hooks.disable(made[-1])
        made.append(new_id())
        return partial(hooks.create, receiver, id=made[-1])

    made = [ENDPOINTS[0]]
    watch.compare(
        "an endpoint of one delivery, and one of many",
        lambda busy: partial(hooks.get, ENDPOINTS[busy]),
        lambda busy: partial(hooks.deliveries, ENDPOINTS[busy]),
        lambda busy: partial(hooks.deliveries, ENDPOINTS[busy], status="failed"),
        lambda busy: partial(hooks.deliveries, ENDPOINTS[busy], subject=new_id()),
        lambda busy: partial(hooks.delivery, ENDPOINTS[busy], newest(busy)),
        lambda busy: partial(hooks.rotate, ENDPOINTS[busy]),
        enable,
        lambda busy: partial(hooks.disable, enable(busy)().id),
    )
    watch.time(ONE_READ, lambda: partial(hooks.all))
    watch.time(ONE_WRITE, create)
    hooks.disable(made[-1])
    replay = partial(hooks.replay, ENDPOINTS[1], status="delivered")
    watch.once("every delivery of the busy endpoint", replay)

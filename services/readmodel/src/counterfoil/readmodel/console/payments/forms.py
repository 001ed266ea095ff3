"""Paying, refunding and cancelling.

Every payment is shown for confirmation. However many forms that takes, the payment's id follows
from the first one's, so no path through them can pay twice.
"""

import re
from functools import partial
from urllib.parse import urlencode

from starlette.responses import RedirectResponse, Response

from counterfoil.client import AsyncClient, Outsider, errors, id_for
from counterfoil.common.auth import OPERATE
from counterfoil.common.chart import CUSTOMER_PREFIX, LOAN_PREFIX, currency_of
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.messages.payments import Payment, Price
from counterfoil.common.money import format_amount, parse_amount, parse_written
from counterfoil.readmodel.console import typed
from counterfoil.readmodel.console.accounts.holders import code_for, holders_of
from counterfoil.readmodel.console.payments import prices, story
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.visit import Done, Fields, Question, View, Visit, attempt

# After this many seconds the payment's own page takes over the waiting.
_WAIT = 2
_AMOUNT = re.compile(r"[0-9]{1,78}(\.[0-9]{1,36})?")
_STATES = {"completed": "was paid", "needs_attention": "was accepted, and needs attention"}


def add_pages(site: Site) -> None:
    directory = Directory(site.settings)
    site.page("/payments/new")(_new)
    site.action("/payments/inside")(_review)
    site.page("/payments/confirm")(_confirmation)
    site.action("/payments/confirm")(_confirm)
    site.action("/payments/outside")(partial(_review_payout, directory))
    site.action("/payments/outside/confirm")(partial(_pay_out, directory))
    site.page("/payments/quotes/{id}")(_quote)
    site.action("/payments/quotes/{id}/pay")(_pay_quote)
    site.action("/payments/quotes/{id}/release")(_release)
    site.action("/payments/{id}/refund")(_refund)
    site.action("/payments/{id}/cancel")(_cancel)


async def _new(visit: Visit) -> View:
    source = typed.account_code(visit.fields.get("source") or "") or ""
    return View(
        "payments/new.html", {"holder": (await holders_of(visit.bank, [source])).get(source)}
    )


async def _review(visit: Visit) -> Done:
    bank, fields = visit.bank, visit.fields
    source, destination = await code_for(bank, fields["from"]), await code_for(bank, fields["to"])
    if source == destination:
        raise errors.InvalidRequest("choose two different accounts")
    if not destination.startswith((CUSTOMER_PREFIX, LOAN_PREFIX)):
        raise errors.InvalidRequest(f"{destination} is not a customer's account or a loan")
    amount = await _amount(visit, source)
    await bank.accounts.get(destination)
    to_customer = destination.startswith(CUSTOMER_PREFIX)
    if not to_customer and currency_of(destination) != currency_of(source):
        raise errors.InvalidRequest(f"repay this loan from a {currency_of(destination)} account")
    if currency_of(destination) != currency_of(source):
        return await _ask_quote(bank, fields["id"], source, destination, amount, None)
    # A closed corridor is reported on the form, while it can still be changed.
    await _price_within(bank, source, destination, amount)
    order = {"source": source, "destination": destination, "amount": amount, "form": fields["id"]}
    return Done("Nothing is paid until you confirm.", f"/payments/confirm?{urlencode(order)}")


async def _confirmation(visit: Visit) -> View | Response:
    fields = visit.fields
    made = await attempt(visit.bank.payments.get(_payment_id(fields["form"])))
    if isinstance(made, Payment):
        return RedirectResponse(f"/payments/{made.id}", 303)
    source = await visit.bank.accounts.get(fields["source"])
    destination = await visit.bank.accounts.get(fields["destination"])
    amount = _with_decimals(fields["amount"], source.currency, source.posted)
    price = await _price_within(visit.bank, source.code, destination.code, amount)
    order = {
        "source": source.code,
        "destination": destination.code,
        "amount": amount,
        "currency": source.currency,
        "price": price,
        "total": prices.total(amount, price),
    }
    holders = await holders_of(visit.bank, [source.code, destination.code])
    return View("payments/confirm.html", {"order": order, "holders": holders})


async def _price_within(
    bank: AsyncClient, source: str, destination: str, amount: str
) -> Price | None:
    if destination.startswith(LOAN_PREFIX):
        return None
    return await prices.preview(bank, source, amount, None)


async def _confirm(visit: Visit) -> Done:
    fields = visit.fields
    if await _is_unpaid(visit):
        ends = fields["source"], fields["destination"]
        _check_total(fields, await _price_within(visit.bank, *ends, _confirmed_amount(fields)))
    payment = await visit.bank.payments.pay(
        *(fields["source"], fields["destination"], fields["amount"]),
        id=_payment_id(fields["form"]),
        wait=_WAIT,
    )
    return _made(payment)


async def _review_payout(directory: Directory, visit: Visit) -> Done | Question:
    bank, fields = visit.bank, visit.fields
    form, earlier = await _unspent(bank, fields["id"])
    if earlier:
        return Done(f"This form has already made {earlier.reference}.", f"/payments/{earlier.id}")
    source = await code_for(bank, fields["from"])
    amount = await _amount(visit, source)
    currency = typed.currency_in(fields) or currency_of(source)
    # Not `holders_of`: in an outage, the review would show a typed name as the payer's.
    holders = {holder.account: holder for holder in await bank.customers.holders([source])}
    payer = holders[source].customer.name[:140] if source in holders else fields.get("payer_name")
    payee = _payee(fields, payer)
    if currency != currency_of(source):
        return await _ask_quote(bank, form, source, payee, amount, currency)
    rail = _rail_taken(directory, source, payee)
    price = await prices.preview(bank, source, amount, rail)
    order = {"form": form, "source": source, "amount": amount, "total": prices.total(amount, price)}
    shown = {"order": order, "price": price, "payee": payee, "rail": rail, "holders": holders}
    return Question("payments/payout.html", shown)


def _rail_taken(directory: Directory, source: str, payee: Outsider) -> str | None:
    """None if the payee's account is ours, so that the payment stays within the bank."""
    return None if directory.payee(payee.account, payee.bank, currency_of(source)) else payee.rail


async def _unspent(bank: AsyncClient, form: str) -> tuple[str, Payment | None]:
    """A form outlives its dialog. After a failed payment, the next try's id follows from it."""
    while True:
        try:
            payment = await bank.payments.get(_payment_id(form))
        except errors.NotFound:
            return form, None
        if payment.status != "failed":
            return form, payment
        form = id_for(f"console/after/{payment.id}")


async def _pay_out(directory: Directory, visit: Visit) -> Done:
    bank, fields = visit.bank, visit.fields
    source, payee = fields["source"], _payee(fields, fields.get("customer_name"))
    if await _is_unpaid(visit):
        rail = _rail_taken(directory, source, payee)
        _check_total(fields, await prices.preview(bank, source, _confirmed_amount(fields), rail))
    id = _payment_id(fields["form"])
    return _made(await bank.payments.pay(source, payee, fields["amount"], id=id, wait=_WAIT))


async def _is_unpaid(visit: Visit) -> bool:
    """A form that has made its payment is sent again as it is, whatever fees have done since."""
    try:
        await visit.bank.payments.get(_payment_id(visit.fields["form"]))
    except errors.NotFound:
        return True
    return False


def _confirmed_amount(fields: Fields) -> str:
    if not _AMOUNT.fullmatch(fields["amount"]):
        raise errors.InvalidRequest("that is not an amount")
    return fields["amount"]


def _check_total(fields: Fields, price: Price | None) -> None:
    if prices.total(fields["amount"], price) != (fields.get("total") or fields["amount"]):
        raise errors.Refused("the fee has changed, and nothing was paid; review the payment again")


def _payee(fields: Fields, customer_name: str | None) -> Outsider:
    return Outsider(
        *(fields["rail"], fields["account"], fields.get("name")),
        bank=(fields.get("bank") or "").upper() or None,
        remittance=fields.get("remittance"),
        customer_name=customer_name,
    )


async def _amount(visit: Visit, source: str) -> str:
    if not source.startswith(CUSTOMER_PREFIX):
        raise errors.InvalidRequest(f"{source} is not a customer's account")
    account = await visit.bank.accounts.get(source)
    amount = typed.amount(visit.fields["amount"], account.currency)
    return _with_decimals(amount, account.currency, account.posted)


def _with_decimals(amount: str, currency: str, like: str) -> str:
    decimals = parse_written(like)[1]
    try:
        return format_amount(parse_amount(amount, currency, decimals), decimals)
    except Problem as problem:
        raise errors.InvalidRequest(problem.detail) from None
    except ValueError:
        raise errors.InvalidRequest("that is not an amount") from None


async def _ask_quote(
    bank: AsyncClient, id: str, source: str, to: str | Outsider, amount: str, currency: str | None
) -> Done:
    quote = await bank.quotes.create(source, to, amount, currency=currency, id=id)
    if quote.status == "refused":
        raise errors.Refused(quote.detail or "the money could not be held")
    return Done("Nothing is paid until you confirm.", f"/payments/quotes/{quote.id}")


async def _quote(visit: Visit, id: str) -> View | Response:
    quote = await visit.bank.quotes.get(id)
    if quote.payment:
        return RedirectResponse(f"/payments/{quote.payment}", 303)
    holders = await holders_of(visit.bank, [quote.source, quote.destination])
    named = quote.rail and visit.person.may(OPERATE)
    parties = await visit.bank.quotes.parties(id) if named else None
    shown = {"quote": quote, "holders": holders, "parties": parties}
    return View("payments/quote.html", shown | {"unrounded": story.unrounded(quote.price)})


async def _pay_quote(visit: Visit, id: str) -> Done:
    try:
        return _made(await visit.bank.payments.execute(id, id=_payment_id(id), wait=_WAIT))
    except errors.QuoteExpired:
        return Done("The price ran out before you confirmed it, and nothing was paid.")


async def _release(visit: Visit, id: str) -> Done:
    await visit.bank.quotes.release(id)
    return Done("The quote was dropped, and nothing was paid.", "/payments")


async def _refund(visit: Visit, id: str) -> Done:
    fields = visit.fields
    amount = typed.amount(fields["amount"], fields["currency"])
    refund = await visit.bank.payments.refund(
        id, amount, customer_name=fields.get("payer_name"), id=fields["id"], wait=_WAIT
    )
    return _made(refund)


async def _cancel(visit: Visit, id: str) -> Done:
    payment = await visit.bank.payments.cancel(id, reason=visit.fields.get("reason"), wait=_WAIT)
    if payment.code == "cancelled":
        return Done(f"{payment.reference} was cancelled.")
    return Done(
        f"You asked to cancel {payment.reference}. Its status shows whether that came in time."
    )


def _payment_id(form: str) -> str:
    return id_for(f"console/payment/{form.lower()}")


def _made(payment: Payment) -> Done:
    if payment.status == "failed":
        cause = f" ({payment.detail})" if payment.detail else ""
        raise errors.Refused(f"{payment.reference} failed{cause}. {story.standing(payment)}")
    state = _STATES.get(payment.status, "was accepted")
    return Done(f"{payment.reference} {state}.", f"/payments/{payment.id}")

"""Paying, refunding and cancelling.

A payment within the bank, or one with a price, is shown for confirmation. However many forms that
takes, the payment's id follows from the first one's, so no path through them can pay twice.
"""

from urllib.parse import urlencode

from starlette.responses import RedirectResponse, Response

from counterfoil.client import AsyncClient, Outsider, errors, id_for
from counterfoil.common.auth import OPERATE
from counterfoil.common.chart import CUSTOMER_PREFIX, currency_of
from counterfoil.common.errors import Problem
from counterfoil.common.messages.payments import Payment
from counterfoil.common.money import format_amount, parse_amount, parse_written
from counterfoil.readmodel.console import typed
from counterfoil.readmodel.console.accounts.holders import code_for, holders_of
from counterfoil.readmodel.console.payments import story
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.visit import Done, View, Visit, attempt

# After this many seconds the payment's own page takes over the waiting.
_WAIT = 2


def add_pages(site: Site) -> None:
    site.page("/payments/new")(_new)
    site.action("/payments/inside")(_review)
    site.page("/payments/confirm")(_confirmation)
    site.action("/payments/confirm")(_confirm)
    site.action("/payments/outside")(_pay_out)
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
    if not source.startswith(CUSTOMER_PREFIX):
        raise errors.InvalidRequest(f"{source} is not a customer's account")
    amount = await _amount(visit, source)
    await bank.accounts.get(destination)
    to_customer = destination.startswith(CUSTOMER_PREFIX)
    if to_customer and await _has_price(bank, currency_of(source), currency_of(destination), None):
        return await _ask_quote(visit, source, destination, amount, None)
    order = {"source": source, "destination": destination, "amount": amount, "form": fields["id"]}
    return Done("Nothing is paid until you confirm.", f"/payments/confirm?{urlencode(order)}")


async def _confirmation(visit: Visit) -> View | Response:
    fields = visit.fields
    made = await attempt(visit.bank.payments.get(_payment_id(fields["form"])))
    if isinstance(made, Payment):
        return RedirectResponse(f"/payments/{made.id}", 303)
    source = await visit.bank.accounts.get(fields["source"])
    destination = await visit.bank.accounts.get(fields["destination"])
    order = {
        "source": source.code,
        "destination": destination.code,
        "amount": _with_decimals(fields["amount"], source.currency, source.posted),
        "currency": source.currency,
    }
    holders = await holders_of(visit.bank, [source.code, destination.code])
    return View("payments/confirm.html", {"order": order, "holders": holders})


async def _confirm(visit: Visit) -> Done:
    fields = visit.fields
    payment = await visit.bank.payments.pay(
        *(fields["source"], fields["destination"], fields["amount"]),
        id=_payment_id(fields["form"]),
        wait=_WAIT,
    )
    return _made(payment)


async def _pay_out(visit: Visit) -> Done:
    bank, fields = visit.bank, visit.fields
    source = await code_for(bank, fields["from"])
    amount = await _amount(visit, source)
    currency = typed.currency_in(fields) or currency_of(source)
    holder = (await holders_of(bank, [source])).get(source)
    payee = Outsider(
        *(fields["rail"], fields["account"], fields.get("name")),
        bank=(fields.get("bank") or "").upper() or None,
        remittance=fields.get("remittance"),
        customer_name=holder.customer.name[:140] if holder else None,
    )
    if await _has_price(bank, currency_of(source), currency, payee.rail):
        return await _ask_quote(visit, source, payee, amount, currency)
    id = _payment_id(fields["id"])
    return _made(await bank.payments.pay(source, payee, amount, id=id, wait=_WAIT))


async def _amount(visit: Visit, source: str) -> str:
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


async def _has_price(bank: AsyncClient, source: str, delivered: str, rail: str | None) -> bool:
    if source != delivered:
        return True
    async for corridor in bank.corridors.all(page_size=1000):
        way = corridor.source_currency, corridor.destination_currency, corridor.rail
        if way == (source, delivered, rail):
            return corridor.enabled and bool(corridor.fees)
    return False


async def _ask_quote(
    visit: Visit, source: str, to: str | Outsider, amount: str, currency: str | None
) -> Done:
    id = visit.fields["id"]
    quote = await visit.bank.quotes.create(source, to, amount, currency=currency, id=id)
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
    return _made(await visit.bank.payments.execute(id, id=_payment_id(id), wait=_WAIT))


async def _release(visit: Visit, id: str) -> Done:
    await visit.bank.quotes.release(id)
    return Done("The quote was dropped, and nothing was paid.", "/payments")


async def _refund(visit: Visit, id: str) -> Done:
    fields = visit.fields
    amount = typed.amount(fields["amount"], fields["currency"])
    return _made(await visit.bank.payments.refund(id, amount, id=fields["id"], wait=_WAIT))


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
    state = "was paid" if payment.status == "completed" else "was accepted"
    return Done(f"{payment.reference} {state}.", f"/payments/{payment.id}")

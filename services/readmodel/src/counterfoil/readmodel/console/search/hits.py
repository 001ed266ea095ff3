"""Each way to look for a record, with its answer as lines for the page."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal, get_args
from urllib.parse import urlencode

from counterfoil.client import AsyncClient
from counterfoil.client.answers import Account, Customer
from counterfoil.common.messages.ledger import Journal
from counterfoil.common.messages.payments import Payment
from counterfoil.readmodel.console.journals.sums import totals
from counterfoil.readmodel.console.templates import words

# Best first: the text is its id; is all of its name or a reference; is only a part or a relative.
Fit = Literal["unique", "whole", "part"]
FITS = get_args(Fit)

_SHOWN = 10


@dataclass
class Hit:
    kind: str
    address: str
    fit: Fit
    title: str
    note: str = ""
    amount: str | None = None
    currency: str | None = None
    status: str | None = None
    day: date | None = None


@dataclass
class Hits:
    """`more` is the address of a list that has the rest."""

    found: list[Hit]
    more: str | None = None


async def customer(bank: AsyncClient, id: str) -> Hits:
    return Hits([_customer(await bank.customers.get(id), "unique")])


async def customer_referenced(bank: AsyncClient, reference: str) -> Hits:
    page = await bank.customers.search(reference=reference).page()
    return Hits([_customer(each, "unique") for each in page.items])


async def customers_named(bank: AsyncClient, name: str) -> Hits:
    page = await bank.customers.search(name=name, order="newest", page_size=_SHOWN).page()
    found = [
        _customer(each, "whole" if each.name.casefold() == name.casefold() else "part")
        for each in page.items
    ]
    return Hits(found, page.next and _list("/customers", name=name))


async def account(bank: AsyncClient, code: str) -> Hits:
    return Hits([_account(await bank.accounts.get(code), "unique")])


async def accounts_under(bank: AsyncClient, prefix: str) -> Hits:
    page = await bank.accounts.search(prefix=prefix, page_size=_SHOWN).page()
    found = [_account(each, "part") for each in page.items]
    return Hits(found, page.next and _list("/accounts", prefix=prefix, order="code"))


async def accounts_held(
    bank: AsyncClient, id: str | None = None, number: str | None = None
) -> Hits:
    return Hits(
        [
            Hit("accounts", f"/accounts/{h.account}", "unique", h.account, h.customer.reference)
            for h in await bank.customers.holders(id=id, number=number)
        ]
    )


async def payment(bank: AsyncClient, id: str) -> Hits:
    return Hits([_payment(await bank.payments.get(id), "unique")])


async def payment_referenced(bank: AsyncClient, reference: str) -> Hits:
    page = await bank.payments.search(reference=reference).page()
    return Hits([_payment(each, "unique") for each in page.items])


async def payments_known_as(bank: AsyncClient, reference: str) -> Hits:
    page = await bank.payments.search(known_as=reference, page_size=_SHOWN).page()
    found = [_payment(each, "whole") for each in page.items]
    return Hits(found, page.next and _list("/payments", known_as=reference))


async def quote(bank: AsyncClient, id: str) -> Hits:
    it = await bank.quotes.get(id)
    address = f"/payments/{it.payment}" if it.payment else f"/payments/quotes/{id}"
    return Hits([Hit("payments", address, "unique", "Quote", "", it.amount, it.currency)])


async def outcome(bank: AsyncClient, id: str) -> Hits:
    """Whatever the ledger did under this id. A step with no journal leads to its payment."""
    it = await bank.outcomes.get(id)
    if it.journal:
        return Hits([_journal(it.journal, "unique")])
    if it.batch:
        ids = it.batch.journals
        note = f"One of {len(ids)} in this batch"
        return Hits([Hit("journals", f"/journals/{one}", "part", one, note) for one in ids[:100]])
    step = it.hold or it.refusal
    if step and step.owner == "payments" and step.operation_id:
        of_quote = it.hold is not None and it.hold.kind == "quote"
        return await (quote if of_quote else payment)(bank, step.operation_id)
    if change := it.hold or it.change:
        code = change.account
        return Hits([Hit("accounts", f"/accounts/{code}", "unique", code)])
    detail = it.refusal.detail if it.refusal else ""
    return Hits([Hit("journals", "", "part", "A request with this id", detail, status="refused")])


async def journals_of_operation(bank: AsyncClient, id: str) -> Hits:
    page = await bank.journals.search(operation_id=id, order="newest", page_size=_SHOWN).page()
    found = [_journal(each, "part") for each in page.items]
    return Hits(found, page.next and _list("/journals", operation=id))


async def journals_with_reference(bank: AsyncClient, reference: str) -> Hits:
    """A caller's `reference` in the metadata. A payment's journals carry the payment's."""
    page = await bank.journals.search(
        metadata={"reference": reference}, order="newest", page_size=_SHOWN
    ).page()
    found = [_journal(each, "whole") for each in page.items]
    for at, each in enumerate(page.items):
        if each.owner == "payments" and each.operation_id:
            found[at] = replace(
                found[at], kind="payments", address=f"/payments/{each.operation_id}"
            )
    return Hits(found, page.next and _list("/journals", key="reference", value=reference))


async def break_referenced(bank: AsyncClient, reference: str) -> Hits:
    page = await bank.breaks.search(reference=reference).page()
    return Hits(
        [Hit("breaks", f"/reconciliation/breaks/{it.id}", "unique", reference) for it in page.items]
    )


def _list(path: str, **query: str) -> str:
    return f"{path}?{urlencode(query)}"


def _customer(it: Customer, fit: Fit) -> Hit:
    return Hit("customers", f"/customers/{it.id}", fit, it.name, it.reference, day=it.created_at)


def _account(it: Account, fit: Fit) -> Hit:
    money = it.posted, it.currency
    return Hit("accounts", f"/accounts/{it.code}", fit, it.code, "", *money, it.status)


def _payment(it: Payment, fit: Fit) -> Hit:
    facts = words(it.kind), it.amount, it.currency, it.status, it.created_at
    return Hit("payments", f"/payments/{it.id}", fit, it.reference, *facts)


def _journal(it: Journal, fit: Fit) -> Hit:
    total = totals(it)[0]
    facts = it.metadata.get("reference", ""), total.debits, total.currency
    return Hit("journals", f"/journals/{it.id}", fit, words(it.kind), *facts, day=it.effective_date)

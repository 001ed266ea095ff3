import asyncio
from itertools import chain

from counterfoil.client import AsyncClient, errors
from counterfoil.client.answers import Account
from counterfoil.common.messages.payments import Payment
from counterfoil.readmodel.console import typed
from counterfoil.readmodel.console.accounts.holders import holders_of
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.visit import (
    PAGE_SIZE,
    Done,
    View,
    Visit,
    attempt,
    require,
    together,
)

_RECENT_PAYMENTS = 10
# Payments are found through each account's journals, so this bounds the calls.
_ACCOUNTS_READ = 6


def add_pages(site: Site) -> None:
    site.page("/customers")(_list)
    site.page("/customers/{id}")(_customer)
    site.action("/customers")(_add)
    site.action("/customers/{id}/accounts")(_open_account)
    site.action("/customers/{id}/erase")(_erase)


async def _list(visit: Visit) -> View:
    listing = visit.bank.customers.search(
        name=visit.fields.get("name"), order="newest", page_size=PAGE_SIZE
    )
    page = await attempt(listing.page(visit.fields.get("cursor")))
    return View("customers/list.html", {"page": page})


async def _customer(visit: Visit, id: str) -> View:
    bank, fields = visit.bank, visit.fields
    parts = await together(
        customer=bank.customers.get(id),
        accounts=bank.customers.accounts(id, page_size=PAGE_SIZE).page(fields.get("cursor")),
        loans=bank.loans.of(id, page_size=PAGE_SIZE).page(fields.get("loans")),
        products=bank.products.all(page_size=1000).page(),
    )
    require(parts, "customer", "accounts", "loans")
    codes = [account.code for account in parts["accounts"].items if account.status == "open"]
    lent = [loan.account for loan in parts["loans"].items if loan.payout]
    parts |= await together(balances=_balances(bank, codes + lent), recent=_recent(bank, codes))
    return View("customers/page.html", parts)


async def _balances(bank: AsyncClient, codes: list[str]) -> dict[str, Account]:
    found = (await bank.accounts.search(codes=codes).page()).items if codes else []
    return {account.code: account for account in found}


async def _recent(bank: AsyncClient, codes: list[str]) -> dict[str, object]:
    read = codes[-_ACCOUNTS_READ:]
    lists = await asyncio.gather(_booked(bank, read), *(_failed(bank, code) for code in read))
    found = {payment.id: payment for payment in chain(*lists)}
    payments = sorted(found.values(), key=lambda p: p.created_at, reverse=True)[:_RECENT_PAYMENTS]
    holders = await holders_of(bank, chain(*((p.source, p.destination) for p in payments)))
    only = _ACCOUNTS_READ if len(codes) > _ACCOUNTS_READ else None
    return {"payments": payments, "holders": holders, "only": only}


async def _failed(bank: AsyncClient, code: str) -> list[Payment]:
    return (await bank.payments.search(failed_for=code, page_size=_RECENT_PAYMENTS).page()).items


async def _booked(bank: AsyncClient, codes: list[str]) -> list[Payment]:
    """These have no index by account, which each of them would have to pay for."""
    pages = await asyncio.gather(
        *(
            bank.journals.search(
                account=code, order="newest", page_size=2 * _RECENT_PAYMENTS
            ).page()
            for code in codes
        )
    )
    journals = sorted(chain(*(p.items for p in pages)), key=lambda j: j.recorded_at, reverse=True)
    made = (j.operation_id for j in journals if j.owner == "payments" and j.operation_id)
    ids = list(dict.fromkeys(made))[:_RECENT_PAYMENTS]
    return (await bank.payments.search(ids=ids).page()).items if ids else []


async def _add(visit: Visit) -> Done:
    fields = visit.fields
    made = await visit.bank.customers.create(
        fields["name"], email=fields.get("email"), id=fields["id"]
    )
    return Done(f"Customer {made.reference} was added.", f"/customers/{made.id}")


async def _open_account(visit: Visit, id: str) -> Done:
    fields = visit.fields
    currency = typed.currency_in(fields) or fields["currency"]
    account = await visit.bank.customers.open_account(
        id, currency, product=fields.get("product"), id=fields["id"]
    )
    if account.status == "failed":
        raise errors.Refused(f"the account was not opened: {account.detail}")
    state = "open" if account.status == "open" else "being opened"
    return Done(f"Account {account.account_number} is {state}.")


async def _erase(visit: Visit, id: str) -> Done:
    reference = (await visit.bank.customers.get(id)).reference
    if visit.fields["reference"].lower() != reference.lower():
        raise errors.InvalidRequest(f"type {reference} to confirm")
    await visit.bank.customers.erase(id, close_accounts=True)
    return Done(f"The personal data of {reference} is erased.")

from datetime import date, timedelta
from typing import Any, Literal

from starlette.responses import Response

from counterfoil.client import errors
from counterfoil.common.messages.ledger import AccountStatus
from counterfoil.readmodel.console import typed
from counterfoil.readmodel.console.accounts.holders import holders_of
from counterfoil.readmodel.console.site import Site, download
from counterfoil.readmodel.console.visit import (
    PAGE_SIZE,
    Done,
    View,
    Visit,
    attempt,
    require,
    together,
)

_USUAL_RANGE = timedelta(days=30)
_FREEZES_SHOWN = 100


def add_pages(site: Site) -> None:
    site.page("/accounts")(_list)
    site.page("/accounts/{code}")(_account)
    site.page("/accounts/{code}/statement")(_download)
    site.action("/accounts/{code}/freeze")(_freeze)
    site.action("/accounts/{code}/unfreeze")(_unfreeze)


async def _list(visit: Visit) -> View:
    return View("accounts/list.html", {"found": await attempt(_search(visit))})


async def _search(visit: Visit) -> dict[str, object]:
    fields = visit.fields
    currency = typed.currency_in(fields)
    page = await visit.bank.accounts.search(
        prefix=fields.get("prefix"),
        currency=currency,
        status=typed.choice_in(fields, "status", AccountStatus),
        min_balance=typed.amount_in(fields, "min", currency, signed=True),
        max_balance=typed.amount_in(fields, "max", currency, signed=True),
        order="code" if fields.get("order") == "code" else "newest",
        page_size=PAGE_SIZE,
    ).page(fields.get("cursor"))
    return {"page": page, "holders": await holders_of(visit.bank, (a.code for a in page.items))}


async def _account(visit: Visit, code: str) -> View:
    bank = visit.bank
    parts = await together(
        account=bank.accounts.get(code),
        holders=holders_of(bank, [code]),
        holds=bank.holds.on(code, page_size=PAGE_SIZE).page(visit.fields.get("holds")),
        freezes=bank.accounts.freezes(code, page_size=_FREEZES_SHOWN).page(None),
        interest=_interest(visit, code),
        statement=_statement(visit, code),
    )
    require(parts, "account")
    return View("accounts/page.html", parts | {"holder": parts["holders"].get(code)})


async def _interest(visit: Visit, code: str) -> dict[str, object] | None:
    try:
        accrual = await visit.bank.accounts.interest(code)
    except errors.NotFound:
        return None
    return {"accrual": accrual, "product": await visit.bank.products.get(accrual.product)}


async def _statement(visit: Visit, code: str) -> object:
    first, last = visit.fields.day("from"), visit.fields.day("to")
    if not (first or last or visit.fields.get("all")):
        last = (await visit.bank.days.get()).date
        first = last - _USUAL_RANGE
    return await visit.bank.statements.page(
        code,
        from_date=first,
        to_date=last,
        order="newest",
        cursor=visit.fields.get("cursor"),
        page_size=PAGE_SIZE,
    )


async def _download(visit: Visit, code: str) -> Response:
    format: Any = typed.choice_in(visit.fields, "format", Literal["csv", "camt053"]) or "csv"
    first, last = visit.fields.day("from"), visit.fields.day("to")
    pieces = visit.bank.statements.download(code, format, from_date=first, to_date=last)
    name = "_".join([code, *map(date.isoformat, filter(None, (first, last)))])
    if format == "csv":
        return await download(pieces, f"{name}.csv", "text/csv")
    return await download(pieces, f"{name}.xml", "application/xml")


async def _freeze(visit: Visit, code: str) -> Done:
    fields = visit.fields
    scope = typed.choice_in(fields, "scope", Literal["debits", "all"])
    await visit.bank.accounts.freeze(code, scope=scope, reason=fields["reason"], id=fields["id"])
    return Done("The account is frozen.")


async def _unfreeze(visit: Visit, code: str) -> Done:
    fields = visit.fields
    change = await visit.bank.accounts.unfreeze(
        code, freeze=fields.get("freeze"), reason=fields["reason"], id=fields["id"]
    )
    if change.status == "open":
        return Done("The account is open again.")
    return Done("That freeze is lifted. Another is still in force.")

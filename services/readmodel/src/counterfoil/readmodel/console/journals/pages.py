from counterfoil.client import errors
from counterfoil.common.messages.ledger import Journal
from counterfoil.common.messages.payments import Payment
from counterfoil.readmodel.console import typed
from counterfoil.readmodel.console.accounts.holders import code_for, holders_of
from counterfoil.readmodel.console.journals.sums import totals
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.visit import (
    PAGE_SIZE,
    Fields,
    View,
    Visit,
    attempt,
    require,
    together,
)

# Where no index helps, a first look goes this far back, and the page offers a longer one.
_QUICK_SCAN = 10_000
_UNINDEXED_KINDS = ("transfer", "journal", "payment")


def add_pages(site: Site) -> None:
    site.page("/journals")(_list)
    site.page("/journals/{id}")(_journal)


async def _list(visit: Visit) -> View:
    return View("journals/list.html", {"found": await attempt(_search(visit)), "totals": totals})


async def _search(visit: Visit) -> dict[str, object]:
    fields, bank = visit.fields, visit.bank
    currency, account = typed.currency_in(fields), fields.get("account")
    least, most = (typed.amount_in(fields, name, currency) for name in ("min", "max"))
    kind = "_".join((fields.get("kind") or "").lower().split()) or None
    dated = fields.get("from") or fields.get("to")
    slow = least or most or currency or (account and dated) or kind in _UNINDEXED_KINDS
    quick = slow and not (fields.get("further") or fields.get("key"))
    page = await bank.journals.search(
        account=account and await code_for(bank, account),
        currency=currency,
        min_amount=least,
        max_amount=most,
        from_date=fields.day("from"),
        to_date=fields.day("to"),
        kind=kind,
        operation_id=fields.get("operation"),
        metadata=_metadata(fields),
        order="newest",
        scan=_QUICK_SCAN if quick else None,
        page_size=PAGE_SIZE,
    ).page(fields.get("cursor"))
    codes = (entry.account for journal in page.items for entry in journal.entries[:2])
    short = page.next and len(page.items) < PAGE_SIZE
    return {"page": page, "short": short, "holders": await holders_of(bank, codes)}


def _metadata(fields: Fields) -> dict[str, str] | None:
    key, value = fields.get("key"), fields.get("value")
    if bool(key) != bool(value):
        raise errors.InvalidRequest("fill in both the metadata key and its value")
    return {key: value} if key and value else None


async def _journal(visit: Visit, id: str) -> View:
    bank = visit.bank
    parts = await together(
        journal=bank.journals.get(id), reversals=bank.journals.search(reverses=id).page()
    )
    require(parts, "journal")
    journal = parts["journal"]
    parts |= await together(
        holders=holders_of(bank, (entry.account for entry in journal.entries)),
        payment=_payment(visit, journal),
    )
    return View("journals/page.html", parts | {"totals": totals(journal)})


async def _payment(visit: Visit, journal: Journal) -> Payment | None:
    if journal.owner != "payments" or not journal.operation_id:
        return None
    return await visit.bank.payments.get(journal.operation_id)

"""Suggestions to confirm, and matches to undo."""

from collections import defaultdict
from typing import cast

from counterfoil.client import errors, id_for
from counterfoil.common.vocabulary import MatchStatus
from counterfoil.readmodel.console.reconciliation.breaks import float_accounts
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.templates import counted
from counterfoil.readmodel.console.visit import PAGE_SIZE, Done, View, Visit, together

_MATCHES = "/reconciliation/matches"


def add_pages(site: Site) -> None:
    site.page(_MATCHES)(_list)
    site.action(_MATCHES + "/confirm")(_confirm)
    site.action(_MATCHES + "/confirm-all")(_confirm_all)
    site.action(_MATCHES + "/undo")(_undo)


async def _list(visit: Visit) -> View:
    fields = visit.fields
    status, number = fields.get("status") or "suggested", fields.number("match")
    listing = visit.bank.reconciliations.matches(
        fields.get("account"),
        # Somebody who has a number wants that match, whether or not it has been confirmed.
        status=None if number else cast(MatchStatus, status),
        date=fields.day("date"),
        match=number,
        newest_first=status != "suggested",
        page_size=PAGE_SIZE,
    )
    found = await together(matches=listing.page(fields.get("cursor")), floats=float_accounts(visit))
    return View("reconciliation/matches.html", found | {"status": status})


async def _confirm(visit: Visit) -> Done:
    """The form names each suggestion that its page showed, as `account:number`."""
    fields, by_account = visit.fields, defaultdict[str, list[int]](list)
    for shown in fields["shown"].split():
        account, _, number = shown.rpartition(":")
        try:
            by_account[account].append(int(number))
        except ValueError:
            raise errors.InvalidRequest("load the page again") from None
    confirmed = 0
    for account, numbers in by_account.items():
        id = id_for(f"{fields['id']} {account}")
        confirmed += (await visit.bank.reconciliations.confirm(account, numbers, id=id)).confirmed
    return Done(f"Confirmed {counted(confirmed, 'suggestion')}.")


async def _confirm_all(visit: Visit) -> Done:
    """`through` is the last suggestion that the page counted, so later ones are left to wait."""
    fields = visit.fields
    done = await visit.bank.reconciliations.confirm(
        fields["account"], through=fields.number("through") or 0, id=fields["id"]
    )
    return Done(f"Confirmed {counted(done.confirmed, 'suggestion')}.")


async def _undo(visit: Visit) -> Done:
    fields = visit.fields
    await visit.bank.reconciliations.undo(
        fields["account"], fields.number("match") or 0, reason=fields["reason"], id=fields["id"]
    )
    return Done("The match was undone. Its items are open again.")

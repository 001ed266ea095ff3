"""The float accounts, their proofs and their statements."""

from counterfoil.client import errors
from counterfoil.client.answers.reconciliation import Loaded, Run
from counterfoil.common.http.calls import BodyStream
from counterfoil.readmodel.console.reconciliation import breaks, matches, settings
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.templates import counted, explain, sentence
from counterfoil.readmodel.console.visit import PAGE_SIZE, Done, View, Visit, attempt, together

# The payments service's own limit, known here so that a larger file is refused before it is sent.
_MOST_BYTES = 512 * 2**20
_ACCOUNTS_A_PAGE = 12
_PROFILE = "Set the profile under the float account's Settings, and choose that account above."


def add_pages(site: Site) -> None:
    @site.page("/reconciliation")
    async def accounts(visit: Visit) -> View:
        bank, cursor = visit.bank, visit.fields.get("cursor")
        found = await together(
            proofs=bank.reconciliations.all(page_size=_ACCOUNTS_A_PAGE).page(cursor),
            floats=breaks.float_accounts(visit),
        )
        return View("reconciliation/accounts.html", found)

    @site.page("/reconciliation/statements")
    async def statements(visit: Visit) -> View:
        bank, fields = visit.bank, visit.fields
        listing = bank.bank_statements.search(
            account=fields.get("account"),
            adds_up=False if fields.get("only") == "faulty" else None,
            page_size=PAGE_SIZE,
        )
        found = await together(
            statements=listing.page(fields.get("cursor")),
            floats=breaks.float_accounts(visit),
        )
        return View("reconciliation/statements.html", found)

    site.action("/reconciliation/statements", upload=True)(_upload)
    site.action("/reconciliation/statements/{id}/withdraw")(_withdraw)
    site.action("/reconciliation/run")(_run)
    settings.add_pages(site)
    breaks.add_pages(site)
    matches.add_pages(site)


async def _upload(visit: Visit) -> Done:
    request = visit.request
    pieces = BodyStream(request.scope["header_map"], request.receive, _MOST_BYTES)
    try:
        loaded = await visit.bank.bank_statements.load(pieces, account=visit.fields.get("account"))
    except (errors.UnknownBankAccount, errors.WrongAccount) as error:
        raise errors.Refused(_in_the_consoles_terms(error.detail)) from None
    except errors.InvalidStatement as error:
        advice = f" {_PROFILE}" if "profile" in error.detail else ""
        raise errors.Refused(sentence(error.detail) + advice) from None
    run = await attempt(visit.bank.reconciliations.run())
    failed = "Matching did not run:"
    matched = _matched(run) if isinstance(run, Run) else f"{failed} {explain(run)}"
    return Done(f"{_loaded(loaded)} {matched}", "/reconciliation")


async def _withdraw(visit: Visit, id: str) -> Done:
    fields = visit.fields
    await visit.bank.bank_statements.withdraw(id, reason=fields["reason"], id=fields["id"])
    return Done("The statement was withdrawn. What its lines had matched is open again.")


async def _run(visit: Visit) -> Done:
    return Done(_matched(await visit.bank.reconciliations.run()))


def _in_the_consoles_terms(detail: str) -> str:
    """The service's advice names its routes."""
    return detail.replace(
        "send it to /v1/reconciliations/{account}/statements", "choose its float account above"
    ).replace(
        "its `identifiers` with POST /v1/reconciliations",
        "the bank's names for it, in the account's settings",
    )


def _loaded(loaded: Loaded) -> str:
    them = loaded.statements
    lines, known = sum(each.lines for each in them), sum(each.known for each in them)
    said = f"Loaded {counted(len(them), 'statement')} with {counted(lines, 'line')}"
    said += f", of which {known:,} had come before." if known else "."
    if faulty := sum(each.adds_up is False for each in them):
        said += f" {counted(faulty, 'statement does', 'statements do')} not add up."
    if loaded.gaps:
        said += f" The statements leave {counted(len(loaded.gaps), 'gap')}."
    return said


def _matched(run: Run) -> str:
    waiting = counted(run.suggestions, "suggestion waits", "suggestions wait")
    return (
        f"Matched {counted(run.lines, 'line')} with {counted(run.entries, 'entry', 'entries')}. "
        f"{counted(run.breaks_open, 'break is', 'breaks are')} open."
        + (f" {waiting} for confirmation." if run.suggestions else "")
    )

"""A float account's names and days, and the profile by which its CSV statements are read."""

from counterfoil.client import errors
from counterfoil.readmodel.console import typed
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.visit import Done, Fields, View, Visit

_COLUMNS = (
    *("date", "value_date", "amount", "credit", "debit", "direction", "fee", "balance", "currency"),
    *("account", "bank_reference", "reference", "counterparty", "description", "status"),
)
_NO_COLUMN = "-"


def add_pages(site: Site) -> None:
    site.page("/reconciliation/settings/{code}")(_show)
    site.action("/reconciliation/settings/{code}")(_save)


async def _show(visit: Visit, code: str) -> View:
    try:
        saved = await visit.bank.reconciliations.get(code)
    except errors.NotFound:
        await visit.bank.accounts.get(code)
        saved = None
    profile = (saved.profile if saved else None) or {}
    headings = {role: text or _NO_COLUMN for role, text in profile.get("columns", {}).items()}
    shown = {"code": code, "saved": saved, "profile": profile, "headings": headings}
    return View("reconciliation/settings.html", shown | {"columns": _COLUMNS})


async def _save(visit: Visit, code: str) -> Done:
    fields = visit.fields
    identifiers = _listed(fields, "identifiers")
    await visit.bank.reconciliations.set(
        code,
        # One that a statement taught the account must not become a person's by being left as it is.
        identifiers=None if identifiers == _listed(fields, "shown_identifiers") else identifiers,
        auto_confirm=fields.get("auto_confirm") == "yes",
        grace_days=fields.number("grace_days"),
        match_days=fields.number("match_days"),
        profile=_profile(fields) or None,
    )
    return Done("Saved. The settings apply from the next upload and matching.", "/reconciliation")


def _profile(fields: Fields) -> dict[str, object]:
    headings = {role: text for role in _COLUMNS if (text := fields.get(f"column_{role}"))}
    profile: dict[str, object] = {
        "columns": {role: None if text == _NO_COLUMN else text for role, text in headings.items()},
        "currency": typed.currency_in(fields),
        **{key: fields.get(key) for key in ("decimal", "dates", "positive", "encoding")},
        **{key: _listed(fields, key) for key in ("credit_words", "debit_words", "booked_words")},
    }
    return {key: value for key, value in profile.items() if value}


def _listed(fields: Fields, name: str) -> list[str]:
    return [word.strip() for word in (fields.get(name) or "").split(",") if word.strip()]

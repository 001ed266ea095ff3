"""Which account a statement is for, and how statements lie beside each other."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from counterfoil.common.chart import currency_of
from counterfoil.common.errors import Problem
from counterfoil.payments.reconciliation.model import Account, Span

BREAK_PREFIX = "BRK-"

_NUMBER = attrgetter("number")


def account_for(
    identifier: str | None,
    currency: str | None,
    chosen: str | None,
    saved: Mapping[str, Account],
    floats: Collection[str],
) -> str:
    """The account that has the identifier, else the one chosen, else the only one it can be."""
    fits = [code for code in sorted(floats) if currency in (None, currency_of(code))]
    named = [code for code in fits if code in saved and identifier in saved[code].identifiers]
    about = f"the statement of {identifier or 'no named account'} in {currency or 'no currency'}"
    if chosen and (chosen not in fits or (named and chosen not in named)):
        raise Problem("wrong_account", f"{about} cannot be one of {chosen}")
    candidates = [chosen] if chosen else named or fits
    if not candidates:
        how = f"open one in the ledger, such as asset.float.bank.{currency or 'EUR'}"
        raise Problem("unknown_bank_account", f"{about} fits no float account; {how}")
    if len(candidates) > 1:
        there_are = f"could be of {', '.join(candidates[:10])}"
        how = "send it to /v1/reconciliations/{account}/statements"
        raise Problem("unknown_bank_account", f"{about} {there_are}; {how}")
    code = candidates[0]
    if identifier and not named and code in saved and saved[code].identifiers:
        raise Problem(
            "wrong_account" if chosen else "unknown_bank_account",
            f"{about} is not of {code}, which the bank calls {', '.join(saved[code].identifiers)}; "
            "if it is the same, add this to its `identifiers` with POST /v1/reconciliations",
        )
    return code


def chained_to(new: Span, others: Sequence[Span]) -> set[int]:
    """Those that lead up to it or follow on from it, balance to balance, and so share no line."""
    rest = [o for o in others if (o.opening, o.closing) != (new.opening, new.closing)]
    chained: set[int] = set()
    for forwards in (False, True):
        at: Span | None = new
        while at:
            links = ((o, _leads_to(at, o) if forwards else _leads_to(o, at)) for o in rest)
            at = next((o for o, linked in links if linked and o.number not in chained), None)
            chained.update([at.number] if at else [])
    return chained


def _leads_to(first: Span, second: Span) -> bool:
    # Each page of a statement may state the whole period.
    pages = (first.first_day, first.last_day) == (second.first_day, second.last_day)
    return first.closing == second.opening and (pages or first.last_day <= second.first_day)


def earliest(spans: Sequence[Span]) -> Span:
    """Within a day, only the balances tell the order."""
    day = min(span.first_day for span in spans)
    starting = sorted((span for span in spans if span.first_day == day), key=_NUMBER)
    return (_roots(starting) or starting)[0]


def latest(spans: Sequence[Span]) -> Span:
    day = max(span.last_day for span in spans)
    ending = sorted((span for span in spans if span.last_day == day), key=_NUMBER)
    openings = {span.opening for span in ending if span.opening != span.closing}
    return ([span for span in ending if span.closing not in openings] or ending)[-1]


def gaps(spans: Sequence[Span]) -> Iterator[tuple[Span, Span]]:
    """Each statement whose opening balance no other leads to, after the one that should."""
    before: list[Span] = []
    ordered = sorted(spans, key=attrgetter("first_day", "number"))
    for day, group in groupby(ordered, attrgetter("first_day")):
        starting = list(group)
        roots = _roots(starting)
        # One that begins within another opens on a balance that the other does not state.
        shares = any(span.known for span in before + starting)
        if not before or (before[0].last_day, shares) < (day, True):
            closings = {span.closing for span in before} or {earliest(starting).opening}
            joined = [span for span in starting if span.opening in closings]
            loose = {s.opening: s for s in roots or ([] if joined else starting[:1])}
            for opening, span in loose.items():
                if opening not in closings and not (joined and shares):
                    yield latest(joined or before), span
        reach = max(span.last_day for span in before + starting)
        before = [span for span in before + starting if span.last_day == reach]


def _roots(starting: Sequence[Span]) -> list[Span]:
    """Of statements that begin on one day, those that follow none of the others."""
    closings = {span.closing for span in starting if span.opening != span.closing}
    return [span for span in starting if span.opening not in closings]


def break_reference(number: int) -> str:
    return f"{BREAK_PREFIX}{number:06d}"


def break_number(reference: str) -> int:
    return int(reference.upper().lstrip(BREAK_PREFIX))

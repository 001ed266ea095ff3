"""A statement as CSV: the opening balance, a row for each entry, and the closing balance."""

import csv
import io
from collections.abc import AsyncIterator, Iterable, Sequence
from datetime import date

from msgspec import json

from counterfoil.common.money import format_amount
from counterfoil.common.spreadsheets import as_text
from counterfoil.ledger.history.model import AccountEntry, Period

_HEADER = (
    "date",
    "kind",
    "debit",
    "credit",
    "balance",
    "currency",
    "journal",
    "recorded_at",
    "metadata",
)


async def render(
    period: Period, days: tuple[date | None, date | None], steps: AsyncIterator[list[AccountEntry]]
) -> AsyncIterator[str]:
    currency, decimals = period.past.currency, period.past.decimals

    def bound(day: object, name: str, balance: int) -> Sequence[object]:
        return day, name, "", "", format_amount(balance, decimals), currency, "", "", ""

    # The mark at the start is what makes Excel read UTF-8.
    yield "\ufeff" + _lines([_HEADER, bound(days[0], "opening balance", period.opening)])
    async for entries in steps:
        yield _lines(
            (
                entry.effective_date,
                entry.kind,
                entry.amount if entry.direction == "debit" else "",
                entry.amount if entry.direction == "credit" else "",
                entry.balance,
                currency,
                entry.journal,
                entry.recorded_at.isoformat(),
                as_text(json.encode(entry.metadata).decode()) if entry.metadata else "",
            )
            for entry in entries
        )
    yield _lines([bound(days[1], "closing balance", period.closing)])


def _lines(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()

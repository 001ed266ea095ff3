"""CSV that a spreadsheet opens safely, and that `counterfoil import` reads back."""

import csv
from typing import TextIO

from counterfoil.cli.exporting.model import ACCOUNT_COLUMNS, ENTRY_COLUMNS
from counterfoil.cli.exporting.snapshot import Snapshot
from counterfoil.common.money import format_amount, format_optional
from counterfoil.common.spreadsheets import as_text


async def write_accounts(snapshot: Snapshot, file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(ACCOUNT_COLUMNS)
    async for account in snapshot.accounts(with_lowest=True):
        floor, lowest, decimals = account.floor, account.lowest, account.decimals
        # A floor that was raised would refuse the history from before, so that gets its own.
        was_lower = floor is not None and lowest is not None and lowest < floor
        writer.writerow(
            (
                account.code,
                decimals,
                format_optional(floor, decimals) or "none",
                format_optional(lowest, decimals) if was_lower else "",
                account.status,
                _metadata(account.metadata),
                format_amount(account.balance, decimals),
            )
        )


async def write_entries(snapshot: Snapshot, file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(ENTRY_COLUMNS)
    async for entries in snapshot.entries():
        writer.writerows(
            (
                entry.journal,
                entry.day,
                entry.code,
                "debit" if entry.debit else "credit",
                format_amount(entry.amount, entry.decimals),
                entry.kind,
                entry.operation_id,
                _metadata(entry.metadata),
                entry.reverses,
                entry.recorded_at.isoformat(),
                as_text(entry.actor),
                "true" if entry.forced else "",
            )
            for entry in entries
        )


def _metadata(json: str | None) -> str:
    """As one JSON object, which no spreadsheet takes for a formula, a number or a date."""
    return json if json and json != "{}" else ""

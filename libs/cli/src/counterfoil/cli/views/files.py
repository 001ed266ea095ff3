"""How payment files are shown to people."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from counterfoil.cli.tables import print_fields, print_table

if TYPE_CHECKING:
    from counterfoil.client.answers import File, FileLine


def file(it: File) -> None:
    print_fields(
        {
            "File": it.id,
            "Status": it.status,
            "Name": it.name,
            "Sender": f"{it.sender}, by {it.door}",
            "Format": it.format,
            "Message id": it.message_id,
            "Lines": it.lines,
            "Totals": _totals(it),
            "Completed": it.counts.completed or None,
            "Pending": it.counts.pending or None,
            "Failed": it.counts.failed or None,
            "Need attention": it.counts.needs_attention or None,
            "Problems": it.problem_count or None,
            "Received": it.received_at,
            "Ended": it.ended_at,
        }
    )
    if it.problems:
        print()
        print_table(["Reason", "Problem"], ([p.reason, p.detail] for p in it.problems))


def files(them: Iterable[File]) -> None:
    print_table(
        ["Received", "File", "Status", "Sender", ">Lines", ">Failed", "Totals", "Message id"],
        (
            [
                *(f.received_at, f.id, f.status, f.sender),
                *(f.lines, f.counts.failed, _totals(f), f.message_id),
            ]
            for f in them
        ),
    )


def lines(them: Iterable[FileLine]) -> None:
    print_table(
        [">Line", "Payment", "Status", "Code", ">Amount", "", "Source", "To", "Name"],
        (
            [
                *(it.line, it.reference, it.status, it.code, it.amount, it.currency),
                *(it.source, it.destination or it.account, it.name),
            ]
            for it in them
        ),
    )


def _totals(it: File) -> str:
    return ", ".join(f"{amount} {currency}" for currency, amount in it.totals.items())

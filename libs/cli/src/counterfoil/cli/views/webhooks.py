"""How webhook endpoints and their deliveries are shown to people."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from counterfoil.cli.tables import print_fields, print_table, printable

if TYPE_CHECKING:
    from counterfoil.client.answers import Attempt, Delivery, Endpoint, Resumed


def short(type: str) -> str:
    return type.removeprefix("counterfoil.payments.").removesuffix(".v1")


def endpoint(it: Endpoint) -> None:
    print_fields(
        {
            "Endpoint": it.id,
            "URL": it.url,
            "Description": it.description,
            "Types": _types(it),
            "Status": it.status,
            "Resting until": it.resting_until,
            "Created": it.created_at,
            "Changed": it.changed_at,
            "Changed by": it.changed_by,
            "Secret": it.secret,
        }
    )


def endpoints(them: Iterable[Endpoint]) -> None:
    print_table(
        ["Endpoint", "Status", "URL", "Types", "Description"],
        ([e.id, e.status, e.url, _types(e), e.description] for e in them),
    )


def delivery(it: Delivery) -> None:
    print_fields(
        {
            "Delivery": it.id,
            "Type": short(it.type),
            "Payment": it.subject,
            "Status": it.status,
            "Created": it.created_at,
            "Next try": it.due_at,
        }
    )
    print()
    print_table(["Tried", ">ms", "Answer"], ([a.at, a.duration_ms, _said(a)] for a in it.attempts))
    print(f"\n{printable(it.body)}")


def deliveries(them: Iterable[Delivery]) -> None:
    def row(it: Delivery) -> list[object]:
        last = _said(it.attempts[-1]) if it.attempts else None
        return [it.created_at, it.id, short(it.type), it.status, len(it.attempts), it.due_at, last]

    headings = ["Created", "Delivery", "Type", "Status", ">Tries", "Next try", "Last answer"]
    print_table(headings, map(row, them))


def resumed(it: Resumed) -> None:
    print(f"Deliveries to be sent again: {it.replayed:,}.")


def _types(it: Endpoint) -> str:
    return ", ".join(map(short, it.types)) if it.types else "all"


def _said(attempt: Attempt) -> object:
    return attempt.status or attempt.error

"""How payments, and what they are priced from, are shown to people."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from counterfoil.cli.tables import print_fields, print_table, printable

if TYPE_CHECKING:
    from counterfoil.client.answers import Corridor, FeeRule, Quote, Rate, Resumed, TrailLine
    from counterfoil.common.messages.payments import Payment, Price


def payment(it: Payment) -> None:
    line = f"{it.reference} {_standing(it)}: {it.amount} from {it.source} to {it.destination}"
    if it.price and it.price.total != it.amount:
        line += f", costing {it.price.total} {it.currency} with fees"
    elif it.price:
        line += f", delivering {it.price.delivered} {it.price.currency}"
    print(printable(line))


def payments(them: Iterable[Payment]) -> None:
    print_table(
        ["Reference", "Created", "Kind", "Status", ">Amount", "", "Source", "Destination"],
        (
            [
                *(p.reference, p.created_at, p.kind, _standing(p)),
                *(p.amount, p.currency, p.source, p.destination),
            ]
            for p in them
        ),
    )


def whole_payment(it: Payment, children: Sequence[Payment]) -> None:
    print_fields(
        {
            "Payment": it.reference,
            "Id": it.id,
            "Kind": it.kind,
            "Status": _standing(it),
            "Detail": it.detail,
            "Source": it.source,
            "Destination": it.destination,
            "Rail": it.rail,
            "Amount": f"{it.amount} {it.currency}",
            **_price(it.price, it.currency),
            "Refunded": it.refunded and f"{it.refunded} {(it.price or it).currency}",
            "Quote": it.quote,
            "Parent": it.parent,
            "Made by": it.actor,
            "Created": it.created_at,
            "Scheduled": it.execute_at,
            "Ended": it.ended_at,
            "Metadata": it.metadata,
        }
    )
    if it.steps:
        print()
        print_table(
            ["Step", ">Attempt", "Status", "Ended", "Id", "Code", "Detail"],
            ([s.name, s.attempt, s.status, s.ended_at, s.id, s.code, s.detail] for s in it.steps),
        )
    if children:
        print()
        payments(children)


def trail(lines: Sequence[TrailLine]) -> None:
    if lines:
        print()
        print_table(
            [">#", "At", "By", "Said"], ([s.number, s.at, s.actor, s.summary] for s in lines)
        )
    for line in lines:
        if line.body:
            print(f"\nMessage {line.number}:")
            for text in line.body.split("\n"):
                # Indented, so that a message cannot pass for a line of ours.
                print("  " + printable(text.rstrip("\r").expandtabs(2)))


def resumed(it: Resumed) -> None:
    print(f"Payments set going again: {it.replayed:,}.")


def quote(it: Quote) -> None:
    print_fields(
        {
            "Quote": it.id,
            "Status": it.status,
            "Detail": it.code and f"{it.code}: {it.detail}",
            "Source": it.source,
            "Destination": it.destination,
            "Rail": it.rail,
            "Amount": f"{it.amount} {it.currency}",
            **_price(it.price, it.currency),
            "Expires": it.expires_at,
            "Payment": it.payment,
        }
    )


def corridors(them: Iterable[Corridor]) -> None:
    print_table(
        ["From", "To", "Rail", "Status", ">Quote seconds", "Fees"],
        (
            [
                *(c.source_currency, c.destination_currency, c.rail),
                *("open" if c.enabled else "disabled", c.quote_seconds),
                ", ".join(map(_fee, c.fees)) or "none",
            ]
            for c in them
        ),
    )


def corridor(it: Corridor) -> None:
    corridors([it])


def rates(them: Iterable[Rate]) -> None:
    now = datetime.now(UTC)
    print_table(
        ["From", "To", ">Rate", ">Spread", ">Offered", "Valid until", ""],
        (
            [
                *(r.source_currency, r.destination_currency, r.rate, f"{r.spread_percent}%"),
                *(r.offered, r.valid_until, "stale" if r.valid_until <= now else None),
            ]
            for r in them
        ),
    )


def rate(it: Rate) -> None:
    rates([it])


def is_scheduled(it: Payment) -> bool:
    return it.status == "pending" and it.execute_at is not None and not it.steps


def _standing(it: Payment) -> str:
    if is_scheduled(it):
        return "scheduled"
    return f"{it.status} ({it.code})" if it.code else it.status


def _price(price: Price | None, currency: str) -> dict[str, object]:
    if price is None:
        return {}
    return {
        "Source pays": f"{price.total} {currency}",
        "Fees": ", ".join(f"{fee.amount} to {fee.account}" for fee in price.fees),
        "Rounding": f"{price.rounding} {currency}",
        "Net": f"{price.net} {currency}",
        "Rate": price.rate,
        "Delivers": f"{price.delivered} {price.currency}",
    }


def _fee(fee: FeeRule) -> str:
    return f"{fee.account}={fee.fixed}+{fee.percent}%"

"""How accounts, journals, holds and statements are shown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from counterfoil.cli.tables import print_fields, print_table
from counterfoil.cli.views.output import print_items

if TYPE_CHECKING:
    from counterfoil.client.answers import Account, Freeze, Hold, Statement, Total
    from counterfoil.common.messages.ledger import AccountChange, HoldChange, Journal


_FIGURES = [">Posted", ">Held", ">Available"]


def statement(pages: Iterator[Statement], as_json: bool) -> None:
    first = next(pages)
    lines = chain(first.items, (line for page in pages for line in page.items))
    if as_json:
        from msgspec import to_builtins

        heading = {k: v for k, v in to_builtins(first).items() if k not in ("items", "next")}
        print_items(heading, lines)
        print("}")
        return
    rows = (
        [
            line.effective_date,
            line.kind,
            *sides(line.direction, line.amount),
            line.balance,
            line.metadata,
        ]
        for line in lines
    )
    print_table(
        ["Date", "Kind", ">Debit", ">Credit", ">Balance", "Metadata"],
        chain(
            [[first.from_date, "Opening balance", None, None, first.opening, None]],
            rows,
            [[first.to_date, "Closing balance", None, None, first.closing, None]],
        ),
    )


def account(it: Account) -> None:
    print_fields(
        {
            "Account": it.code,
            "Status": it.status,
            "Posted": it.posted,
            "Held": it.held,
            "Available": it.available,
            "Floor": it.floor or "none",
            "Version": it.version,
            "Opened": it.opened_at,
            "Metadata": it.metadata,
        }
    )


def accounts(them: Iterable[Account]) -> None:
    print_table(
        ["Account", "Status", *_FIGURES, "Metadata"],
        ([a.code, a.status, a.posted, a.held, a.available, a.metadata] for a in them),
    )


def opened(it: Account) -> None:
    print(f"Opened {it.code}, with {_floor(it.floor)}.")


def balance(it: Account) -> None:
    print_table(["Account", *_FIGURES], [[it.code, it.posted, it.held, it.available]])


def account_change(it: AccountChange) -> None:
    status = "frozen for debits" if it.status == "frozen_debits" else it.status
    print(f"{it.account} is {status}, with {_floor(it.floor)}.")


def freezes(them: Iterable[Freeze]) -> None:
    print_table(
        ["Freeze", "Stops", "By", "Placed", "Reason"],
        ([f.id, f.scope, f.actor, f.recorded_at, f.reason] for f in them),
    )


def journal(it: Journal) -> None:
    print(f"Journal {it.id}" + (" (forced past a floor)" if it.forced else ""))
    print_table(
        ["Account", ">Debit", ">Credit", ">Posted", ">Available"],
        ([e.account, *sides(e.direction, e.amount), e.balance, e.available] for e in it.entries),
    )


def journals(them: Iterable[Journal]) -> None:
    def rows() -> Iterator[Sequence[object]]:
        for it in them:
            for at, entry in enumerate(it.entries):
                heading = [None] * 3 if at else [it.effective_date, it.id, it.kind]
                amounts = sides(entry.direction, entry.amount)
                yield [*heading, entry.account, *amounts, None if at else it.metadata]

    print_table(["Date", "Journal", "Kind", "Account", ">Debit", ">Credit", "Metadata"], rows())


def hold_change(it: HoldChange) -> None:
    print(f"Hold {it.hold}: {it.amount} {it.status}")
    print_table(["Account", *_FIGURES], [[it.account, it.posted, it.held, it.available]])


def holds(them: Iterable[Hold]) -> None:
    print_table(
        ["Hold", "Kind", ">Amount", "Expires", "Metadata"],
        ([h.id, h.kind, h.amount, h.expires_at, h.metadata] for h in them),
    )


def totals(them: list[Total]) -> None:
    print_table(
        ["Type", "Currency", ">Accounts", *_FIGURES],
        ([t.type, t.currency, t.accounts, t.posted, t.held, t.available] for t in them),
    )


def sides(direction: str, amount: str) -> tuple[str | None, str | None]:
    return (amount, None) if direction == "debit" else (None, amount)


def _floor(floor: str | None) -> str:
    return "no floor" if floor is None else f"a floor of {floor}"

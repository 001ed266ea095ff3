"""How the daily commands show each kind of answer: as a table, or as JSON."""

import codecs
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TypeVar

from msgspec import to_builtins

from counterfoil.cli.tables import print_fields, print_table, printable
from counterfoil.client.answers import Account, Hold, Statement, Total
from counterfoil.common.messages.ledger import AccountChange, HoldChange, Journal

Thing = TypeVar("Thing")

_FIGURES = [">Posted", ">Held", ">Available"]


def show(thing: Thing, view: Callable[[Thing], None], as_json: bool) -> None:
    if as_json:
        show_json(thing)
    else:
        view(thing)


def show_json(thing: object) -> None:
    """In ASCII, so that it is harmless on a terminal too."""
    print(json.dumps(to_builtins(thing), indent=2))


def show_list(
    things: Iterator[Thing], view: Callable[[Iterable[Thing]], None], limit: int, as_json: bool
) -> None:
    """The first `limit`, or all if that is zero, saying whether there are more."""
    # Asks for the first page before anything is printed, so that a refusal prints nothing.
    things = chain(list(islice(things, 1)), things)
    shown = islice(things, limit or None)
    if as_json:
        _print_items({}, shown)
        print(f', "more": {json.dumps(next(things, None) is not None)}}}')
        return
    view(shown)
    if next(things, None) is not None:
        print(f"These are the first {limit:,}. For all, pass --limit 0.", file=sys.stderr)


def show_statement(pages: Iterator[Statement], as_json: bool) -> None:
    first = next(pages)
    lines = chain(first.items, (line for page in pages for line in page.items))
    if as_json:
        heading = {k: v for k, v in to_builtins(first).items() if k not in ("items", "next")}
        _print_items(heading, lines)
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


def show_file(chunks: Iterator[bytes]) -> None:
    """Byte for byte, except to a terminal, which must not obey what is in it."""
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(chunks)
        return
    for text in codecs.iterdecode(chunks, "utf-8", "replace"):
        sys.stdout.write("\n".join(printable(line.rstrip("\r")) for line in text.split("\n")))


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


def journal(it: Journal) -> None:
    print(f"Journal {it.id}")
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


def _print_items(heading: dict[str, object], items: Iterable[object]) -> None:
    """An object, left open, whose `items` are written as they come."""
    print(json.dumps(heading | {"items": []}).removesuffix("]}"), end="")
    for at, item in enumerate(items):
        print("," if at else "", json.dumps(to_builtins(item)), sep="\n  ", end="")
    print("\n]", end="")


def sides(direction: str, amount: str) -> tuple[str | None, str | None]:
    return (amount, None) if direction == "debit" else (None, amount)


def _floor(floor: str | None) -> str:
    return "no floor" if floor is None else f"a floor of {floor}"

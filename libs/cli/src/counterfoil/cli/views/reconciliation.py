"""How bank statements, their matching and breaks are shown."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from counterfoil.cli.tables import print_fields, print_table, printable

if TYPE_CHECKING:
    from counterfoil.client.answers.reconciliation import (
        Break,
        Confirmed,
        Gap,
        Item,
        Loaded,
        LoadedStatement,
        Match,
        Reconciliation,
        Run,
        Withdrawn,
    )

Row = Sequence[object]

_ANSWER = {True: "yes", False: "NO", None: "cannot tell"}


def loaded(it: Loaded) -> None:
    statements(it.statements)
    for each in it.statements:
        _problems(each)
    _gaps(it.gaps)


def statement(it: LoadedStatement) -> None:
    print_fields(
        {
            "Statement": it.id,
            "Account": it.account,
            "Label": it.label,
            "Format": it.format,
            "From": it.first_day,
            "To": it.last_day,
            "Opening": it.opening,
            "Closing": it.closing,
            "Lines": f"{it.lines:,}, of which {it.known:,} had come before",
            "Adds up": _ANSWER[it.adds_up],
            "Received": it.received_at,
            "Sender": f"{it.sender}, by {it.door}",
        }
    )
    _problems(it)


def statements(them: Iterable[LoadedStatement]) -> None:
    def row(it: LoadedStatement) -> Row:
        span = it.first_day, it.last_day, it.opening, it.closing
        return [it.id, it.account, *span, it.lines, it.known, _ANSWER[it.adds_up]]

    headings = ["From", "To", ">Opening", ">Closing", ">Lines", ">Known", "Adds up"]
    print_table(["Statement", "Account", *headings], map(row, them))


def withdrawn(it: Withdrawn) -> None:
    print(f"Statement {it.statement} is withdrawn.")


def run(it: Run) -> None:
    print_fields(
        {
            "Lines matched": it.lines,
            "Entries matched": it.entries,
            "Breaks opened": it.breaks_opened,
            "Breaks ended": it.breaks_ended,
            "Breaks open": it.breaks_open,
            "Suggestions waiting": it.suggestions,
        }
    )


def settings(it: Reconciliation) -> None:
    print_fields(
        {
            "Account": it.account,
            "Identifiers": ", ".join(it.identifiers),
            "Grace days": it.grace_days,
            "Match days": it.match_days,
            "Auto-confirm": "yes" if it.auto_confirm else "no",
            "Profile": it.profile and json.dumps(it.profile, ensure_ascii=False),
        }
    )


def proof(it: Reconciliation) -> None:
    settings(it)
    print()
    print_table(
        [f"{it.first_day} to {it.last_day}" if it.last_day else "No statement yet", ">Amount"],
        [
            ["  The ledger's balance", it.ledger_balance],
            ["+ Opening difference", it.opening_difference],
            [f"+ The bank's open lines ({it.open_lines.count:,})", it.open_lines.amount],
            [f"- Our open entries ({it.open_entries.count:,})", it.open_entries.amount],
            ["+ Accepted differences", it.accepted],
            ["+ Unexplained", it.unexplained],
            ["= The bank's balance", it.statement_balance or "not given"],
        ],
    )
    print()
    print_fields(
        {
            "Open breaks": {kind: count for kind, count in it.breaks.items() if count} or "none",
            "Suggestions waiting": _suggestions(it),
            "Not adding up": ", ".join(it.not_adding_up),
            "Last matched": it.matched_at or "never",
            "Reconciled": _ANSWER[it.reconciled],
        }
    )
    _gaps(it.gaps)


def proofs(them: Iterable[Reconciliation]) -> None:
    def row(it: Reconciliation) -> Row:
        faults = sum(it.breaks.values()), it.suggestions, len(it.gaps), _ANSWER[it.reconciled]
        return [it.account, it.last_day, it.ledger_balance, it.statement_balance, *faults]

    headings = ["Account", "Through", ">Ledger", ">Bank", ">Breaks", ">Suggestions", ">Gaps"]
    print_table([*headings, "Reconciled"], map(row, them))


def items(them: Iterable[Item]) -> None:
    def row(it: Item) -> Row:
        about = it.journal or ", ".join(filter(None, (it.counterparty, it.remittance)))
        money = it.amount, it.currency
        rule = f"{it.rule} (suggested)" if it.status == "suggested" else it.rule
        return [it.number, it.side, it.date, *money, it.match, rule, it.reference, about]

    headings = [">Item", "Side", "Date", ">Amount", "Currency", ">Match", "Rule", "Reference"]
    print_table([*headings, "Journal, or the bank's words"], map(row, them))


def match(it: Match) -> None:
    items(it.items)


def matches(them: Iterable[Match]) -> None:
    items(item for each in them for item in each.items)


def confirmed(it: Confirmed) -> None:
    print(f"Suggestions confirmed: {it.confirmed:,}")


def case(it: Break) -> None:
    print_fields(
        {
            "Break": f"{it.reference} ({it.id})",
            "Account": it.account,
            "Kind": it.kind,
            "Status": it.status,
            "Date": it.date,
            "Age in days": it.age_days,
            "Difference": it.difference,
            "Duplicate of item": it.duplicate_of,
            "Owner": it.owner,
            "Ended at": it.ended_at,
            "Ended by": it.ended_by,
            "Reason": it.reason,
            "Journal": it.journal,
        }
    )
    if sides := [item for item in (it.line, it.entry) if item]:
        print()
        items(sides)


def breaks(them: Iterable[Break]) -> None:
    def row(it: Break) -> Row:
        figures = it.date, it.age_days, it.difference
        return [it.reference, it.account, it.kind, it.status, *figures, it.owner]

    headings = ["Break", "Account", "Kind", "Status", "Date", ">Age", ">Difference", "Owner"]
    print_table(headings, map(row, them))


def _suggestions(it: Reconciliation) -> str:
    return f"{it.suggestions:,}, through match {it.last_suggestion}" if it.suggestions else "none"


def _problems(it: LoadedStatement) -> None:
    for problem in it.problems:
        print(f"Problem in {it.id}: {printable(problem)}")


def _gaps(them: list[Gap]) -> None:
    for it in them:
        print(f"Gap in {it.account}: {it.amount} between {it.last_day} and {it.next_day}")

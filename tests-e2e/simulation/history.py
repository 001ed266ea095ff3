"""Reads what the checks judge: the books, the counterparties' own records, and some reports."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from simulation.caller import until

_REPORTS = ("float-cover", "reserve", "balance-sheet")


@dataclass
class History:
    today: date
    # From the simulation's own notes.
    requests: list
    instructions: list
    accounts: dict
    # From the product.
    journals: list
    payments: dict
    ledger_accounts: dict
    reports: list
    headroom: dict
    payer_names: dict
    dead_letters: list
    # From the counterparties, by rail.
    records: dict


async def read_history(bank):
    call = bank.call
    payments = {payment["id"]: payment for payment in await call.items("payments", "payments")}
    journals = await call.items("ledger", "journals")
    days = [bank.today, *(bank.today + timedelta(bank.dice.randint(-30, 12)) for _ in range(2))]
    return History(
        today=bank.today,
        requests=call.log,
        instructions=bank.instructions,
        accounts={account.code: account for account in bank.accounts},
        journals=journals,
        payments=payments,
        ledger_accounts={each["code"]: each for each in await call.items("ledger", "accounts")},
        reports=[
            (name, day, await call.get("ledger", f"reports/{name}", on=str(day), currency="EUR"))
            for name in _REPORTS
            for day in days
        ],
        headroom=await _headroom(call, journals),
        payer_names=await _payer_names(call, payments),
        dead_letters=[
            letter
            for service in ("ledger", "payments", "customers", "readmodel")
            for letter in await call.items(service, f"{service}/dead-letters")
        ],
        records={rail: await bank.record(rail) for rail in ("acquirer", "bank")},
    )


async def _headroom(call, journals):
    """Once the read model has every journal, and knows which future credits have come due."""
    began = datetime.now(UTC)

    async def has_all():
        book = await call.get("readmodel", "book")
        is_current = book["as_of"] and datetime.fromisoformat(book["as_of"]) >= began
        return is_current and book["settled"] and book["journals"] >= len(journals)

    await until(has_all, "the read model has not caught up")
    return await call.get("readmodel", "headroom/EUR")


async def _payer_names(call, payments):
    """By payment, the debtor's name in each pacs.008 that was sent."""
    names = {}
    for id, payment in payments.items():
        if payment["rail"] == "bank" and payment["kind"] in ("payout", "refund"):
            trail = await call.items("payments", f"payments/{id}/trail")
            sent = " ".join(note["body"] or "" for note in trail)
            names[id] = set(re.findall(r"<Dbtr>\s*<Nm>([^<]*)", sent))
    return names

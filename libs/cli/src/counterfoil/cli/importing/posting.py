"""Writes the plan. One batch is in flight at a time, since floors depend on the order."""

import asyncio
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, TypeVar

from msgspec import json

from counterfoil.cli.importing.future import FutureJournals
from counterfoil.cli.importing.identity import id_of, key_of
from counterfoil.cli.importing.ledger import Ledger
from counterfoil.cli.importing.model import Account, Journal, Line, Progress, Report
from counterfoil.cli.importing.plan import Plan
from counterfoil.client.errors import AccountNotEmpty, Refused, SystemAccount
from counterfoil.common.money import format_amount, format_optional

Item = TypeVar("Item")

_BODY_LIMIT = 15 * 2**20
_ACCOUNTS_A_BATCH = 5000
_CONTROLS: dict[str, tuple[str, dict[str, str | None]]] = {
    "frozen_debits": ("freeze", {"scope": "debits"}),
    "frozen": ("freeze", {"scope": "all"}),
    "closed": ("close", {}),
}


async def open_accounts(ledger: Ledger, plan: Plan, report: Report, show: Progress) -> None:
    for code, decimals in plan.chart.new_assets.items():
        await ledger.post("/v1/assets", {"code": code, "decimals": decimals})
    new = [account for account in plan.chart.accounts if account.before is None]
    for start in range(0, len(new), _ACCOUNTS_A_BATCH):
        for batch, body in _bodies(new[start : start + _ACCOUNTS_A_BATCH], "accounts", _opening):
            results = await ledger.post_batch("/v1/accounts/batch", body, asyncio.Event())
            for account, result in zip(batch, results, strict=True):
                if result["status"] == "refused":
                    file, row = account.listed_at or (account.code, None)
                    report.complain(file, row, _refusal(result))
        show("Opening accounts", min(start + _ACCOUNTS_A_BATCH, len(new)), len(new))


async def post_journals(
    ledger: Ledger, plan: Plan, future: FutureJournals, report: Report, show: Progress
) -> None:
    """Stops after the first batch in which anything is refused."""
    batches = _batches(plan, future)
    upcoming = next(batches, None)
    while upcoming and not report.problem_count:
        table, route, journals, body = upcoming
        sent = asyncio.Event()
        answer = asyncio.create_task(_send(ledger, route, body, sent))
        try:
            await sent.wait()
            upcoming = next(batches, None)
            results = await answer
        finally:
            answer.cancel()
        for journal, result in zip(journals, results, strict=True):
            if result["status"] == "posted":
                report.posted += 1
            else:
                report.complain(table, journal[0], _refusal(result))
        show("Posting", report.already_posted + report.posted, report.journals)


async def _send(
    ledger: Ledger, route: str, body: bytes, sent: asyncio.Event
) -> list[dict[str, Any]]:
    if route.endswith("/batch"):
        return await ledger.post_batch(route, body, sent)
    sent.set()
    try:
        await ledger.post(route, json.decode(body))
    except Refused as refusal:
        return [{"status": "refused", "code": refusal.code, "detail": refusal.detail}]
    return [{"status": "posted"}]


async def apply_controls(ledger: Ledger, plan: Plan, report: Report) -> None:
    """Floors and statuses that would have stood in the way of the history.

    Each has one id, so a later run does not undo what somebody has changed since.
    """
    for account in plan.chart.accounts:
        wanted, before = account.wanted, account.before
        if wanted is None:
            continue
        controls: list[tuple[str, dict[str, str | None]]] = []
        if wanted.states_floor and wanted.floor != (
            before.floor if before else wanted.history_floor
        ):
            controls.append(("floor", {"floor": format_optional(wanted.floor, account.decimals)}))
        if wanted.status != "open" and (before is None or before.status == "open"):
            controls.append(_CONTROLS[wanted.status])
        for verb, body in controls:
            id = id_of(key_of("control", account.code, verb, body))
            try:
                await ledger.post(f"/v1/accounts/{account.code}/{verb}", {"id": id} | body)
            except (SystemAccount, AccountNotEmpty) as refusal:
                # The books that it came from may have allowed these two closings.
                if isinstance(refusal, AccountNotEmpty) and not account.deferred:
                    raise
                report.note(f"{account.code} was left open: {refusal.detail}.")


def _refusal(result: dict[str, Any]) -> str:
    return f"the ledger said {result['code']}: {result['detail']}"


def _opening(account: Account) -> dict[str, Any]:
    assert account.wanted is not None
    floor = format_optional(account.wanted.history_floor, account.decimals)
    metadata = {"metadata": account.wanted.metadata} if account.wanted.metadata else {}
    return {"code": account.code, "floor": floor} | metadata


def _batches(plan: Plan, future: FutureJournals) -> Iterator[tuple[str, str, list[Journal], bytes]]:
    accounts, retries = plan.chart.accounts, plan.retries

    def entry(number: int, units: int) -> dict[str, str]:
        account = accounts[number]
        return {
            "account": account.code,
            "direction": "debit" if units > 0 else "credit",
            "amount": format_amount(abs(units), account.decimals),
        }

    def request(journal: Journal) -> dict[str, Any]:
        _, key, day, lines, fields = journal
        # Stated, so that it does not depend on which route the journal's batch takes.
        kind = "transfer" if len(lines) == 2 else "journal"
        request: dict[str, Any] = {"id": id_of(key), "kind": kind, "effective_date": day}
        if route == "transfers":
            (debit, units), (credit, _) = lines
            account = accounts[debit]
            request["debit"] = account.code
            request["credit"] = accounts[credit].code
            request["amount"] = format_amount(units, account.decimals)
        else:
            request["entries"] = [entry(*line) for line in _accepted(lines)]
        if fields:
            request.update(fields)
        if retries and key in retries:
            request["id"] = retries[key]
        return request

    for table, chunk in plan.pending():
        for link, run in groupby(chunk, lambda journal: future.reversals.get(journal[1])):
            some = list(run)
            if link:
                _, _, day, _, fields = some[0]
                metadata = (fields or {}).get("metadata")
                body = json.encode({"id": link.id, "effective_date": day, "metadata": metadata})
                yield table, f"/v1/journals/{link.reverses}/reversal", some, body
                continue
            are_transfers = all(len(_accepted(journal[3])) == 2 for journal in some)
            route = "transfers" if are_transfers else "journals"
            for journals, body in _bodies(some, route, request):
                yield table, f"/v1/{route}/batch", journals, body


def _accepted(lines: tuple[Line, ...]) -> tuple[Line, ...]:
    """An export may hold a transfer within one account, which the ledger takes in three entries."""
    if len(lines) > 2 or lines[0][0] != lines[1][0]:
        return lines
    number, units = lines[0]
    parts = (units, 1 - units, -1) if units > 1 else (1, 1, -2)
    return tuple((number, part) for part in parts)


def _bodies(
    items: list[Item], name: str, request: Callable[[Item], dict[str, Any]]
) -> Iterator[tuple[list[Item], bytes]]:
    body = json.encode({name: list(map(request, items))})
    if len(body) <= _BODY_LIMIT or len(items) == 1:
        yield items, body
    else:
        yield from _bodies(items[: len(items) // 2], name, request)
        yield from _bodies(items[len(items) // 2 :], name, request)

"""After healing: settles each request by its id, and reads the history that the model judges."""

import asyncio
from contextlib import suppress
from datetime import date, timedelta

from chaos.clients import FLOORS, RATE, SAVERS
from chaos.model import cents, known_answers
from chaos.world import PATIENCE, WRITERS, stalls_as
from support.basics import every_item, ok
from support.traffic import insist

_IDS = 10_000
_POSITION = ("posted", "held", "version")
_PAYMENT = (
    *("id", "reference", "kind", "status", "code", "source", "destination", "amount"),
    *("journals", "version", "rail", "parent"),
)


async def settle(world, clients):
    """Leave nothing under way that can end without a person."""
    ledger, requests = world.http["ledger"], clients.requests.values()
    for rail in ("acquirer", "bank"):
        await clients.tell(f"{rail}/script", coming=[])
    unsettled = [r for r in requests if r["service"] == "ledger" and "settled" not in r]
    queued = [request["id"] for request in unsettled if "queued" in request["answers"]]
    with suppress(TimeoutError):  # the model names those that never were
        async with asyncio.timeout(PATIENCE):
            while len((await _post(ledger, "/v1/outcomes/used", ids=queued))["used"]) < len(queued):
                await asyncio.sleep(0.2)
    # A known answer stands if the ledger still has its id. The model checks it against the entries.
    used = set()
    for start in range(0, len(unsettled), _IDS):
        ids = [request["id"] for request in unsettled[start : start + _IDS]]
        used.update((await _post(ledger, "/v1/outcomes/used", ids=ids))["used"])
    for request in unsettled:
        if request["id"] in used and len(known := known_answers(request)) == 1:
            [request["settled"]] = known
    unknown = [request for request in unsettled if "settled" not in request]
    await _a_few_at_a_time(lambda request: _settle_by_id(ledger, request), unknown)
    await _finish_days(ledger)
    for request in requests:
        if request["kind"] in ("hold", "account") and "ended" not in request:
            await _until_ended(world, request)


async def _post(http, path, **body):
    return await insist(http, "POST", path, json=body)


async def _a_few_at_a_time(work, items):
    async def worker():
        for item in queue:
            await work(item)

    queue = iter(items)
    await asyncio.gather(*(worker() for _ in range(6)))


async def _settle_by_id(ledger, request):
    outcome = await _post(ledger, f"/v1/outcomes/{request['id']}/void")
    refusal = outcome.get("refusal")
    request["settled"] = f"refused {refusal['code']}" if refusal else "done"


async def _finish_days(ledger):
    async with stalls_as("the business days have not run"):
        while True:
            day = await insist(ledger, "GET", "/v1/day")
            yesterday = str(date.fromisoformat(day["date"]) - timedelta(1))
            if day["finished_through"] in (yesterday, None):
                return
            await asyncio.sleep(0.2)


async def _until_ended(world, request):
    """A hold must expire, and a customer's account must open."""
    if request["kind"] == "hold" and request["settled"] == "done":
        async with stalls_as(f"hold {request['id']} has not ended"):
            path = f"/v1/holds/{request['id']}"
            while (await insist(world.http["ledger"], "GET", path))["ended_by"] is None:
                await asyncio.sleep(0.2)
    elif request["kind"] == "account" and "done" in request["answers"]:
        async with stalls_as(f"account {request['id']} has not opened"):
            customers, path, body = world.http["customers"], request["path"], request["body"]
            while (await _post(customers, path, **body))["status"] == "pending":
                await asyncio.sleep(0.2)
    request["ended"] = True


async def _end_payments(payments):
    """As an operator would, who finds payments parked after an outage."""
    async with stalls_as("payments are still pending"):
        while True:
            await _post(payments, "/v1/payments/replay", code="outcome_unknown")
            if not (await insist(payments, "GET", "/v1/payments?status=pending&limit=1"))["items"]:
                return
            await asyncio.sleep(0.5)


async def read_history(world, clients, outsider, faults):
    await _end_payments(world.http["payments"])
    ledger, readmodel = world.http["ledger"], world.http["readmodel"]
    listed = await every_item(world.http["payments"], "/v1/payments", limit=1000)
    codes = [account["code"] for account in await every_item(ledger, "/v1/accounts", limit=1000)]
    accounts, entries, shown = {}, {}, {}

    async def read_account(code):
        accounts[code] = _only(ok(await ledger.get(f"/v1/accounts/{code}")), _POSITION)
        entries[code] = await every_item(ledger, f"/v1/accounts/{code}/entries", limit=1000)
        shown[code] = _only((await readmodel.get(f"/v1/balances/{code}")).json(), _POSITION)

    await _a_few_at_a_time(read_account, codes)
    await _look_up_others(world, clients, {payment["id"] for payment in listed})
    days = {"first": clients.first_day, "acknowledged": clients.day_acknowledged}
    return {
        "requests": clients.requests,
        "floors": FLOORS,
        "savers": dict.fromkeys(SAVERS, RATE),
        "days": days | {"current": ok(await ledger.get("/v1/day"))["date"]},
        "accounts": accounts,
        "entries": entries,
        "payments": [_only(payment, _PAYMENT) | {"key": _key(payment)} for payment in listed],
        "rails": await _rails(world.http["sandbox"]),
        "changes": {account: [*seen.values()] for account, seen in outsider.changes.items()},
        "payment_events": {id: sorted(seen) for id, seen in outsider.payments.items()},
        "altered": outsider.altered,
        "shown": shown,
        "book": ok(await readmodel.get("/v1/book")),
        "garbage": faults.garbage,
        "dead_letters": [
            letter
            for name in WRITERS
            for letter in await every_item(world.http[name], f"/v1/{name}/dead-letters", limit=1000)
        ],
    }


async def _look_up_others(world, clients, payments):
    customers = world.http["customers"]
    known = {c["id"] for c in await every_item(customers, "/v1/customers", limit=1000)} | payments
    for id, request in clients.requests.items():
        if request["kind"] == "account" and request.get("settled") != "done":
            found = await customers.get(f"{request['path']}/{id}")
            request["settled"] = "done" if found.is_success else "absent"
        elif request["kind"] != "account" and request["service"] != "ledger":
            request["settled"] = "done" if id in known else "absent"


def _only(found, names):
    return {name: found.get(name) for name in names}


def _key(payment):
    """None for what the other side began."""
    return next((step["id"] for step in payment["steps"] if step["name"] == "rail"), None)


async def _rails(sandbox):
    """By rail, the key of each movement, and the cents by which it raised what they hold for us."""
    moved = {"acquirer": [], "bank": []}
    for entry in (await insist(sandbox, "GET", "/v1/sandbox/acquirer/record"))["items"]:
        change = cents(entry["amount"]) * (1 if entry["kind"] == "charge" else -1)
        if entry["status"] != "declined":
            undone = entry["status"] == "reversed"
            moved["acquirer"].append((None, -change) if undone else (entry["key"], change))
    for entry in (await insist(sandbox, "GET", "/v1/sandbox/bank/record"))["items"]:
        amount = cents(entry["amount"])
        moved["bank"].append((entry["key"], -amount) if entry["kind"] == "paid" else (None, amount))
    return moved

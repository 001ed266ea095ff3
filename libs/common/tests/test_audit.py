import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from counterfoil.client.answers.audit import AuditPage, Deed
from counterfoil.common.audit import store
from counterfoil.common.messages import commands, topics
from counterfoil.common.messages.ledger import ACCOUNT_OPENED
from counterfoil.readmodel.console.audit import merging, wording
from support.basics import every_item, new_id, ok
from support.books import code, transfer
from support.fuzzing import fuzzed_bank
from support.paying import WAIT

FUTURE = {"execute_at": f"{datetime.now(UTC).year + 1}-01-01T00:00:00Z"}


def acting(bank, service, subject):
    headers = WAIT | {"Authorization": f"Bearer {bank.database.token(subject=subject)}"}

    def post(path, **body):
        keyed = headers | {"Idempotency-Key": new_id()}
        return bank.clients[service].post(path, json=body, headers=keyed)

    return post


async def deeds(bank, service, **query):
    items = await every_item(bank.clients[service], f"/v1/{service}/audit", **query)
    assert {item["action"] for item in items} <= wording.ACTIONS.keys()
    return items


async def done(bank, service, **query):
    return [item["action"] for item in reversed(await deeds(bank, service, **query))]


async def test_the_ledger_shows_what_was_committed_and_nothing_else(ledger, books):
    ana, ben = acting(ledger, "ledger", "ana"), acting(ledger, "ledger", "ben")
    mina, move = f"/v1/accounts/{code('mina')}", transfer("float", "mina", "9.00")
    for _ in range(2):
        ok(await ana("/v1/transfers", **move))
    ok(await ana(f"{mina}/freeze?dry_run=true"))
    assert (await ana(f"{mina}/floor", floor="much")).status_code == 422
    ok(await ana(f"{mina}/freeze", scope="debits", reason="a court order"))
    ok(await ana(f"{mina}/floor", floor="-5.00"))
    ok(await ana(f"{mina}/unfreeze"))
    assert (await ana(f"{mina}/close")).status_code == 422
    hold = ok(await ana("/v1/holds", account=code("mina"), amount="1.00"))
    ok(await ana(f"/v1/holds/{hold['id']}/release"))
    product = {"code": "saver", "kind": "deposit", "annual_rate": "0.015", "cycle": "daily"}
    ok(await ana("/v1/products", **product))
    ok(await ana(f"{mina}/interest", product="saver"))
    ok(await ana("/v1/assets", code="GOLD", decimals=3))
    proposal = ok(await ana("/v1/proposals", reverses=move["id"], reason="a slip"))
    ok(await ben(f"/v1/proposals/{proposal['id']}/approve"))
    await ledger.send(
        topics.commands("shop"), commands.POST_TRANSFER, transfer("float", "omar", "1")
    )

    assert await done(ledger, "ledger", actor="ana", limit=2) == [
        *("journal_posted", "account_frozen_debits", "floor_set", "account_unfrozen"),
        *("request_refused", "hold_placed", "hold_released", "interest_rate_set"),
        *("interest_started", "asset_registered", "proposal_made"),
    ]
    assert await done(ledger, "ledger", actor="ben") == ["proposal_approved", "journal_reversed"]
    assert await done(ledger, "ledger", actor="kafka:shop") == ["journal_posted"]
    freeze = (await deeds(ledger, "ledger", kind="controls"))[-1]
    assert (freeze["subject"], freeze["detail"]) == (code("mina"), "a court order")


async def test_payments_and_customers_show_who_did_what(bank):
    name = 'Zoë "Z" \\ x'
    zoe = acting(bank, "payments", name)
    await bank.books.fund("mina", "9.00")
    pay = {"source": code("mina"), "destination": code("omar"), "amount": "1.00"}
    paid = ok(await zoe("/v1/payments", **pay))
    ok(await acting(bank, "payments", "other")("/v1/payments", **pay, metadata={"actor": name}))
    ok(await zoe(f"/v1/payments/{paid['id']}/refunds"))
    later = ok(await bank.payments.post("/v1/payments", json=pay | FUTURE | {"id": new_id()}))
    for _ in range(2):
        ok(await zoe(f"/v1/payments/{later['id']}/cancel", reason="twice"))
    pair = {"source_currency": "EUR", "destination_currency": "GBP"}
    ok(await zoe("/v1/corridors", **pair))
    ok(await zoe("/v1/rates", **pair, rate="0.8", valid_until=FUTURE["execute_at"]))
    assert await done(bank, "payments", actor=name, limit=1) == [
        *("payment_made", "refund_made", "payment_cancelled", "corridor_set", "rate_set")
    ]
    (made,) = await deeds(bank, "payments", actor=name, kind="payments")
    assert (made["label"], made["detail"]) == (paid["reference"], "1.00 EUR")

    clerk = acting(bank, "customers", "clerk")
    customer = ok(await clerk("/v1/customers", name="Lea"))
    ok(await clerk(f"/v1/customers/{customer['id']}/accounts", currency="EUR"))
    await bank.send(topics.events("ledger"), ACCOUNT_OPENED, {"not": "an account"})
    (letter,) = await every_item(bank.customers, "/v1/customers/dead-letters")
    ok(await clerk(f"/v1/customers/dead-letters/{letter['id']}/discard"))
    assert await done(bank, "customers") == [
        *("customer_created", "account_requested", "dead_letter_discarded")
    ]


async def test_writes_that_leave_no_row_of_their_own_are_recorded(database):
    async with fuzzed_bank(database) as bank:
        known, ops = bank.known, acting(bank, "payments", "ops")
        hook, case = f"/v1/webhooks/{known['webhooks']}", f"/v1/breaks/{known['breaks']}"
        for _ in range(2):
            ok(await ops(f"/v1/quotes/{known['quotes']}/release"))
            ok(await ops(f"{hook}/disable"))
            ok(await ops(f"{case}/assign", owner="ops"))
        ok(await ops(f"{hook}/enable"))
        ok(await ops(f"{hook}/rotate"))
        ok(await ops(f"{case}/resolve", reason="accepted"))
        assert (await ops(f"{case}/assign", owner="late")).status_code == 422
        ok(await ops(f"/v1/statements/{known['statements']}/withdraw", reason="the wrong file"))
        ok(await ops("/v1/reconciliations", account=code("float"), grace_days=1))
        ok(await ops("/v1/payments/replays"))
        assert await done(bank, "payments", actor="ops") == [
            *("quote_released", "webhook_disabled", "break_assigned", "webhook_enabled"),
            *("webhook_rotated", "break_resolved", "statement_withdrawn"),
            *("reconciliation_set_up", "history_replayed"),
        ]
        earlier = {"webhook_created", "quote_made", "file_sent", "statement_loaded"}
        assert earlier < set(await done(bank, "payments", actor="tester"))
        assert await done(bank, "readmodel") == ["rebuild_begun"]
        assert "loan_approved" in await done(bank, "customers")


async def test_a_flood_buries_nothing_and_is_scanned_in_bounded_steps(ledger, books, monkeypatch):
    monkeypatch.setattr(store, "SCAN", 7)
    ana, moments = acting(ledger, "ledger", "ana"), []
    ok(await ana(f"/v1/accounts/{code('omar')}/freeze"))
    for _ in range(3):
        moments.append(datetime.now(UTC).isoformat())
        ok(await ana("/v1/transfers", **transfer("float", "mina", "1.00")))
        flood = [transfer("float", "mina", "0.01") for _ in range(20)]
        ok(await ledger.ledger.post("/v1/transfers/batch", json={"transfers": flood}))

    quiet = ok(await ledger.ledger.get("/v1/ledger/audit", params={"routine": False}))
    assert ([item["action"] for item in quiet["items"]], quiet["next"]) == (
        ["account_frozen"],
        None,
    )
    first = ok(await ledger.ledger.get("/v1/ledger/audit", params={"actor": "ana"}))
    assert not first["items"]
    assert first["next"]
    assert await done(ledger, "ledger", actor="ana") == ["account_frozen", *["journal_posted"] * 3]
    everything = await deeds(ledger, "ledger", limit=5)
    assert len({(item["action"], item["subject"]) for item in everything}) == len(everything) == 67
    times = [datetime.fromisoformat(item["at"]) for item in everything]
    assert times == sorted(times, reverse=True)
    assert len(await deeds(ledger, "ledger", since=moments[1], until=moments[2])) == 21


@pytest.mark.parametrize("size", [1, 2, 3, 50])
def test_the_console_merges_the_services_without_a_gap_or_a_repeat(size):
    seconds = {"a": [9, 8, 8, 3], "b": [10, 8, 7, 6, 5, 4], "c": [1], "d": []}

    def page(service, start):
        """As a service whose scan gives up after two."""
        rest = [datetime.fromtimestamp(s, UTC) for s in seconds[service][start:]]
        items = [
            Deed(at, "", service, "", str(n), None, None, str(n + 1))
            for n, at in enumerate(rest[: min(size, 2)], start)
        ]
        more = len(items) < len(rest)
        return AuditPage(items, items[-1].cursor if more else None, items[-1].at if more else None)

    seen, cursor = [], None
    while cursor or not seen:
        place = merging.place_in(cursor)
        starts = {service: place.cursors.get(service, "0") for service in seconds}
        merged = merging.merge({s: page(s, int(at)) for s, at in starts.items() if at}, place, size)
        seen, cursor = seen + merged.deeds, merged.next
    assert [deed.at.second for deed in seen] == [10, 9, 8, 8, 8, 7, 6, 5, 4, 3, 1]
    assert len({(deed.actor, deed.subject) for deed in seen}) == len(seen)


def test_every_write_route_takes_note_of_its_caller():
    """A handler that never looks at who called it cannot have recorded them."""
    # These do sooner what a timer does anyway, or only read.
    nobodys = {"seal_now", "run_reconciliation", "find_used_ids"}
    handlers = {
        name: body
        for file in Path(__file__).parents[3].glob("services/*/src/**/routes.py")
        for name, body in re.findall(
            r"async def (\w+)\(\s*call: Call(.*?)(?=\n    @|\ndef |\Z)", file.read_text(), re.S
        )
    }
    assert len(handlers) > 50
    passing = re.compile(r"call\.actor|\bcall[,)]")
    assert {name for name, body in handlers.items() if not passing.search(body)} == nobodys

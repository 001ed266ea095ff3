"""The client against the real services. The tour is held against their OpenAPI documents."""

import json
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import uuid4

import httpx
import msgspec
import pytest

from counterfoil.client import (
    AsyncClient,
    Client,
    NewAccount,
    NewJournal,
    NewPayment,
    NewTransfer,
    credit,
    debit,
    errors,
    id_for,
)
from counterfoil.client.session import Session

MAY, JUNE = date(2020, 5, 1), date(2020, 6, 1)
FLOAT, LEA, TOM = "asset.float.tour.EUR", "liability.customer.lea.EUR", "liability.customer.tom.EUR"
TAG = {"tour": "a:b & c"}


def tour_accounts(client):
    assert client.assets.register("TOUR", 6) in client.assets.all(page_size=50)
    assert client.accounts.open(FLOAT, floor=None, metadata=TAG).floor is None
    results = client.accounts.open_many([NewAccount(LEA), NewAccount(TOM), NewAccount("bad")])
    assert [result.status for result in results] == ["open", "open", "refused"]
    assert isinstance(results[2].error, errors.InvalidRequest)
    found = client.accounts.search(
        prefix="asset.",
        currency="EUR",
        status="open",
        min_balance="0",
        max_balance=Decimal(1),
        opened_from=MAY,
        opened_to=date(2999, 1, 1),
        metadata=TAG,
        page_size=1,
    )
    assert [account.code for account in found] == [FLOAT]

    spare = client.accounts.open("liability.spare.EUR").code
    for dry_run in (True, False):
        frozen = client.accounts.freeze(
            spare, scope="debits", reason="why", expected_version=0, dry_run=dry_run
        )
        assert (frozen.status, frozen.version) == ("frozen_debits", 1)
    for dry_run in (True, False):
        thawed = client.accounts.unfreeze(spare, reason="why", expected_version=1, dry_run=dry_run)
        assert thawed.status == "open"
    for dry_run in (True, False):
        change = client.accounts.set_floor(
            spare, "-5", reason="why", expected_version=2, dry_run=dry_run
        )
        assert change.floor == "-5.00"
    for dry_run in (True, False):
        closed = client.accounts.close(spare, reason="why", expected_version=3, dry_run=dry_run)
        assert closed.status == "closed"


def tour_journals(client):
    operation = uuid4()
    labels = {"kind": "tour", "operation_id": operation, "effective_date": MAY, "metadata": TAG}
    journals = client.journals
    for dry_run in (True, False):
        first = journals.transfer(
            FLOAT, LEA, "100", debit_version=0, credit_version=0, dry_run=dry_run, **labels
        )
    for dry_run in (True, False):
        entries = [debit(LEA, "10", expected_version=1), credit(TOM, "10")]
        second = journals.post(entries, dry_run=dry_run, **labels)
    assert journals.get(first.id) == client.outcomes.get(first.id).journal == first
    one = [debit(LEA, "1"), credit(TOM, "1")]
    for dry_run in (True, False):
        undone = journals.reverse(second.id, effective_date=JUNE, metadata=TAG, dry_run=dry_run)
        (a,) = journals.transfer_many([NewTransfer(LEA, TOM, "1")], dry_run=dry_run)
        (b,) = journals.post_many([NewJournal(one)], dry_run=dry_run)
        batch = journals.post_atomically(
            [NewTransfer(LEA, TOM, "1"), NewJournal(one)], id=id_for("tour"), dry_run=dry_run
        )
        assert (undone.reverses, a.status, b.error) == (second.id, "posted", None)
    again = [NewTransfer(LEA, TOM, "1"), NewJournal(one)]
    assert journals.post_atomically(again, id=id_for("tour")) == batch
    assert client.outcomes.get(batch.id).batch
    assert client.outcomes.used([uuid4(), batch.id, first.id]) == {batch.id, first.id}
    assert client.outcomes.void(uuid4()).refusal.code == "voided"
    found = journals.search(
        account=LEA,
        prefix="liability.",
        currency="EUR",
        min_amount="10",
        max_amount="100",
        from_date=MAY,
        to_date=MAY,
        kind="tour",
        operation_id=operation,
        metadata=TAG,
        order="oldest",
        page_size=1,
    )
    assert list(found) == [first, second]

    balances = ["100.00", "90.00", "100.00", "99.00", "98.00", "97.00", "96.00"]
    assert [entry.balance for entry in client.accounts.entries(LEA, page_size=2)] == balances
    assert client.accounts.get(LEA, on=MAY).posted == "90.00"
    assert client.accounts.get(LEA, on=MAY, known_at=first.recorded_at).posted == "100.00"
    assert [
        t.posted for t in client.accounts.totals(prefix="asset.float.tour", currency="EUR")
    ] == ["100.00"]
    whole = client.statements.get(LEA)
    assert [line.balance for line in whole.items] == balances
    pages = client.statements.pages(LEA, page_size=3)
    assert [line for page in pages for line in page.items] == whole.items
    june = client.statements.get(LEA, from_date=JUNE, to_date=JUNE, known_at=undone.recorded_at)
    assert (june.from_date, june.opening, june.closing) == (JUNE, "90.00", "100.00")
    assert b"camt.053" in b"".join(
        client.statements.download(LEA, "camt053", from_date=MAY, to_date=JUNE)
    )
    assert client.seals.seal().seal <= client.seals.head().seal


def tour_holds(client):
    holds, later = client.holds, datetime.now(UTC) + timedelta(days=1)
    version = client.accounts.get(LEA).version
    for dry_run in (True, False):
        first = holds.place(
            LEA,
            "20",
            expires_at=later,
            kind="card",
            operation_id=uuid4(),
            metadata=TAG,
            expected_version=version,
            dry_run=dry_run,
        )
    second, third = holds.place(LEA, "5"), holds.place(LEA, "5")
    assert {hold.id for hold in holds.on(LEA, page_size=2)} == {first.id, second.id, third.id}
    for dry_run in (True, False):
        labels = {
            "kind": "sale",
            "operation_id": id_for("sale"),
            "effective_date": JUNE,
            "metadata": TAG,
        }
        sale = holds.capture(first.id, credit=TOM, amount="6", dry_run=dry_run, **labels)
        assert holds.release(second.id, dry_run=dry_run).status == "released"
    assert (holds.get(first.id).ended_by, sale.captures) == (sale.id, first.id)
    assert client.outcomes.get(first.id).hold == first
    holds.capture(third.id, entries=[credit(TOM, "5")])
    holds.capture(holds.place(FLOAT, "5").id, debit=TOM)
    lea = client.accounts.get(LEA)
    assert (lea.posted, lea.held) == ("85.00", "0.00")


def tour_customers_and_payments(client):
    customers = client.customers
    made = customers.create("Lea", email="lea@example.com")
    assert customers.amend(made.id, name="Lea B").email == "lea@example.com"
    amended = customers.amend(made.id, email=None, version=2)
    assert (amended.name, amended.email) == ("Lea B", None)
    customers.create("Tom")
    assert customers.get(made.id) in list(customers.all(page_size=1))
    opened = [customers.open_account(made.id, currency) for currency in ("EUR", "JPY")]
    assert list(customers.accounts(made.id, page_size=1)) == opened
    assert customers.account(made.id, opened[0].id).status == "open"

    paid = client.payments.pay(LEA, opened[0].code, "5", metadata=TAG)
    assert (paid.status, client.payments.get(paid.id)) == ("completed", paid)
    results = client.payments.pay_many([NewPayment(LEA, TOM, a) for a in ("1", "900", "0")])
    assert [result.status for result in results] == ["completed", "failed", "refused"]
    assert paid in list(client.payments.search(status="completed", page_size=1))

    version = client.accounts.get(LEA).version
    assert client.readmodel.balance(LEA, min_version=version).available == "79.00"
    assert "EUR" in client.readmodel.book().currencies
    assert client.readmodel.activity(minutes=1).intervals


def tour_admin(client):
    admin = client.admin
    for service in ("ledger", "payments", "customers", "readmodel"):
        assert not list(admin.dead_letters(service, status="discarded", page_size=1))
        for close in (admin.replay_dead_letter, admin.discard_dead_letter):
            with pytest.raises(errors.NotFound, match="no dead letter"):
                close(service, uuid4())
    rebuild = admin.begin_rebuild()
    assert admin.rebuild(rebuild.id).status == "building"
    for service in rebuild.awaiting:
        assert admin.replay_history(service, topic="replay", id=rebuild.id).events


def offered(urls):
    """Each route of the services, with its query parameters and its body's fields."""
    for service, url in urls.items():
        document = httpx.get(f"{url}/openapi.json", trust_env=False).json()
        for path, methods in document["paths"].items():
            for method, route in methods.items():
                names = {p["name"] for p in route.get("parameters", []) if p["in"] == "query"}
                if body := route.get("requestBody"):
                    schema = body["content"]["application/json"]["schema"]
                    if name := schema.get("$ref", "").rpartition("/")[2]:
                        schema = document["components"]["schemas"][name]
                    names |= set(schema["properties"]) if schema.get("properties") else set()
                if path.startswith("/v1/"):
                    yield urls[service], method.upper(), path, names - {"cursor"}


def fields_in(value, place=""):
    if isinstance(value, list):
        return {field for item in value for field in fields_in(item, place)}
    if isinstance(value, dict):
        return {f for key, item in value.items() for f in fields_in(item, f"{place}.{key}")}
    return {place}


def test_the_client_uses_every_route_and_option_and_keeps_every_field(running, monkeypatch):
    exchanges, dropped, call = [], set(), Session.call

    async def comparing(session, request, model):
        answer = await call(session, request, model)
        dropped.update(fields_in(exchanges[-1].json()) - fields_in(msgspec.to_builtins(answer)))
        return answer

    monkeypatch.setattr(Session, "call", comparing)
    http = httpx.Client(trust_env=False, event_hooks={"response": [exchanges.append]})
    with Client(running.status["urls"], running.token, http=http) as client:
        tour_accounts(client)
        tour_journals(client)
        tour_holds(client)
        tour_customers_and_payments(client)
        tour_admin(client)

    routes, lacking = list(offered(running.status["urls"])), {}
    assert len(routes) > 50
    for url, method, path, names in routes:
        pattern = re.escape(url) + re.sub(r"\{\w+\}", "[^/]*[-.][^/]*", path) + r"(\?.*)?"
        sent = [
            e.request
            for e in exchanges
            if e.request.method == method and re.fullmatch(pattern, str(e.request.url))
        ]
        used = {name for r in sent for name in (*r.url.params, *json.loads(r.content or "{}"))}
        if not sent or names - used:
            lacking[method, path] = names - used
    assert not lacking
    assert not dropped


async def test_the_asynchronous_client_pages_and_downloads(running, accounts):
    http = httpx.AsyncClient(trust_env=False)
    async with AsyncClient(running.status["urls"], running.token, http=http) as client:
        many = [NewTransfer(accounts.mina, accounts.omar, "0.01") for _ in range(1001)]
        await client.journals.transfer_many(many)
        entries = [entry async for entry in client.accounts.entries(accounts.omar)]
        assert [entry.journal for entry in entries] == [item.id for item in many]
        statement = await client.statements.get(accounts.omar)
        assert (len(statement.items), statement.closing, statement.next) == (1001, "10.01", None)
        chunks = [chunk async for chunk in client.statements.download(accounts.omar, "csv")]
        assert many[-1].id.encode() in b"".join(chunks)


def test_an_amount_is_exact_or_refused(client, accounts):
    def sent(amount):
        return client.journals.transfer(accounts.mina, accounts.omar, amount).entries[0].amount

    assert [sent(Decimal(text)) for text in ("1E+1", "1.5000", "0.01")] == ["10.00", "1.50", "0.01"]
    for amount in (1.5, 150, True):
        with pytest.raises(TypeError, match="str or a Decimal"):
            sent(amount)
    with pytest.raises(errors.InvalidAmount):
        sent(Decimal("1.005"))
    with pytest.raises(errors.InvalidRequest):
        sent(Decimal("NaN"))
    huge = "1234567890" * 4 + ".01"
    journal = client.journals.transfer(accounts.float, accounts.omar, Decimal(huge))
    assert journal.entries[0].amount == huge


def test_an_item_cannot_be_in_a_batch_twice(client, accounts):
    with pytest.raises(errors.InvalidRequest, match="twice"):
        client.journals.transfer_many([NewTransfer(accounts.mina, accounts.omar, "1")] * 2)
    assert client.accounts.get(accounts.omar).version == 0


def test_a_code_cannot_lead_to_another_route(client, accounts):
    for code in ("", "..", f"{accounts.mina}/entries", f"{accounts.mina}?on=2000-01-01"):
        with pytest.raises(errors.InvalidRequest):
            client.accounts.get(code)


def test_a_bad_token_or_a_missing_address_is_named(running):
    urls = {"ledger": running.status["urls"]["ledger"]}
    with Client(urls, "bad", http=httpx.Client(trust_env=False)) as client:
        with pytest.raises(errors.Unauthorized):
            client.assets.register("NOPE", 2)
        with pytest.raises(errors.NotConfigured, match="readmodel"):
            client.readmodel.book()

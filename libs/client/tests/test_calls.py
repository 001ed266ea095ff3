"""The client against the real services. The tour is held against their OpenAPI documents."""

import asyncio
import json
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import uuid4

import httpx
import msgspec
import pytest

from counterfoil.cli import tokens
from counterfoil.client import (
    AsyncClient,
    Client,
    NewAccount,
    NewFee,
    NewJournal,
    NewPayment,
    NewTransfer,
    Outsider,
    QuotedPayment,
    credit,
    debit,
    errors,
    id_for,
)
from counterfoil.client.session import Session
from counterfoil.common.messages.payments import BY_STATUS
from support import finance_tour
from support.basics import eventually
from support.receiver import receiver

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
    (freeze,) = client.accounts.freezes(spare, page_size=1)
    assert (freeze.id, freeze.scope, freeze.reason) == (frozen.id, "debits", "why")
    for dry_run in (True, False):
        thawed = client.accounts.unfreeze(
            spare, freeze=freeze.id, reason="why", expected_version=1, dry_run=dry_run
        )
        assert thawed.status == "open"
    for dry_run in (True, False):
        change = client.accounts.set_floor(
            spare, "-5", reason="why", expected_version=2, dry_run=dry_run
        )
        assert change.floor == "-5.00"
    for dry_run in (True, False):
        closed = client.accounts.close(
            spare, pay_to=FLOAT, reason="why", expected_version=3, dry_run=dry_run
        )
        assert closed.status == "closed"
    assert client.accounts.payments_under_way(spare) == []
    pair = [client.accounts.open(f"liability.customer.idle{n}.EUR").code for n in (1, 2)]
    assert [each.account for each in client.accounts.close_together(pair, reason="why")] == pair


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
    assert client.outcomes.used(first.id) == {first.id}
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
    assert list(journals.search(reverses=second.id, scan=2000)) == [undone]
    newest = client.accounts.search(codes=[LEA, FLOAT], order="newest")
    assert {account.code for account in newest} == {LEA, FLOAT}

    balances = ["100.00", "90.00", "100.00", "99.00", "98.00", "97.00", "96.00"]
    assert [entry.balance for entry in client.accounts.entries(LEA, page_size=2)] == balances
    assert client.accounts.get(LEA, on=MAY).posted == "90.00"
    assert client.accounts.get(LEA, on=MAY, known_at=first.recorded_at).posted == "100.00"
    assert [
        t.posted for t in client.accounts.totals(prefix="asset.float.tour", currency="EUR")
    ] == ["100.00"]
    whole = client.statements.get(LEA)
    assert [line.balance for line in whole.items] == balances
    assert client.statements.page(LEA, page_size=2).items == whole.items[:2]
    assert client.statements.page(LEA, order="newest").items == whole.items[::-1]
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
    assert list(customers.search(name="lea", reference=made.reference, order="newest")) == [amended]
    holders = customers.holders([opened[0].code], id=opened[1].id, number=opened[1].account_number)
    assert [holder.customer for holder in holders] == [amended, amended]

    paid = client.payments.pay(LEA, opened[0].code, "5", metadata=TAG)
    assert (paid.status, client.payments.get(paid.id)) == ("completed", paid)
    assert list(client.payments.search(ids=[paid.id])) == [paid]
    assert list(client.payments.search(known_as="nothing")) == []
    assert paid not in list(client.payments.search(failed_for=LEA))
    results = client.payments.pay_many([NewPayment(LEA, TOM, a) for a in ("1", "900", "0")])
    assert [result.status for result in results] == ["completed", "failed", "refused"]
    assert paid in list(client.payments.search(status="completed", page_size=1))

    version = client.accounts.get(LEA).version
    assert client.readmodel.balance(LEA, min_version=version, region="main").available == "79.00"
    assert "EUR" in client.readmodel.book(region="main").currencies
    assert client.readmodel.activity(minutes=1).intervals
    assert client.readmodel.trend(span="day", currency="EUR").intervals[-1].totals


def tour_quotes(client):
    pounds, fees = "liability.customer.lea.GBP", "revenue.fee.tour.EUR"
    client.accounts.open(pounds)
    later = datetime.now(UTC) + timedelta(days=1)
    with pytest.raises(errors.NoCorridor):
        client.quotes.create(LEA, pounds, "11")
    fee = NewFee(fees, fixed="0.89", percent=Decimal("1.0"))
    corridors = [
        client.corridors.set("EUR", "GBP", rail=rail, fees=[fee], quote_seconds=60)
        for rail in (None, "acquirer")
    ]
    assert list(client.corridors.all(page_size=1)) == corridors
    rate = client.rates.set(
        "EUR", "GBP", "0.8", valid_until=later, spread_percent="0.5", confirm=True
    )
    assert (list(client.rates.all(page_size=1)), rate.offered) == ([rate], "0.796")

    quote = client.quotes.create(LEA, pounds, "11")
    assert (quote.status, quote.price.delivered) == ("open", "7.96")
    paid = client.payments.execute(quote.id, metadata=TAG)
    assert (paid.price, client.quotes.get(quote.id).payment) == (quote.price, paid.id)
    refund = client.payments.refund(paid.id, "1", customer_name="Lea", metadata=TAG)
    assert list(client.payments.search(parent=paid.id, kind="refund")) == [refund]
    assert list(client.payments.search(reference=refund.reference)) == [refund]
    with pytest.raises(errors.ExceedsRefundable):
        client.payments.refund(paid.id, "7")
    abroad = client.quotes.create(LEA, Outsider("acquirer", "tok_1"), "11", currency="GBP")
    assert client.quotes.parties(abroad.id).payee.account == "tok_1"
    assert client.payments.parties(paid.id).payee.account is None
    assert client.quotes.release(abroad.id).status == "released"
    (result,) = client.payments.pay_many([QuotedPayment(abroad.id)])
    assert isinstance(result.error, errors.QuoteEnded)


async def paid_in_for_nobody(running, payments):
    money = {"account": "00000009", "amount": "3.00", "currency": "EUR"}
    async with running.client("sandbox") as sandbox:
        (await sandbox.post("/v1/sandbox/bank/pay-in", json=money)).raise_for_status()
    (stray,) = await eventually(lambda: list(payments.search(rail="bank", code="in_suspense")))
    return stray


def tour_rails(client, running):
    payments, card = client.payments, Outsider("acquirer", "tok_1")
    assert payments.pay(card, LEA, "20").status == "completed"
    payout = payments.pay(LEA, Outsider("acquirer", "tok_2", "Tom", remittance="rent"), "5")
    assert (payout.kind, payout.status) == ("payout", "completed")
    with pytest.raises(errors.TooLate):
        payments.cancel(payout.id)
    later = payments.pay(LEA, TOM, "5", execute_at=datetime.now(UTC) + timedelta(days=1))
    assert payments.cancel(later.id, reason="not needed").code == "cancelled"

    (refused,) = payments.pay_many([NewPayment(card, "liability.customer.nobody.EUR", "3")])
    assert isinstance(refused.error, errors.UnknownAccount)
    stray = asyncio.run(paid_in_for_nobody(running, payments))
    assert (
        payments.replay(stray.id, rail="acquirer", code="in_suspense", reason="why").replayed == 0
    )
    assert payments.resolve(stray.id, "move", account=TOM, reason="his").status == "completed"
    assert "(his)" in list(payments.trail(stray.id, page_size=1))[-1].summary


def tour_files(client):
    listing = f"source,destination,amount,name\n{LEA},{TOM},1.00,Würth\n{LEA},{TOM},900.00,B\n"
    file = client.files.send(listing.encode("cp1252"), encoding="cp1252")
    assert (file.status, file.counts.completed, file.counts.failed) == ("done", 1, 1)
    assert list(client.files.search(status="done", sender=file.sender, page_size=1)) == [file]
    (line,) = client.files.lines(file.id, status="completed", page_size=1)
    assert line.name == "Würth"
    assert b"pain.002" in b"".join(client.files.report(file.id))
    with pytest.raises(errors.InvalidFile) as refused:
        client.files.send(listing.replace("900.00", "much").encode())
    assert client.files.get(refused.value.id).problems


def tour_webhooks(client):
    webhooks = client.webhooks
    with receiver() as team:
        made = webhooks.create(team.url, types=[BY_STATUS["completed"].name], description="tour")
        assert webhooks.rotate(made.id, overlap_seconds=0).secret not in (None, made.secret)
        paid = client.payments.pay(LEA, TOM, "1")
        query = {"status": "delivered", "subject": paid.id, "page_size": 1}
        (delivery,) = asyncio.run(eventually(lambda: list(webhooks.deliveries(made.id, **query))))
        assert webhooks.delivery(made.id, delivery.id) == delivery
        assert webhooks.disable(made.id).status == "disabled"
        assert webhooks.enable(made.id).status == "enabled"
        assert [webhooks.disable(made.id)] == list(webhooks.all(page_size=1))
        span = {"since": made.created_at, "until": datetime.now(UTC)}
        assert webhooks.replay(made.id, [delivery.id], status="delivered", **span).replayed == 1
        assert webhooks.get(made.id).secret is None


def tour_admin(client):
    admin = client.admin
    for service in ("ledger", "payments", "customers", "readmodel"):
        assert not list(admin.dead_letters(service, status="discarded", page_size=1))
        for close in (admin.replay_dead_letter, admin.discard_dead_letter):
            with pytest.raises(errors.NotFound, match="no dead letter"):
                close(service, uuid4())
    system = client.system
    assert system.ledger().business_day == client.days.get().date
    assert (system.payments().stalled, system.customers().queues.dead_letters) == (0, 0)
    assert system.readmodel().consumers == []
    rebuild = admin.begin_rebuild()
    assert admin.rebuild(rebuild.id).status == "building"
    for service in rebuild.awaiting:
        assert admin.replay_history(service, topic="replay", id=rebuild.id).events


def tour_erasure_and_audit(client):
    leaving = client.customers.create("Ana")
    client.customers.open_account(leaving.id, "EUR")
    with pytest.raises(errors.CustomerActive):
        client.customers.erase(leaving.id)
    assert client.customers.erase(leaving.id, close_accounts=True).erased_at
    span = {"since": datetime.now(UTC) - timedelta(days=1), "until": datetime.now(UTC)}
    for service in ("ledger", "payments", "customers", "readmodel"):
        query = {"actor": "local", "kind": "repairs", "routine": False, "page_size": 1}
        assert client.audit.page(service, **query, **span).items[0].actor == "local"
        assert client.audit.page(service, page_size=1000).items


def offered(urls):
    """Each route of the services, with its query parameters and its body's fields."""
    for service, url in urls.items():
        document = httpx.get(f"{url}/openapi.json", trust_env=False).json()
        for path, methods in document["paths"].items():
            for method, route in methods.items():
                names = {p["name"] for p in route.get("parameters", []) if p["in"] == "query"}
                if body := route.get("requestBody", {}).get("content", {}).get("application/json"):
                    schema = body["schema"]
                    if name := schema.get("$ref", "").rpartition("/")[2]:
                        schema = document["components"]["schemas"][name]
                    names |= set(schema["properties"]) if schema.get("properties") else set()
                # One that takes no token is a rail's callback.
                if path.startswith("/v1/") and route["security"]:
                    yield urls[service], method.upper(), path, names - {"cursor"}


def fields_sent(request):
    is_json = request.headers.get("content-type") == "application/json"
    return json.loads(request.content) if is_json else {}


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
        tour_quotes(client)
        tour_rails(client, running)
        tour_files(client)
        tour_webhooks(client)
        finance_tour.tour_interest_and_loans(client)
        finance_tour.tour_reports(client)
        other = tokens.sign(running.data, subject="approver")
        finance_tour.tour_closing(client, Client(running.status["urls"], other, http=http))
        finance_tour.tour_reconciliation(client)
        tour_admin(client)
        tour_erasure_and_audit(client)

    routes, lacking = list(offered(running.status["urls"])), {}
    assert len(routes) > 125
    fixed = {path for _, _, path, _ in routes}
    for url, method, path, names in routes:
        pattern = re.escape(url) + re.sub(r"\{\w+\}", "[^/?]+", path) + r"(\?.*)?"
        sent = [
            e.request
            for e in exchanges
            if e.request.method == method
            and re.fullmatch(pattern, str(e.request.url))
            and (e.request.url.path == path or e.request.url.path not in fixed)
        ]
        used = {name for r in sent for name in (*r.url.params, *fields_sent(r))}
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

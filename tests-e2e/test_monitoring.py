"""The status routes and metrics, and the alert rules, dashboard and runbook that rest on them."""

import asyncio
import json
import re
from pathlib import Path

import yaml

from counterfoil.cli.sandbox.bank import BIC
from counterfoil.cli.stack.services import EVERY
from counterfoil.cli.target import Target
from counterfoil.cli.verify import command as verify
from counterfoil.common.messages import commands, topics
from counterfoil.common.telemetry.status import GroupLag, lag_readings
from support.basics import eventually, new_id, ok, refusal
from support.books import Books, code, transfer
from support.in_process import in_process
from support.outside import PAYEES
from support.paying import Paying, soon
from support.telemetry import metric, scrape, total

ROOT = Path(__file__).parent.parent
MONITORING = ROOT / "deploy/monitoring"
RULES = yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((MONITORING / "grafana/counterfoil.json").read_text())["panels"]
QUERIES = [each["expr"] for each in (*RULES, *(t for p in PANELS for t in p.get("targets", [])))]


async def status(services, name):
    return ok(await services.clients[name].get(f"/v1/{name}/status"))


async def audit(target):
    return await asyncio.to_thread(verify.run, target, 30, None)


def test_each_alert_links_to_its_runbook_entry_and_is_tested_both_ways():
    _, *entries = (ROOT / "docs/runbook.md").read_text().split("\n## ")
    assert [entry.split()[0] for entry in entries] == [rule["alert"] for rule in RULES]
    tests = yaml.safe_load((MONITORING / "alerts.test.yml").read_text())["tests"]
    cases = {(c["alertname"], bool(c["exp_alerts"])) for t in tests for c in t["alert_rule_test"]}
    for rule, entry in zip(RULES, entries, strict=True):
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}"
        assert re.findall(r"\*\*(\w+):", entry) == ["Means", "Check", "Do", "Who"]
        assert f"`{rule['labels']['severity']}`" in entry
        assert {(rule["alert"], True), (rule["alert"], False)} <= cases


async def test_every_series_that_an_alert_or_a_panel_names_is_exported_and_documented(bank):
    await bank.books.fund("mina", "5")
    await Paying(bank).pay("mina", "omar", "1")
    await bank.books.transfer("mina", "omar", "9")
    await audit(bank.database.target())
    series = [(s.name, s.labels) for name in EVERY for s in await scrape(bank.clients[name])]
    # One process has no groups. test_running_system.py scrapes these from Kafka.
    series += [(f"counterfoil_{r.name}", r.labels) for r in lag_readings([GroupLag("g", 0, 0)])]
    named = re.findall(r"(counterfoil_\w+)(?:\{(.*?)})?", "\n".join(QUERIES))
    assert len(named) > 40
    manual = (ROOT / "docs/monitoring.md").read_text()
    for name, selector in named:
        wanted = dict(re.findall(r'(\w+)="(.*?)"', selector)).items()
        assert any(name == its and wanted <= labels.items() for its, labels in series), name
        assert f"`{re.sub('^counterfoil_|_(bucket|count|sum)$', '', name)}`" in manual
    for query in QUERIES:
        there = {label for name, labels in series if name in query for label in labels}
        assert set(re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))) <= there, query


async def test_outcomes_are_counted_through_every_door(bank):
    await bank.books.fund("mina", "10")
    before = await scrape(bank.ledger)
    too_much = [transfer("omar", "mina", "99") for _ in range(6)]
    await bank.ledger.post("/v1/transfers", json=too_much[0])
    batch = [*too_much[1:3], {"amount": 1}, transfer("mina", "omar", "1")]
    ok(await bank.ledger.post("/v1/transfers/batch", json={"transfers": batch}))
    await bank.send(topics.commands("cards"), commands.POST_TRANSFER, *too_much[3:])
    pay = {"source": code("mina"), "destination": code("omar"), "amount": "1"}
    payments = {"payments": [*(pay | {"id": new_id()} for _ in range(3)), {"amount": 1}]}
    ok(await bank.payments.post("/v1/payments/batch", json=payments))

    async def rise(name, **labels):
        return (await metric(bank.ledger, name, **labels) or 0) - (
            total(before, name, **labels) or 0
        )

    async def have_ended():
        projected = await rise("projection_seconds_count")
        return projected >= 10 and await rise("payments_total", status="completed") == 3

    await eventually(have_ended)
    assert await rise("payment_seconds_bucket", rail="none", le="600.0") == 3
    assert await rise("journals_posted_total") == 4
    for door, count in {"request": 1, "batch": 2, "kafka": 3}.items():
        assert await rise("refusals_total", door=door, code="insufficient_funds") == count
    for service in ("ledger", "payments"):
        assert await rise("refusals_total", service=service, code="invalid_request") == 1


async def test_an_outbox_is_measured_with_no_relay_however_deep(ledger):
    await ledger.take_outbox("ledger")
    assert (await status(ledger, "ledger"))["queues"]["outbox"] == {"rows": 0, "age_seconds": 0}
    fill = """
        INSERT INTO outbox (created_at, topic, messages)
        SELECT now() - interval '1 hour', 't', '' FROM generate_series(1, $1)
    """
    for more, rows in ((3, 3), (25_000, 25_003)):
        await ledger.database.sql("ledger", fill, more)
        assert await metric(ledger.ledger, "outbox_rows", outbox="ledger") == rows
    assert 3600 <= await metric(ledger.ledger, "outbox_age_seconds") < 4000


async def test_gauges_vanish_and_counters_stay_while_the_database_cannot_be_read(ledger):
    assert await metric(ledger.ledger, "status_up") == 1
    await ledger.database.sql("ledger", "ALTER TABLE verification RENAME TO away")
    samples = await scrape(ledger.ledger)
    assert (total(samples, "status_up"), total(samples, "outbox_rows")) == (0, None)
    assert total(samples, "http_request_seconds_count")
    assert refusal(await ledger.ledger.get("/v1/ledger/status")) == (503, "unavailable")


async def test_the_scrapers_scope_opens_metrics_and_nothing_else(ledger):
    ledger.ledger.headers["Authorization"] = f"Bearer {ledger.database.token('metrics:read')}"
    assert await metric(ledger.ledger, "dead_letters", service="ledger") == 0
    assert refusal(await ledger.ledger.get("/v1/accounts")) == (403, "forbidden")


async def pass_time(database, span):
    await database.sql(
        "payments",
        f"""
        WITH calls AS (UPDATE dispatch SET created_at = created_at - interval '{span}',
                                           due_at = due_at - interval '{span}')
        UPDATE payment SET changed_at = changed_at - interval '{span}'
        """,
    )


async def stuck(bank):
    samples = [s for s in await scrape(bank.payments) if s.name == "counterfoil_stuck_payments"]
    return {" ".join(s.labels.values()): s.value for s in samples if s.value}


async def test_a_payment_is_stuck_when_the_ledger_is_silent_and_not_when_it_is_scheduled(database):
    async with in_process(database, "payments", parts=[]) as bank:
        paying = Paying(bank)
        for at in (None, soon(seconds=55), soon(days=3), soon(days=4)):
            await paying.pay("mina", "omar", "1", execute_at=at, wait=False)
        assert await stuck(bank) == {}
        await pass_time(database, "6 minutes")
        assert await stuck(bank) == {"stalled": 1}
        missed = "UPDATE payment SET due_at = now() - interval '6 minutes' WHERE number = 4"
        await database.sql("payments", missed)
        assert await stuck(bank) == {"stalled": 2}


async def test_a_rail_and_webhooks_that_no_process_runs_are_reported(database):
    settings = {"rails": {"bank": {"bic": BIC}}, "parts": ["core"], "sandbox": True}
    async with in_process(database, "ledger", "payments", "outbox-relay", **settings) as bank:
        books, paying = Books(bank.ledger), Paying(bank)
        await books.open("asset.float.bank.EUR", "mina")
        ok(await books.transfer("asset.float.bank.EUR", "mina", "10"))
        ok(await paying.post("webhooks", url=database.addresses.url("payments")))
        payee = {"rail": "bank", **PAYEES["bank"]}
        ok(await paying.post("payments", wait=False, source="mina", amount="1", payee=payee))
        await eventually(lambda: database.sql("payments", "SELECT FROM dispatch"))
        assert (await stuck(bank), await metric(bank.payments, "failing_webhooks")) == ({}, 0)

        await pass_time(database, "25 hours")
        assert await stuck(bank) == {"unattended bank": 1}
        await database.sql("payments", "UPDATE dispatch SET due_at = now() + interval '1 hour'")
        assert await stuck(bank) == {"unanswered bank": 1}
        await database.sql("payments", "UPDATE dispatch SET due_at = NULL")
        await database.sql("payments", "UPDATE payment SET status = 'needs_attention'")
        assert await stuck(bank) == {"parked": 1}

        late = "UPDATE webhook_backlog SET created_at = now() - interval '16 minutes'"
        await database.sql("payments", late)
        assert await metric(bank.payments, "failing_webhooks") == 1


async def test_an_audit_records_its_outcome_where_it_may_write(bank, capsys):
    assert (await status(bank, "ledger"))["last_audit"] is None
    await bank.books.fund("mina", "5")
    target = bank.database.target()
    await audit(target)
    passed = (await status(bank, "ledger"))["last_audit"]
    assert (passed["accounts"], passed["journals"], passed["faults"]) == (3, 1, 0)

    only_reads = "&default_transaction_read_only=on"
    standby = Target({}, {name: dsn + only_reads for name, dsn in target.databases.items()}, None)
    assert (await audit(standby)).faults == 0
    assert "will not show this audit" in capsys.readouterr().err
    assert (await status(bank, "ledger"))["last_audit"] == passed

    await bank.database.tamper("ledger", "UPDATE position SET balance = balance + 1")
    assert (await audit(target)).faults == await metric(bank.ledger, "audit_faults") > 0

"""Products, rates, periods and corridors come back from their events, and nothing is typed in."""

from datetime import date, timedelta

import pytest

from support.bank_rail import MINA
from support.basics import eventually, new_id, ok, refusal
from support.books import code, outcome
from support.paying import soon
from support.restoring import Outlasting

SAVER = {"code": "saver", "kind": "deposit", "annual_rate": "0.365", "cycle": "daily"}
EUR_JPY = {"source_currency": "EUR", "destination_currency": "JPY"}


@pytest.fixture
def world(database, tmp_path, monkeypatch):
    return Outlasting(database, tmp_path / "backup", monkeypatch)


class Requests:
    """Remembers requests with their first answers, so that they can be repeated."""

    def __init__(self):
        self.made = []

    async def post(self, line, service, path, **body):
        answer = ok(await line.bank.clients[service].post(path, json=body))
        self.made.append((service, path, body, answer))
        return answer

    async def repeat(self, line):
        """The answers, each of which must say that the request was a repeat."""
        answers = []
        for service, path, body, _ in self.made:
            response = await line.bank.clients[service].post(path, json=body)
            assert response.status_code == 200, response.text
            answers.append(response.json())
        return answers


async def test_lost_days_are_run_at_their_own_rates_and_repeats_change_nothing(world):
    requests, ratios = Requests(), "SELECT DISTINCT reserve_ratio FROM business_day"
    async with world.running(reserve_ratio="0.07") as line:
        books = line.books

        async def ask(path, **body):
            return await requests.post(line, "ledger", f"/v1/{path}", **body)

        await line.fund("1000.00")
        await world.back_up()
        first = ok(await line.bank.ledger.get("/v1/day"))["date"]
        await ask("products", id=new_id(), **SAVER)
        await books.open("ada", product="saver")
        await books.fund("ada", "1000.00")
        await world.next_day(line)
        await ask("products/saver/rates", id=new_id(), annual_rate="0.73")
        await ask(f"accounts/{code(MINA)}/interest", product="saver")
        await ask("periods/close", id=new_id(), through=first)
        await ask("periods/reopen", id=new_id(), since=first, reason="a late fee")
        ok(await books.transfer("float", "ada", "0.01", effective_date=first))
        await ask("periods/close", id=new_id(), through=first)
        await world.next_day(line)
        await world.audit()
        answers = await requests.repeat(line)
    await world.restore("ledger")

    async with world.running() as line:
        yesterday = str(date.fromisoformat(first) - timedelta(days=1))
        early = await line.bank.ledger.post(
            "/v1/periods/close", json={"id": new_id(), "through": yesterday}
        )
        assert refusal(early) == (503, "unavailable")
        report = await world.recover_fully()
        assert report.recovered["period changes"] == 3
        assert [row[0] for row in await world.database.sql("ledger", ratios)] == [70_000]
        assert await line.books.balances("ada", MINA) == ["1003.01", "1002.00"]
        assert await requests.repeat(line) == answers
        late = await line.books.transfer("float", "ada", "1.00", effective_date=first)
        assert outcome(late) == "period_closed"
        _, path, body, _ = requests.made[1]
        other = await line.bank.ledger.post(path, json=body | {"annual_rate": "0.5"})
        assert refusal(other) == (409, "id_conflict")


async def test_lost_corridors_and_rates_are_noticed_and_come_back_in_their_order(world):
    requests = Requests()
    async with world.running() as line:

        async def ask(path, **body):
            return await requests.post(line, "payments", f"/v1/{path}", id=new_id(), **body)

        await ask("corridors", **EUR_JPY)
        await world.back_up()
        await line.books.open("float")
        closed = await ask("corridors", **EUR_JPY, enabled=False)
        for rate in ("160", "161"):
            await ask("rates", **EUR_JPY, rate=rate, valid_until=soon(hours=1))
        await world.audit()
    await world.put_back("payments")

    async with world.running() as line:
        await eventually(lambda: world.database.sql("payments", "TABLE restore"))
        newest = ok(await line.rate("EUR", "JPY", "162"))
        report = await world.recover_fully()
        assert report.recovered == {"corridors": 1, "exchange rates": 2}
        assert await requests.repeat(line) == [answer for *_, answer in requests.made]
        assert ok(await line.http.get("/v1/corridors"))["items"] == [closed]
        assert ok(await line.http.get("/v1/rates"))["items"] == [newest]
        floats = await world.database.sql("payments", "SELECT code FROM system_account")
        assert code("float") in [row[0] for row in floats]

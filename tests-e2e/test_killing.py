"""Nothing is lost or doubled, when the one-process stack is killed. With Kafka, see chaos/."""

import asyncio
import json
from collections import Counter

from support.basics import every_item, ok
from support.traffic import PEOPLE, Traffic


async def check_settled(stack, traffic):
    """Judged from the clients' own record and the public API, then by `verify` too."""
    await asyncio.to_thread(stack.verify)
    listed = await every_item(traffic.payments, "/v1/payments", limit=1000)
    payments = {payment["id"]: payment for payment in listed}
    assert sorted(payments) == sorted(body["id"] for body in traffic.accepted)
    assert len({payment["reference"] for payment in listed}) == len(listed)
    statuses = Counter(payment["status"] for payment in listed)
    assert statuses.keys() == {"completed", "failed"}

    readmodel, sides = stack.client("readmodel"), Counter()
    for account, expected in traffic.expected_balances(payments).items():
        actual = await traffic.books.account(account)
        shown = ok(await readmodel.get(f"/v1/balances/{account}"))
        assert (actual["posted"], shown["posted"], shown["version"]) == (
            expected,
            expected,
            actual["version"],
        )
        entries = await every_item(
            traffic.books.http, f"/v1/accounts/{account}/entries", limit=1000
        )
        assert not any(entry["balance"].startswith("-") for entry in entries)
        sides.update(entry["journal"] for entry in entries if entry["kind"] == "payment")
    assert sides == {journal: 2 for payment in listed for journal in payment["journals"]}
    book = ok(await readmodel.get("/v1/book"))
    assert +Counter(book["payments"]) == statuses
    assert (book["journals"], book["settled"]) == (len(PEOPLE) + statuses["completed"], True)
    assert json.loads(stack.run("dead-letters", "list", "--json").stdout) == []


async def test_one_process_is_killed_while_payments_flow(stack):
    traffic = Traffic(stack.up("--one-process"))
    await traffic.open_accounts()
    async with traffic.flowing():
        for name in ("services", "postgres", "services"):
            await traffic.until_a_payment_ends()
            await stack.kill(name)
        await traffic.until_a_payment_ends()
    await check_settled(stack, traffic)

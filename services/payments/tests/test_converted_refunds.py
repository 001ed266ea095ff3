"""A refund of a conversion gains nothing, even if one person holds both of its accounts."""

from support.basics import eventually, new_id, ok
from support.books import Books
from support.in_process import in_process
from support.paying import Paying
from support.regions import MINA, OMAR, audit, two_regions


async def test_a_refund_does_not_keep_the_fraction_of_one_that_fails(database):
    async with in_process(database, "ledger", "payments") as bank:
        books, paying = Books(bank.ledger), Paying(bank)
        await books.open("float.JPY", "mina.JPY", "mina", "omar")
        await books.fund("mina.JPY", "3")
        await paying.corridor("JPY", "EUR")
        ok(await paying.rate("JPY", "EUR", "10"))
        async with in_process(database) as relay:
            relay.transport = bank.transport
            await relay.start("outbox-relay")
            paid = ok(
                await paying.execute(ok(await paying.quote("mina.JPY", "3", destination="mina")))
            )
        ok(await books.transfer("mina", "omar", "19.00"))

        # With 11.00 left the first part will fail, and the ledger has not said so yet.
        doomed = ok(await paying.refund(paid, "19.99", wait=False))
        assert (await paying.refund(paid, "0.01", wait=False)).json()["code"] == "amount_too_small"
        second = ok(await paying.refund(paid, "10.01", wait=False))
        await bank.start("outbox-relay")
        await paying.until(doomed, "failed")
        await paying.until(second, "completed")
        assert await books.balances("mina.JPY", "mina") == ["1", "0.99"]

        ok(await books.transfer("omar", "mina", "19.00"))
        ok(await paying.refund(paid))
        assert await books.balances("mina.JPY", "mina") == ["3", "0.00"]
        await paying.audit()


async def test_refunds_that_cross_together_do_not_share_their_fractions(servers):
    async with two_regions(servers, sandbox=True) as (eu, us):
        yen = MINA.replace("EUR", "JPY")
        await eu.books.open("float.JPY", yen)
        await eu.books.fund(yen, "3")
        await eu.paying.corridor("JPY", "EUR")
        ok(await eu.paying.rate("JPY", "EUR", "10"))
        ok(await eu.paying.execute(ok(await eu.paying.quote(yen, "3", destination=OMAR))))
        (arrived,) = await us.paying.find()

        us.transport.holding, ids = True, [new_id(), new_id()]
        us.transport.crossings.clear()
        for id, amount in zip(ids, ("19.99", "0.01"), strict=True):
            ok(await us.paying.refund(arrived, amount, id=id, wait=False))
        await eventually(lambda: len(us.transport.crossings) >= 2)
        await us.transport.send(us.transport.crossings)
        await us.transport.release()
        for id in ids:
            await us.paying.until({"id": id}, "completed")
        assert await eu.books.balances(yen) == ["1"]
        assert await audit(eu) == []

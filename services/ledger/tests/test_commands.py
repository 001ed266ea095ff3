"""The command topics, as another team's service would use them."""

from counterfoil.common.ids import derive_id
from counterfoil.common.messages import commands
from counterfoil.common.messages.envelope import Record
from support.basics import new_id, ok, refusal
from support.books import code, transfer

CARDS = "ledger.commands.cards"


async def test_commands_in_one_batch_see_each_other(ledger):
    deposit = transfer("float.BTC", "ana.BTC", "0.5")
    steps = [
        (commands.REGISTER_ASSET, {"code": "BTC", "decimals": 8}),
        (commands.OPEN_ACCOUNT, {"code": code("float.BTC")}),
        (commands.OPEN_ACCOUNT, {"code": code("ana.BTC")}),
        (commands.POST_TRANSFER, deposit),
        (commands.REVERSE_JOURNAL, {"id": new_id(), "journal": deposit["id"]}),
        (commands.VOID_ID, {"id": new_id()}),
    ]
    await ledger.transport.publish(
        [
            Record(CARDS, None, type.encode(type.model(**body)), [("ce_type", type.name.encode())])
            for type, body in steps
        ]
    )
    events = await ledger.take_outbox("ledger")
    assert [type for type, _ in events] == [
        *("asset_registered", "account_opened", "account_opened"),
        *("journal_posted", "journal_posted", "command_refused"),
    ]
    assert [entry["balance"] for entry in events[3][1]["entries"]] == ["0.50000000"] * 2
    assert {body["actor"] for _, body in events} == {"kafka:cards"}


async def test_a_repeated_command_is_answered_again_and_acts_once(books, ledger):
    for type, command in (
        (commands.POST_TRANSFER, transfer("float", "mina", "5")),
        (commands.POST_TRANSFER, transfer("mina", "omar", "6")),
        (commands.OPEN_ACCOUNT, {"code": code("ana")}),
        (commands.REGISTER_ASSET, {"code": "BTC", "decimals": 8}),
    ):
        await ledger.take_outbox("ledger")
        await ledger.send(CARDS, type, command)
        await ledger.send(CARDS, type, command)
        first, again = await ledger.take_outbox("ledger")
        assert first == again
    assert await books.balances("mina") == ["5.00"]


async def test_an_id_has_one_outcome_through_both_doors(books, ledger):
    request = transfer("float", "mina", "5")
    await ledger.send(CARDS, commands.POST_TRANSFER, request)
    assert (await books.http.post("/v1/transfers", json=request)).status_code == 200
    assert await books.balances("mina") == ["5.00"]


async def test_an_invalid_command_is_answered_and_leaves_its_id_unused(books, ledger):
    used = await books.fund("mina", "1")
    await ledger.take_outbox("ledger")
    bad = transfer("float", "mina", "0.001")
    others = (
        transfer("float", "mina", "2", id=used["id"]),
        transfer("float", "mina", "2", id=derive_id("x")),
    )
    await ledger.send(CARDS, commands.POST_TRANSFER, bad, *others)
    await ledger.send(CARDS, commands.OPEN_ACCOUNT, {"code": code("ana.XYZ")})
    answers = [(body["code"], body.get("final")) for _, body in await ledger.take_outbox("ledger")]
    assert answers == [
        ("invalid_amount", False),
        ("id_conflict", False),
        ("reserved_id", False),
        ("unknown_asset", None),
    ]
    ok(await books.transfer("float", "mina", "1", id=bad["id"]))


async def test_only_the_service_that_made_a_journal_may_reverse_it(books, ledger):
    deposit = transfer("float", "mina", "5")
    await ledger.send(CARDS, commands.POST_TRANSFER, deposit)
    assert refusal(await books.reverse(deposit["id"])) == (422, "not_owner")
    for topic, balance in (("ledger.commands.loans", "5.00"), (CARDS, "0.00")):
        await ledger.send(
            topic, commands.REVERSE_JOURNAL, {"id": new_id(), "journal": deposit["id"]}
        )
        assert await books.balances("mina") == [balance]


async def test_a_malformed_command_is_parked_once_and_can_be_discarded(books, ledger):
    bad, good = transfer("float", "mina", 1.5), transfer("float", "mina", "2")
    await ledger.send(CARDS, commands.POST_TRANSFER, bad, good, bad)
    assert await books.balances("mina") == ["2.00"]
    (letter,) = ok(await books.http.get("/v1/ledger/dead-letters"))["items"]
    assert letter["cause"].startswith("amount: must be") and bad["id"] in letter["preview"]
    path = f"/v1/ledger/dead-letters/{letter['id']}"
    assert refusal(await books.http.post(f"{path}/replay")) == (422, "replay_failed")
    assert ok(await books.http.post(f"{path}/discard"))["closed_by"] == "tester"
    assert ok(await books.http.get("/v1/ledger/dead-letters"))["items"] == []


async def test_a_command_that_failed_is_replayed_once_its_cause_is_mended(books, ledger):
    await ledger.database.sql(
        "ledger", "ALTER TABLE journal ADD CONSTRAINT bug CHECK (kind <> 'odd')"
    )
    odd, usual = transfer("float", "mina", "1", kind="odd"), transfer("float", "mina", "2")
    await ledger.send(CARDS, commands.POST_TRANSFER, odd, usual)
    assert await books.balances("mina") == ["2.00"]
    await ledger.database.sql("ledger", "ALTER TABLE journal DROP CONSTRAINT bug")
    (letter,) = ok(await books.http.get("/v1/ledger/dead-letters"))["items"]
    for _ in range(2):
        replayed = ok(await books.http.post(f"/v1/ledger/dead-letters/{letter['id']}/replay"))
        assert replayed["status"] == "replayed"
    assert await books.balances("mina") == ["3.00"]


async def test_entries_are_listed_after_a_version_in_pages_that_kafka_can_carry(books, ledger):
    long = {"reference": "é" * 1000}
    transfers = [transfer("float", "mina", "1", metadata=long) for _ in range(600)]
    await books.http.post("/v1/transfers/batch", json={"transfers": transfers})
    await ledger.take_outbox("ledger")
    asked = [{"id": new_id(), "account": code(name), "after": 10} for name in ("float", "nobody")]
    await ledger.send(CARDS, commands.LIST_ENTRIES, *asked)
    *pages, unknown = [body for _, body in await ledger.take_outbox("ledger")]
    entries = [entry for page in pages for entry in page["entries"]]
    assert [entry["journal"] for entry in entries] == [each["id"] for each in transfers[10:]]
    assert entries[-1]["balance"] == "600.00"
    assert [page["last"] for page in pages] == [False] * (len(pages) - 1) + [True]
    assert pages[1]["after"] == pages[0]["entries"][-1]["version"]
    assert (unknown["entries"], unknown["last"], unknown["more"]) == ([], True, False)

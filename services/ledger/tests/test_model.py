"""Random commands, queued together as under load, against a model that shares no code with it."""

import asyncio
from collections import Counter
from uuid import UUID, uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from counterfoil.common.database import connected
from counterfoil.ledger import audit
from support.basics import ok
from support.books import Books, outcome
from support.in_process import in_process

# Name: type, currency and floor. `ghost` is never opened.
ACCOUNTS = {
    "cash": ("asset", "JPY", 0),
    "plain": ("liability", "JPY", 0),
    "overdraft": ("liability", "JPY", -5),
    "minimum": ("liability", "JPY", 4),
    "capital": ("equity", "JPY", None),
    "costs": ("expense", "JPY", None),
    "won": ("liability", "KRW", 0),
    "won_cash": ("asset", "KRW", None),
    "ghost": ("asset", "JPY", None),
}


class Model:
    def __init__(self):
        self.balances = {name: 0 for name in ACCOUNTS if name != "ghost"}
        self.versions = Counter()
        self.decided = {}
        self.posted = {}
        self.reversed = set()

    def submit(self, id, verb, argument):
        if verb == "post":
            by_currency = Counter()
            for name, debit in argument:
                by_currency[ACCOUNTS[name][1]] += debit
            if any(by_currency.values()):
                return "unbalanced"
        if id not in self.decided:
            self.decided[id] = (verb, argument), getattr(self, verb)(id, argument)
        request, result = self.decided[id]
        same = request == (verb, argument) or "void" in (verb, request[0])
        return result if same else "id_conflict"

    def void(self, id, _):
        return "voided"

    def reverse(self, id, target):
        if target not in self.posted:
            return "unknown_journal"
        if target in self.reversed:
            return "already_reversed"
        result = self.post(id, [(name, -debit) for name, debit in self.posted[target]])
        if result == "posted":
            self.reversed.add(target)
        return result

    def post(self, id, lines):
        if any(name == "ghost" for name, _ in lines):
            return "unknown_account"
        after = dict(self.balances)
        for name, debit in lines:
            after[name] += debit if ACCOUNTS[name][0] in ("asset", "expense") else -debit
        for name, balance in after.items():
            floor = ACCOUNTS[name][2]
            if floor is not None and balance < min(floor, self.balances[name]):
                return "insufficient_funds"
        self.balances, self.posted[id] = after, lines
        self.versions.update(name for name, _ in lines)
        return "posted"


YEN = st.sampled_from(
    ["capital", "cash", "plain", "overdraft", "minimum", "costs"] * 4 + ["ghost", "won"]
)
WON = st.sampled_from(["won", "won_cash"])
MOVES = st.tuples(YEN, YEN, st.integers(1, 6)) | st.tuples(WON, WON, st.integers(1, 6))
LINES = st.lists(MOVES, min_size=1, max_size=3).map(
    lambda moves: [line for a, b, amount in moves for line in ((a, amount), (b, -amount))]
)
IDS = st.integers(0, 30)
POSTS = st.tuples(IDS, st.just("post"), LINES)
COMMANDS = st.one_of(
    POSTS,
    st.tuples(st.integers(0, 4), st.just("post"), st.just([("cash", 9), ("plain", -9)])),
    st.tuples(IDS, st.just("reverse"), st.integers(0, 8)),
    st.tuples(IDS, st.just("void"), st.none()),
)


class Run:
    """One example's own accounts and ids, in books that all examples share."""

    def __init__(self, http):
        self.books, self.name = Books(http), uuid4()

    def code(self, name):
        type, currency, _ = ACCOUNTS[name]
        return f"{type}.{self.name}.{name}.{currency}"

    def id(self, number):
        return str(UUID(int=self.name.int ^ number))

    async def submit(self, id, verb, argument):
        if verb == "void":
            said = ok(await self.books.http.post(f"/v1/outcomes/{self.id(id)}/void"))
            return said["refusal"]["code"] if said["refusal"] else "posted"
        if verb == "reverse":
            return outcome(await self.books.reverse(self.id(argument), self.id(id)))
        lines = (
            f"{'debit' if n > 0 else 'credit'} {self.code(name)} {abs(n)}" for name, n in argument
        )
        return outcome(await self.books.journal(*lines, id=self.id(id)))

    async def check(self, rounds):
        model = Model()
        for name in model.balances:
            floor = ACCOUNTS[name][2]
            await self.books.open(self.code(name), floor=None if floor is None else str(floor))
        seen = []
        for commands in rounds:
            actual = await asyncio.gather(*(self.submit(*command) for command in commands))
            assert actual == [model.submit(*command) for command in commands]
            seen += actual
        for name, balance in model.balances.items():
            account = await self.books.account(self.code(name))
            assert (account["posted"], account["version"]) == (str(balance), model.versions[name])
        return seen


@pytest.mark.timeout(200)
async def test_the_ledger_agrees_with_the_model(database):
    loop, seen = asyncio.get_running_loop(), set()

    @settings(max_examples=120)
    @given(st.lists(st.lists(COMMANDS, min_size=1, max_size=10), min_size=2, max_size=6))
    def agrees(rounds):
        seen.update(
            asyncio.run_coroutine_threadsafe(Run(services.ledger).check(rounds), loop).result()
        )

    async with in_process(database, "ledger") as services:
        await asyncio.to_thread(agrees)
    assert seen == {
        *("posted", "unbalanced", "id_conflict", "voided", "unknown_journal"),
        *("already_reversed", "unknown_account", "insufficient_funds"),
    }
    async with connected(database.dsn("ledger"), "ledger") as tx, tx.transaction():
        assert [fault async for fault in audit.faults(tx)] == []

"""Random commands, queued together as under load, against a model that shares no code with it."""

import asyncio
from collections import Counter
from uuid import UUID, uuid4

from hypothesis import given, settings
from hypothesis import strategies as st

from counterfoil.common.database import connected
from counterfoil.ledger import audit
from support.basics import every_item, ok
from support.books import Books, outcome
from support.in_process import in_process

# Name: type, currency and floor. `ghost` is never opened.
ACCOUNTS = {
    "cash": ("asset", "JPY", 0),
    "plain": ("liability", "JPY", 0),
    "overdraft": ("liability", "JPY", -9),
    "minimum": ("liability", "JPY", 4),
    "capital": ("equity", "JPY", None),
    "costs": ("expense", "JPY", None),
    "won": ("liability", "KRW", 0),
    "won_cash": ("asset", "KRW", None),
    "ghost": ("asset", "JPY", None),
}
DAYS = ["2024-01-01", "2024-01-02", "2024-01-03"]


def sign(name):
    """What a debit of one does to the account."""
    return 1 if ACCOUNTS[name][0] in ("asset", "expense") else -1


class Model:
    """A line is an account's name and its debit, which is negative for a credit."""

    def __init__(self):
        self.floors = {name: floor for name, (_, _, floor) in ACCOUNTS.items() if name != "ghost"}
        self.statuses = dict.fromkeys(self.floors, "open")
        self.versions, self.freezes = Counter(), {name: [] for name in self.floors}
        self.decided, self.journals, self.holds = {}, {}, {}
        self.reversed, self.ended = set(), set()

    def balance(self, name, on=DAYS[-1]):
        lines = (line for lines, day in self.journals.values() if day <= on for line in lines)
        return sum(debit for account, debit in lines if account == name) * sign(name)

    def held(self, name):
        return sum(
            n for id, (account, n) in self.holds.items() if account == name and id not in self.ended
        )

    def submit(self, id, verb, *arguments):
        if verb == "post":
            by_currency = Counter()
            for name, debit in arguments[0]:
                by_currency[ACCOUNTS[name][1]] += debit
            if any(by_currency.values()):
                return "unbalanced"
        if id not in self.decided:
            self.decided[id] = (verb, arguments), getattr(self, verb)(id, *arguments) or "posted"
        request, result = self.decided[id]
        same = request == (verb, arguments) or "void" in (verb, request[0])
        return result if same else "id_conflict"

    def check(self, lines, freed=(None, 0)):
        if any(name == "ghost" for name, _ in lines):
            return "unknown_account"
        for name, debit in lines:
            if self.statuses[name] == "closed":
                return "account_closed"
            if self.statuses[name] == "all" or (self.statuses[name] == "debits" and debit > 0):
                return "account_frozen"
        for name, _ in lines:
            before = self.balance(name) - self.held(name)
            after = before + sign(name) * sum(debit for account, debit in lines if account == name)
            after += freed[1] if name == freed[0] else 0
            if self.floors[name] is not None and after < min(self.floors[name], before):
                return "insufficient_funds"
        return None

    def post(self, id, lines, day):
        if len(lines) == 2 and lines[0][0] == lines[1][0]:
            return "same_account"
        return self.enter(id, lines, day)

    def enter(self, id, lines, day, freed=(None, 0)):
        if not (refusal := self.check(lines, freed)):
            self.journals[id] = lines, day
            self.versions.update(name for name, _ in lines)
        return refusal

    def reverse(self, id, target):
        if target not in self.journals:
            return "unknown_journal"
        if target in self.reversed:
            return "already_reversed"
        opposite = [(name, -debit) for name, debit in self.journals[target][0]]
        return self.enter(id, opposite, DAYS[1]) or self.reversed.add(target)

    def hold(self, id, name, amount):
        if not (refusal := self.check([(name, -sign(name) * amount)])):
            self.holds[id] = name, amount
            self.versions[name] += 1
        return refusal

    def dead(self, hold):
        return (
            "unknown_hold"
            if hold not in self.holds
            else "hold_ended"
            if hold in self.ended
            else None
        )

    def release(self, id, hold):
        if not (refusal := self.dead(hold)):
            self.ended.add(hold)
            self.versions[self.holds[hold][0]] += 1
        return refusal

    def capture(self, id, hold, amount):
        """Always to the credit of `costs`, which only a hold on a credit-side account can be."""
        if refusal := self.dead(hold):
            return refusal
        name, reserved = self.holds[hold]
        if sign(name) > 0:
            return "invalid_capture"
        if (amount or reserved) > reserved:
            return "exceeds_hold"
        lines = [(name, amount or reserved), ("costs", -(amount or reserved))]
        return self.enter(id, lines, DAYS[0], (name, reserved)) or self.ended.add(hold)

    def control(self, id, name, change):
        if self.statuses[name] == "closed":
            return "account_closed"
        if change == "closed" and (self.balance(name) or self.held(name)):
            return "account_not_empty"
        freezes = self.freezes[name]
        if change == "open" and len(freezes) > 1:
            return "ambiguous_freeze"
        if change == "open":
            freezes.clear()
        elif change in ("debits", "all"):
            freezes.append(change)
            change = "all" if "all" in freezes else change
        (self.statuses if isinstance(change, str) else self.floors)[name] = change
        self.versions[name] += 1
        return None

    def void(self, id):
        return "voided"


YEN = st.sampled_from(
    ["capital", "cash", "plain", "overdraft", "minimum", "costs"] * 4 + ["ghost", "won"]
)
WON = st.sampled_from(["won", "won_cash"])
HOLDERS = st.sampled_from(["overdraft", "capital", "plain", "cash"])
MOVES = st.tuples(YEN, YEN, st.integers(1, 6)) | st.tuples(WON, WON, st.integers(1, 6))
LINES = st.lists(MOVES, min_size=1, max_size=3).map(
    lambda moves: [line for a, b, amount in moves for line in ((a, amount), (b, -amount))]
)
# Journals and holds draw their ids from small ranges, so that later commands find them.
JOURNALS, HOLDS, IDS = st.integers(0, 5), st.integers(6, 9), st.integers(0, 999)
CHANGES = st.sampled_from(["debits", "all", "open", "open", "closed", -3, 5, None])
COMMANDS = st.one_of(
    st.tuples(IDS | JOURNALS, st.just("post"), LINES, st.sampled_from(DAYS)),
    st.tuples(JOURNALS, st.just("post"), st.just([("cash", 9), ("plain", -9)]), st.just(DAYS[0])),
    st.tuples(IDS, st.just("reverse"), JOURNALS),
    st.tuples(HOLDS, st.just("hold"), HOLDERS, st.integers(1, 6)),
    st.tuples(IDS, st.just("capture"), HOLDS, st.none() | st.integers(1, 4)),
    st.tuples(IDS, st.just("release"), HOLDS),
    st.tuples(IDS, st.just("control"), HOLDERS, CHANGES),
    st.tuples(IDS, st.just("void")),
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

    async def submit(self, number, *command):
        books, id = self.books, self.id(number)
        match command:
            case ["void"]:
                said = ok(await books.http.post(f"/v1/outcomes/{id}/void"))
                return said["refusal"]["code"] if said["refusal"] else "posted"
            case "post", lines, day:
                written = (
                    f"{'debit' if n > 0 else 'credit'} {self.code(name)} {abs(n)}"
                    for name, n in lines
                )
                sent = books.journal(*written, id=id, effective_date=day)
            case "reverse", target:
                body = {"id": id, "effective_date": DAYS[1]}
                sent = books.http.post(f"/v1/journals/{self.id(target)}/reversal", json=body)
            case "hold", name, amount:
                sent = books.hold(self.code(name), str(amount), id)
            case "capture", hold, amount:
                part = {"amount": amount and str(amount), "effective_date": DAYS[0]}
                sent = books.capture(self.id(hold), self.code("costs"), id, **part)
            case "release", hold:
                sent = books.release(self.id(hold), id)
            case "control", name, "debits" | "all" as scope:
                sent = books.control("freeze", self.code(name), id, scope=scope)
            case "control", name, str(status):
                sent = books.control(
                    "close" if status == "closed" else "unfreeze", self.code(name), id
                )
            case "control", name, floor:
                sent = books.control("floor", self.code(name), id, floor=floor and str(floor))
        return outcome(await sent)

    async def check(self, rounds):
        model = Model()
        for name, floor in model.floors.items():
            await self.books.open(self.code(name), floor=None if floor is None else str(floor))
        seen = []
        for commands in rounds:
            actual = await asyncio.gather(*(self.submit(*command) for command in commands))
            assert actual == [model.submit(*command) for command in commands]
            seen += [(command[1], result) for command, result in zip(commands, actual, strict=True)]
        for name in model.floors:
            account = await self.books.account(self.code(name))
            expected = (str(model.balance(name)), str(model.held(name)), model.versions[name])
            assert (account["posted"], account["held"], account["version"]) == expected
        for day in DAYS:
            assert (await self.books.funds(self.code("plain"), on=day))[0] == str(
                model.balance("plain", day)
            )
        statement = await every_item(self.books.http, f"/v1/accounts/{self.code('cash')}/statement")
        for day, balance in {item["effective_date"]: item["balance"] for item in statement}.items():
            assert balance == str(model.balance("cash", day))
        return seen


async def test_the_ledger_agrees_with_the_model(database):
    loop, seen = asyncio.get_running_loop(), set()

    @settings(max_examples=120)
    @given(st.lists(st.lists(COMMANDS, min_size=4, max_size=14), min_size=2, max_size=6))
    def agrees(rounds):
        seen.update(
            asyncio.run_coroutine_threadsafe(Run(services.ledger).check(rounds), loop).result()
        )

    async with in_process(database, "ledger") as services:
        await asyncio.to_thread(agrees)
    assert {verb for verb, result in seen if result == "posted"} >= {
        *("post", "reverse", "hold", "capture", "release", "control")
    }
    assert {result for _, result in seen} - {"ambiguous_freeze"} == {
        "same_account",
        *("posted", "unbalanced", "id_conflict", "voided", "unknown_journal", "already_reversed"),
        *("unknown_account", "insufficient_funds", "account_frozen", "account_closed"),
        *("account_not_empty", "unknown_hold", "hold_ended", "exceeds_hold", "invalid_capture"),
    }
    async with connected(database.dsn("ledger"), "ledger") as tx, tx.transaction():
        assert [fault async for fault in audit.faults(tx)] == []

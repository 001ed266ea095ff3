"""One client's median time for each of the ledger's reads and writes."""

import random
from collections.abc import Callable
from datetime import datetime
from typing import Any

from counterfoil.cli.bench.history import LARGE, SMALL, some_day
from counterfoil.cli.bench.results import Timing
from counterfoil.cli.bench.timing import Case, Request, Stopwatch
from counterfoil.cli.bench.workloads import ACCOUNTS, FLOAT, entry, new_id


class Ledger:
    """Each case takes `large`."""

    def __init__(self, watch: Stopwatch) -> None:
        self._watch = watch

    def measure(self) -> list[Timing]:
        groups = {
            "reads by size of account": self._history(),
            "searches, narrow and wide": self._searches(),
            "writes of 1 and 1,000 items": self._sized_writes(),
            "writes by size of account": self._account_writes(),
        }
        return self._watch.compare(groups)

    def _history(self) -> dict[str, Case]:
        def read(query: Callable[[], str]) -> Case:
            return lambda large: (f"/v1/accounts/{LARGE if large else SMALL}{query()}", None)

        began, ended = self._imported()

        def moment() -> str:
            return f"{began + (ended - began) * random.random():%Y-%m-%dT%H:%M:%S.%fZ}"

        def one_day() -> str:
            return "from={0}&to={0}".format(some_day())

        return {
            "Balance": read(lambda: ""),
            "Balance on a date": read(lambda: f"?on={some_day()}"),
            "Balance as known at a moment": read(lambda: f"?known_at={moment()}"),
            "Balance on a date, as known at a moment": read(
                lambda: f"?on={some_day()}&known_at={moment()}"
            ),
            "Statement, a page of 100": read(lambda: f"/statement?from={some_day()}"),
            "Statement of a whole day, CSV": read(lambda: f"/statement?format=csv&{one_day()}"),
            "Statement of a whole day, camt.053": read(
                lambda: f"/statement?format=camt053&{one_day()}"
            ),
            "Open holds": read(lambda: "/holds"),
            "One hold": lambda large: (f"/v1/holds/{self._hold(LARGE if large else SMALL)}", None),
        }

    def _imported(self) -> tuple[datetime, datetime]:
        """When the large account's first journal was recorded, and its last."""
        path = f"/v1/journals?account={LARGE}&limit=1&order="
        pages = (self._watch.ask(path + order).json() for order in ("oldest", "newest"))
        began, ended = (datetime.fromisoformat(page["items"][0]["recorded_at"]) for page in pages)
        return began, ended

    def _searches(self) -> dict[str, Case]:
        def either(path: str, narrow: str, wide: str) -> Case:
            return lambda large: (
                f"{path}?{(wide if large else narrow).format(day=some_day())}",
                None,
            )

        few, all = f"prefix={ACCOUNTS[0].rpartition('.')[0][:-1]}", "prefix=liability."
        return {
            "Journals by account": either("/v1/journals", f"account={SMALL}", f"account={LARGE}"),
            "Journals by prefix": either("/v1/journals", few, all),
            "Journals by date": either("/v1/journals", "from={day}&to={day}", "from={day}"),
            "Journals by amount": either(
                "/v1/journals", "min_amount=123.45&max_amount=123.45", "min_amount=500"
            ),
            "Journals by kind": either("/v1/journals", "kind=reversal", "kind=transfer"),
            "Journals by metadata": either(
                "/v1/journals", "metadata=batch:none", "metadata=batch:opening"
            ),
            "Accounts by prefix": either("/v1/accounts", few, all),
            "Totals by prefix": either("/v1/totals", few, all),
        }

    def _sized_writes(self) -> dict[str, Case]:
        def some(large: bool) -> list[str]:
            return random.sample(ACCOUNTS, 1000 if large else 1)

        def transfers(large: bool) -> list[dict[str, str]]:
            return [
                {"id": new_id(), "debit": FLOAT, "credit": c, "amount": "1"} for c in some(large)
            ]

        def journals(large: bool) -> Request:
            made = [
                {"id": new_id(), "entries": [entry(FLOAT, "debit"), entry(c, "credit")]}
                for c in some(large)
            ]
            return "/v1/journals/batch", {"journals": made}

        def capture(large: bool) -> Request:
            payer, *payees = random.sample(ACCOUNTS, 1000 if large else 2)
            entries = [entry(code, "credit") for code in payees]
            return f"/v1/holds/{self._hold(payer, '1000')}/capture", {
                "id": new_id(),
                "entries": entries,
            }

        def seal(large: bool) -> Request:
            self._watch.ask("/v1/transfers/batch", {"transfers": transfers(large)})
            return "/v1/seals", {}

        def head(large: bool) -> Request:
            self._watch.ask(*seal(large))
            return "/v1/seals/head", None

        def close(large: bool) -> Request:
            code = f"liability.closing.{new_id()}.EUR"
            self._watch.ask("/v1/accounts", {"code": code})
            there_and_back = [
                {"id": new_id(), "debit": debit, "credit": credit, "amount": "1"}
                for debit, credit in [(FLOAT, code), (code, FLOAT)] * (500 if large else 1)
            ]
            self._watch.ask("/v1/transfers/batch", {"transfers": there_and_back})
            return f"/v1/accounts/{code}/close", {"id": new_id()}

        return {
            "Batch of journals": journals,
            "Atomic batch": lambda large: (
                "/v1/batches",
                {"id": new_id(), "journals": transfers(large)},
            ),
            "Dry run": lambda large: (
                "/v1/transfers/batch?dry_run=true",
                {"transfers": transfers(large)},
            ),
            "Capture into entries": capture,
            "Seal": seal,
            "Head of the seals, after sealing": head,
            "Close an account with so many entries": close,
            "Which ids are used": lambda large: (
                "/v1/outcomes/used",
                {"ids": [new_id() for _ in some(large)]},
            ),
        }

    def _account_writes(self) -> dict[str, Case]:
        def on(request: Callable[[str], tuple[str, dict[str, Any]]]) -> Case:
            def case(large: bool) -> Request:
                path, fields = request(LARGE if large else SMALL)
                return path, {"id": new_id(), **fields}

            return case

        def backdated(code: str) -> tuple[str, dict[str, Any]]:
            fields = {"debit": code, "credit": ACCOUNTS[0], "amount": "1"}
            return "/v1/transfers", {**fields, "effective_date": str(some_day())}

        return {
            "Backdated transfer": on(backdated),
            "Hold": on(lambda code: ("/v1/holds", {"account": code, "amount": "1"})),
            "Capture": on(
                lambda code: (f"/v1/holds/{self._hold(code)}/capture", {"debit": ACCOUNTS[0]})
            ),
            "Release": on(lambda code: (f"/v1/holds/{self._hold(code)}/release", {})),
            "Change of floor": on(lambda code: (f"/v1/accounts/{code}/floor", {"floor": "-1"})),
            "Freeze": on(lambda code: (f"/v1/accounts/{code}/freeze", {})),
            "Unfreeze": on(lambda code: (f"/v1/accounts/{code}/unfreeze", {})),
        }

    def _hold(self, code: str, amount: str = "1") -> str:
        id = new_id()
        self._watch.ask("/v1/holds", {"id": id, "account": code, "amount": amount})
        return id

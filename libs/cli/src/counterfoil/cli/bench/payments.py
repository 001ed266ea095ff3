"""One client's times for the payments service. A write is timed until its outcome is known."""

import random
from datetime import UTC, datetime, timedelta
from functools import partial
from operator import itemgetter
from typing import Any

from counterfoil.cli.bench.results import Timing
from counterfoil.cli.bench.timing import Case, Request, Stopwatch
from counterfoil.cli.bench.workloads import ACCOUNTS, new_id
from counterfoil.payments.chart import float_of

_ABROAD = "liability.customer.bench.KES"
_CAPITAL, _FEES = "equity.capital.bench.EUR", "revenue.fee.bench.EUR"
_PAYEES = {"acquirer": "tok_account", "bank": "DE89370400440532013000"}
_MANY = 100


class Payments:
    def __init__(self, watch: Stopwatch, ledger: Stopwatch) -> None:
        self._watch = watch
        self._ledger = ledger
        files = self._watch.ask("/v1/files").json()["items"]
        # The small one, and then the large.
        self._files = [file["id"] for file in sorted(files, key=itemgetter("lines"))]

    def measure(self) -> list[Timing]:
        self._prepare()
        quoting: dict[str, Case] = {
            "Quote": self._quote,
            "Pay a quote": self._execute,
            "Refund": lambda large: (
                f"/v1/payments/{self._made(self._execute(large))}/refunds",
                {"id": new_id()},
            ),
        }
        sized: dict[str, Case] = {
            **{f"Payouts by the sandbox's {r}": partial(self._payouts, r) for r in _PAYEES},
            "List of payments": lambda large: (f"/v1/payments?limit={_MANY if large else 1}", None),
        }
        of_files: dict[str, Case] = {
            name: partial(self._of_file, path)
            for name, path in {"File": "", "Page of lines": "/lines", "pain.002": "/report"}.items()
        }
        return self._watch.compare(
            {
                "quotes, in one currency and in two": quoting,
                f"payments, 1 and {_MANY}": sized,
                "reads by size of file": of_files,
            }
        )

    def _prepare(self) -> None:
        floats = [float_of(rail, "EUR") for rail in _PAYEES]
        accounts = [{"code": code} for code in (_ABROAD, _CAPITAL, _FEES, *floats)]
        self._ledger.ask("/v1/accounts/batch", {"accounts": accounts})
        for code in floats:
            funding = {"id": new_id(), "debit": code, "credit": _CAPITAL, "amount": "1000000"}
            self._ledger.ask("/v1/transfers", funding)
        fees = [{"account": _FEES, "fixed": "0.10", "percent": "1.5"}]
        for currency in ("EUR", "KES"):
            pair = {"source_currency": "EUR", "destination_currency": currency}
            self._watch.ask("/v1/corridors", {"id": new_id(), **pair, "fees": fees})
        until = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
        rate = {"id": new_id(), **pair, "rate": "139.80", "valid_until": until}
        self._watch.ask("/v1/rates", rate)

    def _quote(self, converted: bool) -> Request:
        source, other = random.sample(ACCOUNTS, 2)
        ends = {"source": source, "destination": _ABROAD if converted else other}
        return "/v1/quotes", {"id": new_id(), **ends, "amount": "33.33"}

    def _execute(self, converted: bool) -> Request:
        return "/v1/payments", {"id": new_id(), "quote": self._made(self._quote(converted))}

    def _payouts(self, rail: str, large: bool) -> Request:
        payee = {"rail": rail, "account": _PAYEES[rail], "name": "Payee"}
        payments: list[dict[str, Any]] = [
            {"id": new_id(), "source": source, "amount": "1", "payee": payee}
            for source in random.sample(ACCOUNTS, _MANY if large else 1)
        ]
        return "/v1/payments/batch", {"payments": payments}

    def _of_file(self, path: str, large: bool) -> Request:
        return f"/v1/files/{self._files[large]}{path}", None

    def _made(self, request: Request) -> str:
        path, body = request
        assert body
        self._watch.ask(path, body)
        return str(body["id"])

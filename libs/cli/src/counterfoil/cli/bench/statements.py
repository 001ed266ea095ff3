"""Loads a camt.053 and matches it against a float account of its own.

Of each hundred lines, ninety have a reference, four have only an amount, four are batches of two
payments, one has a wrong amount and one is missing from the books.
"""

import asyncio
import random
import time
from collections.abc import Awaitable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any

import httpx
import psutil

from counterfoil.cli.bench.files import blocks
from counterfoil.cli.bench.workloads import new_id
from counterfoil.cli.failure import Failure
from counterfoil.cli.target import Target
from counterfoil.common.money import format_amount

SMALL_LINES = 1000

_OTHER_SIDE = "equity.reconciled.EUR"
_A_BATCH = 5000
_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.02"><BkToCstmrStmt>
<GrpHdr><MsgId>{id}</MsgId><CreDtTm>{day}T23:00:00</CreDtTm></GrpHdr>
<Stmt><Id>{id}</Id><CreDtTm>{day}T23:00:00</CreDtTm>
<Acct><Id><Othr><Id>{id}</Id></Othr></Id><Ccy>EUR</Ccy></Acct>
"""
_BALANCE = """<Bal><Tp><CdOrPrtry><Cd>{type}</Cd></CdOrPrtry></Tp><Amt Ccy="EUR">{amount}</Amt>
<CdtDbtInd>CRDT</CdtDbtInd><Dt><Dt>{day}</Dt></Dt></Bal>
"""
_LINE = """<Ntry><Amt Ccy="EUR">{amount}</Amt><CdtDbtInd>CRDT</CdtDbtInd><Sts>BOOK</Sts>
  <BookgDt><Dt>{day}</Dt></BookgDt><ValDt><Dt>{day}</Dt></ValDt>
  <AcctSvcrRef>BANK{number}</AcctSvcrRef><BkTxCd/><NtryDtls>{details}</NtryDtls></Ntry>
"""
_DETAIL = """<TxDtls><Refs><EndToEndId>{reference}</EndToEndId></Refs>
  <AmtDtls><TxAmt><Amt Ccy="EUR">{amount}</Amt></TxAmt></AmtDtls>
  <RltdPties><Dbtr><Nm>Payer {number}</Nm></Dbtr></RltdPties>
  <RmtInf><Ustrd>With thanks</Ustrd></RmtInf></TxDtls>"""

# A payment's reference, if the bank has it, and its cents.
_Part = tuple[str | None, int]


@dataclass
class Matched:
    """Matching includes copying the ledger's entries. `peak_mb` is the payments process's."""

    loading: float
    matching: float
    peak_mb: int


class Statements:
    def __init__(self, target: Target, path: Path, lines: int) -> None:
        self._target = target
        self._path = path
        self._name = new_id()[:8]
        self._account = f"asset.float.{self._name}.EUR"
        self._lines = [_parts(number) for number in range(lines)]

    async def prepare(self) -> None:
        """Post our side, and write the bank's."""
        for code in (self._account, _OTHER_SIDE):
            await self._ask("ledger", "POST", "/v1/accounts", json={"code": code})
        transfers = self._transfers()
        while batch := list(islice(transfers, _A_BATCH)):
            await self._ask("ledger", "POST", "/v1/transfers/batch", json={"transfers": batch})
        settings = {"account": self._account, "identifiers": [self._name], "grace_days": 0}
        await self._ask("payments", "POST", "/v1/reconciliations", json=settings)
        self._write(date.fromisoformat((await self._ask("ledger", "GET", "/v1/day"))["date"]))

    async def measure(self, payments: psutil.Process) -> Matched:
        upload = self._ask("payments", "POST", "/v1/statements", content=blocks(self._path))
        loading, first_peak = await _watch(payments, upload)
        matching, peak = await _watch(
            payments, self._ask("payments", "POST", "/v1/reconciliations/run")
        )
        proof = await self._ask("payments", "GET", f"/v1/reconciliations/{self._account}")
        kinds = [number % 100 for number in range(len(self._lines))]
        planted = {"amount": kinds.count(98), "missing_here": kinds.count(99)}
        if (proof["breaks"], proof["unexplained"]) != (planted, "0.00"):
            raise Failure(f"The breaks should be {planted}, with nothing unexplained: {proof}")
        return Matched(loading, matching, max(first_peak, peak) // 2**20)

    def _transfers(self) -> Iterator[dict[str, object]]:
        for number, parts in enumerate(self._lines):
            for reference, cents in parts if number % 100 != 99 else ():
                yield {
                    "id": new_id(),
                    "debit": self._account,
                    "credit": _OTHER_SIDE,
                    "amount": format_amount(cents + (number % 100 == 98), 2),
                    "metadata": {"reference": self._name + reference} if reference else {},
                }

    def _write(self, day: date) -> None:
        totals = [sum(cents for _, cents in parts) for parts in self._lines]
        with self._path.open("w") as file:
            file.write(_HEAD.format(id=self._name, day=day))
            for type, cents in (("OPBD", 0), ("CLBD", sum(totals))):
                file.write(_BALANCE.format(type=type, amount=format_amount(cents, 2), day=day))
            for number, parts in enumerate(self._lines):
                details = "".join(
                    _DETAIL.format(
                        reference=self._name + reference if reference else "NOTPROVIDED",
                        amount=format_amount(cents, 2),
                        number=number,
                    )
                    for reference, cents in parts
                )
                amount = format_amount(totals[number], 2)
                file.write(_LINE.format(amount=amount, day=day, number=number, details=details))
            file.write("</Stmt></BkToCstmrStmt></Document>\n")

    async def _ask(self, service: str, method: str, path: str, **body: Any) -> Any:
        headers = {"Authorization": f"Bearer {self._target.token}"}
        async with httpx.AsyncClient(headers=headers, timeout=600, trust_env=False) as http:
            response = await http.request(method, self._target.urls[service] + path, **body)
        if response.is_error:
            raise Failure(f"{path} answered {response.status_code}: {response.text[:500]}")
        return response.json()


def _parts(number: int) -> list[_Part]:
    if 90 <= number % 100 < 94:
        return [(None, 10_000 + number)]
    halves = "AB" if 94 <= number % 100 < 98 else "A"
    return [(f"-INV{number}{half}", random.randint(100, 9998)) for half in halves]


async def _watch(process: psutil.Process, work: Awaitable[object]) -> tuple[float, int]:
    """Its seconds, and the most bytes that the process held meanwhile."""
    began, peak, working = time.perf_counter(), 0, asyncio.ensure_future(work)
    while not working.done():
        peak = max(peak, process.memory_info().rss)
        await asyncio.wait([working], timeout=0.05)
    working.result()
    return time.perf_counter() - began, peak

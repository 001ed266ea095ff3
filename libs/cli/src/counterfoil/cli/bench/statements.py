"""Loads a camt.053 and matches it against a float account of its own.

Of each hundred lines, ninety have a reference, four have only an amount, four are batches of two
payments, one has a wrong amount and one is missing from the books.
"""

import random
from collections.abc import Iterator
from datetime import date

from counterfoil.cli.bench import files, usage
from counterfoil.cli.bench.results import Samples
from counterfoil.cli.bench.rig import Rig
from counterfoil.cli.bench.workloads import new_id
from counterfoil.cli.failure import Failure
from counterfoil.common.money import format_amount

SMALL_LINES = 1000

_OTHER_SIDE = "equity.reconciled.EUR"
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


async def measure(rig: Rig) -> None:
    samples = Samples(rig.say)
    for lines in (SMALL_LINES, rig.plan.statement_lines):
        statement = _Statement(rig, lines)
        await statement.prepare()
        await rig.baseline(samples)
        await statement.reconcile(samples)
    rig.results.rates += samples.medians()


class _Statement:
    def __init__(self, rig: Rig, lines: int) -> None:
        self._rig = rig
        self._path = rig.folder / "statement.xml"
        self._name = new_id()[:8]
        self._account = f"asset.float.{self._name}.EUR"
        self._lines = [_parts(number) for number in range(lines)]

    async def prepare(self) -> None:
        """Post our side, and write the bank's."""
        ask = self._rig.ask
        for code in (self._account, _OTHER_SIDE):
            await ask("ledger", "POST", "/v1/accounts", {"code": code})
        await self._rig.post(list(self._transfers()))
        settings = {"account": self._account, "identifiers": [self._name], "grace_days": 0}
        await ask("payments", "POST", "/v1/reconciliations", settings)
        self._write(await self._rig.today())

    async def reconcile(self, samples: Samples) -> None:
        """Matching includes copying the ledger's entries. Memory is the payments process's."""
        ask, payments, lines = self._rig.ask, self._rig.process("payments"), len(self._lines)
        loaded = await usage.watch(payments, self._upload())
        matched = await usage.watch(payments, ask("payments", "POST", "/v1/reconciliations/run"))
        proof = await ask("payments", "GET", f"/v1/reconciliations/{self._account}")
        kinds = [number % 100 for number in range(lines)]
        planted = {"amount": kinds.count(98), "missing_here": kinds.count(99)}
        if (proof["breaks"], proof["unexplained"]) != (planted, "0.00"):
            raise Failure(f"The breaks should be {planted}, with nothing unexplained: {proof}")
        name, peak = f"Statement of {lines:,} lines", max(loaded.peak_mb, matched.peak_mb)
        samples.add(f"{name}: loaded", lines / loaded.seconds)
        samples.add(f"{name}: matched", lines / matched.seconds)
        samples.add(f"{name}: both", lines / (loaded.seconds + matched.seconds), peak_mb=peak)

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

    async def _upload(self) -> None:
        async with files.client(self._rig.target) as http:
            response = await http.post("/v1/statements", content=files.blocks(self._path))
        if response.is_error:
            raise Failure(f"/v1/statements answered {response.status_code}: {response.text[:500]}")


def _parts(number: int) -> list[_Part]:
    if 90 <= number % 100 < 94:
        return [(None, 10_000 + number)]
    halves = "AB" if 94 <= number % 100 < 98 else "A"
    return [(f"-INV{number}{half}", random.randint(100, 9998)) for half in halves]

"""Uploads a pain.001 of payments between our own customers, and waits until the last is paid."""

import asyncio
import random
from collections.abc import AsyncIterator
from pathlib import Path

import httpx

from counterfoil.cli.bench import usage
from counterfoil.cli.bench.results import Samples
from counterfoil.cli.bench.rig import PATIENCE, Rig
from counterfoil.cli.bench.workloads import ACCOUNTS, new_id
from counterfoil.cli.failure import Failure
from counterfoil.cli.target import Target
from counterfoil.common.directory import Directory
from counterfoil.common.money import format_amount
from counterfoil.common.settings import Settings

SMALL_LINES = 1000

_LINES_A_PAYER = 1000
_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:pain.001.001.03"><CstmrCdtTrfInitn>
<GrpHdr><MsgId>{id}</MsgId><CreDtTm>2020-01-31T09:00:00</CreDtTm><NbOfTxs>{count}</NbOfTxs>
<CtrlSum>{total}</CtrlSum><InitgPty><Nm>Payroll bureau</Nm></InitgPty></GrpHdr>
"""
_PAYER = """<PmtInf><PmtInfId>P{number}</PmtInfId><PmtMtd>TRF</PmtMtd>
<ReqdExctnDt>2020-01-31</ReqdExctnDt><Dbtr><Nm>Employer {number}</Nm></Dbtr>
<DbtrAcct><Id><IBAN>{iban}</IBAN></Id></DbtrAcct>
<DbtrAgt><FinInstnId><BIC>{bic}</BIC></FinInstnId></DbtrAgt>
"""
_LINE = """<CdtTrfTxInf>
  <PmtId><EndToEndId>E{number}</EndToEndId></PmtId>
  <Amt><InstdAmt Ccy="EUR">{amount}</InstdAmt></Amt>
  <Cdtr><Nm>Employee {number}</Nm></Cdtr>
  <CdtrAcct><Id><IBAN>{iban}</IBAN></Id></CdtrAcct>
  <RmtInf><Ustrd>Salary for January</Ustrd></RmtInf>
</CdtTrfTxInf>
"""


async def measure(rig: Rig) -> None:
    samples = Samples(rig.say)
    for lines in (SMALL_LINES, rig.plan.file_lines):
        await rig.baseline(samples)
        _write(path := rig.folder / "payments.xml", lines)
        paid = await usage.watch(rig.process("payments"), _send(rig.target, path))
        rig.journals += lines
        rig.payments += lines
        shown = paid.seconds + await rig.until_shown() + await rig.do_chores()
        name = f"File of {lines:,} payments"
        samples.add(name, lines / paid.seconds, peak_mb=paid.peak_mb)
        samples.add(f"{name}, until sealed and on the dashboard", lines / shown)
    rig.results.rates += samples.medians()


def _write(path: Path, lines: int) -> None:
    settings = Settings()
    ibans = list(map(Directory(settings).iban, ACCOUNTS))
    cents = [random.randint(100, 9999) for _ in range(lines)]
    id, total = new_id().replace("-", ""), format_amount(sum(cents), 2)
    with path.open("w") as file:
        file.write(_HEAD.format(id=id, count=lines, total=total))
        for first in range(0, lines, _LINES_A_PAYER):
            payer, *payees = random.sample(ibans, _LINES_A_PAYER + 1)
            file.write(_PAYER.format(number=first, iban=payer, bic=settings.bic))
            for number, iban in zip(range(first, lines), payees, strict=False):
                amount = format_amount(cents[number], 2)
                file.write(_LINE.format(number=number, amount=amount, iban=iban))
            file.write("</PmtInf>\n")
        file.write("</CstmrCdtTrfInitn></Document>\n")


async def _send(target: Target, path: Path) -> None:
    async with client(target) as http:
        http.headers["Prefer"] = "wait=60"
        response = await http.post("/v1/files", content=blocks(path))
        while response.is_success and response.json()["status"] == "paying":
            await asyncio.sleep(0.1)
            response = await http.get(f"/v1/files/{response.json()['id']}")
    file = response.json()
    if response.is_error or file["counts"]["completed"] != file["lines"]:
        raise Failure(f"/v1/files answered {response.status_code}: {response.text[:500]}")


def client(target: Target) -> httpx.AsyncClient:
    url, headers = target.urls["payments"], {"Authorization": f"Bearer {target.token}"}
    return httpx.AsyncClient(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False)


async def blocks(path: Path) -> AsyncIterator[bytes]:
    with await asyncio.to_thread(path.open, "rb") as file:
        while block := file.read(1 << 20):
            yield block

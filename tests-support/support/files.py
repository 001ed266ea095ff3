"""Payment files, written and sent as a customer would."""

import asyncio
from decimal import Decimal
from functools import cache
from pathlib import Path

import pytest
from lxml import etree

from counterfoil.cli.stack.services import EVERY
from counterfoil.payments.rails.files import chunks
from support.basics import eventually, every_item, ok
from support.books import Books, code

SAMPLES = Path(__file__).parents[3] / "shared" / "bank-files"
OTHERS = [name for name in EVERY if name != "payments"]
XML = "{urn:iso:std:iso:20022:tech:xsd:pain.002.001.10}"


def transfer(to, amount, id="NOTPROVIDED", name="Omar Würth", more=""):
    """`to` is a name as `Books` takes it, or else an IBAN or number."""
    account = f"<Othr><Id>{code(to) if to.islower() else to}</Id></Othr>"
    account = f"<IBAN>{to}</IBAN>" if to[:2].isupper() else account
    xml = (
        f"<CdtTrfTxInf><PmtId><EndToEndId>{id}</EndToEndId></PmtId>"
        f'<Amt><InstdAmt Ccy="EUR">{amount}</InstdAmt></Amt>{more}'
        f"<Cdtr><Nm>{name}</Nm></Cdtr><CdtrAcct><Id>{account}</Id></CdtrAcct></CdtTrfTxInf>\n"
    )
    return [Decimal(amount)], xml


def group(source, *transfers, day="2020-01-31", id="G1", **declared):
    amounts = [amount for each, _ in transfers for amount in each]
    xml = (
        f"<PmtInf><PmtInfId>{id}</PmtInfId><PmtMtd>TRF</PmtMtd>{_sums(amounts, **declared)}"
        f"<ReqdExctnDt><Dt>{day}</Dt></ReqdExctnDt><Dbtr><Nm>Mina</Nm></Dbtr>"
        f"<DbtrAcct><Id><Othr><Id>{code(source) if source.islower() else source}</Id></Othr></Id>"
        f"</DbtrAcct>\n{''.join(xml for _, xml in transfers)}</PmtInf>\n"
    )
    return amounts, xml


def pain(*groups, id="M1", **declared):
    amounts = [amount for each, _ in groups for amount in each]
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<Document xmlns="urn:iso:std:iso:20022:tech:xsd:pain.001.001.09"><CstmrCdtTrfInitn>\n'
        f"<GrpHdr><MsgId>{id}</MsgId>{_sums(amounts, **declared)}</GrpHdr>\n"
        f"{''.join(xml for _, xml in groups)}</CstmrCdtTrfInitn></Document>"
    ).encode()


def payroll(*amounts, **header):
    return pain(group("mina", *(transfer("omar", amount) for amount in amounts)), **header)


def listing(*rows, header="source,destination,amount"):
    """Each row is like "mina omar 1.50", with any further cells after it."""
    cells = [[code(a), code(b), *rest] for a, b, *rest in map(str.split, rows)]
    return "".join(f"{line}\n" for line in [header, *map(",".join, cells)]).encode()


def _sums(amounts, count=None, total=None):
    return f"<NbOfTxs>{count or len(amounts)}</NbOfTxs><CtrlSum>{total or sum(amounts)}</CtrlSum>"


def need_samples():
    if not SAMPLES.exists():
        pytest.skip("the sample bank files are absent")


@cache
def _schema():
    return etree.XMLSchema(etree.parse(SAMPLES / "xsd" / "pain.002.001.10.xsd"))


def read_report(xml):
    """The group's status and reasons, then each transaction's. It is checked if the XSD is here."""
    root = etree.fromstring(xml)
    if SAMPLES.exists():
        _schema().assertValid(root)
    return [
        " ".join(e.text for e in part.iter(f"{XML}GrpSts", f"{XML}TxSts", f"{XML}Cd"))
        for part in root.iter(f"{XML}OrgnlGrpInfAndSts", f"{XML}TxInfAndSts")
    ]


def hang_after(patch, owner, name):
    """Make a step hang once it is done. The event that is given says when."""
    step, reached = getattr(owner, name), asyncio.Event()

    async def hang(*arguments, **named):
        await step(*arguments, **named)
        reached.set()
        await asyncio.Event().wait()

    patch.setattr(owner, name, hang)
    return reached


async def with_funds(services, amount="100"):
    services.books = Books(services.ledger)
    await services.books.open("float", "mina", "omar", "pia")
    await services.books.fund("mina", amount)
    return services


async def upload(services, content, wait=True, subject=None, **headers):
    headers |= {"Prefer": "wait=60"} if wait else {}
    if subject:
        headers["Authorization"] = f"Bearer {services.database.token(subject=subject)}"
    return await services.payments.post("/v1/files", content=content, headers=headers)


async def report_of(services, file):
    return read_report((await services.payments.get(f"/v1/files/{file['id']}/report")).content)


async def lines_of(services, file, **query):
    return await every_item(services.payments, f"/v1/files/{file['id']}/lines", **query)


async def until_counted(services, file, **counts):
    async def reached():
        now = ok(await services.payments.get(f"/v1/files/{file['id']}"))
        return now if now["status"] == "done" and counts.items() <= now["counts"].items() else None

    return await eventually(reached)


def stop_paying_after(patch, chunk_count):
    """The payer begins only so many more chunks, as if it were then killed."""
    next_work, left = chunks.next_work, [chunk_count]

    async def limited(*arguments):
        work = await next_work(*arguments) if left[0] else None
        left[0] -= work is not None
        return work

    patch.setattr(chunks, "next_work", limited)

"""The bank rail, joined to the simulated bank. A test can also speak for the bank itself."""

from collections import defaultdict, deque
from contextlib import asynccontextmanager
from decimal import Decimal
from uuid import UUID

from counterfoil.cli.sandbox.bank import BIC, Bank
from counterfoil.cli.sandbox.script import Script
from counterfoil.cli.stack.services import EVERY
from counterfoil.common.messages.envelope import Record
from counterfoil.common.messages.topics import FROM_BANK
from support.basics import eventually, every_item, new_id, ok
from support.books import Books, code
from support.in_process import in_process
from support.paying import Paying

MINA = "00000001"
WURTH = {
    "rail": "bank",
    "account": "DE89370400440532013000",
    "name": "Würth",
    "customer_name": "Mina Roy",
}
US = "<BICFI>CFOLGB20</BICFI>"
NOW = "<CreDtTm>2030-01-31T09:00:00Z</CreDtTm>"


class Line(Paying):
    """`sent` is every record that has left for the bank."""

    subscription = Bank.subscription

    def __init__(self, services, simulated):
        super().__init__(services)
        self.books, self.simulated = Books(services.ledger), simulated
        self.sent, self.funded = [], defaultdict(Decimal)

    async def deliver(self, records):
        self.sent += records

    def script(self, *coming, usual="accept"):
        self.simulated.script.usual, self.simulated.script.coming = usual, deque(coming)

    async def fund(self, amount, currency="EUR"):
        await self.books.open(f"float.{currency}", f"{MINA}.{currency}")
        await self.books.fund(f"{MINA}.{currency}", amount)
        self.funded[currency] += Decimal(amount)

    async def give_holder(self, account, name):
        """The customers service knows the account as if it had opened it. Gives the customer."""
        customer = ok(
            await self.bank.customers.post("/v1/customers", json={"id": new_id(), "name": name})
        )
        number, currency = code(account).split(".")[-2:]
        await self.bank.database.sql(
            "customers",
            """
            INSERT INTO account (
                id, customer, code, currency, sort_code, account_number, status, actor, traceparent
            )
            VALUES ($1, $2, $3, $4, '990001', $5, 'open', 'test', '')
            """,
            *(new_id(), customer["id"], code(account), currency, number),
        )
        return customer

    async def ask_to_pay(self, amount, currency="EUR", **payee):
        body = {"source": f"{MINA}.{currency}", "amount": amount, "payee": WURTH | payee}
        return await self.post("payments", wait=False, **body)

    async def pay_out(self, *arguments, **payee):
        return ok(await self.ask_to_pay(*arguments, **payee))

    async def unanswered(self, amount):
        """A payout that the bank has been sent and ignores, and its id in the message."""
        self.script(usual="down")
        before = len(self.sent)
        payment = await self.pay_out(amount)
        await eventually(lambda: len(self.sent) > before)
        return payment, UUID(await self.key(payment)).hex

    async def key(self, payment):
        return next(s["id"] for s in (await self.get(payment))["steps"] if s["name"] == "rail")

    async def hear(self, *xmls):
        values = [xml.encode() if isinstance(xml, str) else xml for xml in xmls]
        await self.bank.transport.publish([Record(FROM_BANK, None, v, []) for v in values])

    async def only(self, kind, status):
        (payment,) = await eventually(lambda: self.find(kind=kind))
        return await self.until(payment, status)

    async def trail(self, payment):
        return await every_item(self.http, f"/v1/payments/{payment['id']}/trail")

    async def triage(self):
        return await every_item(self.http, "/v1/payments/dead-letters")

    async def balance(self, name):
        response = await self.books.http.get(f"/v1/accounts/{code(name)}")
        return Decimal(0 if response.status_code == 404 else ok(response)["posted"])

    async def agrees(self, **unscripted):
        """The float moved as the bank says, nothing is in transit, and the audit is clean."""

        async def at_rest():
            return not await self.find(status="pending")

        await eventually(at_rest)
        for currency, funded in self.funded.items():
            moved = self.simulated.net().get(currency, 0) + Decimal(unscripted.get(currency, 0))
            assert await self.balance(f"float.{currency}") == funded + moved
            assert await self.balance(f"liability.in_transit.{currency}") == 0
        await self.audit()


@asynccontextmanager
async def bank_line(database, **options):
    """Mina Roy holds EUR 100.00. Unless `pauses` are given, nothing is sent twice."""
    rails = {"bank": {"bic": BIC, **options}}
    async with in_process(database, *EVERY, rails=rails, sandbox=True) as services:
        line = Line(services, Bank(Script()))
        services.transport.attach(line)
        line.simulated.join(services.transport)
        await line.fund("100.00")
        line.holder = await line.give_holder(MINA, "Mina Roy")
        yield line


def message(format, name, body, header=""):
    header = f"<GrpHdr><MsgId>{UUID(new_id()).hex}</MsgId>{NOW}{header}</GrpHdr>"
    namespace = f"urn:iso:std:iso:20022:tech:xsd:{format}"
    return f'<Document xmlns="{namespace}"><{name}>{header}{body}</{name}></Document>'


def statuses(*parts, version="10", header=""):
    return message(f"pacs.002.001.{version}", "FIToFIPmtStsRpt", "".join(parts), header)


def status(id, code, why="", by="OrgnlTxId"):
    return f"<TxInfAndSts><{by}>{id}</{by}><TxSts>{code}</TxSts>{why}</TxInfAndSts>"


def group_status(id, code, why=""):
    return f"<OrgnlGrpInfAndSts>{original(id)}<GrpSts>{code}</GrpSts>{why}</OrgnlGrpInfAndSts>"


def original(id, format="pacs.008.001.08"):
    return f"<OrgnlMsgId>{id}</OrgnlMsgId><OrgnlMsgNmId>{format}</OrgnlMsgNmId>"


def because(code, form="Cd", words=""):
    more = words and f"<AddtlInf>{words}</AddtlInf>"
    return f"<StsRsnInf><Rsn><{form}>{code}</{form}></Rsn>{more}</StsRsnInf>"


def settlement(count, total=""):
    return f"<NbOfTxs>{count}</NbOfTxs>{total}<SttlmInf><SttlmMtd>CLRG</SttlmMtd></SttlmInf>"


def returned(id, amount, return_id="R1"):
    body = (
        f"<TxInf><RtrId>{return_id}</RtrId><OrgnlTxId>{id}</OrgnlTxId>"
        f'<RtrdIntrBkSttlmAmt Ccy="EUR">{amount}</RtrdIntrBkSttlmAmt></TxInf>'
    )
    return message("pacs.004.001.09", "PmtRtr", body, settlement(1))


def transfers(*parts, count=None):
    header = settlement(count or len(parts))
    return message("pacs.008.001.08", "FIToFICstmrCdtTrf", "".join(parts), header)


def agent(role, bic):
    return f"<{role}><FinInstnId><BICFI>{bic}</BICFI></FinInstnId></{role}>"


def transfer(amount, ids="", name="Omar", currency="EUR", day="2020-01-31", to=US):
    return (
        f"<CdtTrfTxInf><PmtId><EndToEndId>NOTPROVIDED</EndToEndId>{ids}</PmtId>"
        f'<IntrBkSttlmAmt Ccy="{currency}">{amount}</IntrBkSttlmAmt>'
        f"{day and f'<IntrBkSttlmDt>{day}</IntrBkSttlmDt>'}<ChrgBr>SLEV</ChrgBr>"
        f"<Dbtr><Nm>{name}</Nm></Dbtr>{agent('DbtrAgt', 'DEUTDEFF')}"
        f"<CdtrAgt><FinInstnId>{to}</FinInstnId></CdtrAgt><Cdtr/>"
        f"<CdtrAcct><Id><Othr><Id>{MINA}</Id></Othr></Id></CdtrAcct></CdtTrfTxInf>"
    )

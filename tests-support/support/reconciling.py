"""Both sides of a float account in short words. A day is a day of March 2025."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from support.basics import eventually, every_item, new_id, ok
from support.books import Books, code, journal, transfer

FLOAT = code("float")
IBAN = "DE89370400440532013000"


def day(number):
    return date(2025, 3, 1) + timedelta(number - 1)


@dataclass
class Line:
    day: int
    amount: str
    reference: str | None = None
    bank_reference: str | None = None
    details: tuple = ()
    currency: str | None = None
    text: str | None = None


def _money(amount, currency):
    side = "DBIT" if Decimal(amount) < 0 else "CRDT"
    return f'<Amt Ccy="{currency}">{abs(Decimal(amount))}</Amt><CdtDbtInd>{side}</CdtDbtInd>'


def _detail(reference, money="", text=None):
    return (
        f"<TxDtls><Refs><EndToEndId>{reference or 'NOTPROVIDED'}</EndToEndId></Refs>{money}"
        "<RltdPties><Dbtr><Pty><Nm>Würth</Nm></Pty></Dbtr><Cdtr><Pty><Nm>Würth</Nm></Pty></Cdtr>"
        f"</RltdPties>{f'<RmtInf><Ustrd>{text}</Ustrd></RmtInf>' if text else ''}</TxDtls>"
    )


def closing_of(opening, lines):
    return Decimal(opening) + sum(Decimal(line.amount) for line in lines)


def camt(first, last, opening, lines, closing=None, account=IBAN, currency="EUR"):
    closing = closing or closing_of(opening, [line for line in lines if not line.currency])
    parts = [
        f"<Bal><Tp><CdOrPrtry><Cd>{type}</Cd></CdOrPrtry></Tp>{_money(amount, currency)}"
        f"<Dt><Dt>{day(on)}</Dt></Dt></Bal>"
        for type, amount, on in (("OPBD", opening, first), ("CLBD", closing, last))
    ]
    for line in lines:
        details = "".join(_detail(ref, _money(amount, currency)) for amount, ref in line.details)
        theirs = f"<AcctSvcrRef>{line.bank_reference}</AcctSvcrRef>" if line.bank_reference else ""
        parts.append(
            f"<Ntry>{_money(line.amount, line.currency or currency)}<Sts><Cd>BOOK</Cd></Sts>"
            f"<BookgDt><Dt>{day(line.day)}</Dt></BookgDt>{theirs}<BkTxCd/>"
            f"<NtryDtls>{details or _detail(line.reference, text=line.text)}</NtryDtls></Ntry>\n"
        )
    return (
        '<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.08"><BkToCstmrStmt><GrpHdr>'
        "<MsgId>M</MsgId><CreDtTm>2025-04-30T09:00:00Z</CreDtTm></GrpHdr>"
        f"<Stmt><Id>S{first}-{last}</Id><Acct><Id><IBAN>{account}</IBAN></Id><Ccy>{currency}</Ccy>"
        f"</Acct>{''.join(parts)}</Stmt></BkToCstmrStmt></Document>"
    ).encode()


def mt940(first, last, opening, lines):
    def money(amount, between=""):
        side = "D" if Decimal(amount) < 0 else "C"
        return f"{side}{between}{abs(Decimal(amount)):.2f}".replace(".", ",")

    rows = [":20:STATEMENT", f":25:{IBAN}", ":28C:1"]
    rows.append(f":60F:{money(opening, f'{day(first):%y%m%d}EUR')}")
    for line in lines:
        rows.append(
            f":61:{day(line.day):%y%m%d}{money(line.amount)}NTRF{line.reference or 'NONREF'}"
        )
    rows.append(f":62F:{money(closing_of(opening, lines), f'{day(last):%y%m%d}EUR')}")
    return "\r\n".join([*rows, "-"]).encode()


class Reconciling:
    def __init__(self, bank):
        self.bank, self.http, self.books = bank, bank.payments, Books(bank.ledger)

    async def set_up(self, currency="EUR", **settings):
        await self.books.open(f"float.{currency}", f"equity.capital.{currency}", floor=None)
        return await self.save(f"float.{currency}", **settings)

    async def save(self, account="float", **settings):
        return ok(await self.post("reconciliations", account=code(account), **settings))

    async def post(self, path, **body):
        return await self.http.post(f"/v1/{path}", json=body)

    async def book(self, *lines):
        """Our entries. Gives their journals."""
        transfers = []
        for line in lines:
            currency = line.currency or "EUR"
            ends = [f"float.{currency}", f"equity.capital.{currency}"]
            transfers.append(
                transfer(
                    *(reversed(ends) if line.amount.startswith("-") else ends),
                    line.amount.lstrip("-"),
                    effective_date=str(day(line.day)),
                    metadata={"reference": line.reference} if line.reference else {},
                )
            )
        batch = await self.books.http.post("/v1/transfers/batch", json={"transfers": transfers})
        assert {result["status"] for result in ok(batch)["results"]} == {"posted"}
        return [each["id"] for each in transfers]

    async def reverse(self, id, on):
        body = {"id": new_id(), "effective_date": str(day(on))}
        ok(await self.books.http.post(f"/v1/journals/{id}/reversal", json=body))

    async def send(self, content, account=None):
        path = f"/v1/reconciliations/{code(account)}/statements" if account else "/v1/statements"
        return await self.http.post(path, content=content)

    async def load(self, content, account=None):
        (statement,) = ok(await self.send(content, account))["statements"]
        return statement

    async def run(self):
        return ok(await self.post("reconciliations/run"))

    async def proof(self, account="float"):
        return ok(await self.http.get(f"/v1/reconciliations/{code(account)}"))

    async def items(self, **query):
        path = f"/v1/reconciliations/{FLOAT}/items"
        return await every_item(self.http, path, limit=1000, **query)

    async def breaks(self, status="open", **query):
        return await every_item(self.http, "/v1/breaks", status=status, limit=1000, **query)

    async def resolve(self, case, id=None, reason="agreed with the bank", **more):
        path = f"breaks/{case['id']}/resolve"
        return await self.post(path, id=id or new_id(), reason=reason, **more)

    async def matches(self, **query):
        return await every_item(self.http, "/v1/reconciliations/matches", limit=1000, **query)

    async def confirm(self, id=None, **which):
        return await self.post(
            f"reconciliations/{FLOAT}/matches/confirm", id=id or new_id(), **which
        )

    async def undo(self, match, id=None, reason="not the same payment"):
        path = f"reconciliations/{FLOAT}/matches/{match}/undo"
        return await self.post(path, id=id or new_id(), reason=reason)

    async def propose(self, case, amount=None, **more):
        """A correction of a break, by default for its whole difference. Gives its id."""
        amount, ends = amount or case["difference"], ["float", "equity.capital.EUR"]
        debit, credit = reversed(ends) if amount.startswith("-") else ends
        entries = (f"debit {debit} {amount.lstrip('-')}", f"credit {credit} {amount.lstrip('-')}")
        body = journal(*entries, reason="Bank charges", metadata={"reference": case["reference"]})
        return ok(await self._as("maker", "/v1/proposals", body | more))["id"]

    async def decide(self, proposal, verb="approve"):
        who = "maker" if verb == "withdraw" else "checker"
        return await self._as(who, f"/v1/proposals/{proposal}/{verb}", {"note": verb})

    async def _as(self, who, path, body):
        token = self.bank.database.token("ledger:propose", "ledger:approve", subject=who)
        headers = {"Authorization": f"Bearer {token}"}
        return await self.books.http.post(path, json=body, headers=headers)

    async def until_reconciled(self):
        async def reconciled():
            response = await self.http.get(f"/v1/reconciliations/{FLOAT}")
            return response.is_success and response.json()["reconciled"]

        await eventually(reconciled)

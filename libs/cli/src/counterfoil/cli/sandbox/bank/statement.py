"""The bank's record of our account as a camt.053. Its days are those of UTC."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from uuid import UUID, uuid4
from xml.sax.saxutils import escape

from counterfoil.cli.sandbox.bank.messages import now
from counterfoil.cli.sandbox.bank.model import Entry

_NAMESPACE = "urn:iso:std:iso:20022:tech:xsd:camt.053.001.08"


def camt053(record: Sequence[Entry], currency: str, opening: Decimal, since: date) -> bytes:
    ours = [entry for entry in record if entry.currency == currency]
    shown = [entry for entry in ours if entry.at[:10] >= since.isoformat()]
    closing = opening + sum(entry.change for entry in ours)
    before = closing - sum(entry.change for entry in shown)
    at, id = now(), uuid4().hex
    began = (ours[0].at if ours else at)[:10]
    first = min(at[:10], max(began, since.isoformat()))
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<Document xmlns="{_NAMESPACE}"><BkToCstmrStmt>\n'
        f"<GrpHdr><MsgId>{id}</MsgId><CreDtTm>{at}</CreDtTm></GrpHdr>\n<Stmt><Id>{id}</Id>"
        f"<Acct><Id><Othr><Id>SANDBOX-{currency}</Id></Othr></Id><Ccy>{currency}</Ccy></Acct>\n"
        f"{_balance('OPBD', before, currency, first)}"
        f"{_balance('CLBD', closing, currency, at[:10])}{''.join(map(_entry, shown))}"
        "</Stmt></BkToCstmrStmt></Document>\n"
    ).encode()


def _money(amount: Decimal, currency: str) -> str:
    side = "DBIT" if amount < 0 else "CRDT"
    return f'<Amt Ccy="{currency}">{abs(amount):f}</Amt><CdtDbtInd>{side}</CdtDbtInd>'


def _balance(type: str, amount: Decimal, currency: str, day: str) -> str:
    return (
        f"<Bal><Tp><CdOrPrtry><Cd>{type}</Cd></CdOrPrtry></Tp>{_money(amount, currency)}"
        f"<Dt><Dt>{day}</Dt></Dt></Bal>\n"
    )


def _entry(entry: Entry) -> str:
    if entry.kind == "received":
        role, id = "Dbtr", f"<UETR>{entry.key}</UETR>"
    else:
        role, id = "Cdtr", f"<TxId>{UUID(entry.key).hex}</TxId>"
    return (
        f"<Ntry>{_money(entry.change, entry.currency)}<Sts><Cd>BOOK</Cd></Sts>"
        f"<BookgDt><Dt>{entry.at[:10]}</Dt></BookgDt><AcctSvcrRef>{entry.message}</AcctSvcrRef>"
        f"<BkTxCd><Prtry><Cd>{entry.kind}</Cd></Prtry></BkTxCd><NtryDtls><TxDtls><Refs>{id}</Refs>"
        f"<RltdPties><{role}><Pty><Nm>{escape(entry.name)}</Nm></Pty></{role}></RltdPties>"
        "</TxDtls></NtryDtls></Ntry>\n"
    )

"""The bank's side of the messages. It shares no code with the rail, so each checks the other."""

from datetime import UTC, datetime
from uuid import UUID, uuid4
from xml.sax.saxutils import escape, quoteattr

from lxml import etree

from counterfoil.cli.sandbox.bank.model import Entry, Request

BIC = "SANDGB20"
OTHER_BIC = "OTHRGB20"

_PAYER = "GB33BUKB20201555555555"
_ISO = "urn:iso:std:iso:20022:tech:xsd:"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def read(xml: bytes) -> Request:
    root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False, no_network=True))
    format = str(root.tag).removeprefix("{" + _ISO).removesuffix("}Document")

    def text(path: str) -> str:
        return root.findtext(".//" + "/".join("{*}" + name for name in path.split("/")), "")

    if format.startswith("pacs.028"):
        return Request(format, text("GrpHdr/MsgId"), str(UUID(text("OrgnlTxId"))))
    amount = root.find(".//{*}CdtTrfTxInf/{*}IntrBkSttlmAmt")
    if not format.startswith("pacs.008") or amount is None:
        raise ValueError("it is neither a pacs.008 nor a pacs.028")
    account = text("CdtrAcct/Id/IBAN") or text("CdtrAcct/Id/Othr/Id")
    key, money = str(UUID(text("PmtId/TxId"))), (amount.text or "", amount.attrib["Ccy"])
    return Request(format, text("GrpHdr/MsgId"), key, *money, account, text("Cdtr/Nm"))


def status(request: Request, code: str, reason: str = "", paid: Entry | None = None) -> bytes:
    id, format, query = UUID(request.key).hex, "pacs.002.001.10", ""
    if request.format.startswith("pacs.028"):
        # The version of 2019 has no way to name the question that it answers.
        format = "pacs.002.001.15"
        query = f"<OrgnlBizQry><MsgId>{escape(request.message)}</MsgId></OrgnlBizQry>"
    why = f"<StsRsnInf><Rsn><Cd>{reason}</Cd></Rsn></StsRsnInf>" if reason else ""
    moved = f"<OrgnlTxRef>{_money('IntrBkSttlmAmt', paid)}</OrgnlTxRef>" if paid else ""
    return _document(
        format,
        "FIToFIPmtStsRpt",
        f"<GrpHdr><MsgId>{uuid4().hex}</MsgId><CreDtTm>{now()}</CreDtTm>{query}</GrpHdr>\n"
        f"<TxInfAndSts>{_original(id)}<TxSts>{code}</TxSts>{why}{moved}</TxInfAndSts>",
    )


def payment_return(entry: Entry) -> bytes:
    return _document(
        "pacs.004.001.09",
        "PmtRtr",
        f"{_header(entry)}<TxInf><RtrId>{entry.message}</RtrId>{_original(UUID(entry.key).hex)}"
        f"{_money('RtrdIntrBkSttlmAmt', entry)}{_settlement_date(entry)}"
        "<RtrRsnInf><Rsn><Cd>AC04</Cd></Rsn></RtrRsnInf></TxInf>",
    )


def credit(entry: Entry, customer_bic: str) -> bytes:
    instructed = OTHER_BIC if entry.transfer == "misrouted" else customer_bic
    creditors = OTHER_BIC if entry.transfer in ("other_bank", "misrouted") else customer_bic
    instant = "<PmtTpInf><LclInstrm><Cd>INST</Cd></LclInstrm></PmtTpInf>"
    account = escape(entry.account)
    is_iban = account[:2].isalpha() and account[2:4].isdecimal()
    id = f"<IBAN>{account}</IBAN>" if is_iban else f"<Othr><Id>{account}</Id></Othr>"
    return _document(
        "pacs.008.001.08",
        "FIToFICstmrCdtTrf",
        f"{_header(entry)}<CdtTrfTxInf><PmtId><EndToEndId>NOTPROVIDED</EndToEndId>"
        f"<TxId>{entry.message}</TxId><UETR>{entry.key}</UETR></PmtId>"
        f"{instant if entry.transfer == 'instant' else ''}"
        f"{_money('IntrBkSttlmAmt', entry)}{_settlement_date(entry)}<ChrgBr>SLEV</ChrgBr>"
        f"{_agent('InstdAgt', instructed)}<Dbtr><Nm>{escape(entry.name)}</Nm></Dbtr>"
        f"<DbtrAcct><Id><IBAN>{_PAYER}</IBAN></Id></DbtrAcct>{_agent('DbtrAgt', BIC)}"
        f"{_agent('CdtrAgt', creditors)}<Cdtr/><CdtrAcct><Id>{id}</Id></CdtrAcct></CdtTrfTxInf>",
    )


def decision(entry: Entry) -> bytes:
    """Says that announced money is confirmed or rejected. A camt.054 tells of a cover."""
    header = f"<GrpHdr><MsgId>{uuid4().hex}</MsgId><CreDtTm>{now()}</CreDtTm></GrpHdr>\n"
    if entry.status == "confirmed" and entry.transfer == "cover":
        return _document(
            "camt.054.001.08",
            "BkToCstmrDbtCdtNtfctn",
            f"{header}<Ntfctn><Id>{entry.message}</Id>"
            f"<Acct><Id><Othr><Id>SANDBOX-{entry.currency}</Id></Othr></Id></Acct>"
            f"<Ntry>{_money('Amt', entry)}<CdtDbtInd>CRDT</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts>"
            "<BkTxCd><Prtry><Cd>received</Cd></Prtry></BkTxCd><NtryDtls><TxDtls>"
            f"<Refs><UETR>{entry.key}</UETR></Refs></TxDtls></NtryDtls></Ntry></Ntfctn>",
        )
    original = _original(entry.message, "pacs.004.001.09")
    if entry.kind == "received":
        original = f"{_original(entry.message)}<OrgnlUETR>{entry.key}</OrgnlUETR>"
    verdict = "<TxSts>ACCP</TxSts>"
    if entry.status == "rejected":
        verdict = "<TxSts>RJCT</TxSts><StsRsnInf><Rsn><Cd>ED05</Cd></Rsn></StsRsnInf>"
    return _document(
        "pacs.002.001.10",
        "FIToFIPmtStsRpt",
        f"{header}<TxInfAndSts>{original}{verdict}</TxInfAndSts>",
    )


def _agent(role: str, bic: str) -> str:
    return f"<{role}><FinInstnId><BICFI>{bic}</BICFI></FinInstnId></{role}>"


def _settlement_date(entry: Entry) -> str:
    return f"<IntrBkSttlmDt>{entry.settles_on}</IntrBkSttlmDt>" if entry.settles_on else ""


def _document(format: str, name: str, body: str) -> bytes:
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<Document xmlns="{_ISO}{format}">\n<{name}>\n{body}\n</{name}>\n</Document>\n'
    ).encode()


def _header(entry: Entry) -> str:
    method = "COVE" if entry.transfer == "cover" else "INGA"
    return (
        f"<GrpHdr><MsgId>{entry.message}</MsgId><CreDtTm>{entry.at}</CreDtTm>"
        f"<NbOfTxs>1</NbOfTxs><SttlmInf><SttlmMtd>{method}</SttlmMtd></SttlmInf></GrpHdr>\n"
    )


def _original(id: str, format: str = "pacs.008.001.08") -> str:
    return (
        f"<OrgnlGrpInf><OrgnlMsgId>{id}</OrgnlMsgId><OrgnlMsgNmId>{format}</OrgnlMsgNmId>"
        f"</OrgnlGrpInf><OrgnlTxId>{id}</OrgnlTxId>"
    )


def _money(name: str, entry: Entry) -> str:
    return f"<{name} Ccy={quoteattr(entry.currency)}>{escape(entry.amount)}</{name}>"

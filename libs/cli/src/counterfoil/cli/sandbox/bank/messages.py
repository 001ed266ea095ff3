"""The bank's side of the messages. It shares no code with the rail, so each checks the other."""

from datetime import UTC, datetime
from uuid import UUID, uuid4
from xml.sax.saxutils import escape, quoteattr

from lxml import etree

from counterfoil.cli.sandbox.bank.model import Entry, Request

BIC = "SANDGB20"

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
        f"{_money('RtrdIntrBkSttlmAmt', entry)}"
        "<RtrRsnInf><Rsn><Cd>AC04</Cd></Rsn></RtrRsnInf></TxInf>",
    )


def credit(entry: Entry) -> bytes:
    agent = f"<FinInstnId><BICFI>{BIC}</BICFI></FinInstnId>"
    account = escape(entry.account)
    is_iban = account[:2].isalpha() and account[2:4].isdecimal()
    id = f"<IBAN>{account}</IBAN>" if is_iban else f"<Othr><Id>{account}</Id></Othr>"
    return _document(
        "pacs.008.001.08",
        "FIToFICstmrCdtTrf",
        f"{_header(entry)}<CdtTrfTxInf><PmtId><EndToEndId>NOTPROVIDED</EndToEndId>"
        f"<TxId>{entry.message}</TxId><UETR>{entry.key}</UETR></PmtId>"
        f"{_money('IntrBkSttlmAmt', entry)}<IntrBkSttlmDt>{entry.at[:10]}</IntrBkSttlmDt>"
        f"<ChrgBr>SLEV</ChrgBr><Dbtr><Nm>{escape(entry.name)}</Nm></Dbtr>"
        f"<DbtrAcct><Id><IBAN>{_PAYER}</IBAN></Id></DbtrAcct><DbtrAgt>{agent}</DbtrAgt>"
        f"<CdtrAgt>{agent}</CdtrAgt><Cdtr/><CdtrAcct><Id>{id}</Id></CdtrAcct></CdtTrfTxInf>",
    )


def _document(format: str, name: str, body: str) -> bytes:
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<Document xmlns="{_ISO}{format}">\n<{name}>\n{body}\n</{name}>\n</Document>\n'
    ).encode()


def _header(entry: Entry) -> str:
    return (
        f"<GrpHdr><MsgId>{entry.message}</MsgId><CreDtTm>{entry.at}</CreDtTm>"
        "<NbOfTxs>1</NbOfTxs><SttlmInf><SttlmMtd>INGA</SttlmMtd></SttlmInf></GrpHdr>\n"
    )


def _original(id: str) -> str:
    return (
        f"<OrgnlGrpInf><OrgnlMsgId>{id}</OrgnlMsgId><OrgnlMsgNmId>pacs.008.001.08</OrgnlMsgNmId>"
        f"</OrgnlGrpInf><OrgnlTxId>{id}</OrgnlTxId>"
    )


def _money(name: str, entry: Entry) -> str:
    return f"<{name} Ccy={quoteattr(entry.currency)}>{escape(entry.amount)}</{name}>"

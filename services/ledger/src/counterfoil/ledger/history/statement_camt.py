"""A statement as ISO 20022 camt.053.001.08, written as it is read.

It is in the bank's terms, as the books are: a customer who has money with us is in credit.
"""

import re
from collections.abc import AsyncIterator
from datetime import UTC, date, datetime, time
from uuid import uuid4
from xml.sax.saxutils import escape
from zoneinfo import ZoneInfo

from iso4217 import Currency

from counterfoil.common.errors import Problem
from counterfoil.common.ids import fingerprint
from counterfoil.common.money import format_amount
from counterfoil.ledger.history.model import AccountEntry, Period

_ISO_CODES = frozenset(currency.code for currency in Currency)
_MOST_DECIMALS, _MOST_DIGITS = 5, 18
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def check(period: Period) -> None:
    past = period.past
    if past.currency not in _ISO_CODES or past.decimals > _MOST_DECIMALS:
        raise Problem("not_iso_currency", f"camt.053 cannot hold {past.currency}; use json or csv")
    for balance in (period.opening, period.closing):
        _amount(format_amount(abs(balance), past.decimals), past.currency)


async def render(
    period: Period, steps: AsyncIterator[list[AccountEntry]], zone: ZoneInfo
) -> AsyncIterator[str]:
    past, now = period.past, datetime.now(UTC).isoformat(timespec="seconds")
    # The same statement always has the same id, so that a reader can tell a repeat.
    statement = fingerprint(past.code, period.first_day, period.last_day, past.version).hex()
    yield (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.08"><BkToCstmrStmt>\n'
        f"<GrpHdr><MsgId>{uuid4().hex}</MsgId><CreDtTm>{now}</CreDtTm></GrpHdr>\n"
        f"<Stmt><Id>{statement}</Id><CreDtTm>{now}</CreDtTm>\n"
        f"<FrToDt><FrDtTm>{_moment(period.first_day, time.min, zone)}</FrDtTm>"
        f"<ToDtTm>{_moment(period.last_day, time(23, 59, 59), zone)}</ToDtTm></FrToDt>\n"
        f"<Acct><Id><Othr><Id>{_account_id(past.code)}</Id></Othr></Id>"
        f"<Ccy>{past.currency}</Ccy><Nm>{past.code[:70]}</Nm></Acct>\n"
        + _balance(period, "OPBD", period.opening, period.first_day)
        + _balance(period, "CLBD", period.closing, period.last_day)
    )
    async for entries in steps:
        yield "".join([_entry(entry, past.currency) for entry in entries])
    yield "</Stmt></BkToCstmrStmt></Document>\n"


def _moment(day: date, at: time, zone: ZoneInfo) -> str:
    """XML has no seconds in an offset, as some zones had long ago."""
    return datetime.combine(day, at, zone).isoformat()[:25].replace("+00:00", "Z")


def _account_id(code: str) -> str:
    """The standard allows 34 characters."""
    return code if len(code) <= 34 else fingerprint(code).hex()


def _balance(period: Period, type: str, balance: int, day: date) -> str:
    past = period.past
    in_debit = balance != 0 and (balance > 0) == past.debit_normal
    return (
        f"<Bal><Tp><CdOrPrtry><Cd>{type}</Cd></CdOrPrtry></Tp>"
        f"{_amount(format_amount(abs(balance), past.decimals), past.currency)}"
        f"<CdtDbtInd>{'DBIT' if in_debit else 'CRDT'}</CdtDbtInd><Dt><Dt>{day}</Dt></Dt></Bal>\n"
    )


def _entry(entry: AccountEntry, currency: str) -> str:
    note = "; ".join(f"{key}: {value}" for key, value in entry.metadata.items())[:500]
    note = escape(_NOT_IN_XML.sub(" ", note))
    day = f"<Dt>{entry.effective_date}</Dt>"
    return (
        f"<Ntry><NtryRef>{entry.version}</NtryRef>{_amount(entry.amount, currency)}"
        f"<CdtDbtInd>{'DBIT' if entry.direction == 'debit' else 'CRDT'}</CdtDbtInd>"
        f"<Sts><Cd>BOOK</Cd></Sts><BookgDt>{day}</BookgDt><ValDt>{day}</ValDt>"
        f"<AcctSvcrRef>{entry.journal.replace('-', '')}</AcctSvcrRef>"
        f"<BkTxCd><Prtry><Cd>{entry.kind[:35]}</Cd></Prtry></BkTxCd>"
        f"{f'<AddtlNtryInf>{note}</AddtlNtryInf>' if note else ''}</Ntry>\n"
    )


def _amount(text: str, currency: str) -> str:
    if len(text.replace(".", "")) > _MOST_DIGITS:
        raise Problem("invalid_amount", f"camt.053 cannot hold {text}; use json or csv")
    return f'<Amt Ccy="{currency}">{text}</Amt>'

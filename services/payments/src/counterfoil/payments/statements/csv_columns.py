"""Which column of a bank's CSV is which, and what the rows above its header say."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from anyascii import anyascii

from counterfoil.common.tabular.cells import BrokenFile, Row, literal, quoted
from counterfoil.common.tabular.columns import cells_at
from counterfoil.common.tabular.delimited import HEADER_WITHIN, Delimited, find_table
from counterfoil.payments.statements.model import Profile
from counterfoil.payments.statements.tally import DECIMALS

# As `plain` spells them. A heading before a bar outranks those after it.
_HEADINGS = {
    "date": "bookingdate bookdate booked datebooked postingdate postdate posteddate dateposted"
    " posted entrydate completeddate datecompleted buchungstag buchungsdatum buchung boekdatum"
    " boekingsdatum datecomptable datedecomptabilisation datacontabile fechacontable"
    " | date datum fecha data | transactiondate transdate txndate effectivedate transactiedatum"
    " dateoperation datedoperation fechaoperacion dataoperazione created createdutc createddate"
    " createddateutc createdat datetime timestamp",
    "value_date": "valuedate valuta valutadatum wertstellung wert rentedatum datedevaleur"
    " datevaleur fechavalor datavaluta",
    "amount": "amount transactionamount betrag umsatz bedrag transactiebedrag montant importe"
    " importo | value",
    "credit": "credit credits creditamount amountcredit paidin moneyin deposit deposits gutschrift"
    " haben eingang bij abono accrediti entrate",
    "debit": "debit debits debitamount amountdebit paidout moneyout withdrawal withdrawals"
    " lastschrift belastung soll ausgang af cargo addebiti uscite",
    "direction": "direction debitcredit creditdebit drcr crdr dc cd creditdebitindicator"
    " debitcreditindicator cdtdbtind afbij sollhaben sh sens sign",
    "fee": "fee fees gebuhr gebuhren",
    "balance": "balance runningbalance runningbal balanceafter bookedbalance ledgerbalance saldo"
    " kontostand saldonachbuchung saldonamutatie saldonatrn solde",
    "currency": "currency ccy currencycode wahrung waehrung munt devise moneda divisa",
    "account": "auftragskonto ibanauftragskonto ownaccount rekening ibanbban"
    " | account accountnumber accountno accountid iban konto kontonummer",
    "bank_reference": "bankreference bankref acctsvcrref bankreferenz journal"
    " | transactionid transactionreference | id",
    "reference": "endtoendid endtoendreference kundenreferenzendtoend uetr reference ref"
    " referencenumber customerreference yourreference paymentreference paymentid instructionid"
    " messageid referenz kundenreferenz referentie betalingskenmerk referencia",
    "counterparty": "counterparty counterpartyname auftraggeberempfanger"
    " begunstigterzahlungspflichtiger beguenstigterzahlungspflichtiger namezahlungsbeteiligter"
    " naamtegenpartij | name payee payer beneficiary empfanger auftraggeber naam naamomschrijving",
    "description": "description transactiondescription details narrative memo remittance text"
    " remittanceinformation particulars verwendungszweck vwz avisierungstext beschreibung"
    " omschrijving mededelingen libelle concepto descrizione metadata | buchungstext kind",
    "status": "status state",
}
_ROLES = {
    heading: (role, rank)
    for role, ranks in _HEADINGS.items()
    for rank, headings in enumerate(ranks.split("|"))
    for heading in headings.split()
}
_MANY = ("reference", "description")
_MONEY = ("amount", "credit", "debit")
_UNIT = re.compile(r"(.+?)(?: in |[ _(\[]+)([A-Z]{3}|[€£$])[)\]]?", re.IGNORECASE | re.DOTALL)
_ACCOUNT = re.compile(r"[A-Z]*[0-9][A-Z0-9 ./-]*(?![a-z])")
_SYMBOLS = {"€": "EUR", "£": "GBP"}
_EXPECTED = (
    f"it is not camt.053 or MT940, and none of its first {HEADER_WITHIN} rows is a CSV header "
    'with a date and an amount. Name their headings in a profile: {"columns": {"date": "...", '
    '"amount": "..."}}, or "credit" and "debit" in place of "amount"'
)


@dataclass
class Layout:
    table: Delimited
    # One column for each role, or several of references and descriptions.
    columns: dict[str, list[int]]
    # The first rows that have something in a column of money.
    sample: list[list[str]]
    currency: str | None = None
    account: str | None = None

    def at(self, role: str) -> int:
        """A role with no column is at -1, where the reader puts an empty cell."""
        return self.columns.get(role, [-1])[0]

    def heading(self, column: int) -> str:
        return quoted(self.table.header[column].strip())

    def sampled(self, column: int) -> set[str]:
        return {cell.strip() for row in self.sample for cell in row[column : column + 1]}

    def cells(self, *roles: str) -> Iterator[str]:
        """Through the whole file."""
        return cells_at(self.table.rows(), [self.at(r) for r in roles if r in self.columns])

    def spare(self) -> list[int]:
        used = {column for columns in self.columns.values() for column in columns}
        return [column for column in range(len(self.table.header)) if column not in used]


def plain(text: str) -> str:
    """Letters and digits alone, in lower case and without accents."""
    return re.sub(r"[^a-z0-9]", "", anyascii(text[:200]).lower())


def currency_in(text: str) -> str | None:
    found = re.search(r"(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])|[€£]", text)
    code = _SYMBOLS.get(found[0], found[0]) if found else None
    return code if code in DECIMALS else None


def find_layout(lines: Callable[[], Iterator[str]], profile: Profile) -> Layout:
    named: dict[str, str] = {_key(text): role for role, text in profile.columns.items() if text}

    def ranked(heading: str) -> tuple[str, int] | None:
        if _key(heading) in named:
            return named[_key(heading)], 0
        known = _known(heading)
        return known if known and known[0] not in profile.columns else None

    def role_of(heading: str) -> str | None:
        return found[0] if (found := ranked(heading)) else None

    def find_header(rows: Iterable[Row]) -> Row | None:
        for row in rows:
            roles = set(map(role_of, row[1][:1000]))
            if roles & {"date", "value_date"} and roles.intersection(_MONEY):
                return row
        return None

    table = find_table(lines, find_header, role_of, _EXPECTED)
    columns = _columns(table, [ranked(heading) for heading in table.header], profile)
    money = [columns[role][0] for role in _MONEY if role in columns]
    rows = (row for _, row in table.rows() if any(_has_digit(row, at) for at in money))
    layout = Layout(table, columns, list(islice(rows, 200)))
    _read_titles(layout, money)
    _check_account(layout, profile)
    ids = layout.sampled(layout.at("bank_reference"))
    # A column that only numbers the rows begins again in the next file.
    if "bank_reference" not in profile.columns and ids >= {"1"} and all(map(str.isdecimal, ids)):
        columns.pop("bank_reference", None)
    return layout


def _has_digit(row: list[str], column: int) -> bool:
    return column < len(row) and any(map(str.isdigit, row[column]))


def _number(heading: str) -> int:
    """Text may be spread over columns such as VWZ1 to VWZ14."""
    return int(re.sub(r"[^0-9]", "", heading[:200]) or 0)


def _key(heading: str) -> str:
    return " ".join(heading.casefold().split())


def _unit(heading: str) -> tuple[str, str | None]:
    """`Amount (EUR)` is an amount, in euros."""
    found = _UNIT.fullmatch(heading.strip()[:200])
    if found and (found[2] == "$" or currency_in(found[2].upper())):
        return found[1], currency_in(found[2].upper())
    return heading, None


def _known(heading: str) -> tuple[str, int] | None:
    word = plain(_unit(heading)[0])
    numbered = _ROLES.get(word.rstrip("0123456789"))
    return _ROLES.get(word) or (numbered if numbered and numbered[0] in _MANY else None)


def _columns(
    table: Delimited, ranked: list[tuple[str, int] | None], profile: Profile
) -> dict[str, list[int]]:
    columns: dict[str, list[int]] = {}
    for role in _HEADINGS:
        ranks = {at: found[1] for at, found in enumerate(ranked) if found and found[0] == role}
        if best := [at for at, rank in ranks.items() if rank == min(ranks.values())]:
            columns[role] = sorted(best, key=lambda at: _number(table.header[at]))
        if len(best) > 1 and role not in (*_MANY, "counterparty"):
            headings = " and ".join(quoted(table.header[at]) for at in best[:5])
            raise BrokenFile(
                table.start,
                f"{headings} could each be the {role}; name one in a profile, "
                f'{{"columns": {{"{role}": "..."}}}}, after renaming it if they are alike',
            )
    for named, heading in profile.columns.items():
        if heading and named not in columns:
            raise BrokenFile(table.start, f"the profile's {named}, {quoted(heading)}, is not here")
    if "date" not in columns:
        columns["date"] = columns["value_date"]
    _choose_money(table.start, columns, profile)
    return columns


def _choose_money(row: int, columns: dict[str, list[int]], profile: Profile) -> None:
    if profile.columns.get("amount"):
        columns.pop("credit", None)
        columns.pop("debit", None)
    elif profile.columns.get("credit") or profile.columns.get("debit"):
        columns.pop("amount", None)
    sides = [side for side in ("credit", "debit") if side in columns]
    if sides and "amount" in columns:
        cause = f"there is both an amount and a {sides[0]} column; name those to read in a profile"
        raise BrokenFile(row, cause + ', {"columns": {"amount": "..."}} or "credit" and "debit"')
    for side in ("credit", "debit"):
        if sides and side not in sides and side not in profile.columns:
            cause = f"there is a {sides[0]} column and no {side} column; name it in a profile"
            raise BrokenFile(row, f'{cause}, {{"columns": {{"{side}": "..."}}}}, or give null')


def _read_titles(layout: Layout, money: list[int]) -> None:
    table = layout.table
    for _, row in table.titles():
        cells = [literal(cell) for cell in row if cell.strip()]
        cells = cells[0].split(":", 1) if len(cells) == 1 else cells
        if len(cells) >= 2 and (known := _known(cells[0])):
            if known[0] == "currency":
                layout.currency = currency_in(cells[1].upper())
            elif known[0] == "account" and (found := _ACCOUNT.search(cells[1][:140])):
                layout.account = found[0].strip()
    units = {unit for at in money if (unit := _unit(table.header[at])[1])}
    if len(units) > 1:
        raise BrokenFile(table.start, "the credit and debit columns are in different currencies")
    if units:
        layout.currency = units.pop()


def _check_account(layout: Layout, profile: Profile) -> None:
    """A column called Account or IBAN may be the other party's."""
    column = layout.at("account")
    if column <= 0 or "account" in profile.columns:
        return
    if _known(layout.table.header[column]) == ("account", 0):
        return
    if layout.account:
        del layout.columns["account"]
    elif len(layout.sampled(column)) > 1:
        raise BrokenFile(
            layout.table.start,
            f"{layout.heading(column)} could hold the statement's account or the other party's; "
            'in a profile, give {"columns": {"account": "..."}} if it is the first, or else null',
        )

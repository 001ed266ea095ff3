"""The accounts that the files mention, however they spell them."""

from unicodedata import normalize

from pydantic import TypeAdapter, ValidationError

from counterfoil.cli.importing.model import Account
from counterfoil.common.chart import AccountCode, currency_of, normal_side
from counterfoil.common.tabular.cells import Unreadable, keyword, quoted

MAX_ACCOUNTS = 1_000_000

_CODE: TypeAdapter[str] = TypeAdapter(AccountCode)
_TYPES = {name: name for name in ("asset", "liability", "equity", "revenue", "expense")} | {
    "assets": "asset",
    "liabilities": "liability",
    "income": "revenue",
    "revenues": "revenue",
    "expenses": "expense",
}


class Chart:
    def __init__(self, decimals: dict[str, int]) -> None:
        self.decimals = decimals
        self.new_assets: dict[str, int] = {}
        self.accounts: list[Account] = []
        self.by_code: dict[str, Account] = {}
        self._by_spelling: dict[tuple[str, str], Account] = {}

    def find(self, cell: str, currency: str = "") -> Account:
        account = self.by_code.get(cell)
        if account is not None and (not currency or currency == account.currency):
            return account
        if (cell, currency) not in self._by_spelling:
            self._by_spelling[cell, currency] = self.add(self.code(cell, currency))
        return self._by_spelling[cell, currency]

    def add(self, code: str) -> Account:
        if code in self.by_code:
            return self.by_code[code]
        currency = currency_of(code)
        if currency not in self.decimals:
            raise Unreadable(
                f"{code} ends in {currency}, which is not a known asset; "
                "give its decimals in the file of accounts"
            )
        if len(self.accounts) == MAX_ACCOUNTS:
            raise Unreadable(f"one import takes at most {MAX_ACCOUNTS:,} accounts")
        sign = 1 if normal_side(code) == "debit" else -1
        account = Account(len(self.accounts), code, currency, self.decimals[currency], sign)
        self.accounts.append(account)
        self.by_code[code] = account
        return account

    def code(self, cell: str, currency: str = "", type: str = "") -> str:
        """The type and currency may be in any letter case, and in columns of their own."""
        if not cell.strip():
            raise Unreadable("the account is missing")
        parts = normalize("NFKC", cell).strip().split(".")
        own_type = _TYPES.get(parts[0].lower())
        if type.strip():
            stated = _TYPES.get(keyword(type))
            if stated is None:
                raise Unreadable(
                    f"the type {quoted(type)} is not asset, liability, equity, revenue or expense"
                )
            if own_type is None or len(parts) == 1:
                parts.insert(0, stated)
            elif own_type != stated:
                raise Unreadable(f"the account {quoted(cell)} is not of the type {quoted(type)}")
        parts[0] = _TYPES.get(parts[0].lower(), parts[0])
        last = parts[-1].upper()
        if (stated_currency := keyword(currency).upper()) and last != stated_currency:
            if last in self.decimals and len(parts) > 2:
                raise Unreadable(f"the account {quoted(cell)} is not in {quoted(currency)}")
            parts.append(stated_currency)
        parts[-1] = parts[-1].upper()
        try:
            return _CODE.validate_python(".".join(parts))
        except ValidationError as error:
            raise Unreadable(f"the account {quoted(cell)} {error.errors()[0]['msg']}") from None

    def state_decimals(self, currency: str, cell: str) -> None:
        text = cell.strip()
        if not (text.isdecimal() and len(text) < 3 and int(text) <= 18):
            raise Unreadable(f"decimals must be a whole number from 0 to 18, not {quoted(cell)}")
        if currency not in self.decimals:
            self.decimals[currency] = self.new_assets[currency] = int(text)
        if self.decimals[currency] != int(text):
            raise Unreadable(f"{currency} has {self.decimals[currency]} decimals, not {text}")

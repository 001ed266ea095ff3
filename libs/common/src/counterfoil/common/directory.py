"""How the outside world names our customers' accounts.

An account's IBAN is a British one: the first four letters of our BIC, the sort code and the
account number. The number is also in the account's code, so no look-up is needed either way.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from counterfoil.common.chart import CUSTOMER_PREFIX, currency_of, customer_account, is_account_code
from counterfoil.common.settings import Settings

_SPACING = re.compile(r"[\s-]")
_GB00 = "161100"
_NUMBER_DIGITS = 8


@dataclass(frozen=True)
class Directory:
    settings: Settings

    def account(self, identifier: str, currency: str) -> str | None:
        """The code for one of our IBANs, a sort code and number, a number, or a code itself.

        None if it is none of these. It does not say that the account exists. A number alone is
        this region's, and a sort code may be another's.
        """
        if identifier.startswith(CUSTOMER_PREFIX):
            fits = is_account_code(identifier) and currency_of(identifier) == currency
            return identifier if fits else None
        for region in (self, *self._peers):
            if number := region.number(identifier):
                return customer_account(region.settings.reference_prefix, number, currency)
        return None

    def payee(
        self, account: str, bank: str | None, currency: str, *, bare_number: bool = False
    ) -> str | None:
        """The code for a payee's account if any region of ours keeps it.

        `bank` is a BIC or a sort code. Another bank's customer may have the same account number as
        one of ours, so a number with no bank is taken for ours only if `bare_number` says so.
        """
        bank, compact = _SPACING.sub("", bank or "").upper(), _SPACING.sub("", account)
        if len(compact) == _NUMBER_DIGITS:
            if bank in self._sort_codes:
                return self.account(bank + compact, currency)
            if not (bank or bare_number):
                return None
        ours = not bank or bank in self._sort_codes or bank[:8] == self.settings.bic[:8]
        return self.account(account, currency) if ours or not compact[:1].isdecimal() else None

    def number(self, identifier: str) -> str | None:
        """The account number in one of our IBANs, a sort code and number, or a number."""
        compact = _SPACING.sub("", identifier).upper()
        prefix, number = compact[:-8], compact[-8:]
        if not (len(number) == 8 and number.isascii() and number.isdecimal()):
            return None
        ours = prefix in ("", self.settings.sort_code) or compact == self._iban(number)
        return number if ours else None

    def iban(self, code: str) -> str | None:
        """None for an account that the customers service did not number."""
        pattern = rf"{re.escape(CUSTOMER_PREFIX)}{self.settings.reference_prefix}([0-9]{{8}})\.\w+"
        found = re.fullmatch(pattern, code)
        return self._iban(found[1]) if found else None

    def _iban(self, number: str) -> str:
        """Worked out here, as a library's checks would cost more than the rest of a payment."""
        rest = self.settings.sort_code + number
        check = 98 - int(self._bank_digits + rest + _GB00) % 97
        return f"GB{check:02}{self.settings.bic[:4]}{rest}"

    @cached_property
    def _peers(self) -> list["Directory"]:
        others = (self.settings.regions[name] for name in self.settings.naming.peers)
        changes = ({"reference_prefix": r.prefix, "sort_code": r.sort_code} for r in others)
        return [Directory(self.settings.model_copy(update=each)) for each in changes]

    @cached_property
    def _sort_codes(self) -> set[str]:
        return {region.settings.sort_code for region in (self, *self._peers)}

    @cached_property
    def _bank_digits(self) -> str:
        return "".join(str(int(letter, 36)) for letter in self.settings.bic[:4])

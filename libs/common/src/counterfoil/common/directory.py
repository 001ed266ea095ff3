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
    def _bank_digits(self) -> str:
        return "".join(str(int(letter, 36)) for letter in self.settings.bic[:4])

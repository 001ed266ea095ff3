"""A piece of a message, such as one transaction, as a flat table of paths."""

import re
from dataclasses import dataclass

from counterfoil.common.errors import Problem
from counterfoil.payments.iso20022.amounts import plain

_CURRENCY = re.compile(r"[A-Z]{3}")


@dataclass(slots=True)
class Part:
    """Paths have no namespace: `Cdtr/Nm`, `Amt/InstdAmt/@Ccy`. An empty element is an absent one.

    Errors name the line and path, and never the value, which may be personal.
    """

    name: str
    line: int
    fields: dict[str, str]
    # The second and later values of a path that occurs more than once.
    repeats: dict[str, list[str]]

    def text(self, *paths: str) -> str | None:
        """The value of the first of these paths that is there. One given twice is refused."""
        for path in paths:
            if path in self.fields:
                if path in self.repeats:
                    raise self.fault(f"has {path} more than once")
                return self.fields[path]
        return None

    def need(self, *paths: str) -> str:
        found = self.text(*paths)
        if found is None:
            raise self.fault(f"has no {' or '.join(paths)}")
        return found

    def every(self, path: str) -> list[str]:
        return [self.fields[path], *self.repeats.get(path, ())] if path in self.fields else []

    def count(self, path: str) -> int | None:
        text = self.text(path)
        if text is not None and not (text.isascii() and text.isdecimal() and len(text) <= 15):
            raise self.fault(f"has a {path} that is not a whole number")
        return None if text is None else int(text)

    def decimal(self, path: str) -> str | None:
        """Spelled as `amounts.plain` does."""
        return self._decimal(path) if path in self.fields else None

    def money(self, *paths: str) -> tuple[str, str]:
        """The amount and currency at the first of these paths that is there."""
        self.need(*paths)
        path = next(path for path in paths if path in self.fields)
        currency = self.need(f"{path}/@Ccy")
        if not _CURRENCY.fullmatch(currency):
            raise self.fault(f"has a {path} whose Ccy is not three capital letters")
        return self._decimal(path), currency

    def account(self, path: str) -> str | None:
        """The IBAN or other id of an account such as `CdtrAcct`."""
        return self.text(f"{path}/Id/IBAN", f"{path}/Id/Othr/Id")

    def agent(self, path: str) -> str | None:
        """The BIC or clearing code of a bank such as `CdtrAgt`."""
        bank = f"{path}/FinInstnId"
        return self.text(f"{bank}/BICFI", f"{bank}/BIC", f"{bank}/ClrSysMmbId/MmbId")

    def remittance(self) -> str | None:
        lines = self.every("RmtInf/Ustrd") or self.every("RmtInf/Strd/CdtrRefInf/Ref")
        return " ".join(lines or self.every("RmtInf/Strd/RfrdDocInf/Nb")) or None

    def fault(self, cause: str) -> Problem:
        return Problem("invalid_message", f"line {self.line}: {self.name} {cause}")

    def _decimal(self, path: str) -> str:
        amount = plain(self.need(path))
        if amount is None:
            raise self.fault(f"has a {path} that is not an amount such as 1234.50")
        return amount

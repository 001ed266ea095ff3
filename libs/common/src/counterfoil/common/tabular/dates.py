"""Dates as people write them. `01/02/2024` is read only if an option or another date settles it."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date
from unicodedata import normalize

from counterfoil.common.tabular.cells import Unreadable, quoted

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: str(number)
    for number, name in enumerate(_NAMES.split(), 1)
    for length in (3, 4, None)
}
_TIME = r"(?:[t ,]+[0-9]{1,2}:[0-9]{2}[0-9:.]* ?(?:[ap]m)? ?(?:z|utc|[-+][0-9:]{2,5})?)?"
_Y, _M, _D, _NAME = "(?P<y>[0-9]{4})", "(?P<m>[0-9]{1,2})", "(?P<d>[0-9]{1,2})", "(?P<m>[a-z]+)"
_FORMS = [
    (order, re.compile("[-/., ]+".join(parts) + _TIME))
    for order, parts in (
        (None, [_Y, _M, _D]),
        (None, [_Y + "(?P<m>[0-9]{2})(?P<d>[0-9]{2})"]),
        (None, [_D, _NAME, _Y]),
        (None, [_NAME, _D, _Y]),
        ("dmy", [_D, _M, _Y]),
        ("mdy", [_M, _D, _Y]),
    )
]
_SHORT_YEAR = re.compile(r"[0-9]{1,2}([-/. ])(?:[0-9]{1,2}|[a-z]{3})\1[0-9]{2}" + _TIME)
_HEADING = re.compile(r"(?<![a-z])(?:dated?|datetime|timestamp|fecha)(?![a-z])|datum")
_REMEMBERED = 50_000


class Dates(dict[str, str]):
    """Maps a cell to its ISO date. A time of day is dropped: the date is as it was written."""

    def __init__(
        self,
        order: str | None,
        all_dates: Callable[[], Iterable[str]],
        advice: str = "pass --dates dmy or --dates mdy",
        option: str = "--dates",
        fallback: str | None = None,
    ) -> None:
        self._advice = advice
        self._order = order
        self._settled_by = option
        self._fallback = fallback
        self._all_dates: Callable[[], Iterable[str]] | None = all_dates

    def __missing__(self, text: str) -> str:
        if len(self) > _REMEMBERED:
            self.clear()
        self[text] = day = self._read(text).isoformat()
        return day

    def _read(self, text: str) -> date:
        if not text.strip():
            raise Unreadable("the date is missing")
        readings = _readings(text)
        if not readings:
            raise Unreadable(
                f"{quoted(text)} is not a date from 1900 to 2999; write it like 2024-01-31"
            )
        if None in readings:
            return readings[None]
        if len(readings) == 2 and readings["dmy"] == readings["mdy"]:
            return readings["dmy"]
        if self._order is None:
            self._settle([text] if len(readings) == 1 else self._look_ahead())
            self._order = self._order or self._fallback
        if self._order is None:
            raise Unreadable(
                f"the date {quoted(text)} could be {readings['dmy']} or {readings['mdy']}, "
                f"and no other date shows which; {self._advice}"
            )
        if self._order not in readings:
            first = "day" if self._order == "dmy" else "month"
            raise Unreadable(
                f"the date {quoted(text)} does not have its {first} first, "
                f"which {self._settled_by} sets for this file"
            )
        return readings[self._order]

    def _look_ahead(self) -> Iterable[str]:
        all_dates, self._all_dates = self._all_dates, None
        return all_dates() if all_dates else ()

    def _settle(self, texts: Iterable[str]) -> None:
        previous = None
        for text in texts:
            if text != previous and len(readings := _readings(text)) == 1 and None not in readings:
                (self._order,) = readings
                self._settled_by = quoted(text)
                return
            previous = text


def look_like_dates(heading: str, cells: list[str]) -> bool:
    """Whether a column's heading, or most of its cells that are not blank, suggest dates."""
    if _HEADING.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()):
        return True
    texts = [cell.strip().lower() for cell in cells if cell.strip()]
    dates = sum(bool(_readings(text) or _SHORT_YEAR.fullmatch(text)) for text in texts)
    return 2 * dates > len(texts)


def _readings(text: str) -> dict[str | None, date]:
    text = normalize("NFKC", text[:100]).strip().lower()
    readings = {}
    for order, form in _FORMS:
        if (parts := form.fullmatch(text)) and "1900" <= parts["y"] <= "2999":
            with suppress(ValueError):
                month = int(_MONTHS.get(parts["m"], parts["m"]))
                readings[order] = date(int(parts["y"]), month, int(parts["d"]))
    return readings

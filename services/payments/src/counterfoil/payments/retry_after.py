"""Reads the `Retry-After` of RFC 9110, from an acquirer or a webhook's receiver."""

import re
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

_LONGEST = 86_400


def seconds_to_wait(headers: Mapping[str, str], now: float) -> float:
    """At most a day, and zero for nonsense. Clocks differ, so a date is read against `Date`."""
    asked = headers.get("retry-after", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        return min(float(asked), _LONGEST)
    until = _timestamp(asked)
    return min(max(until - (_timestamp(headers.get("date")) or now), 0), _LONGEST) if until else 0


def _timestamp(http_date: str | None) -> float | None:
    try:
        moment = parsedate_tz(http_date)
        return float(mktime_tz(moment)) if moment else None
    except (ValueError, OverflowError, IndexError):
        return None

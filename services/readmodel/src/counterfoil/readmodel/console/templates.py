"""The templates, and how they write amounts, moments and faults. All text is escaped."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from decimal import MAX_PREC, Decimal, localcontext
from uuid import uuid4
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined

from counterfoil.client import errors
from counterfoil.common.chart import currency_of
from counterfoil.common.money import format_amount, parse_written
from counterfoil.common.settings import Settings


def environment(settings: Settings) -> Environment:
    zone = ZoneInfo(settings.time_zone)

    def moment(when: date, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
        return (when.astimezone(zone) if isinstance(when, datetime) else when).strftime(pattern)

    templates = Environment(
        loader=PackageLoader("counterfoil.readmodel.console", "."),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        grouped=grouped,
        typable=typable,
        percent=percent,
        moment=moment,
        duration=duration,
        age=age,
        words=words,
        sentence=sentence,
        explain=explain,
        currency=currency_of,
    )
    templates.tests["failed"] = lambda value: isinstance(value, errors.CounterfoilError)
    templates.globals.update(
        bank_name=settings.bank_name,
        time_zone=settings.time_zone,
        sandbox=settings.sandbox,
        new_id=uuid4,
        added=added,
        now=lambda: datetime.now(UTC),
    )
    return templates


def grouped(amount: str | int) -> str:
    """An amount or a count with its thousands marked, and every decimal kept."""
    whole, point, fraction = str(amount).partition(".")
    return f"{'-' * whole.startswith('-')}{abs(int(whole)):,}{point}{fraction}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def typable(amount: str) -> str:
    """To fill a field in. Three decimals could be read as thousands, and a fourth cannot."""
    return f"{amount}0" if amount[-4:-3] == "." else amount


def added(amounts: Iterable[str]) -> str:
    """Exactly, however many digits they have."""
    with localcontext(prec=MAX_PREC):
        return format(sum(map(Decimal, amounts), Decimal(0)), "f")


def percent(ratio: str) -> str:
    """Exactly: "0.0438" is "4.38%"."""
    units, decimals = parse_written(ratio)
    written = format_amount(units * 10 ** max(2 - decimals, 0), max(decimals - 2, 0))
    return f"{grouped(written)}%"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:,.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def age(since: datetime) -> str:
    """Another machine's clock may be ahead of ours."""
    return duration(max((datetime.now(UTC) - since).total_seconds(), 0))


def words(code: str) -> str:
    return code.replace("_", " ").replace("-", " ").capitalize()


def sentence(text: str) -> str:
    """Only a plain first word gets a capital: an account's code must stay as it is."""
    if text.partition(" ")[0].isalpha():
        text = text[0].upper() + text[1:]
    return text if text.endswith((".", "?")) else f"{text}."


def explain(error: errors.CounterfoilError) -> str:
    if isinstance(error, errors.ConnectionFailed):
        return sentence(error.detail.partition(":")[0])
    if isinstance(error, errors.Unavailable) and error.detail.startswith("the database "):
        return f"The {error.service} service cannot reach its database."
    if isinstance(error, errors.Forbidden):
        return f"Your role does not allow this: {error.detail}."
    return sentence(error.detail)

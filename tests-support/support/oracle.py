"""Interest as docs/days.md describes it, in fractions of a cent. It imports nothing of ours."""

from calendar import monthrange
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from fractions import Fraction
from math import floor


@dataclass
class Product:
    kind: str
    cycle: str
    year: int
    # The first day and the rate, in the order that they were set.
    rates: list = field(default_factory=list)

    def rate(self, day):
        latest = max(starts for starts, _ in self.rates if starts <= day)
        return Fraction(dict(self.rates)[latest])

    def pays_on(self, day):
        last_of_month = day.day == monthrange(day.year, day.month)[1]
        return {
            "daily": True,
            "monthly": last_of_month,
            "annual": (day.month, day.day) == (12, 31),
        }[self.cycle]


@dataclass
class Account:
    product: Product
    opened: date
    # The day that it was written, its effective date, and the cents that it adds.
    moves: list = field(default_factory=list)

    def principal(self, day):
        return sum(cents for _, effective, cents in self.moves if effective <= day)

    def earned(self, last, known_on=date.max, idle=None):
        """By day, the cents paid and the fraction owed, had each entry come on time."""
        by_day = Counter()
        for written, effective, cents in self.moves:
            if written <= known_on or written <= effective:
                by_day[max(effective, self.opened)] += cents
        principal, paid, total, result = 0, 0, Fraction(0), {}
        for day in each_day(self.opened, last):
            principal += by_day[day]
            earning = principal + paid - (idle[day] if idle else 0)
            if earning > 0:
                total += earning * self.product.rate(day) / self.product.year
            if self.product.pays_on(day):
                paid = floor(total)
            result[day] = paid, total - paid
        return result

    def booked(self, last):
        """By day, the interest in the books, where an adjustment is dated the day it was made."""
        news = {written for written, effective, _ in self.moves if effective < written}
        result = {}
        for known_on in sorted(news | {self.opened}):
            earned = self.earned(last, known_on)
            result |= {day: paid for day, (paid, _) in earned.items() if day >= known_on}
        return result


def each_day(first, last):
    return [first + timedelta(n) for n in range((last - first).days + 1)]


def expected(accounts, ratio, last):
    """By account, the cents paid and the fraction owed at the end of the last day."""
    savers = [each for each in accounts.values() if each.product.kind == "deposit"]
    booked = [saver.booked(last) for saver in savers]
    required = {}
    for day in each_day(min(each.opened for each in accounts.values()), last):
        deposits = sum(s.principal(day) for s in savers) + sum(b.get(day, 0) for b in booked)
        required[day] = ratio * max(deposits, 0)
    return {
        code: each.earned(last, idle=required if each.product.kind == "reserve" else None)[last]
        for code, each in accounts.items()
    }

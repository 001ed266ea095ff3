"""When a request that got no decision is sent again."""

import random
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz


@dataclass(frozen=True)
class Retries:
    """At most `attempts` sends, none begun more than `seconds` after the first."""

    attempts: int = 10
    seconds: float = 60
    first_pause: float = 0.1
    longest_pause: float = 5

    def pause(self, made: int, elapsed: float, retry_after: str | None) -> float | None:
        """How long to wait after `made` attempts, or None to give up."""
        backoff = min(self.first_pause * 2 ** min(made - 1, 32), self.longest_pause)
        # The jitter comes on top, so that callers who were turned away together come back apart.
        pause = _seconds_in(retry_after) + backoff * random.uniform(0.5, 1)
        return pause if made < self.attempts and elapsed + pause <= self.seconds else None


def _seconds_in(retry_after: str | None) -> float:
    if retry_after and retry_after.isdecimal():
        return float(retry_after)
    moment = parsedate_tz(retry_after)
    return max(mktime_tz(moment) - time.time(), 0) if moment else 0

"""How long the relay rests between rounds.

A round costs the broker and every consumer much the same whatever it carries. So the busier an
outbox is, the more the relay lets gather, and it hurries only for messages that work waits on.
"""

import time

from counterfoil.outbox_relay.store import Round

_LIGHT_ROUND = 10
_REST_A_MESSAGE, _LONGEST_AWAITED_REST = 0.0002, 0.02
_UNAWAITED_REST = 0.06
# Awaited messages come in runs, with others among them.
_HURRY_SECONDS = 1
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 0.05


class Pace:
    def __init__(self) -> None:
        self._hurry_until = self._last_moved = float("-inf")

    def rest_after(self, round: Round) -> float | None:
        """None if traffic is so light that the next commit should wake the relay."""
        if not round.rows:
            return None
        now = self._last_moved = time.monotonic()
        if any(row.awaited for row in round.rows):
            self._hurry_until = now + _HURRY_SECONDS
        if not round.all_there_is:
            return 0
        if now > self._hurry_until:
            return _UNAWAITED_REST
        messages = sum(len(row.envelopes) for row in round.rows)
        if messages <= _LIGHT_ROUND:
            return None
        return min(messages * _REST_A_MESSAGE, _LONGEST_AWAITED_REST)

    @property
    def pause(self) -> float:
        """Between looks, while a writer that will give no notice has yet to commit."""
        quiet_for = time.monotonic() - self._last_moved
        return min(max(quiet_for / 10, _SHORTEST_PAUSE), _LONGEST_PAUSE)

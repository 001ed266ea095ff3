"""How a counterparty is told to behave."""

from collections import deque
from dataclasses import dataclass, field
from typing import Literal

Behaviour = Literal[
    "accept",
    "refuse",
    # Does nothing, and says nothing.
    "time_out",
    # Moves the money, and says nothing.
    "lose_answer",
    "answer_twice",
    # Moves the money, says so, and then moves it back.
    "return",
    # Moves one minor unit less than was asked.
    "settle_short",
    # Turns away everything, questions and repeats included.
    "down",
]


@dataclass
class Script:
    """Each instruction that is new to the counterparty takes the next of `coming`, or `usual`."""

    usual: Behaviour = "accept"
    coming: deque[Behaviour] = field(default_factory=deque)

    def take(self) -> Behaviour:
        return self.coming.popleft() if self.coming else self.usual

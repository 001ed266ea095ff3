"""How a counterparty is told to behave."""

from collections import deque
from dataclasses import dataclass, field
from decimal import Decimal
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


def less_one_unit(amount: str) -> str:
    """The least amount is left as it is: to move nothing would be a refusal."""
    whole, _, fraction = amount.partition(".")
    units = max(int(whole + fraction) - 1, 1)
    return format(Decimal(f"{units}E-{len(fraction)}"), "f")

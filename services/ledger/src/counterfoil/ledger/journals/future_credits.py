"""What a journal dated after the business day adds to an account is not available until then.

What such a journal takes from an account is gone at once, so that it cannot be spent twice. A
reversal takes back the future credits of its original, and those were never available. No I/O.
"""

from collections.abc import Mapping, Sequence

from counterfoil.ledger.writing.model import Line, Position


def defer(
    lines: Sequence[Line], positions: Mapping[str, Position], adds: bool, takes_back: bool
) -> list[int]:
    """Move each account's `deferred` by the journal's net effect, and give it after each line.

    `adds` is true if the journal's own credits are in the future, and `takes_back` if it reverses
    a journal whose credits still are.
    """
    before = {code: positions[code].deferred for code, _, _ in lines}
    nets, after = dict.fromkeys(before, 0), []
    for code, debit, amount in lines:
        position = positions[code]
        net = nets[code] = nets[code] + (
            amount if debit == position.account.debit_normal else -amount
        )
        counts = adds if net > 0 else takes_back
        position.deferred = max(before[code] + (net if counts else 0), 0)
        after.append(position.deferred)
    return after

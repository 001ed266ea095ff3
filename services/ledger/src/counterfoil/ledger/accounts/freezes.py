"""Each freeze is its own record, the strongest applies, and each is lifted separately. No I/O."""

from counterfoil.common.errors import Problem
from counterfoil.common.messages.ledger import AccountStatus, FreezeScope
from counterfoil.ledger.writing.model import Control

# An account's freezes, by the id of the request that placed each.
InForce = dict[str, FreezeScope]


def status(in_force: InForce) -> AccountStatus:
    if "all" in in_force.values():
        return "frozen"
    return "frozen_debits" if in_force else "open"


def apply(control: Control, in_force: InForce) -> str | Problem | None:
    """Add a freeze, or remove one and give its id. A refusal leaves `in_force` as it was."""
    if control.action is None:
        in_force.clear()
    if control.change != "open":
        in_force[control.id] = control.scope
        return None
    code = control.account
    if control.lifts and control.lifts not in in_force:
        return Problem("unknown_freeze", f"{control.lifts} is not a freeze in force on {code}")
    if not control.lifts and len(in_force) > 1:
        detail = f"{code} has {len(in_force)} freezes in force; name the one to lift in `freeze`"
        return Problem("ambiguous_freeze", detail)
    if lifted := control.lifts or next(iter(in_force), None):
        del in_force[lifted]
    return lifted

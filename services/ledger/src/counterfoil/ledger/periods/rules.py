"""What is closed is always every day up to one, so a single date says it all."""

from datetime import date, timedelta

from counterfoil.common.errors import Problem
from counterfoil.common.fields import FIRST_DAY


def close(through: date, was: date | None, first_unfinished: date) -> date:
    """The last closed day afterwards. Days from before the books began have no run to wait for."""
    if through >= first_unfinished:
        last = first_unfinished - timedelta(days=1)
        raise Problem("day_not_finished", f"{through} has not finished; close {last} or earlier")
    if was and through <= was:
        raise Problem("already_closed", f"the books are closed through {was} already")
    return through


def reopen(since: date, was: date | None) -> date | None:
    """The last closed day afterwards."""
    if was is None or since > was:
        raise Problem("not_closed", f"{since} is not in a closed period")
    return since - timedelta(days=1) if since > FIRST_DAY else None

"""`COUNTERFOIL_RAILS__RECONCILIATION__*`."""

from typing import Annotated

from pydantic import Field

from counterfoil.common.fields import Label
from counterfoil.payments.rails.files.options import Polling, Server
from counterfoil.payments.reconciliation.model import FloatCode


class Bank(Server):
    """A bank's SFTP server. `account` is for statements that cannot be told by their content."""

    account: FloatCode | None = None


class Options(Polling):
    banks: dict[Label, Bank] = Field(default={})
    every_seconds: Annotated[float, Field(gt=0, le=7 * 86_400)] = 300

"""The rail's settings, and what the acquirer says. Fields that we do not know are passed over."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, SecretStr, StringConstraints

from counterfoil.common.ids import Id
from counterfoil.common.money import Amount, Currency
from counterfoil.payments.rails.model import Action

_DAY = 86_400

Pauses = Annotated[list[Annotated[float, Field(gt=0, le=_DAY)]], Field(min_length=1)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: HttpUrl
    api_key: SecretStr
    callback_secret: SecretStr
    # Seconds for one call, from connecting to the answer's last byte.
    timeout: Annotated[float, Field(gt=0, le=120)] = 20
    concurrency: Annotated[int, Field(ge=1, le=256)] = 16
    pauses: Pauses = [1, 2, 5, 10, 30, 60, 120, 300, 600]
    # An hour short of the usual day, so that a copy on its way cannot arrive too late.
    key_lifetime: Annotated[float, Field(gt=0, le=366 * _DAY)] = 23 * 3600


class Operation(BaseModel):
    """What became of the instruction with this key."""

    key: Id
    status: Literal["pending", "succeeded", "declined"]
    amount: Amount | None = None
    currency: Currency | None = None
    reason: str | None = None


class Reversal(BaseModel):
    """A chargeback, or a payout or refund that bounced. `kind` is that of the original."""

    id: Annotated[str, StringConstraints(pattern=r"^[!-~]{1,128}$")]
    key: Id | None = None
    kind: Action
    amount: Amount
    currency: Currency
    reason: str | None = None


class Callback(BaseModel):
    type: str
    data: Any = None


class Complaint(BaseModel):
    code: str

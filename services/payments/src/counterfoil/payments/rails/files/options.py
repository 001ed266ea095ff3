"""`COUNTERFOIL_RAILS__FILES__*`."""

import codecs
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    model_validator,
)

from counterfoil.common.fields import Label

UTF_8 = "utf-8-sig"
# A file is whole once another exists that has its name with one of these added.
DEFAULT_MARKERS = (".ok", ".done")


def text_encoding(name: str) -> str:
    try:
        "".encode(name)
        return UTF_8 if codecs.lookup(name).name == "utf-8" else name
    except (LookupError, ValueError):
        raise ValueError(f"{name[:40]!a} is not an encoding") from None


def _listed(value: object) -> object:
    if not isinstance(value, str):
        return value
    return [item for part in value.split(",") if (item := part.strip("[]\"' \n"))]


_List = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]
_Seconds = Annotated[float, Field(gt=0, le=86_400)]


class Server(BaseModel):
    """An SFTP server that files are collected from."""

    model_config = ConfigDict(extra="forbid")

    host: str
    port: Annotated[int, Field(ge=1, le=65535)] = 22
    username: str
    key_file: Path | None = None
    password: SecretStr | None = None
    # Its public keys, as in a `.pub` file. Two, while it changes from one to the other.
    host_key: _List
    folder: str = "."
    # If set, this replaces the default markers, and every file must have it.
    marker: Annotated[str, Field(pattern=r"^\.[\w.-]{1,20}$")] | None = None

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        if self.key_file is None and self.password is None:
            raise ValueError("give key_file or password")
        return self


class Sender(Server):
    """A customer's."""

    # The accounts that its files may debit, or "*".
    accounts: _List
    # Whom its files and payments are recorded as sent by, if not this sender's name.
    subject: str | None = None
    # It writes each file under a temporary name and then renames it, so any file is whole.
    renames_into_place: bool = False
    encoding: Annotated[str, AfterValidator(text_encoding)] = UTF_8


class Polling(BaseModel):
    model_config = ConfigDict(extra="forbid")

    poll_seconds: _Seconds = 5
    quiet_seconds: _Seconds = 30
    stalled_seconds: _Seconds = 600
    timeout_seconds: _Seconds = 30


class Options(Polling):
    payout_rail: Label = "bank"
    senders: dict[Label, Sender] = {}

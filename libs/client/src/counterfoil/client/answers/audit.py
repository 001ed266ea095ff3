"""Who did what."""

from datetime import datetime

from msgspec import Struct


class Deed(Struct):
    """`subject` is the id or code of what it was done to. `cursor` continues after this one."""

    at: datetime
    kind: str
    actor: str
    action: str
    subject: str
    label: str | None
    detail: str | None
    cursor: str


class AuditPage(Struct):
    """It may be short, or empty, without being the last. The search has gone back to `reached`."""

    items: list[Deed]
    next: str | None
    reached: datetime | None

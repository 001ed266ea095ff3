"""One list from the services' own, newest first. Its cursor holds one of each of theirs."""

import heapq
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, NamedTuple

import msgspec

from counterfoil.client import errors
from counterfoil.client.answers.audit import AuditPage, Deed


class Place(msgspec.Struct, array_like=True):
    """A service that has no cursor yet starts at `until`. One whose cursor is None has ended."""

    cursors: dict[str, str | None] = {}
    until: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


@dataclass
class Merged:
    deeds: list[Deed]
    next: str | None = None
    # Set if the search stopped here before it had filled the page.
    reached: datetime | None = None


class _Step(NamedTuple):
    at: datetime
    service: str
    cursor: str | None
    deed: Deed | None


def place_in(cursor: str | None) -> Place:
    try:
        return msgspec.json.decode(urlsafe_b64decode(cursor), type=Place) if cursor else Place()
    except ValueError:
        raise errors.InvalidCursor("this is not a page of the audit trail") from None


def merge(pages: Mapping[str, AuditPage], place: Place, size: int) -> Merged:
    deeds: list[Deed] = []
    cursors, until = dict(place.cursors), place.until

    def onward() -> str:
        return urlsafe_b64encode(msgspec.json.encode(Place(cursors, until))).decode()

    runs = [_steps(service, page) for service, page in pages.items()]
    for step in heapq.merge(*runs, key=lambda step: step.at, reverse=True):
        until = until or step.at + timedelta(microseconds=1)
        if len(deeds) == size:
            return Merged(deeds, onward())
        cursors[step.service] = step.cursor
        if step.deed is None:
            return Merged(deeds, onward(), step.at)
        deeds.append(step.deed)
    return Merged(deeds)


def _steps(service: str, page: AuditPage) -> Iterator[_Step]:
    for deed in page.items:
        ended = deed is page.items[-1] and page.next is None
        yield _Step(deed.at, service, None if ended else deed.cursor, deed)
    if page.reached:
        yield _Step(page.reached, service, page.next, None)

from collections.abc import AsyncGenerator
from os import PathLike
from urllib.parse import quote

from counterfoil.client.answers import File, FileLine
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.errors import TooLarge
from counterfoil.client.listing import Listing
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import AnyId
from counterfoil.common.messages.payments import PaymentStatus
from counterfoil.common.vocabulary import FileStatus

_MOST_BYTES = 512 << 20


class AsyncFiles:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def send(
        self, file: bytes | str | PathLike[str], *, encoding: str | None = None, wait: int = 10
    ) -> File:
        """Pay a pain.001 or CSV list, given as its path or its bytes. Sent twice, it pays once.

        `encoding` is for a CSV file that is not Unicode. If the file is refused, the error's `id`
        is the file's.
        """
        charset = f"; charset={quote(encoding, safe='', errors='replace')}" if encoding else ""
        request = Request(
            "payments",
            "POST",
            "/v1/files",
            content_of(file),
            media_type=f"application/octet-stream{charset}",
            wait=wait,
            unhurried=True,
        )
        return await self._session.call(request, File)

    async def get(self, id: AnyId) -> File:
        return await self._session.get("payments", path("/v1/files/{}", id), File)

    def search(
        self,
        *,
        status: FileStatus | None = None,
        sender: str | None = None,
        page_size: int | None = None,
    ) -> Listing[File]:
        """Newest first."""
        return self._session.each(
            "payments", "/v1/files", File, status=status, sender=sender, limit=page_size
        )

    def lines(
        self, id: AnyId, *, status: PaymentStatus | None = None, page_size: int | None = None
    ) -> Listing[FileLine]:
        """In the file's order."""
        where = path("/v1/files/{}/lines", id)
        return self._session.each("payments", where, FileLine, status=status, limit=page_size)

    def report(self, id: AnyId) -> AsyncGenerator[bytes]:
        """Its pain.002 in pieces; `ConnectionFailed` if that is cut short."""
        return self._session.download("payments", path("/v1/files/{}/report", id))


class Files(Twin):
    send = blocking(AsyncFiles.send)
    get = blocking(AsyncFiles.get)
    search = iterating(AsyncFiles.search)
    lines = iterating(AsyncFiles.lines)
    report = iterating(AsyncFiles.report)


def content_of(file: bytes | str | PathLike[str]) -> bytes:
    content = file if isinstance(file, bytes) else _read(file)
    if len(content) > _MOST_BYTES:
        raise TooLarge(f"a file is at most {_MOST_BYTES >> 20} MiB")
    return content


def _read(name: str | PathLike[str]) -> bytes:
    # Read once: if it changed between attempts, a retry would be another file, and pay again.
    with open(name, "rb") as file:
        return file.read(_MOST_BYTES + 1)

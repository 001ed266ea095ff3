from collections.abc import AsyncIterator
from email.message import Message
from typing import Annotated

from fastapi import Query
from pydantic import Field, TypeAdapter
from starlette.responses import Response, StreamingResponse

from counterfoil.common.errors import Problem
from counterfoil.common.fields import Sentence
from counterfoil.common.http.calls import Call, created
from counterfoil.common.http.paging import TIME_AND_ID, Page, PageQuery
from counterfoil.common.http.problems import found, problem_response
from counterfoil.common.ids import Id
from counterfoil.common.messages.payments import PaymentStatus
from counterfoil.common.vocabulary import FileStatus
from counterfoil.payments.rails.files import reporting, rules, store
from counterfoil.payments.rails.files.model import MAX_BYTES, MAX_LINES, Arrival, File, FileLine
from counterfoil.payments.rails.files.options import text_encoding
from counterfoil.payments.rails.files.paying import Payer
from counterfoil.payments.rails.files.receiving import Receiver, on_disk
from counterfoil.payments.rails.hosting import Host

_XML = "application/xml"
_LINE: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=0, le=MAX_LINES)])


class FileQuery(PageQuery):
    status: FileStatus | None = None
    sender: Sentence | None = None


class FileLineQuery(PageQuery):
    status: PaymentStatus | None = None


def add_upload_route(host: Host, receiver: Receiver, payer: Payer) -> None:
    @host.api.write("/v1/files", File, [202, 201, 200], limit=MAX_BYTES)
    async def upload_file(call: Call, body: AsyncIterator[bytes]) -> Response:
        """The body is a pain.001 or a CSV payment list. The sender is the token's subject.

        202 while it is being paid, or with `Prefer: wait` 201 once it is done. 200 if it has come
        before. A file that is refused is a problem, with the file's address in `Location`.
        """
        encoding = _encoding(call)
        async with on_disk(body) as path:
            arrival = Arrival(path, call.actor, "upload", call.traceparent, encoding=encoding)
            file, fresh = await receiver.receive(arrival)
        if file.status == "paying":
            file = (await payer.waiters.wait([file.id], call.wait)).get(file.id, file)
        if file.status == "refused":
            response = problem_response(rules.refusal(file), "payments", call.traceparent)
        else:
            response = created(file, fresh, file.status == "paying")
        response.headers["Location"] = f"/v1/files/{file.id}"
        return response


def add_read_routes(host: Host) -> None:
    api, pool = host.api, host.pool

    @api.read("/v1/files")
    async def list_files(query: Annotated[FileQuery, Query()]) -> Page[File]:
        """Newest first."""
        after = query.after(TIME_AND_ID)
        files = await store.page(pool, query.status, query.sender, after, query.fetch)
        return query.page(files, lambda file: (file.received_at, file.id))

    @api.read("/v1/files/{id}")
    async def get_file(id: Id) -> File:
        return found(await store.find(pool, id), f"file {id}")

    @api.read("/v1/files/{id}/lines")
    async def list_file_lines(id: Id, query: Annotated[FileLineQuery, Query()]) -> Page[FileLine]:
        """In the file's order. A refused file has none."""
        await get_file(id)
        lines = await reporting.lines(pool, id, query.status, query.after(_LINE) or 0, query.fetch)
        return query.page(lines, lambda line: line.line)

    @api.read(
        "/v1/files/{id}/report", response_class=Response, responses={200: {"content": {_XML: {}}}}
    )
    async def get_file_report(id: Id) -> Response:
        """A pain.002.001.10 that says how each line stands now, or why the file was refused."""
        blocks = await reporting.report(pool, await get_file(id), host.settings.bic)
        return StreamingResponse(blocks, media_type=_XML)


def _encoding(call: Call) -> str:
    header = Message()
    header["Content-Type"] = call.headers.get(b"content-type", b"").decode("ascii", "replace")
    if header.get_content_maintype() == "multipart":
        raise Problem("invalid_request", "send the file itself as the body, not in a form")
    try:
        return text_encoding(header.get_content_charset("utf-8"))
    except ValueError as error:
        raise Problem("invalid_request", f"Content-Type: {error}") from None

"""A message's type, and its two outer forms: in an outbox, and as a CloudEvent on Kafka."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from msgspec.json import Decoder, encode
from pydantic import BaseModel

from counterfoil.common.messages.topics import TO_BANK

Body = TypeVar("Body")
Part = TypeVar("Part")
Command = TypeVar("Command", bound=BaseModel)

# A message ready for the outbox: its id, type, key, traceparent and body. The id is the same each
# time that it is published.
Envelope = tuple[str, str, str, str, bytes]


class Record(NamedTuple):
    """A Kafka record. Partition and offset are known only once it has been through Kafka."""

    topic: str
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]
    partition: int | None = None
    offset: int | None = None


class MessageType(Generic[Body]):
    """An event. msgspec reads and writes these dataclasses in under half of pydantic's time."""

    def __init__(self, name: str, model: type[Body], summary: str) -> None:
        self.name = f"counterfoil.{name}"
        self.model = model
        self.summary = summary
        self.encode: Callable[[Body], bytes] = encode
        # Raises a ValueError that names what is wrong.
        self.decode: Callable[[bytes], Body] = Decoder(model).decode

    def read_as(self, part: type[Part]) -> "MessageType[Part]":
        """For a busy reader, which needs only some of the fields."""
        return MessageType(self.name.removeprefix("counterfoil."), part, self.summary)

    def wrap(self, body: Body, id: str, key: str, traceparent: str) -> Envelope:
        return id, self.name, key, traceparent, self.encode(body)


class CommandType(MessageType[Command]):
    def __init__(self, name: str, model: type[Command], summary: str) -> None:
        super().__init__(name, model, summary)
        # A command's meaning is what its sender said, before defaults.
        self.encode = partial(model.__pydantic_serializer__.to_json, exclude_unset=True)
        self.decode = model.model_validate_json


def cloud_events(
    topic: str, service: str, time: datetime, envelopes: Sequence[Envelope]
) -> list[Record]:
    """Records in CloudEvents' binary content mode."""
    shared = (
        ("ce_specversion", b"1.0"),
        ("ce_source", f"/counterfoil/{service}".encode()),
        ("ce_time", time.isoformat().encode()),
        ("content-type", b"application/xml" if topic == TO_BANK else b"application/json"),
    )
    return [
        Record(
            topic,
            key.encode(),
            body,
            [
                ("ce_type", type.encode()),
                ("ce_id", id.encode()),
                ("traceparent", traceparent.encode()),
                *shared,
            ],
        )
        for id, type, key, traceparent, body in envelopes
    ]

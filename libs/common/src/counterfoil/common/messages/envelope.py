"""A message's type, and its two outer forms: in an outbox, and as a CloudEvent on Kafka."""

from collections.abc import Sequence
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

from pydantic import BaseModel, TypeAdapter

Body = TypeVar("Body")


class Envelope(NamedTuple):
    """A message ready for the outbox. Its id is the same each time it is published."""

    id: str
    type: str
    key: str
    traceparent: str
    body: bytes


class Record(NamedTuple):
    """A Kafka record. Partition and offset are known only once it has been through Kafka."""

    topic: str
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]
    partition: int | None = None
    offset: int | None = None


class MessageType(Generic[Body]):
    def __init__(self, name: str, model: type[Body], summary: str) -> None:
        self.name = f"counterfoil.{name}"
        self.summary = summary
        self.adapter = TypeAdapter(model)
        # A command's meaning is what its sender said, before defaults.
        self._only_what_was_set = issubclass(model, BaseModel)

    def wrap(self, body: Body, id: str, key: str, traceparent: str) -> Envelope:
        encoded = self.adapter.serializer.to_json(body, exclude_unset=self._only_what_was_set)
        return Envelope(id, self.name, key, traceparent, encoded)


def cloud_events(
    topic: str, service: str, time: datetime, envelopes: Sequence[Envelope]
) -> list[Record]:
    """Records in CloudEvents' binary content mode."""
    shared = (
        ("ce_specversion", b"1.0"),
        ("ce_source", f"/counterfoil/{service}".encode()),
        ("ce_time", time.isoformat().encode()),
        ("content-type", b"application/json"),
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

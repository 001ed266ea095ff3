"""The AsyncAPI 3 document, generated from the message models."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from counterfoil.common.messages import (
    commands,
    crossings,
    customers,
    holders,
    ledger,
    markers,
    operations,
    payments,
    recovery,
    topics,
)
from counterfoil.common.messages.envelope import MessageType

_EVENTS: dict[str, Sequence[MessageType[Any]]] = {
    "ledger": ledger.ALL,
    "payments": payments.ALL,
    "customers": customers.ALL,
}
_BANK = {
    topics.TO_BANK: ("pacs.008", "pacs.028"),
    topics.FROM_BANK: ("pacs.002", "pacs.004", "pacs.008"),
}
_RECEIVED = (topics.COMMANDS_PREFIX, topics.FROM_BANK)


@cache
def asyncapi() -> dict[str, Any]:
    channels: dict[str, list[MessageType[Any]]] = {topics.PROGRESS: [markers.PROGRESS]}
    for owner, events in _EVENTS.items():
        channels[topics.events(owner)] = [*events]
        channels[topics.replay(owner)] = [*events, markers.REPLAY_ENDED]
    channels[topics.commands("{producer}")] = [*commands.ALL, *operations.COMMANDS]
    channels[topics.events("ledger")].append(operations.NOTED)
    channels[topics.LOAN_PAYOUTS] = [payments.BY_STATUS["completed"], payments.BY_STATUS["failed"]]
    channels[topics.PAYMENTS_RECOVERY] = [*recovery.ALL]
    channels[topics.HOLDER_QUERIES] = [holders.QUERY]
    channels[topics.HOLDER_REPLIES] = [holders.REPLY]
    channels[topics.crossings("{region}")] = [*crossings.ALL]
    types = {type.name: type for types in channels.values() for type in types}
    payloads, schemas = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(type.model)) for name, type in types.items()],
        ref_template="#/components/schemas/{model}",
    )
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "Counterfoil",
            "version": version("counterfoil"),
            "description": "CloudEvents in binary mode on Kafka, delivered at least once. "
            "In a bank with several regions, each address begins with its writer's region.",
        },
        "defaultContentType": "application/json",
        "channels": {_name(topic): _channel(topic, types) for topic, types in channels.items()}
        | {topic: _bank_channel(topic, kinds) for topic, kinds in _BANK.items()},
        "operations": {
            _name(topic): {
                "action": "receive" if topic.startswith(_RECEIVED) else "send",
                "channel": {"$ref": f"#/channels/{_name(topic)}"},
            }
            for topic in (*channels, *_BANK)
        },
        "components": {
            "messages": {
                name: _message(type, payloads[name, "validation"]) for name, type in types.items()
            },
            "schemas": schemas["$defs"],
        },
    }


def _name(topic: str) -> str:
    return topic.removesuffix(".{producer}").removesuffix(".{region}")


def _channel(topic: str, types: Sequence[MessageType[Any]]) -> dict[str, Any]:
    channel: dict[str, Any] = {
        "address": topic,
        "messages": {type.name: {"$ref": f"#/components/messages/{type.name}"} for type in types},
    }
    if "{producer}" in topic:
        channel["parameters"] = {"producer": {"description": "The sender, who owns the result."}}
    if "{region}" in topic:
        channel["parameters"] = {"region": {"description": "The region that it is meant for."}}
    return channel


def _bank_channel(topic: str, kinds: Sequence[str]) -> dict[str, Any]:
    return {
        "address": topic,
        "description": "One ISO 20022 message a record. It needs no headers.",
        "messages": {kind: {"name": kind, "contentType": "application/xml"} for kind in kinds},
    }


def _message(type: MessageType[Any], payload: dict[str, Any]) -> dict[str, Any]:
    others = ("ce_id", "ce_source", "ce_specversion", "ce_time", "content-type", "traceparent")
    return {
        "name": type.name,
        "summary": type.summary,
        "headers": {
            "type": "object",
            "required": ["ce_type"],
            "properties": {"ce_type": {"type": "string", "const": type.name}}
            | {header: {"type": "string"} for header in others},
        },
        "payload": payload,
    }

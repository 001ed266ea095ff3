"""Two changes to how aiokafka unpacks a fetch. It has no hook, so we replace two of its names.

A batch whose records are all of a type that the reader ignores is not unpacked, since most of what
payments and customers are sent is other people's journals.

A header's name need not be UTF-8 for the broker. aiokafka raises on such a name, and cannot reach
the records behind it in the producer's batch. When a fetch fails so, the name is read with escapes.
"""

import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from aiokafka import ConsumerRecord
from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords

# Where a batch says how long the rest of it is, whether it is compressed, and its count of records.
_LENGTH_AT, _PREFIX, _CODEC_AT, _COUNT = 8, 12, 22, slice(57, 61)
# With the lengths before its name and its value. No JSON body can hold the first of these bytes.
_TYPE_HEADER = re.compile(rb"\x0ece_type(.)", re.DOTALL)

_ignores: ContextVar[Callable[[bytes, bytes], bool] | None] = ContextVar("ignores", default=None)


def unpack_for(ignores: Callable[[bytes, bytes], bool]) -> None:
    """For this task's consumer. `ignores` is given a type, and bytes that hold the bodies."""
    fetcher.MemoryRecords, fetcher.PartitionRecords = _Fetched, _PartitionRecords
    _ignores.set(ignores)


def _end_of(data: bytes, start: int) -> int:
    return start + _PREFIX + int.from_bytes(data[start + _LENGTH_AT : start + _PREFIX])


class _Fetched:
    """A partition's share of a fetch, with its bytes kept for a second reading."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._batches, self._start = MemoryRecords(data), 0
        self.has_next, self.size_in_bytes = self._batches.has_next, self._batches.size_in_bytes

    def next_batch(self) -> Any:
        batch, start = self._batches.next_batch(), self._start
        self._start = _end_of(self.data, start)
        ignored = _ignored_type(self.data[start : self._start])
        return _PassedOver(batch, ignored) if ignored else batch


def _ignored_type(batch: bytes) -> bytes | None:
    ignores, header = _ignores.get(), _TYPE_HEADER.search(batch)
    if not ignores or not header or batch[_CODEC_AT] & 0b111 or header[1][0] > 127:
        return None
    end = header.end() + header[1][0] // 2
    type, whole = batch[header.end() : end], batch[header.start() : end]
    if ignores(type, batch) and batch.count(whole) == int.from_bytes(batch[_COUNT]):
        return type
    return None


class _PassedOver:
    """A batch that gives only its last record, without a body, so that its offset is committed."""

    def __init__(self, batch: Any, type: bytes) -> None:
        self._batch = batch
        self._type = type

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[SimpleNamespace]:
        blank = dict.fromkeys(("key", "value", "checksum", "timestamp", "timestamp_type"))
        headers = [("ce_type", self._type)]
        yield SimpleNamespace(offset=self._batch.next_offset - 1, headers=headers, **blank)


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self) -> Iterator[ConsumerRecord]:
        try:
            yield from super()._unpack_records()
        except UnicodeDecodeError:
            self._records: Any = _Forgiven(self._records.data, self.next_fetch_offset)
            yield from super()._unpack_records()


class _Forgiven:
    """The whole batches of a fetch, from the one that holds this offset."""

    def __init__(self, data: bytes, offset: int) -> None:
        self._batches: list[bytes] = []
        start = 0
        while start + _PREFIX <= len(data):
            end = _end_of(data, start)
            if end <= len(data) and _DefaultRecordBatchPy(data[start:end]).next_offset > offset:
                self._batches.append(data[start:end])
            start = end
        self._batches.reverse()

    def has_next(self) -> bool:
        return bool(self._batches)

    def next_batch(self) -> Any:
        data = self._batches.pop()
        try:
            list(MemoryRecords(data).next_batch())
        except UnicodeDecodeError:
            batch = iter(_DefaultRecordBatchPy(data))  # which unpacks a compressed one
            # The checksum is of the packed bytes, which that reader no longer has.
            sound = MemoryRecords(data).next_batch().validate_crc()
            batch.validate_crc, batch._buffer = lambda: sound, _Escaping(batch._buffer)
            return batch
        return MemoryRecords(data).next_batch()


class _Escaping(bytearray):
    """Bytes whose slices always decode."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return _Escaping(found) if isinstance(index, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "backslashreplace") -> str:
        return super().decode(encoding, errors)

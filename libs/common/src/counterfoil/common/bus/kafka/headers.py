"""Lets aiokafka read a record whose header's name is not UTF-8.

The broker takes such a name. aiokafka raises on it, and cannot reach the records behind it in the
producer's batch. It has no setting or hook for this, so two names in its fetcher are replaced.
Nothing changes until a fetch fails in that way. The name is then read with escapes.
"""

from collections.abc import Iterator
from typing import Any

from aiokafka import ConsumerRecord
from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords

# A batch begins with its offset, in 8 bytes, and the length of the rest, in 4.
_LENGTH_AT, _PREFIX = 8, 12


def forgive_names() -> None:
    fetcher.MemoryRecords, fetcher.PartitionRecords = _Fetched, _PartitionRecords


class _Fetched:
    """A partition's share of a fetch, with its bytes kept for a second reading."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        batches = MemoryRecords(data)
        self.has_next, self.next_batch = batches.has_next, batches.next_batch
        self.size_in_bytes = batches.size_in_bytes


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
            end = start + _PREFIX + int.from_bytes(data[start + _LENGTH_AT : start + _PREFIX])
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

"""The messages of one worker, on their way to the other workers of its round."""

import mmap
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from shards.executors.protocol import in_task_order

_WORTH_SHARING = 2**18  # bytes of one array; a smaller one is cheaper to copy than to map
_ALIGNMENT = 64


class Parcel(NamedTuple):
    """Pickled messages. On one machine their large arrays stay behind, in a file in memory that all workers map."""

    pickled: bytes
    file: str = ""
    spans: tuple[slice, ...] = ()  # of the arrays in that file

    @classmethod
    def of(cls, messages: list[Any], memory: BinaryIO | None) -> "Parcel":
        spans: list[slice] = []

        def goes_along(buffer: pickle.PickleBuffer) -> bool:
            if memory is None or buffer.raw().nbytes < _WORTH_SHARING:
                return True
            start = memory.seek(-memory.tell() % _ALIGNMENT, os.SEEK_CUR)
            spans.append(slice(start, start + memory.write(buffer.raw())))
            memory.flush()
            return False

        pickled = pickle.dumps(messages, 5, buffer_callback=goes_along)
        return cls(pickled, f"/proc/{os.getpid()}/fd/{memory.fileno()}" if memory and spans else "", tuple(spans))

    def open(self) -> Any:
        if not self.file:
            return pickle.loads(self.pickled)
        with Path(self.file).open("rb") as file:
            arrays = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        return pickle.loads(self.pickled, buffers=[arrays[span] for span in self.spans])


# Hands over this worker's parcel, and returns those of all workers of the round, with None in place of its own.
Post = Callable[[Parcel], list[Parcel | None]]


def exchange(post: Post, on_one_machine: bool, messages: list[Any]) -> list[Any]:
    """An `Exchange` by parcels. On one machine a large array is copied once, however many workers there are."""
    shares = on_one_machine and hasattr(os, "memfd_create")  # which a Python built for an old glibc lacks
    memory = os.fdopen(os.memfd_create("messages"), "wb") if shares else None
    try:
        own = Parcel.of(messages, memory)
        parcels = post(own)
        by_worker = [parcel.open() if parcel else messages for parcel in parcels]
        if any((parcel or own).file for parcel in parcels):
            post(Parcel(b""))  # no file may be closed until everyone has mapped it
    finally:
        if memory:
            memory.close()
    return in_task_order(by_worker)

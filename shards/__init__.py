"""The map side: streams, bitexts, shards and executors. Private to shardtune, apart from the two errors."""

from shards.errors import InputError, RunError

__all__ = ["InputError", "RunError"]

"""Checking the parts of a translation model before they are used.

This reads whole files, so the driver, `prepare` and `translate` do it once, and tasks never do.
"""

from pathlib import Path

from pipeline.run import digests
from pipeline.translation.model.texts import verify_text
from shards import flatfile, streams
from shards.streams import StrPath


def verify(path: StrPath) -> str | None:
    """Refuse a damaged part. Returns a digest if it is a file of tables with a checksum. Files without one pass."""
    if not streams.starts_with(path, flatfile.MAGIC):
        verify_text(Path(path))
        return None
    identity = flatfile.verify(path)
    return identity and digests.of_parts([identity])


def verified_digest(path: StrPath) -> str:
    """The digest of any file that a cdec.ini names. It is verified on the way."""
    return verify(path) or digests.of_file(path)

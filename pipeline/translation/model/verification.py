"""Checking the binary parts of a translation model before they are used.

This reads whole files, so the driver, `prepare` and `translate` do it once, and tasks never do.
"""

from pipeline.work import digests
from shards import flatfile, streams
from shards.streams import StrPath


def verify(path: StrPath) -> str | None:
    """Refuse a damaged file of tables. Returns a digest of it, unless it has no checksum or is another kind of file."""
    if not streams.starts_with(path, flatfile.MAGIC):
        return None
    identity = flatfile.verify(path)
    return identity and digests.of_parts([identity])


def verified_digest(path: StrPath) -> str:
    """The digest of any file that a cdec.ini names. A file of tables is verified on the way."""
    return verify(path) or digests.of_file(path)

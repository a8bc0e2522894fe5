"""Checking a prepared file that has no checksum, by what its tables say about each other."""

from pipeline import _native
from pipeline.lm.files import open_model
from shards import flatfile
from shards.errors import in_file
from shards.streams import StrPath


def validate(path: StrPath) -> None:
    """Raise InputError if this index or language model is damaged.

    It reads the whole file, so a run does it once, and its tasks do not.
    """
    about, tables = flatfile.load(path)
    if about.get("kind") == "index":
        with in_file(path):
            _native.validate_index(tables)
    elif about.get("kind") in ("counts", "backoff"):
        language_model = open_model(str(path))
        with in_file(path):
            language_model.validate()

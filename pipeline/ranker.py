"""Stored pickles of a `Ranker` name its class by this module."""

from pipeline.lists.ranker import Ranker

__all__ = ["Ranker"]

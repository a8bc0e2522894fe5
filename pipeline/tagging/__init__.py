"""Sequence tagging with a linear chain: its files, its features, its trainer, and `Tagger`."""

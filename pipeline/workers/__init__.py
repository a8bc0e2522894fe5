"""Sending tasks to workers, doing them, and the schemes that keep shards together."""

"""Executors run one round's tasks, and say which of them failed."""

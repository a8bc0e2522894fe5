"""When to tell the user that a wait goes on."""

import time

_LONGEST_GAP = 3600.0  # seconds


class Reminder:
    """Falls due after `delay` seconds, and then at gaps that double, so that a night's wait takes few lines."""

    def __init__(self, delay: float) -> None:
        self._start = time.monotonic()
        self._due_at = delay

    @property
    def waited(self) -> float:
        return time.monotonic() - self._start

    @property
    def due(self) -> bool:
        return self.waited >= self._due_at

    def snooze(self) -> None:
        self._due_at = self.waited + min(max(self.waited, 10.0), _LONGEST_GAP)

    def __str__(self) -> str:
        """How long the wait has lasted."""
        return f"{self.waited:.0f} s" if self.waited < 120 else f"{self.waited / 60:.0f} min"

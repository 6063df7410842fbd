"""The time that a solve may take, and its parts."""

import time

LONGEST_WAIT = 60.0  # seconds, where none are given


class Budget:
    """Time up to a deadline.

    Attributes:
        seconds: as the user gave them; None asks for a counted amount of work.
    """

    def __init__(self, seconds: float | None, deadline: float | None = None) -> None:
        self.seconds, self.started = seconds, time.monotonic()
        self._deadline = deadline or self.started + (seconds or LONGEST_WAIT)
        self._last_asked, self._is_over = self.started, False

    def part(self, share: float) -> "Budget":
        """A share of the time that is left."""
        now = time.monotonic()
        return Budget(self.seconds, now + share * (self._deadline - now))

    def spent(self) -> float:
        """The share that has passed."""
        return (time.monotonic() - self.started) / max(self._deadline - self.started, 1e-9)

    def again(self) -> "Budget":
        """The same time, after a step that says nothing about how long the next will take."""
        again = Budget(self.seconds, self._deadline)
        again.started = self.started
        return again

    def left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.0)

    def is_over(self) -> bool:
        """Whether there is no time for another step like the last, and for one to finish with."""
        now = time.monotonic()
        self._is_over |= now + 2 * (now - self._last_asked) > self._deadline
        self._last_asked = now
        return self._is_over

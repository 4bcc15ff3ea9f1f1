"""One task's share of the job's limits, kept among its threads."""

import threading
import time
from collections.abc import Callable

from benchbuilder.config import ModelConfig

# A second more than a minute, since requests do not arrive as evenly as they leave.
_WINDOW_SECONDS = 61
# One task manages such rates with ease, and a smaller share could not hold a large request.
_LEAST_REQUESTS_A_TASK, _LEAST_TOKENS_A_TASK = 600, 500_000


def most_tasks(model: ModelConfig) -> int:
    """Among how many tasks the model's limits can be divided."""
    counts = [model.concurrency]
    if model.requests_per_minute:
        counts.append(model.requests_per_minute // _LEAST_REQUESTS_A_TASK)
    if model.tokens_per_minute:
        counts.append(model.tokens_per_minute // _LEAST_TOKENS_A_TASK)
    return max(1, min(counts))


def share(total: int, tasks: int, task: int) -> int:
    return total // tasks + (task < total % tasks)


class Pacer:
    """Spaces requests so that no minute holds more than `per_minute`.

    Each request waits for its own amount before it leaves, and idle time earns nothing. So a new task, which
    knows nothing of the last one, starts with no burst.
    """

    def __init__(
        self, per_minute: float, largest: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.per_minute = per_minute
        # A minute's first request did its waiting in the minute before, so leave room for it.
        self._per_second = (per_minute - min(largest, per_minute / 2)) / _WINDOW_SECONDS
        self._clock = clock
        self._free_at = clock()
        self._lock = threading.Lock()

    def charge(self, amount: float) -> float:
        """Book `amount`, and return the seconds until it is paid off."""
        with self._lock:
            now = self._clock()
            self._free_at = max(self._free_at, now) + min(amount / self._per_second, _WINDOW_SECONDS)
            return self._free_at - now


class Purse:
    """Dollars that threads reserve before a call, at its worst case, and settle after it."""

    def __init__(self, dollars: float) -> None:
        self._left = dollars
        self._open = 0
        self._settled = threading.Condition()

    def reserve(self, worst: float) -> bool:
        """False if `worst` does not fit even once the calls in flight have returned their change."""
        with self._settled:
            self._settled.wait_for(lambda: worst <= self._left or not self._open)
            if worst > self._left:
                return False
            self._left -= worst
            self._open += 1
            return True

    def settle(self, worst: float, cost: float) -> None:
        with self._settled:
            self._left += worst - cost
            self._open -= 1
            self._settled.notify_all()

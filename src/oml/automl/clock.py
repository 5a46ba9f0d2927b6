"""Keeps a time budget."""

import math
import numbers
import time
from collections.abc import Callable
from typing import Any

from oml.progress import Progress

# The search keeps this share of the budget, however long a fit of all rows would take.
_LEAST_SHARE = 0.5


class OutOfTime(Exception):
    pass


class Clock:
    """It starts when it is made. With no budget, no time is ever up."""

    def __init__(self, budget: Any) -> None:
        is_number = isinstance(budget, numbers.Real) and not isinstance(budget, bool)
        if budget is not None and not (is_number and budget > 0):
            raise ValueError(f"The time budget must be seconds, above 0; got {budget!r}.")
        self.budget = math.inf if budget is None else float(budget)
        # The seconds that are kept for what follows the search.
        self.reserve = 0.0
        self._start = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def left(self) -> float:
        return self.budget - self.elapsed

    def is_past(self, share: float = 1.0) -> bool:
        """Whether this share of the search's time is gone."""
        return self.elapsed > share * max(self.budget - self.reserve, _LEAST_SHARE * self.budget)


class Watch(Progress):
    """Stops a fit at the next step that it reports, once `is_over` holds. It draws nothing."""

    def __init__(self, is_over: Callable[[], bool]) -> None:
        self._is_over = is_over

    def stage(self, label: str, total: int | None = None) -> None:
        self.advance()

    def advance(self, steps: int = 1) -> None:
        if self._is_over():
            raise OutOfTime

"""Times rivals in turn, so that a busy moment hits them alike."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

REPEATS = 3
# Quick runs are repeated until this much time is spent on them, since they are noisier.
_ENOUGH_SECONDS = 0.5
# A rival this slow runs only once: no noise could make it the fastest.
_HOPELESS_SECONDS = 30


class Timed(NamedTuple):
    seconds: float
    result: Any


def best_times(rivals: Mapping[str, Callable[[], Any]], repeats: int = REPEATS) -> dict[str, Timed]:
    """Each rival's best time, and its last result. Warm them up first."""
    best = dict.fromkeys(rivals, Timed(math.inf, None))
    for _ in range(repeats):
        for name, run in rivals.items():
            if _HOPELESS_SECONDS < best[name].seconds < math.inf:
                continue
            spent = 0.0
            while spent < _ENOUGH_SECONDS:
                start = time.perf_counter()
                result = run()
                seconds = time.perf_counter() - start
                best[name] = Timed(min(seconds, best[name].seconds), result)
                spent += seconds
    return best


def print_row(cells: Iterable[object], header: bool = False) -> None:
    """A row of a Markdown table."""
    texts = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {' | '.join(texts)} |" + f"\n|{'---|' * len(texts)}" * header, flush=True)

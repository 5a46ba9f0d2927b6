"""What users set in the environment: limits on memory and threads, and where to score."""

import os
import re

_UNITS = {"": 0, "K": 1, "M": 2, "G": 3, "T": 4}
_SMALLEST_LIMIT = 100 * 10**6


def parse_size(text: str) -> int | None:
    """Bytes in a size such as `1GB` or `1.5 GiB`; None if it is not one."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([KMGT]?)(I?)B?\s*", text.upper())
    if match is None:
        return None
    number, unit, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** _UNITS[unit])


def memory_limit() -> int | None:
    text = os.environ.get("OML_MEMORY_LIMIT")
    if not text:
        return None
    size = parse_size(text)
    if size is None or size < _SMALLEST_LIMIT:
        raise ValueError(f"OML_MEMORY_LIMIT is {text!r}. Give a size of 100MB or more, as 1GB.")
    return size


def thread_limit() -> int | None:
    text = os.environ.get("OML_THREADS")
    if not text:
        return None
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"OML_THREADS is {text!r}. Give a whole number of 1 or more.")
    return int(text)


def scores_in_client() -> bool:
    text = os.environ.get("OML_SCORE_IN") or "server"
    if text not in ("server", "client"):
        raise ValueError(f"OML_SCORE_IN is {text!r}. Give 'server' or 'client'.")
    return text == "client"

import sys
import warnings
from types import FrameType


def warn(message: str) -> None:
    """A warning that points at the user's own line, however deep in `oml` it is raised."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("oml."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)

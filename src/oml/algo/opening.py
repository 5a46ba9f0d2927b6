"""Opens a model of any class, from a file or from the catalog."""

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from oml.algo import ALGORITHMS
from oml.core.bytes import Bytes
from oml.core.connection import current_engine
from oml.fitted import archive
from oml.fitted.model import Model
from oml.store import models


def model_class(algorithm: str) -> Callable[..., Any]:
    return getattr(import_module(f"oml.algo.{algorithm}"), algorithm)


def load_model(path: str | os.PathLike[str] | Bytes | bytes) -> Any:
    """Open a file that `model.save` wrote, or what `export_sermodel` gave, on any engine."""
    if isinstance(path, Bytes):
        path = b"".join(filter(None, path.head(1).pull()))
    if isinstance(path, bytes):
        return model_from_bytes(path, "The exported value")
    return model_from_bytes(Path(path).expanduser().read_bytes(), str(path))


def model_from_bytes(content: bytes, source: str) -> Any:
    """The model of a file's content. `source` says, in an error, where that came from."""
    return _public(None, archive.from_bytes(content, source), source)


def open_model(name: str) -> Any:
    """The stored model of this name, whatever its class."""
    return _public(*models.load(current_engine(), name), f"The model {name!r}")


def _public(name: str | None, model: Model, source: str) -> Any:
    if model.algorithm not in ALGORITHMS:
        raise archive.later_release(source)
    return model_class(model.algorithm)()._adopt(name, model)

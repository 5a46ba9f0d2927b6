"""The public model classes. Each is imported on first use."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

# Each is the class of that name in the module of that name.
ALGORITHMS = ("ai", "dt", "glm", "nb", "nn", "rf", "svm", "xgb")

__all__ = [*ALGORITHMS, "load_model"]


class _Package(ModuleType):
    """As in OML4Py, `oml.algo.svm` is the class, though its module has that name too."""

    def __getattr__(self, name: str) -> Any:
        if name in ALGORITHMS:
            return getattr(import_module(f"oml.algo.{name}"), name)
        if name == "load_model":
            return import_module("oml.algo.opening").load_model
        if name == "model":
            return import_module("oml.algo.model")
        raise AttributeError(f"module 'oml.algo' has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing a module binds it to its package, where it would hide the class.
        if name not in ALGORITHMS or not isinstance(value, ModuleType):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*__all__, "model"]


sys.modules[__name__].__class__ = _Package

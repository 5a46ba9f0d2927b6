"""Onsite ML: machine learning where the data lives, with the OML4Py interface."""

from importlib import import_module
from typing import Any

# Modules are imported on first use, so that `import oml` and `oml --help` are quick.
_PUBLIC = {
    "oml.algo": ("rf", "load_model"),
    "oml.algo.dropping": ("drop",),
    "oml.core.boolean": ("Boolean",),
    "oml.core.bytes": ("Bytes",),
    "oml.core.connection": ("connect", "disconnect", "isconnected"),
    "oml.core.datetime": ("Datetime",),
    "oml.core.float": ("Float",),
    "oml.core.frame": ("DataFrame",),
    "oml.core.integer": ("Integer",),
    "oml.core.methods": ("create", "push", "read", "sync"),
    "oml.core.string": ("String",),
    "oml.core.timedelta": ("Timedelta",),
    "oml.engines.base": ("DatabaseError",),
    "oml.evaluation": ("Report", "compare", "evaluate"),
    "oml.evaluation.campaign": ("campaign",),
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
_SUBMODULES = ("algo", "core", "datasets", "metrics", "notebook")
_NOT_BUILT = {
    *("ai", "ar", "dt", "em", "esa", "esm", "glm", "km", "nb", "nmf", "nn", "onnx", "svd", "svm"),
    *("xgb", "automl", "mlx", "ds", "script", "grant", "revoke", "cursor", "dir", "check_embed"),
    *("do_eval", "table_apply", "group_apply", "row_apply", "index_apply"),
    *("graphics", "hist", "boxplot", "Timezone", "cross_validate"),
}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        globals()[name] = getattr(import_module(_MODULE_OF[name]), name)
        return globals()[name]
    if name in _SUBMODULES:
        return import_module(f"oml.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("onsite-ml")
    if name in _NOT_BUILT:
        raise AttributeError(f"oml.{name} is not built yet.")
    raise AttributeError(f"module 'oml' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]

"""Onsite ML: machine learning where the data lives, with the OML4Py interface."""

from importlib import import_module
from typing import Any

# Modules are imported on first use, so that `import oml` and `oml --help` are quick.
_PUBLIC = {
    **{f"oml.algo.{n}": (n,) for n in ("ai", "dt", "glm", "nb", "nn", "rf", "svm", "xgb")},
    "oml.algo.opening": ("load_model",),
    "oml.algo.dropping": ("drop",),
    "oml.core.boolean": ("Boolean",),
    "oml.core.bytes": ("Bytes",),
    "oml.core.connection": ("connect", "disconnect", "isconnected"),
    "oml.core.datetime": ("Datetime",),
    "oml.core.float": ("Float",),
    "oml.core.frame": ("DataFrame",),
    "oml.core.integer": ("Integer",),
    "oml.core.methods": ("create", "push", "read"),
    "oml.core.timezone": ("Timezone",),
    "oml.core.workspace": ("dir",),
    "oml.ds": ("export_ds", "import_ds"),
    "oml.script": ("export_script", "import_script"),
    "oml.store.grants": ("grant", "revoke"),
    "oml.graphics": ("boxplot", "hist"),
    "oml.embed": (
        *("check_embed", "do_eval", "group_apply", "index_apply", "row_apply", "table_apply"),
    ),
    "oml.oracle_sql": ("cursor", "sync"),
    "oml.core.string": ("String",),
    "oml.core.timedelta": ("Timedelta",),
    "oml.engines.errors": ("DatabaseError",),
    "oml.evaluation": ("Report", "compare", "evaluate"),
    "oml.evaluation.campaign": ("campaign",),
    "oml.mlx.validation": ("cross_validate",),
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
_SUBMODULES = (
    *(
        "algo",
        "automl",
        "core",
        "datasets",
        "ds",
        "embed",
        "graphics",
        "metrics",
        "mlx",
        "notebook",
        "script",
    ),
)
_NOT_BUILT = {
    *("ar", "em", "esa", "esm", "km", "nmf", "onnx", "svd"),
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

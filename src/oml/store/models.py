"""Named models. Their names are matched without regard to case."""

from functools import lru_cache

from oml.core.names import nearest
from oml.core.tables import check_name
from oml.engines.base import Engine
from oml.engines.objects import StoredObject
from oml.fitted import archive
from oml.fitted.model import Model

_KIND = "model"


def names(engine: Engine) -> list[str]:
    return engine.objects.names(_KIND)


def entry(engine: Engine, name: str) -> StoredObject:
    for stored in engine.objects.listing(_KIND):
        if stored.name == name:
            return stored
    raise _absent(engine, name)


def check_free(engine: Engine, name: str) -> None:
    check_name(name, _KIND)
    if name.casefold() in map(str.casefold, engine.objects.names(_KIND)):
        raise _taken(name)


def add(engine: Engine, name: str, model: Model, replacing: str | None = None) -> None:
    """The stored model named `replacing` is dropped in the same step, if it is this model."""
    check_name(name, _KIND)
    content = archive.to_bytes(model)
    # The old name may have been dropped and given to another model since.
    if replacing is not None and not _holds(engine, replacing, content):
        replacing = None
    if not engine.objects.add(_KIND, name, content, replacing):
        raise _taken(name)


def _holds(engine: Engine, name: str, content: bytes) -> bool:
    if (stored := engine.objects.get(_KIND, name)) is None:
        return False
    try:
        # An earlier release may have spelt the same model in other bytes.
        return (
            stored[1] == content or archive.to_bytes(archive.from_bytes(stored[1], name)) == content
        )
    except (ValueError, ImportError):  # what cannot be opened here is another model
        return False


def load(engine: Engine, name: str) -> tuple[str, Model]:
    """The name as it was stored, and the model."""
    check_name(name, _KIND)
    found = engine.objects.get(_KIND, name)
    if found is None:
        raise _absent(engine, name)
    return found[0], _opened(found[1], f"The stored model {name!r}")


# SQL that scores a row at a time opens its model for each statement. Models are immutable.
_opened = lru_cache(maxsize=2)(archive.from_bytes)


def drop(engine: Engine, name: str) -> None:
    check_name(name, _KIND)
    if not engine.objects.drop(_KIND, name):
        raise _absent(engine, name)


def _taken(name: str) -> ValueError:
    return ValueError(f"A model named {name!r} exists already. Drop it: oml.drop(model={name!r}).")


def _absent(engine: Engine, name: str) -> ValueError:
    match = nearest(name, engine.objects.names(_KIND))
    return ValueError(
        f"There is no model {name!r}." + (f" Did you mean {match!r}?" if match else "")
    )

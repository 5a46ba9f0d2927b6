"""What every model has: settings, a name in the catalog, a file and a printed form."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import pandas as pd

from oml.algo import details
from oml.algo.details import Tables
from oml.algo.settings import OneOf, Setting, as_printed, normalized, resolve, setting_key
from oml.algo.shared_settings import REFUSED, SHARED_SETTINGS
from oml.core.bytes import Bytes
from oml.core.connection import current_engine
from oml.core.frame import DataFrame
from oml.core.methods import create, push
from oml.core.names import as_names, listed, nearest
from oml.core.outputs import whole_file
from oml.fitted import archive
from oml.fitted.model import Function, Model
from oml.fitted.partition_keys import key_of
from oml.store import models


class odmModel:
    """The base of the model classes. `model_name` opens a stored model, ready to score."""

    _algorithm: ClassVar[str]
    _title: ClassVar[str]
    _algo_name: ClassVar[str]
    # The first is the default.
    _functions: ClassVar[Sequence[Function]]
    _own_settings: ClassVar[Sequence[Setting]]
    # Shared settings that this class has no use for, and why.
    _refused: ClassVar[Mapping[str, str]] = {}
    # Whether OML4Py's class takes the model's name first, where others take the mining function.
    _takes_name_first: ClassVar[bool] = False

    def __init__(
        self,
        mining_function: str | None = None,
        model_name: str | None = None,
        model_owner: str | None = None,
        **params: Any,
    ) -> None:
        self._given: dict[str, Any] = {}
        self._model: Model | None = None
        self._name: str | None = None
        asked = mining_function and str(mining_function).lower()
        if self._takes_name_first and asked and asked not in tuple(Function):
            asked, model_name, model_owner = None, mining_function, model_owner or model_name
        if asked and asked not in self._functions:
            choices = " or ".join(repr(str(function)) for function in self._functions)
            raise ValueError(f"oml.{self._algorithm} does {choices}; got {mining_function!r}.")
        self._function = Function(asked or self._functions[0])
        if model_owner is not None and str(model_owner).casefold() != self.model_owner.casefold():
            raise ValueError(f"Only your own models can be opened; you are {self.model_owner}.")
        if model_name is not None:
            name, model = models.load(current_engine(), model_name)
            if model.algorithm != self._algorithm or (asked and asked != model.function):
                raise ValueError(
                    f"The model {name!r} is an oml.{model.algorithm} for {model.function}. "
                    f"Open it with oml.{model.algorithm}(model_name={name!r})."
                )
            self._adopt(name, model)
        self.set_params(**params)

    def _adopt(self, name: str | None, model: Model) -> Self:
        self._name, self._model, self._given = name, model, dict(model.settings)
        if model.function in self._functions:
            self._function = model.function
        return self

    @property
    def _fitted(self) -> Model:
        if self._model is None:
            raise ValueError("The model is not fitted yet. Call fit first.")
        return self._model

    @property
    def _mining_function(self) -> str:
        return self._function.upper()

    def _known_settings(self) -> list[Setting]:
        algorithm = Setting("ALGO_NAME", OneOf(self._algo_name), self._algo_name, "The algorithm.")
        every = [*self._own_settings, *SHARED_SETTINGS, algorithm]
        return [setting for setting in every if self._function in setting.functions]

    def _resolve(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every setting's parsed value, by upper-case name. None means that it is unset."""
        unfit = {
            setting.name: f"it applies to {' and '.join(setting.functions)} only"
            for setting in (*self._own_settings, *SHARED_SETTINGS)
        }
        refused = {**REFUSED, **unfit, **self._refused}
        return dict.fromkeys(unfit) | resolve(given, self._known_settings(), refused)

    def _with_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        defaults = {s.name.lower(): s.default for s in self._known_settings() if s.default}
        return defaults | dict(given)

    def _detail_tables(self, model: Model) -> Tables:
        """The tables that printing shows, by title. `detail` makes one an attribute."""
        return {}

    def _own_views(self, model: Model) -> Tables:
        """The algorithm's `DM$V` views, by letter."""
        return {}

    def _views(self) -> Tables:
        return details.of_parts(
            self._fitted, lambda m: details.views(m) | self._own_views(m), "PARTITION_NAME"
        )

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that you gave, under lower-case keys."""
        return dict(self._given)

    def get_params(
        self, params: str | Iterable[str] | None = None, deep: bool = False
    ) -> dict[str, Any]:
        """The settings that you gave, or those in `params`; `deep` adds all the others."""
        # What the last fit computed need not hold for other settings.
        model = self._model
        computed = model.fit.computed if model and model.settings == self._given else {}
        whole = self._with_defaults(normalized(computed) | self._given)
        if params is None:
            return whole if deep else self.settings
        known = [*(setting.name for setting in self._known_settings()), *map(str.upper, whole)]
        keys = [setting_key(name) for name in as_names(params)]
        for key in keys:
            if key.upper() not in known:
                closest = nearest(key, known, cutoff=0)
                raise ValueError(f"There is no setting {key.upper()}. The nearest is {closest}.")
        return {key: whole.get(key) for key in keys}

    def set_params(self, **params: Any) -> Self:
        """Add to the settings, for the next fit. None takes a setting back to its default."""
        merged = self._given | normalized(params)
        known = {*(setting.name.lower() for setting in self._known_settings()), *self._given}
        merged = {k: v for k, v in merged.items() if v is not None or k not in known}
        self._resolve(merged)
        self._given = merged
        return self

    @property
    def model_name(self) -> str | None:
        """None, unless it is stored. Assigning a name stores the model, or renames it."""
        return self._name

    @model_name.setter
    def model_name(self, name: str) -> None:
        models.add(current_engine(), name, self._fitted, replacing=self._name)
        self._name = name

    @property
    def model_owner(self) -> str:
        return current_engine().user

    @property
    def attributes(self) -> list[str]:
        """The predictors that the model uses."""
        model = self._fitted
        return sorted({*(a.name for a in model.used_attributes), *model.partition_columns})

    @property
    def partitions(self) -> list[str]:
        """The names of the partitions, as in PARTITION_NAME; none if it is not partitioned."""
        return [part.name for part in self._fitted.parts]

    def partition(self, name: Any) -> Self:
        """One partition's model, which scores every row. Give its name, or its columns' values."""
        model = self._fitted
        if not model.parts:
            raise ValueError("The model has no partitions. See ODMS_PARTITION_COLUMNS.")
        found = [part for part in model.parts if part.name == name]
        found = found or [part for part in model.parts if part.key == key_of(name)]
        if not found:
            raise ValueError(f"{name!r} is not one of the partitions {listed(self.partitions)}.")
        if found[0].fit is None:
            raise ValueError(f"The partition {name!r} has no model: all its rows had one class.")
        settings = {key: v for key, v in model.settings.items() if "_partition" not in key}
        return type(self)()._adopt(None, replace(model.of_part(found[0]), settings=settings))

    @property
    def computed_settings(self) -> DataFrame:
        return details.as_proxy(self._fitted, "Computed Settings", details.computed_settings)

    @property
    def global_stats(self) -> DataFrame:
        return details.as_proxy(self._fitted, "Global Statistics", details.global_statistics)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, for `oml.load_model`. It holds no code and no case ids."""
        content = archive.to_bytes(self._fitted)
        with whole_file(path) as scratch:
            scratch.write_bytes(content)

    def export_sermodel(self, table: str | None = None, partition: str | None = None) -> Bytes:
        """The model file as one value in the database, for `oml.load_model`."""
        exported = self if partition is None else self.partition(partition)
        row = pd.DataFrame({"MODEL": [archive.to_bytes(exported._fitted)]})
        return (push(row) if table is None else create(row, table))["MODEL"]

    def __repr__(self) -> str:
        model = self._model
        blocks = [f"Algorithm Name: {self._title}", f"Mining Function: {self._mining_function}"]
        if self._name is not None:
            blocks = [f"Model Name: {self._name}", f"Model Owner: {self.model_owner}", *blocks]
        if model is not None and model.target is not None:
            blocks.append(f"Target: {model.target}")
        given = self._given if model is None else model.settings
        shown = {key.upper(): as_printed(v) for key, v in self._with_defaults(given).items()}
        blocks.append(f"Settings: \n{details.named_values('setting', shown).to_string()}")
        if model is not None:
            with_details = self._resolve(given)["ODMS_DETAILS"] == "ODMS_ENABLE"
            blocks += self._fitted_blocks(model, with_details)
        return "\n" + "".join(f"{block}\n\n" for block in blocks)

    def _fitted_blocks(self, model: Model, with_details: bool) -> list[str]:
        partitioned = f"Partition: {'YES' if model.parts else 'NO'}"
        blocks = ["\n".join(["Attributes: ", *self.attributes]), partitioned]
        if not with_details:
            return blocks
        computed = details.computed_settings(model)
        return [
            *([f"Computed Settings: \n{details.as_text(computed)}"] if len(computed) else []),
            f"Global Statistics: \n{details.as_text(details.global_statistics(model))}",
            *blocks,
            *(f"{title}: \n\n{text}" for title, text in self._printed_details(model).items()),
        ]

    def _printed_details(self, model: Model) -> dict[str, str]:
        return {title: details.as_text(table) for title, table in self._tables().items()}

    def _tables(self) -> Tables:
        return details.of_parts(self._fitted, self._detail_tables)


def detail(title: str, doc: str, when: str = "") -> Any:
    """A property that gives this detail table as a frame. `when` says which models have it."""

    def table(model: odmModel) -> pd.DataFrame:
        if title not in (tables := model._tables()):
            only = f"; only {when} has one" if when else ""
            raise AttributeError(f"This model has no table {title!r}{only}.")
        return tables[title]

    return property(lambda m: details.as_proxy(m._fitted, title, lambda _: table(m)), doc=doc)

"""The model file: a ZIP of versioned JSON and NumPy arrays. Loading it runs no code."""

import dataclasses
import io
import json
import zipfile
import zlib
from typing import Any

import numpy as np

from oml.fitted.attribute import Attribute, Kind
from oml.fitted.classifier import Classifier
from oml.fitted.estimator import Estimator
from oml.fitted.forest import ForestEstimator
from oml.fitted.sketch import IdSketch

FORMAT_NAME = "onsite-ml model"
FORMAT_VERSION = 1
_HEADER = "model.json"
_SKETCH = "id_sketch"
_ESTIMATORS: dict[str, type[Estimator]] = {"rf": ForestEstimator}


class _NewerFormatError(Exception):
    pass


def to_bytes(model: Classifier) -> bytes:
    """Equal models give equal bytes."""
    header: dict[str, Any] = {"format": FORMAT_NAME, "version": FORMAT_VERSION, **vars(model)}
    arrays = header.pop("estimator").to_arrays()
    header["attributes"] = [dataclasses.asdict(attribute) for attribute in model.attributes]
    if model.sketch is not None:
        header["sketch"], arrays[_SKETCH] = {"limit": model.sketch.limit}, model.sketch.bits
    members = {_HEADER: json.dumps(header, indent=1).encode()}
    for name, array in arrays.items():
        np.save(member := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = member.getvalue()
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return content.getvalue()


def from_bytes(content: bytes, source: str) -> Classifier:
    """`source` says, in an error, where the bytes came from."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["format"] != FORMAT_NAME:
                raise ValueError(f"its format is {header['format']!r}")
            if header["version"] > FORMAT_VERSION or header["algorithm"] not in _ESTIMATORS:
                raise _NewerFormatError
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
                if name.endswith(".npy")
            }
        return _classifier(header, arrays)
    except _NewerFormatError:
        raise ValueError(f"{source} was saved by a later release. Upgrade onsite-ml.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{source} is not a whole Onsite ML model ({error}).") from error


def _classifier(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Classifier:
    estimator = _ESTIMATORS[header["algorithm"]].from_arrays(arrays)
    fields = {name: _frozen(value) for name, value in header.items()}
    del fields["format"], fields["version"]
    fields["attributes"] = tuple(
        Attribute(**{**stored, "kind": Kind(stored["kind"]), "levels": tuple(stored["levels"])})
        for stored in header["attributes"]
    )
    fields["sketch"] = header["sketch"] and IdSketch(
        int(header["sketch"]["limit"]), arrays[_SKETCH]
    )
    model = Classifier(**fields, estimator=estimator)
    if (len(model.classes), len(model.attributes)) != (estimator.n_outputs, estimator.n_features):
        raise ValueError("its arrays do not match its classes and predictors")
    return model


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value

"""The detail tables of `oml.nn`."""

from typing import Any, cast

import numpy as np
import pandas as pd

from oml.algo.nn_settings import ACTIVATION
from oml.fitted.classifier import Classifier
from oml.fitted.model import Model
from oml.fitted.network import NetworkEstimator
from oml.learn.linear import Role
from oml.training.design import NAME_COLUMNS, column_names


def topology(model: Model) -> pd.DataFrame:
    sizes, activations = cast(NetworkEstimator, model.estimator).topology
    return pd.DataFrame(
        {
            "HIDDEN_LAYER_ID": range(len(activations)),
            "NUM_NODE": sizes[1:-1],
            "ACTIVATION_FUNCTION": [ACTIVATION + activation for activation in activations],
        }
    )


def normalization(model: Model) -> pd.DataFrame:
    network = cast(NetworkEstimator, model.estimator)
    design = network.design
    scaled: list[tuple[Any, ...]] = [
        (model.attributes[at].name, None, design.shifts[at], design.scales[at])
        for at in np.flatnonzero(design.roles <= Role.FLAG)
    ]
    scaled += [(model.target, None, *network.target)] if network.target else []
    return pd.DataFrame(scaled, columns=[*NAME_COLUMNS[:2], "SHIFT", "SCALE"])


def weights(model: Model) -> pd.DataFrame:
    network = cast(NetworkEstimator, model.estimator)
    places = [np.indices(layer.shape).reshape(2, -1) for layer in network.layers]
    layers = np.repeat(range(len(places)), [layer.size for layer in network.layers])
    sources, nodes = np.hstack(places)
    # A bias, and a weight of a later layer, get the constant's names, which are None.
    names = np.array(column_names(network.design, model.attributes), object)[
        sources * (layers == 0)
    ]
    targets = np.full(len(layers), None)
    if isinstance(model, Classifier):
        is_last = layers == layers[-1]
        modelled = np.array(model.classes[-network.topology.sizes[-1] :], object)
        targets[is_last] = modelled[nodes[is_last]]
    table = pd.DataFrame(
        {
            "LAYER": layers,
            "IDX_FROM": np.where(sources > 0, sources - 1, np.nan),
            "IDX_TO": nodes,
            **dict(zip(NAME_COLUMNS, names.T, strict=True)),
            "TARGET_VALUE": targets,
            "WEIGHT": network.weights,
        }
    )
    return table.sort_values(["LAYER", "IDX_FROM", "IDX_TO"], ignore_index=True)

"""The settings of the neural network."""

from dataclasses import dataclass
from typing import Any

from oml.algo.classes import Settings
from oml.algo.settings import OneOf, Range, Setting, Values
from oml.learn.network.layers import Activation

ADAM, LBFGS = "NNET_SOLVER_ADAM", "NNET_SOLVER_LBFGS"
NONE, L2, HELD_ASIDE = (f"NNET_REGULARIZER_{name}" for name in ("NONE", "L2", "HELDASIDE"))
ACTIVATION = "NNET_ACTIVATIONS_"
ADAM_ITERATIONS = "10000"
_COUNT = Range(1, whole=True)
_BOUND = Range(-1000, 1000)
_OWN_REGULARIZER = {
    "NNET_REG_LAMBDA": L2,
    "NNET_HELDASIDE_RATIO": HELD_ASIDE,
    "NNET_HELDASIDE_MAX_FAIL": HELD_ASIDE,
}


@dataclass(frozen=True)
class PerLayer:
    each: Values

    def parse(self, value: Any) -> tuple[Any, ...] | None:
        items = value if isinstance(value, list | tuple) else str(value).split(",")
        parsed = tuple(self.each.parse(str(item).strip(" '\"")) for item in items)
        return parsed if parsed and None not in parsed else None

    def __str__(self) -> str:
        return f"{self.each}; or one for each layer, with commas between"


NN_SETTINGS = (
    Setting(
        "NNET_HIDDEN_LAYERS",
        Range(1, 1000, whole=True),
        "1",
        "If it is not given, a list of nodes or activations sets it.",
    ),
    Setting(
        "NNET_NODES_PER_LAYER",
        PerLayer(_COUNT),
        None,
        "By default, the number of inputs, but from 10 to 50.",
    ),
    Setting(
        "NNET_ACTIVATIONS",
        PerLayer(OneOf(*(ACTIVATION + activation for activation in Activation))),
        f"'{ACTIVATION}LOG_SIG'",
        "The function of the hidden nodes.",
    ),
    Setting("NNET_SOLVER", OneOf(LBFGS, ADAM), None, "L-BFGS by default."),
    Setting(
        "NNET_ITERATIONS",
        _COUNT,
        "200",
        f"The most iterations, on the sample and again on all rows. Adam has {ADAM_ITERATIONS}.",
    ),
    Setting(
        "NNET_TOLERANCE",
        Range(0, 1, above_low=True, below_high=True),
        None,
        "Fitting stops when the loss falls by a smaller share an iteration: .0002 by default, or "
        ".001 if a table past the sample has fewer rows than the network has weights.",
    ),
    Setting(
        "NNET_REGULARIZER",
        OneOf(NONE, L2, HELD_ASIDE),
        None,
        "By default L2, with a penalty that is estimated from the data.",
    ),
    Setting(
        "NNET_REG_LAMBDA",
        Range(0, 1e12),
        None,
        "The strength of L2: 1 if you name that regularizer, else estimated.",
    ),
    Setting(
        "NNET_HELDASIDE_RATIO",
        Range(0, 1, above_low=True, below_high=True),
        None,
        "The share of the rows that judge the weights and do not train them: .25 by default.",
    ),
    Setting(
        "NNET_HELDASIDE_MAX_FAIL",
        _COUNT,
        None,
        "Fitting stops after so many iterations with no gain on those rows: 6 by default.",
    ),
    *(
        Setting(
            f"NNET_WEIGHT_{end}_BOUND",
            _BOUND,
            None,
            f"Of the first, random weights: by default {sign}sqrt(6 / (inputs + 1 + nodes)).",
        )
        for end, sign in (("LOWER", "-"), ("UPPER", ""))
    ),
    Setting("LBFGS_HISTORY_DEPTH", _COUNT, "20", "How many steps L-BFGS remembers."),
    Setting(
        "LBFGS_GRADIENT_TOLERANCE",
        Range(0, above_low=True),
        ".000000001",
        "Fitting stops when no derivative of the mean loss is larger.",
    ),
    Setting(
        "LBFGS_SCALE_HESSIAN",
        OneOf("LBFGS_SCALE_HESSIAN_ENABLE", "LBFGS_SCALE_HESSIAN_DISABLE"),
        "LBFGS_SCALE_HESSIAN_ENABLE",
        "Whether steps are scaled by an estimate of each layer's Hessian.",
    ),
)


def check_nn_conflicts(settings: Settings) -> None:
    for name in ("NNET_NODES_PER_LAYER", "NNET_ACTIVATIONS"):
        if settings[name] and len(settings[name]) not in (1, settings["NNET_HIDDEN_LAYERS"]):
            raise ValueError(
                f"{name} has {len(settings[name])} values, but NNET_HIDDEN_LAYERS is "
                f"{settings['NNET_HIDDEN_LAYERS']}. Give one value, or one for each layer."
            )
    for name, needed in _OWN_REGULARIZER.items():
        if settings[name] is not None and regularizer(settings) != needed:
            raise ValueError(f"{name} needs {needed}; it conflicts with {regularizer(settings)}.")
    low, high = settings["NNET_WEIGHT_LOWER_BOUND"], settings["NNET_WEIGHT_UPPER_BOUND"]
    if (low is None) != (high is None) or (low is not None and low >= high):
        raise ValueError(
            "Give both NNET_WEIGHT_LOWER_BOUND and a greater NNET_WEIGHT_UPPER_BOUND, or neither."
        )
    for own in NN_SETTINGS if settings["NNET_SOLVER"] == ADAM else ():
        if own.name.startswith("LBFGS_") and settings[own.name] != own.values.parse(own.default):
            raise ValueError(f"{own.name} needs {LBFGS}; it conflicts with {ADAM}.")


def regularizer(settings: Settings) -> str:
    """The one that is named, or else the one whose settings are given."""
    implied = (own for name, own in _OWN_REGULARIZER.items() if settings[name] is not None)
    return settings["NNET_REGULARIZER"] or next(implied, L2)

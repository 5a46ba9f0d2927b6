"""The values that tuning may give each setting."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

# A user's range is searched on a log scale if its ends differ by this factor.
_WIDE = 100
# Names that OML4Py takes in a `param_space` only.
_ALIASES = {"NNET_ALL_ACTIVATIONS": "NNET_ACTIVATIONS", "NNET_NODES": "NNET_NODES_PER_LAYER"}


class Between(NamedTuple):
    """Whole numbers if both ends are ints."""

    low: float
    high: float
    log: bool = False

    @property
    def extremes(self) -> Sequence[Any]:
        """Its ends, and a fraction between them if it has any, for a setting to refuse."""
        between = self.low + (self.high - self.low) / math.pi
        return self.low, self.high, *([] if isinstance(self.low, int) else [self.value(between)])

    def distribution(self) -> "BaseDistribution":
        from optuna.distributions import FloatDistribution, IntDistribution

        if isinstance(self.low, int) and isinstance(self.high, int):
            return IntDistribution(self.low, self.high, self.log)
        return FloatDistribution(self.low, self.high, self.log)

    def value(self, drawn: Any) -> Any:
        """A number that is short to print."""
        short = drawn if isinstance(drawn, int) else float(f"{drawn:.3g}")
        return short if self.low <= short <= self.high else drawn

    def drawn(self, value: Any) -> Any:
        return value if value is not None and self.low <= value <= self.high else None


class Among(NamedTuple):
    """Optuna draws the place of the value, which may thus be of any type."""

    values: Sequence[Any]

    @property
    def extremes(self) -> Sequence[Any]:
        return self.values

    def distribution(self) -> "BaseDistribution":
        from optuna.distributions import CategoricalDistribution

        return CategoricalDistribution(range(len(self.values)))

    def value(self, drawn: Any) -> Any:
        return self.values[drawn]

    def drawn(self, value: Any) -> Any:
        """The first value stands for a setting that is left unset."""
        return self.values.index(value) if value in self.values else 0


Space = Mapping[str, Between | Among]


def read_space(param_space: Any) -> Space:
    """From OML4Py's form, {SETTING: {"type": ..., "range": [...]}}."""
    if not isinstance(param_space, Mapping) or not param_space:
        raise TypeError(
            "param_space must be a dict such as "
            "{'RFOR_NUM_TREES': {'type': 'discrete', 'range': [20, 200]}}."
        )
    space = {}
    for given, entry in param_space.items():
        name = str(given).strip().upper()
        if (name := _ALIASES.get(name, name)) in space:
            raise ValueError(f"param_space has the setting {name} twice.")
        space[name] = _dimension(name, entry)
    return space


def _dimension(name: str, entry: Any) -> Between | Among:
    if not isinstance(entry, Mapping) or set(entry) != {"type", "range"}:
        raise ValueError(f"In param_space, {name} needs just 'type' and 'range'; got {entry!r}.")
    kind, values = str(entry["type"]).lower(), entry["range"]
    if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
        raise ValueError(f"The range of {name} must be a list that is not empty; got {values!r}.")
    if kind == "categorical":
        return Among([v.item() if hasattr(v, "item") else v for v in values])
    if kind not in ("continuous", "discrete"):
        raise ValueError(
            f"The type of {name} must be 'continuous', 'discrete' or 'categorical'; got {kind!r}."
        )
    is_whole = kind == "discrete"
    ends = [float(v) for v in values if isinstance(v, numbers.Real) and not (is_whole and v % 1)]
    if not len(ends) == len(values) == 2 or not ends[0] <= ends[1]:
        raise ValueError(
            f"The range of {name} must be two {'whole ' * is_whole}numbers, the least and the "
            f"greatest; got {values!r}. To list values, use the type 'categorical'."
        )
    low, high = map(int, ends) if is_whole else ends
    return Between(low, high, log=0 < low <= high / _WIDE)

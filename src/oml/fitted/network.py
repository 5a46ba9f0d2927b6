"""A multilayer perceptron as an estimator."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Self

import numpy as np

from oml.fitted import softmax
from oml.fitted.estimator import Estimator
from oml.learn.blas import one_blas_thread
from oml.learn.linear import Design
from oml.learn.linear.scoring import add_changes, add_scores
from oml.learn.network.layers import Activation, Topology
from oml.learn.network.scoring import next_sums

_TILE_ROWS = 1024


class NetworkEstimator(Estimator):
    """`target` is the shift and scale that make a score a quantity; for classes, it is empty."""

    kind = "network"

    def __init__(
        self,
        design: Design,
        topology: Topology,
        weights: np.ndarray,
        target: tuple[float, ...] = (),
        importance: np.ndarray | None = None,
    ) -> None:
        self.design, self.topology, self.weights, self.target = design, topology, weights, target
        self.n_features, self.features = design.n_features, design.features
        self.importance = np.zeros(self.n_features) if importance is None else importance
        self._validate()
        self.n_outputs = 1 if target else max(2, topology.sizes[-1])
        self.layers = topology.layers(weights)
        self._features = np.array(self.features, np.int64)
        self._first = np.zeros((topology.sizes[1], design.n_columns + 1))
        self._first[:, 1:-1] = self.layers[0][1:].T

    def _validate(self) -> None:
        sizes = self.topology.sizes
        is_whole = (
            len(sizes) == len(self.topology.activations) + 2
            and sizes[0] == self.design.n_columns - 1
            and min(sizes[1:]) > 0
            and (self.weights.shape, self.weights.dtype) == ((self.topology.n_weights,), np.float64)
            and np.isfinite(self.weights).all()
            and (not self.target or (len(self.target), sizes[-1]) == (2, 1))
            and self.importance.shape == (self.n_features,)
        )
        if not is_whole:
            raise ValueError("its weights are not finite, or do not match its layers")

    def to_arrays(self) -> dict[str, np.ndarray]:
        return self.design.to_arrays() | {
            "sizes": np.array(self.topology.sizes, np.int64),
            "activations": np.array([activation.value for activation in self.topology.activations]),
            "weights": self.weights,
            "target": np.array(self.target, np.float64),
            "importance": self.importance,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        activations = tuple(map(Activation, arrays["activations"].tolist()))
        return cls(
            Design.from_arrays(arrays),
            Topology(tuple(map(int, arrays["sizes"])), activations),
            arrays["weights"],
            tuple(map(float, arrays["target"])),
            arrays["importance"],
        )

    def score(self, values: np.ndarray) -> np.ndarray:
        scores = np.empty((self.topology.sizes[-1], values.shape[1]))
        for rows, tile in self._tiles(values):
            sums = self._first_sums(tile)
            for activation, layer in zip(self.topology.activations, self.layers[1:], strict=True):
                sums = next_sums(layer, activation.apply(sums))
            scores[:, rows] = sums
        if self.target:
            return self.target[0] + self.target[1] * scores
        return softmax.probabilities(scores)

    @one_blas_thread()
    def contributions(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """One backward pass, in which each node has the slope from its usual sum to this row's.

        This is known as DeepLIFT's rescale rule.
        """
        parts, (usual_sums, usual_hidden) = np.empty(values.shape), self._usual
        for rows, tile in self._tiles(values):
            sums, hidden = self._trace(tile)
            if self.target:
                rates = np.full_like(sums[-1], self.target[1])
            else:
                rates = softmax.rates(sums[-1], usual_sums[-1], outputs[rows])
            for at in reversed(range(len(hidden))):
                slopes = self.topology.activations[at].slopes(hidden[at])
                steps, rises = sums[at] - usual_sums[at], hidden[at] - usual_hidden[at]
                np.divide(rises, steps, out=slopes, where=np.abs(steps) >= softmax.SHORT)
                rates = slopes * np.dot(self.layers[at + 1][1:], rates)
            own = np.zeros(tile.shape)
            add_changes(tile, self._features, self.design.cells, self._first, rates, own)
            parts[:, rows] = own
        return parts

    @cached_property
    def _usual(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        return self._trace(np.full((len(self.features), 1), np.nan))

    def _trace(self, values: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Every layer's sums, and every hidden layer's outputs."""
        sums, hidden = [self._first_sums(values)], []
        for activation, layer in zip(self.topology.activations, self.layers[1:], strict=True):
            hidden.append(activation.apply(sums[-1].copy()))
            sums.append(next_sums(layer, hidden[-1]))
        return sums, hidden

    def _first_sums(self, values: np.ndarray) -> np.ndarray:
        sums = np.repeat(self.layers[0][0][:, None], values.shape[1], axis=1)
        add_scores(values, self._features, self.design.cells, self._first, sums)
        return sums

    def _tiles(self, values: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        if len(values) != len(self.features):
            raise ValueError(f"The model takes {len(self.features)} inputs; got {len(values)}.")
        for start in range(0, values.shape[1], _TILE_ROWS):
            rows = slice(start, start + _TILE_ROWS)
            yield rows, np.ascontiguousarray(values[:, rows])

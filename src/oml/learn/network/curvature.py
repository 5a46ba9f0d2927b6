"""An estimate of the loss's Hessian: for each layer, a Kronecker product of two small matrices.

It is known as K-FAC. Scaled by it, L-BFGS needs far fewer passes over the rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from oml.learn.linear import Design, Matrix
from oml.learn.linear.matrix import Tile
from oml.learn.network.layers import Topology
from oml.learn.network.loss import Loss

# Of a larger matrix, only the diagonal is kept.
_WIDEST = 300
_ROWS = 2048


class Factor(NamedTuple):
    """The eigenvalues of a symmetric matrix, and its eigenvectors unless it is diagonal."""

    sizes: np.ndarray
    axes: np.ndarray | None = None

    @classmethod
    def of_products(cls, products: np.ndarray) -> "Factor":
        sizes, axes = eigh(products, driver="evd")
        return cls(np.maximum(sizes, 0), axes)

    @classmethod
    def of_rows(cls, rows: np.ndarray, shares: np.ndarray) -> "Factor":
        if rows.shape[1] > _WIDEST:
            return cls(shares @ rows**2)
        return cls.of_products((rows.T * shares) @ rows)

    @classmethod
    def of_inputs(cls, design: Design, sample: Matrix) -> "Factor":
        if design.n_columns > _WIDEST:
            return cls(design.squares)
        return cls.of_products(sample.gram(sample.weights / sample.weights.sum()))

    def onto_axes(self, matrix: np.ndarray) -> np.ndarray:
        return matrix if self.axes is None else self.axes.T @ matrix

    def from_axes(self, matrix: np.ndarray) -> np.ndarray:
        return matrix if self.axes is None else self.axes @ matrix


class Curvature(NamedTuple):
    """Of the mean loss. Each layer has a factor for its inputs and one for its nodes."""

    topology: Topology
    factors: list[tuple[Factor, Factor]]

    @classmethod
    def at(cls, weights: np.ndarray, loss: Loss, inputs: Factor, sample: Matrix) -> "Curvature":
        rows, layers = sample.take(slice(_ROWS)), loss.layers(weights)
        shares = rows.weights / rows.weights.sum()
        *hidden, scores = loss.forward(layers, Tile(rows, loss.dtype))
        deltas = loss.backward(layers, hidden, loss.curvature_roots(scores.astype(np.float64)))
        before = [inputs, *(Factor.of_rows(np.insert(h, 0, 1, axis=1), shares) for h in hidden)]
        after = [Factor.of_rows(delta, shares) for delta in deltas]
        return cls(loss.topology, list(zip(before, after, strict=True)))

    @property
    def sizes(self) -> np.ndarray:
        """The eigenvalues, in the order of `onto_axes`."""
        return np.concatenate([np.outer(a.sizes, b.sizes).ravel() for a, b in self.factors])

    def onto_axes(self, weights: np.ndarray) -> np.ndarray:
        pairs = zip(self.factors, self.topology.layers(weights), strict=True)
        return np.concatenate([b.onto_axes(a.onto_axes(w).T).T.ravel() for (a, b), w in pairs])

    def from_axes(self, steps: np.ndarray) -> np.ndarray:
        pairs = zip(self.factors, self.topology.layers(steps), strict=True)
        return np.concatenate([b.from_axes(a.from_axes(w).T).T.ravel() for (a, b), w in pairs])

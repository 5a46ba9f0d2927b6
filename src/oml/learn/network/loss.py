"""A network's loss on a block of rows, and its gradient."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax

from oml.learn.jit import lean_kernel
from oml.learn.linear import Matrix
from oml.learn.linear.matrix import Tile
from oml.learn.network.layers import Topology

# So many nodes' outputs stay in the processor's cache from the forward pass to the backward one.
_TILE_VALUES, _FEWEST_TILE_ROWS = 2**17, 256
_TILT = 10
_GOLDEN = np.uint32(0x9E3779B1)


class Sums(NamedTuple):
    """Over the rows that train, and over those held aside. Each row counts by its weight."""

    loss: float
    weight: float
    held_loss: float
    gradient: np.ndarray

    @classmethod
    def of(cls, total: np.ndarray) -> "Sums":
        return cls(*total[:3].tolist(), total[3:])  # type: ignore[call-arg]


class Loss(NamedTuple):
    """Cross-entropy, or half the squared error of (quantity - shift) / scale.

    Two classes have one output: the log odds of the second.
    """

    topology: Topology
    has_classes: bool
    shift: float = 0.0
    scale: float = 1.0
    held_share: float = 0.0
    seed: int = 0
    # A quantity is cut off here.
    bounds: tuple[float, float] = (-np.inf, np.inf)
    # Of the work on a tile of rows. Losses, and sums over tiles, are float64.
    dtype: type = np.float64

    def sums(self, weights: np.ndarray, rows: Matrix) -> np.ndarray:
        """`Sums` as one array. It costs O(n_rows * n_nodes * n_predictors)."""
        total = np.zeros(3 + len(weights))
        layers, gradients = self.layers(weights), self.topology.layers(total[3:])
        for part in self._tiles(rows):
            tile = Tile(part, self.dtype)
            *hidden, scores = self.forward(layers, tile)
            losses, errors = self._losses(scores, part.labels)
            own = np.ascontiguousarray(part.weights)
            if self.held_share:
                held = own * self.is_held(part.keys)
                own = own - held
                total[2] += losses @ held
            total[:2] += losses @ own, own.sum()
            errors *= own[:, None]
            first, *later = self.backward(layers, hidden, errors)
            tile.add_transposed_times(first, padded := np.zeros_like(layers[0]))
            gradients[0] += padded[:-1]
            for gradient, inputs, deltas in zip(gradients[1:], hidden, later, strict=True):
                gradient[0] += np.ones(len(deltas), self.dtype) @ deltas
                gradient[1:] += inputs.T @ deltas
        return total

    @property
    def penalty_factors(self) -> np.ndarray:
        """How much each weight's square counts in a penalty, if it is no bias.

        For classes, sharp nodes are cheap and large log odds are dear, which tempers a wrong guess.
        """
        factors = np.ones(self.topology.n_weights)
        if self.has_classes:
            first, *_, last = self.topology.layers(factors)
            first[:], last[:] = 1 / _TILT, _TILT
        return factors

    def squared_errors(self, weights: np.ndarray, rows: Matrix) -> np.ndarray:
        """By row. For classes it is Brier's score, which a few confident misses cannot swamp."""
        layers, parts = self.layers(weights), []
        for tile in self._tiles(rows):
            errors = self._losses(self.forward(layers, Tile(tile, self.dtype))[-1], tile.labels)[1]
            parts.append(tile.weights * np.square(errors).sum(axis=1))
        return np.concatenate(parts)

    def is_held(self, keys: np.ndarray) -> np.ndarray:
        # The sample has the lowest keys, so they are spread again.
        salt = np.uint32(self.seed * int(_GOLDEN) % 2**32)
        return (keys ^ salt) * _GOLDEN < self.held_share * 2**32

    def layers(self, weights: np.ndarray) -> list[np.ndarray]:
        """As `forward` and `backward` take them."""
        first, *later = self.topology.layers(weights)
        return [Tile.padded(first, self.dtype), *(layer.astype(self.dtype) for layer in later)]

    def forward(self, layers: list[np.ndarray], rows: Tile) -> list[np.ndarray]:
        """(n_rows, n_nodes): the outputs of each hidden layer, and last the scores."""
        outputs = [rows.times(layers[0])]
        for activation, layer in zip(self.topology.activations, layers[1:], strict=True):
            outputs.append(activation.apply(outputs[-1]) @ layer[1:] + layer[0])
        return outputs

    def backward(
        self, layers: list[np.ndarray], hidden: list[np.ndarray], errors: np.ndarray
    ) -> list[np.ndarray]:
        """From derivatives by the scores, those by the sums of every layer."""
        deltas: list[np.ndarray] = [errors.astype(self.dtype)]
        for at in reversed(range(len(hidden))):
            slopes = self.topology.activations[at].slopes(hidden[at])
            if deltas[0].shape[1] == 1:
                _times_outer(slopes, deltas[0][:, 0].copy(), layers[at + 1][1:, 0].copy())
            else:
                slopes *= deltas[0] @ layers[at + 1][1:].T
            deltas.insert(0, slopes)
        return deltas

    def curvature_roots(self, scores: np.ndarray) -> np.ndarray:
        """A vector for each row whose outer product is, on average, the loss's Hessian there."""
        if not self.has_classes:
            return np.ones_like(scores)
        if scores.shape[1] == 1:
            return np.sqrt(expit(scores) * expit(-scores))
        shares = np.exp(log_softmax(scores, axis=1))
        roots = np.sqrt(shares) * np.random.default_rng(self.seed).choice([-1, 1], scores.shape)
        return roots - shares * roots.sum(axis=1, keepdims=True)

    def _losses(self, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's loss, and its derivatives by the scores."""
        scores = scores.astype(np.float64, copy=False)
        if not self.has_classes:
            errors = scores - (labels[:, None].clip(*self.bounds) - self.shift) / self.scale
            return errors[:, 0] ** 2 / 2, errors
        if scores.shape[1] == 1:
            signs = 1 - 2 * labels
            wrong = signs * scores[:, 0]
            losses = np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))
            return losses, (signs * np.exp(wrong - losses))[:, None]
        scores, own = scores - scores.max(axis=1, keepdims=True), np.arange(len(labels))
        errors, classes = np.exp(scores), labels.astype(np.intp)
        totals = errors @ np.ones(scores.shape[1])
        errors /= totals[:, None]
        errors[own, classes] -= 1
        return np.log(totals) - scores[own, classes], errors

    def _tiles(self, rows: Matrix) -> Iterator[Matrix]:
        n_inputs, *widths = self.topology.sizes
        # A tile's numbers are copied, and it pays for one gradient of the first layer.
        n_given = rows.rows.shape[1]
        size = _TILE_VALUES // max(*widths, n_given // 4)
        size = max(size, _FEWEST_TILE_ROWS, n_inputs // n_given)
        return (rows.take(slice(at, at + size)) for at in range(0, len(rows.rows), size))


@lean_kernel
def _times_outer(values: np.ndarray, by_row: np.ndarray, by_column: np.ndarray) -> None:
    for row in range(len(by_row)):
        own, factor = values[row], by_row[row]
        for column in range(len(by_column)):
            own[column] *= factor * by_column[column]

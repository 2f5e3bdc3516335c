"""The low end of the normalised Laplacian's spectrum."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.sparse import csr_array

from kinfold.cluster.kernel import kernel
from kinfold.cluster.landmarks import Floats

Block = NDArray[np.float32]  # (point, vector)
Sparse = tuple[NDArray[np.uint64], NDArray[np.uint32], NDArray[np.float32]]  # as in a `csr_array`

_DENSE_BELOW = 250
_SPARE_VECTORS = 8
_MAX_ROUNDS = 30
_MAX_DEGREE = 60
_GROWTH = 8.0  # the filter amplifies by e^8 at most, well within float32's seven digits
_TOLERANCE = 0.02  # residual, relative to the highest eigenvalue of the block


@dataclass(frozen=True)
class Spectrum:
    """The smallest eigenvalues of I − D^(−1/2) A D^(−1/2), rising, and a column for each."""

    values: Floats
    vectors: Floats

    def embedding(self, dimensions: int) -> Floats:
        """The first eigenvectors, with each row scaled to unit length."""
        rows = self.vectors[:, :dimensions]
        return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30))


def low_spectrum(graph: csr_array, count: int, seed: int) -> Spectrum:
    """The `count` smallest eigenpairs, by Chebyshev-filtered subspace iteration.

    Neighbour graphs of real data fall apart, which repeats the eigenvalue 0. A block method finds
    every copy, where Lanczos may miss some, and it needs only sparse times dense products.
    """
    size = graph.shape[0]
    scale = graph.sum(axis=1) ** -0.5
    ties = graph.data * scale[graph.indices] * scale.repeat(np.diff(graph.indptr))
    width = count + _SPARE_VECTORS
    if size < max(_DENSE_BELOW, 4 * width):
        normalised = csr_array((ties, graph.indices, graph.indptr), graph.shape)
        values, vectors = linalg.eigh(np.eye(size) - normalised.toarray(), driver="evd")
        return Spectrum(values[:count], vectors[:, :count])

    starts, places = graph.indptr.astype(np.uint64), graph.indices.astype(np.uint32)
    sparse = starts, places, ties.astype(np.float32)
    vectors = np.random.default_rng(seed).standard_normal((size, width))
    cutoff = 0.5
    for _ in range(_MAX_ROUNDS):
        damped = _damp_above(cutoff, sparse, vectors.astype(np.float32))
        block, image = damped.astype(np.float64), damped.copy()
        _add_product(sparse, np.float32(-1), damped, image)
        image = image.astype(np.float64)
        values, rotation = linalg.eigh(block.T @ image, block.T @ block)
        vectors = block @ rotation
        residuals = image @ rotation[:, :count] - vectors[:, :count] * values[:count]
        cutoff = float(np.clip(values[-1], 1e-3, 1.5))
        if np.linalg.norm(residuals, axis=0).max() < _TOLERANCE * cutoff:
            break
    return Spectrum(np.maximum(values[:count], 0), vectors[:, :count])


@kernel
def _damp_above(cutoff: float, normalised: Sparse, before: Block) -> Block:
    """Apply the Chebyshev polynomial that stays within ±1 from `cutoff` to 2, and soars below."""
    centre, radius = (2 + cutoff) / 2, (2 - cutoff) / 2
    degree = min(int(_GROWTH / np.arccosh(centre / radius)), _MAX_DEGREE)
    own, others = np.float32((centre - 1) / radius), np.float32(1 / radius)
    current = own * before
    _add_product(normalised, others, before, current)
    for _ in range(degree - 1):
        following = (own + own) * current - before
        _add_product(normalised, others + others, current, following)
        before, current = current, following
    return current


@kernel
def _add_product(matrix: Sparse, factor: np.float32, block: Block, sums: Block) -> None:
    """`sums += factor * matrix @ block`. Two terms at a time take half of SciPy's time."""
    starts, places, ties = matrix
    for row in range(len(sums)):
        for first in range(starts[row], starts[row + 1], np.uint64(2)):
            second = min(first + np.uint64(1), starts[row + 1] - np.uint64(1))
            a, b = factor * ties[first], factor * ties[second] * np.float32(second > first)
            one, other = places[first], places[second]
            for vector in range(block.shape[1]):
                sums[row, vector] += a * block[one, vector] + b * block[other, vector]

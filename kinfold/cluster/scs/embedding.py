"""The low end of the normalised Laplacian's spectrum."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array, diags_array, eye_array

from kinfold.cluster.landmarks import Floats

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
    scale = diags_array(graph.sum(axis=1) ** -0.5)
    laplacian = eye_array(size, format="csr") - scale @ graph @ scale
    width = count + _SPARE_VECTORS
    if size < max(_DENSE_BELOW, 4 * width):
        values, vectors = linalg.eigh(laplacian.toarray(), driver="evd")
        return Spectrum(values[:count], vectors[:, :count])

    laplacian = laplacian.astype(np.float32)
    vectors = np.random.default_rng(seed).standard_normal((size, width))
    cutoff = 0.5
    for _ in range(_MAX_ROUNDS):
        block = _damp_above(cutoff, laplacian, vectors)
        image = (laplacian @ block.astype(np.float32)).astype(np.float64)
        values, rotation = linalg.eigh(block.T @ image, block.T @ block)
        vectors = block @ rotation
        residuals = image @ rotation[:, :count] - vectors[:, :count] * values[:count]
        cutoff = float(np.clip(values[-1], 1e-3, 1.5))
        if np.linalg.norm(residuals, axis=0).max() < _TOLERANCE * cutoff:
            break
    return Spectrum(np.maximum(values[:count], 0), vectors[:, :count])


def _damp_above(cutoff: float, laplacian: csr_array, vectors: Floats) -> Floats:
    """Apply the Chebyshev polynomial that stays within ±1 from `cutoff` to 2, and soars below."""
    centre, radius = (2 + cutoff) / 2, (2 - cutoff) / 2
    degree = min(int(_GROWTH / np.arccosh(centre / radius)), _MAX_DEGREE)
    identity = eye_array(len(vectors), format="csr", dtype=np.float32)
    doubled = (identity * centre - laplacian) * (2 / radius)
    before = vectors.astype(np.float32)
    current = doubled @ before / 2
    for _ in range(degree - 1):
        following = doubled @ current
        following -= before
        before, current = current, following
    return np.asarray(current, np.float64)

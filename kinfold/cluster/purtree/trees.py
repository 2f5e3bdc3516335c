"""Purchase trees as arrays: what each customer bought, as a part of the product hierarchy.

A node is known by a 64-bit hash of its whole path. The same name under two parents is then two
nodes, trees from different logs can be compared, and nothing depends on the order of the lines.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kinfold.cluster.kernel import kernel

_FEW_NAMES = 1000  # up to here, Python is done before polars has planned its query


@dataclass(frozen=True)
class PurchaseTrees:
    """One tree per customer. Tree i has the products `leaves[starts[i] : starts[i + 1]]`."""

    paths: NDArray[np.uint64]  # (products, levels) node keys; distinct rows, sorted
    starts: NDArray[np.int64]
    leaves: NDArray[np.int32]  # rows of `paths`; ascending within a tree, so depth first
    amounts: NDArray[np.float64] | None = None  # spent on each of `leaves`; None in the set form

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def height(self) -> int:
        """The number of levels, the products' own included."""
        return int(self.paths.shape[1])

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The number of products in each tree."""
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> NDArray[np.intp]:
        """The tree that each of `leaves` belongs to."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def fingerprints(self) -> NDArray[np.uint64]:
        """A number per tree that only equal trees share: the sum of its products' keys."""
        sums = np.zeros(len(self), np.uint64)
        filled = self.sizes > 0
        sums[filled] = np.add.reduceat(self.paths[:, -1][self.leaves], self.starts[:-1][filled])
        return sums

    def take(self, rows: NDArray[np.integer]) -> Self:
        """These trees alone, with no trace of the others' products."""
        sizes = self.sizes[rows]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        positions = np.repeat(self.starts[rows] - starts[:-1], sizes) + np.arange(starts[-1])
        bought = self.leaves[positions]
        kept = np.bincount(bought, minlength=len(self.paths)) > 0
        leaves = (np.cumsum(kept, dtype=np.int32) - 1)[bought]
        amounts = None if self.amounts is None else self.amounts[positions]
        return type(self)(self.paths[kept], starts, leaves, amounts)


def path_keys(levels: pl.DataFrame) -> NDArray[np.uint64]:
    """Shape (rows, levels): the key of each node on each path. Blank names are all one name."""
    keys = np.empty(levels.shape, np.uint64)
    above = np.zeros(levels.height, np.uint64)
    for level, column in enumerate(levels):
        text, lengths = _utf8(column.cast(pl.String))
        _extend_keys(above, np.frombuffer(text, np.uint8), lengths)
        keys[:, level] = above
    return keys


def name_keys(names: pl.Series) -> NDArray[np.uint64]:
    """The key of each name by itself."""
    return path_keys(names.to_frame())[:, 0]


def find_keys(known: NDArray[np.integer], keys: NDArray[np.integer]) -> NDArray[np.intp]:
    """Each key's place in the sorted `known`, or `len(known)` if it is not there."""
    places = known.searchsorted(keys)
    if len(known):
        places[known.take(places, mode="clip") != keys] = len(known)
    return places


def _utf8(names: pl.Series) -> tuple[bytearray, NDArray[np.int64]]:
    """The names end to end, and the length of each."""
    if len(names) <= _FEW_NAMES:
        encoded = [(name or "").encode() for name in names.to_list()]
        return bytearray().join(encoded), np.array(list(map(len, encoded)), np.int64)
    names = names.alias("").fill_null("")  # polars takes a column `^a$` for a pattern
    lengths = names.str.len_bytes().to_numpy().astype(np.int64)
    return bytearray(names.str.join("").item(), "utf-8"), lengths


def grow(
    keys: NDArray[np.uint64],
    customers: NDArray[np.integer],
    products: NDArray[np.integer],
    n_customers: int,
    amounts: NDArray[np.float64] | None = None,
) -> PurchaseTrees:
    """The trees of purchase lines, each given by its customer's number and its row of `keys`."""
    order = np.lexsort(keys.T[::-1])
    distinct = _firsts(keys[order, -1])
    ranks = np.empty(len(keys), np.int32)
    ranks[order] = np.cumsum(distinct) - 1

    if amounts is not None:
        paths = keys[order[distinct]]
        spend = csr_array((amounts, (customers, ranks[products])), (n_customers, len(paths)))
        starts, leaves = spend.indptr.astype(np.int64), spend.indices.astype(np.int32, copy=False)
        return PurchaseTrees(paths, starts, leaves, spend.data)

    # One sort in place groups the lines by customer and orders each tree.
    pairs = customers.astype(np.int64)
    pairs <<= 32
    pairs |= ranks[products]
    pairs.sort()
    pairs = pairs[_firsts(pairs)]
    starts = np.searchsorted(pairs, np.arange(n_customers + 1) << 32)
    return PurchaseTrees(keys[order[distinct]], starts, pairs.astype(np.int32))


def _firsts(ordered: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Which values differ from the one before."""
    firsts = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=firsts[1:])
    return firsts


@kernel
def _extend_keys(
    keys: NDArray[np.uint64], text: NDArray[np.uint8], lengths: NDArray[np.int64]
) -> None:
    """Hash one more name into each key. Saved models hold these keys, so this must never change."""
    position = 0
    for row in range(len(keys)):
        key = keys[row]
        # Two further rounds end the name, with a value that no byte has, and mix its last byte.
        for step in range(lengths[row] + 2):
            symbol = np.uint64(text[position + step]) if step < lengths[row] else np.uint64(256)
            key = (key ^ symbol) * np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(32)
        keys[row] = key
        position += lengths[row]

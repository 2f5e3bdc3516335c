"""Tests of whether purchases differ from chance, against SciPy's distributions."""

import numpy as np
import pytest
from scipy.stats import betabinom, binom

from kinfold.analysis.describe.chance import is_bought_again


@pytest.mark.parametrize("seed", range(3))
def test_buying_again_is_judged_by_the_ratio_of_likelihoods(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(0, 40, 200)
    lines = random.binomial(sizes, random.beta(4, 30, 200))
    share = lines.sum() / sizes.sum()
    tastes = (betabinom(sizes, share * it, (1 - share) * it) for it in (1, 10, 100, 1000))
    ratio = max(it.logpmf(lines).sum() for it in tastes) - binom.logpmf(lines, sizes, share).sum()
    luck = 4 / np.exp(ratio)
    assert is_bought_again(lines.astype(float), sizes, 1.001 * luck)
    assert not is_bought_again(lines.astype(float), sizes, 0.999 * luck)

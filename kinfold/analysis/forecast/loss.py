"""What a risk of leaving costs within the horizon."""

import numpy as np

from kinfold.cluster.landmarks import Floats


def payments_missed(risks: Floats, due: Floats) -> Floats:
    """How many of the payments `due` are expected not to be made.

    The chance of leaving is taken to be the same before each, so those made are a geometric series.
    """
    risks = np.clip(risks, 1e-9, 1)
    stays = (1 - risks) ** (1 / np.maximum(due, 1))
    return np.asarray(due - np.where(due > 1, stays * risks / (1 - stays), due * (1 - risks)))

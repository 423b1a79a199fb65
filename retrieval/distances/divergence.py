from typing import Any

import numpy as np
from numpy.typing import NDArray


def jensen_shannon(query: NDArray[Any], histograms: NDArray[Any]) -> NDArray[np.float32]:
    """(bins,) against (references, bins), each adding up to 1. In bits, so from 0 to 1."""
    one, many = query.astype(np.float32), histograms.astype(np.float32)
    return np.maximum(0, _entropy((one + many) / 2) - (_entropy(one) + _entropy(many)) / 2)


def _entropy(shares: NDArray[Any]) -> NDArray[np.float32]:
    return -(shares * np.log2(np.maximum(shares, np.float32(1e-30)))).sum(axis=-1)

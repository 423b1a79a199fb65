"""Make the default descriptor's constants: `python -m retrieval.descriptors.default_fitting`.

They are fitted on drawn pictures, so they hold nothing of any patient, hospital or test set. Eigenvectors differ
between machines: a new file of constants is a new version of the descriptor.
"""

import numpy as np
from numpy.typing import NDArray

from retrieval.descriptors.default import CONSTANTS, EVEN, LENGTH, WAVES, Projection, fixed_signs, raw_values
from retrieval.descriptors.drawn_bones import drawn_bones
from retrieval.descriptors.framing import evened, squeezed, trimmed
from retrieval.descriptors.model import tokens
from retrieval.descriptors.model_store import CHANNELS, GRID, LAYERS

PICTURES = 400
COMPONENTS = 512
WHITENING = 0.35
"""0 leaves the channels as they are; 0.5 gives every direction the same variance."""
WAVES_TO_CLASS_TOKEN = 3

Matrix = NDArray[np.float32]


def fit(pictures: int = PICTURES) -> Projection:
    greys = [evened(squeezed(trimmed(drawn_bones(number)))) for number in range(pictures)]
    plain, flipped = (np.stack([tokens(grey[:, ::step]) for grey in greys]) for step in (1, -1))
    channels, parities, strengths = _components(_cells(plain, 1), _cells(flipped, -1))
    steps = np.abs(channels).max(0) / 127
    whole = np.rint(channels / steps).astype(np.int8)

    values = np.stack([raw_values(one, whole.astype(np.float32)) for one in (*plain, *flipped)])
    wave_parities = np.tile((-1) ** np.arange(WAVES), WAVES)
    even = np.concatenate([np.outer(wave_parities, parities).ravel() > 0, np.ones(CHANNELS, np.bool_)])
    centre = values.mean(0) * even
    energies = ((values - centre) ** 2).mean(0)
    by_wave = energies[:-CHANNELS].reshape(WAVES**2, COMPONENTS) @ steps**2
    wave_gains = np.tile(steps, WAVES**2) * np.sqrt(WAVES_TO_CLASS_TOKEN / by_wave.sum())
    gains = np.concatenate([wave_gains, np.full(CHANNELS, energies[-CHANNELS:].sum() ** -0.5)])

    strongest_first = np.argsort(-np.concatenate([np.outer(by_wave, strengths).ravel(), np.full(CHANNELS, np.inf)]))
    slots = np.empty(len(even), np.int16)
    for kind, places in ((even, np.arange(EVEN)), (~even, np.arange(EVEN, LENGTH))):
        slots[strongest_first[kind[strongest_first]]] = np.resize(places, kind.sum())
    return Projection(whole, centre.astype(np.float32), (gains * fixed_signs(len(gains))).astype(np.float32), slots)


def _cells(of_tokens: Matrix, step: int) -> Matrix:
    """Average tokens over 2 x 2 patches and centre them: (layers, cells, CHANNELS). A step of -1 undoes a flip."""
    grids = of_tokens[:, :, 1:].reshape(-1, len(LAYERS), GRID // 2, 2, GRID // 2, 2, CHANNELS).mean((3, 5))
    return (grids - grids.mean(0))[:, :, :, ::step].swapaxes(0, 1).reshape(len(LAYERS), -1, CHANNELS)


def _components(plain: Matrix, flipped: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """The strongest directions across the whitened layers, with each one's parity and variance."""
    from scipy.linalg import block_diag

    layers = [_whitened(*pair) for pair in zip(plain, flipped, strict=True)]
    whitening = block_diag(*(directions for directions, _ in layers))
    parities = np.concatenate([signs for _, signs in layers])
    white = np.vstack([np.hstack(list(plain)), np.hstack(list(flipped))]) @ whitening
    # Without the terms between them, no eigenvector mixes even directions with odd ones.
    variances, directions = np.linalg.eigh(np.cov(white.T) * (np.outer(parities, parities) > 0))
    directions = directions[:, ::-1][:, :COMPONENTS]
    return whitening @ directions, np.sign(parities @ directions**2), variances[::-1][:COMPONENTS]


def _whitened(plain: Matrix, flipped: Matrix) -> tuple[Matrix, Matrix]:
    """Whiten one layer. Returns (CHANNELS, CHANNELS) directions, and whether each is even (+1) or odd (-1)."""
    covariance = np.cov(np.vstack([plain, flipped]).T)
    variances, directions = np.linalg.eigh(covariance)
    directions /= (variances + 0.1 * variances.mean()) ** WHITENING
    directions /= np.sqrt(np.trace(directions.T @ covariance @ directions))
    together = plain.T @ flipped
    agreement, turn = np.linalg.eigh(directions.T @ (together + together.T) @ directions)
    return directions @ turn, np.sign(agreement)


if __name__ == "__main__":
    np.savez_compressed(CONSTANTS, **vars(fit()))

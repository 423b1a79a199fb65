"""Drawn pictures with the look of radiographs: translucent bodies, bones with a cortex, air and grain."""

import numpy as np

from retrieval.descriptors.base import Picture


def drawn_bones(number: int) -> Picture:
    """Draw picture number `number`. It never changes, because NumPy keeps RandomState's streams frozen."""
    random = np.random.RandomState(number)
    rows, columns = 256, random.randint(130, 320)
    y, x = np.mgrid[-1 : 1 : rows * 1j, -1 : 1 : columns * 1j]

    def solid(centre: np.ndarray, length: float, width: float, angle: float, bend: float = 0) -> np.ndarray:
        """How much of a bent ellipsoid each ray crosses, from 0 to 1."""
        along = (y - centre[0]) * np.cos(angle) + (x - centre[1]) * np.sin(angle)
        across = (x - centre[1]) * np.cos(angle) - (y - centre[0]) * np.sin(angle) + bend * along**2
        return np.sqrt(np.maximum(1 - (along / length) ** 2 - (across / width) ** 2, 0))

    lean = random.normal(0, 0.4)
    density = 1.5 * solid(random.normal(0, 0.15, 2), random.uniform(0.8, 2.5), random.uniform(0.4, 1.3), lean)
    for _ in range(random.randint(3)):
        centre, (length, width) = random.normal(0, 0.4, 2), random.uniform(0.15, 0.7, 2)
        density *= 1 - 0.7 * solid(centre, length, width, lean)
    for _ in range(random.randint(2, 7)):
        centre, step = random.normal(0, 0.35, 2), random.normal(0, 0.15, 2)
        length, width = np.exp(random.uniform([-2.3, -3.4], [0.2, -1.2]))
        angle, bend, strength = lean + random.normal(0, 0.8), random.normal(0, 0.5), random.uniform(0.3, 1)
        copies = random.choice([1, 1, 2, 5, 9])
        for copy in range(copies):
            place = centre + (copy - copies / 2) * step
            marrow = solid(place, 0.95 * length, 0.75 * width, angle, bend)
            density += strength * (solid(place, length, width, angle, bend) - 0.55 * marrow)
    grey = (1 - np.exp(-density * random.uniform(0.3, 1))) * random.normal(1, random.uniform(0, 0.03), x.shape)
    return np.rint(255 * (grey - grey.min()) / np.ptp(grey)).astype(np.uint8)

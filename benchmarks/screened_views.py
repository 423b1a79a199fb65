"""What screening every stored value finds, what it costs, and how many more untouched radiographs it flags.

python -m benchmarks.screened_views [--every 1] [--names 40] [--seed 1]
"""

import argparse
import io
import random
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from coding.imaging.prepare import prepare
from coding.imaging.screened_views import SHOWN, text_in, views_to_screen
from coding.imaging.stored import StoredScan
from testbed.dicom_factory import make_rounded_dicom as dicom
from testbed.shared_data import DATA

NAMES = ["SMITH JOHN", "Garcia, M.", "WEBER 03.02.1961", "Nguyen^Kim", "ROSSI A 4471902"]

# Each makes a file from a radiograph (0 to 255), a name (0 to 1) and noise (spread 1), all (rows, columns).
Hiding = Callable[[np.ndarray, np.ndarray, np.ndarray], bytes]
HIDINGS: dict[str, Hiding] = {
    "below the window": lambda body, ink, noise: dicom(
        (2048 + body * 8) * (1 - ink) * (ink.max(1, keepdims=True) == 0) + ink * 1200 + 4 * abs(noise),
        WindowCenter=3072,
        WindowWidth=2048,
    ),
    "above the window": lambda body, ink, noise: dicom(
        np.where(ink.max(1, keepdims=True) > 0, 3000 + ink * 600, body * 8), WindowCenter=1024, WindowWidth=2048
    ),
    "40 of 65,536 steps, on an even band with noise of 5": lambda body, ink, noise: dicom(
        np.where(ink.max(1, keepdims=True) > 0, 20000 + ink * 40, body * 250 + 100) + 5 * noise
    ),
    "12-bit values, squeezed by one white pixel": lambda body, ink, noise: dicom(
        np.where(noise == noise.max(), 65535, body * 4 + ink * np.where(body[ink > 0].mean() > 128, -400, 400) + 500)
    ),
    "a colour of equal luma": lambda body, ink, noise: dicom(
        (body * 0.6 + 40)[..., None] + ink[..., None] * np.array([60, -31, 0]), np.uint8
    ),
}


def stored(content: bytes) -> StoredScan:
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "source")).write_bytes(content)
        prepare(source, copy := Path(folder, "copy"))
        return StoredScan(io.BytesIO(copy.read_bytes()))


def with_hidden_name(path: Path, hide: Hiding, chance: random.Random) -> bytes:
    side = chance.choice([512, 512, 1024, 2048])
    body = Image.open(path).convert("L").resize((side, side), Image.Resampling.BICUBIC)
    ink, font = Image.new("L", body.size), ImageFont.load_default(chance.randint(side // 40, side // 20))
    at = chance.uniform(0, 0.5) * side, chance.uniform(0, 0.92) * side
    # The bar gives the name a margin in the hidings that lay a band under it.
    ImageDraw.Draw(ink).rectangle((0, at[1] - side / 50, 0, at[1] + font.getbbox("g")[3] + side / 50), 1)
    ImageDraw.Draw(ink).text(at, chance.choice(NAMES), 255, font)
    noise = np.random.default_rng(chance.randrange(2**32)).normal(size=(side, side))
    return hide(np.asarray(body, float), np.asarray(ink) / 255, noise)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="screen every n-th untouched image")
    parser.add_argument("--names", type=int, default=40, help="for each way of hiding")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    irma, chance = sorted((DATA / "irma" / "images").iterdir()), random.Random(options.seed)

    for title, paths in (("irma", irma), ("unifesp", sorted((DATA / "unifesp").rglob("*.jpg")))):
        paths, pictures, more_flagged = paths[:: options.every], 0, []
        for path in paths:
            scan = stored(path.read_bytes())
            pictures += (count := len(list(views_to_screen(scan))))
            if count > 1 and (found := text_in(scan).views) and found[0]["view"] != SHOWN:
                more_flagged.append(path.name)
        print(f"{title}: {pictures / len(paths):.2f} pictures an image;", end=" ")
        print(f"{len(more_flagged)} of {len(paths)} flagged by the other views alone", *more_flagged, flush=True)

    for title, hide in HIDINGS.items():
        made = (with_hidden_name(path, hide, chance) for path in chance.sample(irma, options.names))
        print(f"{title}: {sum(bool(text_in(stored(file)).boxes) for file in made)} of {options.names}", flush=True)


if __name__ == "__main__":
    main()

"""How many drawn-on names the text screening finds, and how many untouched radiographs it flags.

    python -m benchmarks.burned_in_text [--names 300] [--untouched N] [--seed 2] [--tuning]

The screening was tuned on every second irma image with seed 0 (`--tuning`); names go onto the others.
"""

import argparse
import random
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from coding.imaging.text_screening import LONG_SIDE, Box, find_text
from tests.shared_data import DATA

SURNAMES = "Smith Jones Taylor Brown Wright Lee Müller Schmidt Weber Becker Silva Santos Souza García Rossi Nguyen Kim"
LABELS = ["L", "R", "AP SUPINE", "PORTABLE", "R PA ERECT", "120 kV 3.2 mAs", "LIEGEND", "im Stehen", "NO LEITO", "ESQ"]
FONTS = [
    "DejaVuSans.ttf",
    "DejaVuSansMono.ttf",
    "DejaVuSerif.ttf",
    "LiberationSans-Bold.ttf",
    "LiberationSansNarrow-Regular.ttf",
    "LiberationMono-Regular.ttf",
    "LiberationSerif-Regular.ttf",
]
# The long side of the radiograph, and the smallest and largest font size on it, in pixels.
SIZES = {512: (10, 22), 1024: (13, 36), 2500: (22, 70)}


@dataclass(frozen=True)
class Case:
    picture: np.ndarray
    ink: np.ndarray
    traits: tuple[str, ...]


def installed_fonts() -> list[ImageFont.FreeTypeFont]:
    found = [path for name in FONTS for path in sorted(Path("/usr/share/fonts").rglob(name))[:1]]
    return [cast(ImageFont.FreeTypeFont, ImageFont.load_default(10)), *map(ImageFont.truetype, found)]


def made_up_name(chance: random.Random) -> str:
    surname, initial = chance.choice(SURNAMES.split()), chance.choice("ABCDEGHJKMNPST")
    born = f"{chance.randint(1, 28):02}.{chance.randint(1, 12):02}.{chance.randint(1930, 2010)}"
    forms = [surname, f"{surname}, {initial}.", f"{surname}^{chance.choice(SURNAMES.split())}", f"{surname} {born}"]
    name = chance.choice([*forms, f"{initial}. {surname} {chance.randrange(10**7)}"])
    return chance.choice([name, name.upper()])


def stencil(text: str, font: ImageFont.FreeTypeFont, turn: str) -> Image.Image:
    left, top, right, bottom = map(int, font.getbbox(text))
    mask = Image.new("L", (right - left + 8, bottom - top + 8))
    ImageDraw.Draw(mask).text((4 - left, 4 - top), text, 255, font)
    if turn == "mirrored":
        return ImageOps.mirror(mask)
    return mask.rotate({"upright": 0, "sideways": 90, "upside down": 180}[turn], expand=True)


def drawn_on(path: Path, text: str, fonts: list[ImageFont.FreeTypeFont], chance: random.Random) -> Case:
    side = chance.choice(list(SIZES))
    image = ImageOps.contain(Image.open(path).convert("L"), (side, side))
    turn = chance.choices(["upright", "sideways", "upside down", "mirrored"], [7, 1, 1, 1])[0]
    size = chance.randint(*SIZES[side])
    font = chance.choice(fonts)
    while (mask := stencil(text, font.font_variant(size=size), turn)).width > image.width or mask.height > image.height:
        size -= 1
    place = chance.choices(["corner", "anywhere"], [3, 1])[0]
    shares = [chance.random() if place == "anywhere" else abs(chance.randrange(2) - chance.random() / 20) for _ in "xy"]
    x, y = int(shares[0] * (image.width - mask.width)), int(shares[1] * (image.height - mask.height))
    area = (x, y, x + mask.width, y + mask.height)
    ground = float(np.asarray(image.crop(area)).mean())
    style = chance.choices(["white or black", "faint", "on a label"], [2, 1, 1])[0]
    grey = 255 if ground < 150 else 0
    if style == "faint":
        grey = int(ground + (70 if ground < 150 else -70))
    elif style == "on a label":
        grey = chance.choice([0, 255])
        image.paste(255 - grey, area)
    image.paste(grey, area, mask)
    ink = Image.new("L", image.size)
    ink.paste(mask, area)
    fed = (min(side, LONG_SIDE),) * 2
    picture, ink_fed = (np.asarray(ImageOps.contain(layer, fed)) for layer in (image, ink))
    return Case(picture, ink_fed > 64, (f"{side} px", turn, place, style))


def covers(boxes: list[Box], ink: np.ndarray) -> bool:
    left_over, (height, width) = ink.copy(), ink.shape
    for left, top, right, bottom in boxes:
        left_over[round(top * height) : round(bottom * height), round(left * width) : round(right * width)] = False
    return not left_over.any()


def is_flagged(path: Path) -> bool:
    return bool(find_text(np.asarray(Image.open(path).convert("L"))))


def report(title: str, outcomes: list[bool]) -> None:
    if outcomes:
        print(f"{title:44} {sum(outcomes):4} of {len(outcomes):4} {np.mean(outcomes):7.1%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", type=int, default=300)
    parser.add_argument("--untouched", type=int, help="how many images to screen as they are (default: all)")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--tuning", action="store_true", help="use the images that the screening was tuned on")
    options = parser.parse_args()
    every = sorted((DATA / "irma" / "images").iterdir())
    own = [path for place, path in enumerate(every) if (place % 2 == 0) == options.tuning]
    chance, fonts = random.Random(options.seed), installed_fonts()

    started = time.process_time()
    untouched = (own if options.tuning else every)[: options.untouched]
    flagged = {path: is_flagged(path) for path in untouched}
    report("Untouched irma images flagged", list(flagged.values()))
    report("  of those not tuned on", [flag for path, flag in flagged.items() if path not in every[::2]])
    second = [] if options.tuning else sorted((DATA / "unifesp" / "images").iterdir())[: options.untouched]
    report("Untouched unifesp images flagged", [is_flagged(path) for path in second])
    seconds = (time.process_time() - started) / max(1, len(flagged) + len(second))
    print(f"CPU seconds an image: {seconds:.2f}; fonts: {len(fonts)}")

    # On an image that is flagged anyway, a drawn name would prove nothing.
    own = [path for path in own if not flagged.get(path)]
    outcomes = defaultdict(list)
    for _ in range(options.names):
        case = drawn_on(chance.choice(own), made_up_name(chance), fonts, chance)
        boxes = find_text(case.picture)
        for title in ("Names flagged", *(f"  {trait}" for trait in case.traits)):
            outcomes[title].append(bool(boxes))
        outcomes["Names wholly inside the proposed boxes"].append(covers(boxes, case.ink))
    for _ in range(options.names // 4):
        case = drawn_on(chance.choice(own), chance.choice(LABELS), fonts, chance)
        outcomes["Usual labels flagged"].append(bool(find_text(case.picture)))
    for title in sorted(outcomes, key=lambda title: (title != "Names flagged", title)):
        report(title, outcomes[title])


if __name__ == "__main__":
    main()

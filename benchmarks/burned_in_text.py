"""How many drawn-on names the text screening finds, and how many untouched radiographs it flags.

    python -m benchmarks.burned_in_text [--names 120] [--untouched N] [--seed 3] [--tuning]

The screening was tuned on every second irma image (`--tuning`) with other seeds; names go onto the other images.
"""

import argparse
import random
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from coding.imaging.text_screening import LONG_SIDE, find_text
from testbed.drawn_text import (
    SCRIPTS,
    covers,
    drawn_faintly_on,
    drawn_on,
    installed_fonts,
    left_visible,
    made_up_name,
    partly_blacked_out,
)
from testbed.shared_data import DATA

LABELS = ["L", "R", "AP SUPINE", "PORTABLE", "R PA ERECT", "120 kV 3.2 mAs", "LIEGEND", "im Stehen", "NO LEITO", "ESQ"]
FAINT_LEVELS = (10, 20, 30, 40)


def is_flagged(path: Path) -> bool:
    return bool(find_text(np.asarray(Image.open(path).convert("L"))))


def report(title: str, outcomes: list[bool]) -> None:
    if outcomes:
        print(f"{title:52} {sum(outcomes):4} of {len(outcomes):4} {np.mean(outcomes):7.1%}", flush=True)


def images_of(name: str) -> list[Path]:
    return sorted((DATA / name / "images").iterdir())


def measure_names(paths: list[Path], script: str, count: int, chance: random.Random) -> None:
    if not installed_fonts(script):
        print(f"{script}: none of its fonts is installed")
        return
    flagged, boxed, by_trait = [], [], defaultdict(list)
    for _ in range(count):
        case = drawn_on(chance.choice(paths), made_up_name(script, chance), script, chance)
        boxes = find_text(case.picture)
        flagged.append(bool(boxes))
        boxed.append(covers(boxes, case.ink))
        for trait in case.traits if script == "Latin" else ():
            by_trait[trait].append(bool(boxes))
    report(f"{script}: flagged", flagged)
    report("  wholly inside the boxes", boxed)
    for trait in sorted(by_trait):
        report(f"  flagged, {trait}", by_trait[trait])


def measure_faint_names(paths: list[Path], levels: int, count: int, chance: random.Random) -> None:
    flagged, boxed = [], []
    for _ in range(count):
        case = drawn_faintly_on(chance.choice(paths), made_up_name("Latin", chance), "Latin", levels, chance)
        boxes = find_text(case.picture)
        flagged.append(bool(boxes))
        boxed.append(covers(boxes, case.ink))
    report(f"{levels:+} grey levels over anatomy: flagged", flagged)
    report("  wholly inside the boxes", boxed)


def measure_blackouts(paths: list[Path], count: int, chance: random.Random) -> None:
    rests, black_boxes = [], []
    for _ in range(count):
        case = drawn_on(chance.choice(paths), chance.choice(["HOLLOWOOD", "Richardson", "GONZALEZ"]), "Latin", chance)
        rest = partly_blacked_out(case, chance.uniform(0.3, 0.55))
        rests.append(bool(left_visible(find_text(rest.picture), rest.ink).sum() < rest.ink.sum()))
        black_boxes.append(bool(find_text(partly_blacked_out(case, 1.1).picture)))
    report("The rest of a partly blacked out name found", rests)
    report("Flagged after the whole name is blacked out", black_boxes)


def measure_labels(paths: list[Path], count: int, chance: random.Random) -> None:
    cases = (drawn_on(chance.choice(paths), chance.choice(LABELS), "Latin", chance) for _ in range(count))
    report("Usual labels flagged", [bool(find_text(case.picture)) for case in cases])


def measure_time(paths: list[Path]) -> None:
    for side in (512, LONG_SIDE):
        pictures = [np.asarray(ImageOps.contain(Image.open(path).convert("L"), (side, side))) for path in paths]
        started = time.process_time()
        for picture in pictures:
            find_text(picture)
        print(f"CPU seconds an image of {side} px: {(time.process_time() - started) / len(pictures):.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", type=int, default=120, help="Latin names; every other test draws a sixth as many")
    parser.add_argument("--untouched", type=int, help="screen at most so many images of each set")
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--tuning", action="store_true", help="use the images that the screening was tuned on")
    options = parser.parse_args()
    every = images_of("irma")
    own = every[0 if options.tuning else 1 :: 2]

    flagged = {path: is_flagged(path) for path in (own if options.tuning else every)[: options.untouched]}
    report("Untouched irma images flagged", list(flagged.values()))
    report("  of those not tuned on", [flagged[path] for path in every[1::2] if path in flagged])
    if not options.tuning:
        for name, paths in (("unifesp", images_of("unifesp")[::4]), ("fracatlas", images_of("fracatlas")[::16])):
            report(f"Untouched {name} images flagged", [is_flagged(path) for path in paths[: options.untouched]])

    # On an image that is flagged anyway, a drawn name would prove nothing.
    clean, few = [path for path in own if not flagged.get(path)], options.names // 6
    for script in SCRIPTS:
        count = options.names if script == "Latin" else few
        measure_names(clean, script, count, random.Random(f"{options.seed} {script}"))
    for levels in (sign * size for size in FAINT_LEVELS for sign in (1, -1)):
        measure_faint_names(clean, levels, few, random.Random(f"{options.seed} {levels}"))
    measure_blackouts(clean, few, random.Random(options.seed))
    measure_labels(clean, few, random.Random(options.seed))
    measure_time(own[::18])


if __name__ == "__main__":
    main()

"""Draw made-up names onto radiographs, in many scripts and styles, and remember where the ink is."""

import random
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from coding.imaging.text_screening import LONG_SIDE, Box

_DEJAVU = "DejaVuSans.ttf DejaVuSansMono.ttf DejaVuSerif.ttf"
_LIBERATION = (
    "LiberationSans-Bold.ttf LiberationSansNarrow-Regular.ttf LiberationMono-Regular.ttf LiberationSerif-Regular.ttf"
)
_ARABIC = (
    "محمد أحمد علي حسن فاطمة خالد عبدالله إبراهيم يوسف مريم الحسيني سعيد ليلى منصور",
    "DejaVuSans.ttf NotoSansArabic-Regular.ttf NotoNaskhArabic-Regular.ttf NotoNaskhArabic-Bold.ttf",
)
_CJK = "NotoSansCJK-Regular.ttc NotoSerifCJK-Regular.ttc NotoSansCJK-Bold.ttc"
# For each script, common names and the font files that can draw them.
SCRIPTS = {
    "Latin": (
        "Smith Jones Taylor Brown Wright Lee Müller Schmidt Weber Becker Silva Santos Souza García Rossi Nguyen Kim",
        f"{_DEJAVU} {_LIBERATION}",
    ),
    "Arabic": _ARABIC,
    "Arabic, unshaped": _ARABIC,
    "Hebrew": (
        "כהן לוי מזרחי פרץ ביטון אברהם פרידמן דוד שרה יוסף רחל משה",
        "DejaVuSans.ttf NotoSansHebrew-Regular.ttf NotoSerifHebrew-Regular.ttf",
    ),
    "Cyrillic": (
        "Иванов Смирнова Кузнецов Попов Шевченко Ольга Дмитрий Юлия Жуков Лебедев",
        f"{_DEJAVU} {_LIBERATION}",
    ),
    "Greek": ("Παπαδόπουλος Γεωργίου Νικολάου Μαρία Ελένη Δημήτρης Βλάχος Ιωάννης", f"{_DEJAVU} {_LIBERATION}"),
    "Chinese, Japanese": ("王伟 李秀英 张敏 刘洋 陳志明 山田太郎 佐藤花子 鈴木 タナカ さくら", _CJK),
    "Korean": ("김민준 이서연 박지훈 최수빈 정예은 강도윤 조하은 윤지호", _CJK),
    "Thai": ("สมชาย สมศรี ประเสริฐ วิชัย สุดา แสงทอง ศรีสุข บุญมี", "NotoSansThai-Regular.ttf NotoSerifThai-Regular.ttf"),
    "Devanagari": (
        "शर्मा कुमार सिंह प्रिया राहुल गुप्ता सुनीता यादव पाटील",
        "NotoSansDevanagari-Regular.ttf NotoSerifDevanagari-Regular.ttf",
    ),
}
# The long side of the radiograph, and the smallest and largest font size on it, in pixels.
SIZES = {512: (10, 22), 1024: (13, 36), 2500: (22, 70)}
GRAIN = 2.0
"""An enlargement is smoother than a real radiograph, so under faint text it gets this much noise, in grey levels."""


@dataclass(frozen=True)
class Case:
    picture: np.ndarray
    ink: np.ndarray
    traits: tuple[str, ...]


@cache
def installed_fonts(script: str) -> list[ImageFont.FreeTypeFont]:
    found = [path for name in SCRIPTS[script][1].split() for path in sorted(Path("/usr/share/fonts").rglob(name))[:1]]
    # The basic layout sets letters one by one from the left, as a device does that knows no Arabic.
    layout = ImageFont.Layout.BASIC if script == "Arabic, unshaped" else None
    fonts = [ImageFont.truetype(path, layout_engine=layout) for path in found]
    return [cast(ImageFont.FreeTypeFont, ImageFont.load_default(10)), *fonts] if script == "Latin" else fonts


def made_up_name(script: str, chance: random.Random) -> str:
    names = SCRIPTS[script][0].split()
    if script != "Latin":  # Digits would give the line away, whatever its script.
        return " ".join(chance.sample(names, 1 if SCRIPTS[script][1] == _CJK else chance.choice([1, 2, 2, 3])))
    surname, initial = chance.choice(names), chance.choice("ABCDEGHJKMNPST")
    born = f"{chance.randint(1, 28):02}.{chance.randint(1, 12):02}.{chance.randint(1930, 2010)}"
    forms = [surname, f"{surname}, {initial}.", f"{surname}^{chance.choice(names)}", f"{surname} {born}"]
    name = chance.choice([*forms, f"{initial}. {surname} {chance.randrange(10**7)}"])
    return chance.choice([name, name.upper()])


def stencil(text: str, font: ImageFont.FreeTypeFont, turn: str) -> Image.Image:
    left, top, right, bottom = map(int, font.getbbox(text))
    mask = Image.new("L", (right - left + 8, bottom - top + 8))
    ImageDraw.Draw(mask).text((4 - left, 4 - top), text, 255, font)
    if turn == "mirrored":
        return ImageOps.mirror(mask)
    return mask.rotate({"upright": 0, "sideways": 90, "upside down": 180}[turn], expand=True)


def drawn_on(path: Path, text: str, script: str, chance: random.Random) -> Case:
    """Text as devices and labels put it: mostly in a corner, and at least 70 grey levels from its background."""
    image, mask, traits = _image_and_stencil(path, text, script, chance)
    place = chance.choices(["corner", "anywhere"], [3, 1])[0]
    shares = [chance.random() if place == "anywhere" else abs(chance.randrange(2) - chance.random() / 20) for _ in "xy"]
    area = _area(image, mask, shares)
    ground = float(np.asarray(image.crop(area)).mean())
    style = chance.choices(["white or black", "grey", "on a label"], [2, 1, 1])[0]
    grey = 255 if ground < 150 else 0
    if style == "grey":
        grey = int(ground + (70 if ground < 150 else -70))
    elif style == "on a label":
        grey = chance.choice([0, 255])
        image.paste(255 - grey, area)
    image.paste(grey, area, mask)
    return _case(image, _ink(image, mask, area), (*traits, place, style))


def drawn_faintly_on(path: Path, text: str, script: str, levels: int, chance: random.Random) -> Case:
    """Text over the anatomy, that many grey levels lighter than it, or darker if negative."""
    image, mask, traits = _image_and_stencil(path, text, script, chance)
    for _ in range(50):
        area = _area(image, mask, [chance.uniform(0.1, 0.9) for _ in "xy"])
        darkest, lightest = np.percentile(image.crop(area), [5, 95])
        if darkest >= 40 and lightest <= 215:
            break
    ink = _ink(image, mask, area)
    grey = np.asarray(image, np.float32) + np.asarray(ink, np.float32) * (levels / 255)
    if max(image.size) > min(SIZES):
        grey += GRAIN * np.random.default_rng(chance.getrandbits(32)).standard_normal(grey.shape, np.float32)
    return _case(Image.fromarray(grey.round().clip(0, 255).astype(np.uint8)), ink, traits)


def partly_blacked_out(case: Case, share: float) -> Case:
    """A black box over that share of the text's length, from its left or top. The ink is what stays visible."""
    rows, columns = np.nonzero(case.ink)
    top, bottom, left, right = rows.min(), rows.max() + 1, columns.min(), columns.max() + 1
    room = min(bottom - top, right - left) // 2
    if right - left >= bottom - top:
        right, bottom = left + round(share * (right - left)), bottom + room
    else:
        right, bottom = right + room, top + round(share * (bottom - top))
    picture, ink = case.picture.copy(), case.ink.copy()
    for layer in (picture, ink):
        layer[max(0, top - room) : bottom, max(0, left - room) : right] = 0
    return Case(picture, ink, case.traits)


def left_visible(boxes: list[Box], ink: np.ndarray) -> np.ndarray:
    left_over, (height, width) = ink.copy(), ink.shape
    for left, top, right, bottom in boxes:
        left_over[round(top * height) : round(bottom * height), round(left * width) : round(right * width)] = 0
    return left_over


def covers(boxes: list[Box], ink: np.ndarray) -> bool:
    return not left_visible(boxes, ink).any()


def _image_and_stencil(
    path: Path, text: str, script: str, chance: random.Random
) -> tuple[Image.Image, Image.Image, tuple[str, ...]]:
    side = chance.choice(list(SIZES))
    image = ImageOps.contain(Image.open(path).convert("L"), (side, side))
    turn = chance.choices(["upright", "sideways", "upside down", "mirrored"], [7, 1, 1, 1])[0]
    size = chance.randint(*SIZES[side])
    font = chance.choice(installed_fonts(script))
    while (mask := stencil(text, font.font_variant(size=size), turn)).width > image.width or mask.height > image.height:
        size -= 1
    return image, mask, (f"{side} px", turn)


def _area(image: Image.Image, mask: Image.Image, shares: list[float]) -> tuple[int, int, int, int]:
    x, y = int(shares[0] * (image.width - mask.width)), int(shares[1] * (image.height - mask.height))
    return x, y, x + mask.width, y + mask.height


def _ink(image: Image.Image, mask: Image.Image, area: tuple[int, int, int, int]) -> Image.Image:
    ink = Image.new("L", image.size)
    ink.paste(mask, area)
    return ink


def _case(image: Image.Image, ink: Image.Image, traits: tuple[str, ...]) -> Case:
    fed = (min(max(image.size), LONG_SIDE),) * 2
    picture, ink_fed = (np.asarray(ImageOps.contain(layer, fed)) for layer in (image, ink))
    return Case(picture, ink_fed > 64, traits)

"""A scripted reader who knows the true codes, and gives each by the shortest keyboard route that it can find."""

import csv
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from retrieval.scheme import AXES, official_scheme
from retrieval.scheme.vocabulary import SIDES, words_of
from retrieval.scheme.word_search import search_words
from testbed.deployments import Api, Deployment, chromium, signed_in_page
from testbed.shared_data import DATA

SCHEME = official_scheme()
NOTHING = "0000-000-000-000"
LONGEST_WORD_START = 4

_ON_SCREEN = """(left) => {
  const { currentImage, settled } = document.querySelector("main").dataset;
  const codes = (selector) => [...document.querySelectorAll(selector)].map((shown) => shown.dataset.code);
  return Boolean(currentImage) && currentImage !== left && settled === currentImage
    && { image: currentImage, suggestions: codes("#suggestions button"), neighbours: codes("#neighbours li") };
}"""


@dataclass(frozen=True)
class Route:
    name: str
    keys: tuple[str, ...]
    search: str = ""
    """Typed first, after Space."""

    @property
    def cost(self) -> int:
        """Every typed character and every Shift counts."""
        return sum(1 + key.count("Shift+") for key in self.keys) + (len(self.search) + 1 if self.search else 0)


class ScriptedReader:
    def __init__(self, page: Any, truth: Mapping[int, str]) -> None:
        self.page, self.truth = page, truth
        self.usage: Counter[str] = Counter()
        self.previous, self.left = "", ""

    def code_next(self) -> tuple[int, Route]:
        shown = self.page.wait_for_function(_ON_SCREEN, arg=self.left, polling=10).json_value()
        code = self.truth[int(shown["image"])]
        route = shortest_route(code, shown["suggestions"], shown["neighbours"], self.previous, self.usage)
        if route.search:
            self.page.keyboard.type(f" {route.search}")
            self.page.wait_for_selector(f"#found[data-text={json.dumps(route.search)}]")
        for key in route.keys:
            self.page.keyboard.press(key)
            if key == "Shift+O":
                self.page.wait_for_function(
                    "(was) => document.querySelector('#typed').value !== was", arg=shown["suggestions"][0]
                )
        self.usage[code] += 1
        self.previous, self.left = code, shown["image"]
        return int(shown["image"]), route


def shortest_route(
    code: str, suggestions: list[str], neighbours: list[str], previous: str, usage: Mapping[str, int]
) -> Route:
    best = suggestions[0] if suggestions else None
    others = dict(zip("jkl", suggestions[1:], strict=False)) | {"o": best and SCHEME.mirror(best), "p": previous}
    digits = {str((place + 1) % 10): neighbour for place, neighbour in enumerate(neighbours) if neighbour}
    for key, offered in {"Enter": best, **others, **digits}.items():
        if offered == code:
            return Route("Enter" if key == "Enter" else "another single key", (key,))

    starts: list[tuple[tuple[str, ...], str]] = [((), best or NOTHING)]
    starts += [((f"Shift+{key.upper()}",), offered) for key, offered in others.items() if offered and offered != best]
    starts += [(("n", digit), offered) for digit, offered in digits.items()]
    routes = [Route("menus", keys + _through_menus(start, code, digits)) for keys, start in starts]
    routes.append(Route("typed code", ("e", *code.replace("-", ""), "Enter")))
    shortest = min(routes, key=lambda route: route.cost)
    for text in _searches_for(code):
        if len(text) + 2 >= shortest.cost:
            break
        found = search_words(text, SCHEME, usage, base=best)
        for place, start in enumerate(found):
            arrows = min(("ArrowDown",) * place, ("ArrowUp",) * (len(found) - place), key=len)
            if start == code:
                route = Route("word search", (*arrows, "Enter"), text)
            else:
                rest = ("o",) if SCHEME.mirror(start) == code else _through_menus(start, code, digits)
                route = Route("word search, then a change", (*arrows, "Tab", *rest), text)
            shortest = min(shortest, route, key=lambda route: route.cost)
    return shortest


def _through_menus(start: str, code: str, digits: Mapping[str, str]) -> tuple[str, ...]:
    """Change each axis that differs, and save. Only the last can leave out its padding for nothing."""
    changes = []
    for place, (axis, have, want) in enumerate(zip(AXES, start.split("-"), code.split("-"), strict=True)):
        if have != want:
            path = want.rstrip("0") or "0"
            adopting = [
                (f"Shift+{axis[0].upper()}", d) for d, other in digits.items() if other.split("-")[place] == want
            ]
            whole = adopting[0] if adopting else min((axis[0], *want), (axis[0], *path, "Escape"), key=len)
            changes.append((whole, min(whole, (axis[0], *path), key=_cost)))
    changes.sort(key=lambda change: _cost(change[0]) - _cost(change[1]))
    return (*(key for whole, _ in changes[:-1] for key in whole), *(changes[-1][1] if changes else ()), "Enter")


def _cost(keys: tuple[str, ...]) -> int:
    return Route("", keys).cost


def _searches_for(code: str) -> list[str]:
    """The starts of the code's own words for side, part and view, shortest first."""
    _, direction, anatomy, _ = (SCHEME.lineage(*pair) for pair in zip(AXES, code.split("-"), strict=True))
    part = [word for entry in anatomy[-2:] for word in words_of(entry.name)]
    view = [word for entry in direction[-2:] for word in words_of(entry.name)]
    sides = {word[0] for word in part if word in SIDES}
    parts = _starts([word for word in part if word not in SIDES], LONGEST_WORD_START) | {code[9:12]}
    texts = {" ".join(filter(None, words)) for words in product({"", *sides}, {"", *parts}, {"", *_starts(view, 2)})}
    return sorted(filter(None, texts), key=lambda text: (len(text), text))


def _starts(words: list[str], longest: int) -> set[str]:
    return {word[:length] for word in words for length in range(1, longest + 1)}


@contextmanager
def reading_irma(order: str, limit: int | None = None) -> Iterator[tuple[ScriptedReader, Api]]:
    """A reader at the screen of a new site that holds irma, in file order and without its codes."""
    codes = {row["file"]: row["code"] for row in csv.DictReader((DATA / "irma/codes.csv").read_text().splitlines())}
    # One worker, so that the order of arrival is the order of the files.
    with TemporaryDirectory() as folder, closing(Deployment(folder, IRMA_WORKERS="1")) as site, chromium() as browser:
        site.run("import", *[DATA / "irma/images" / name for name in sorted(codes)[:limit]])
        names = site.python(
            "import json; Image.objects.update(screened=True)\n"  # Looking for names would only slow the run.
            "print(json.dumps(list(Source.objects.values_list('image_id', 'name'))))"
        )
        api = site.add_users(reader="reader")["reader"]
        page = signed_in_page(browser, site.serve().url, "reader")
        page.goto(f"/code/?order={order}")
        yield ScriptedReader(page, {image: codes[Path(name).name] for image, name in json.loads(names)}), api
        assert not page.problems, page.problems

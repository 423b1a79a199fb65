"""From a few typed letters to whole codes: `l kn lat` finds the lateral view of the left knee."""

# ruff: noqa: RUF071  Codes are meant to be compared character by character.
import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from os.path import commonprefix

from retrieval.scheme.titles import titles_of
from retrieval.scheme.tree import AXES, InvalidCode, Scheme
from retrieval.scheme.vocabulary import SIDES, Sense, SiteWords, Vocabulary, site_vocabulary, word_list

MAX_CHARACTERS = 200
MAX_WORDS = 12
INTERPRETATIONS_KEPT = 16
"""How many interpretations of the words are kept after each word."""

# Bonuses and penalties, on a scale where a typed word adds up to 1:
_PER_LOG_USE = 0.08
_PER_CHARACTER_OF_BASE = 0.08
_PER_UNTYPED_WORD = 0.12
_WORST_COMPOSED = 0.3
"""A new code is offered only if its words' weight is within this of the best one's."""


def search_words(
    text: str,
    scheme: Scheme,
    usage: Mapping[str, int],
    *,
    synonyms: SiteWords | None = None,
    base: str | None = None,
    limit: int = 8,
) -> list[str]:
    """Valid codes that fit every word, best first: those in use, then new ones.

    `usage` counts the images of each code. `base` is the current suggestion, which fills the axes that the words
    leave open. `synonyms` gives a site's own words their (axis, path) pairs.
    """
    text = text[:MAX_CHARACTERS]
    with suppress(InvalidCode):
        return [scheme.parse(text)][:limit]
    vocabulary = site_vocabulary(scheme, synonyms)
    typed = vocabulary.read(text)[:MAX_WORDS]
    likeliest = vocabulary.without_decubitus(typed)
    base = base.replace("*", "0") if base else None
    search = _Search(scheme, vocabulary, likeliest, usage, base)
    titled = [code for parts in titles_of(scheme).read(text) for code in search.with_title(parts)]
    found = dict.fromkeys(code for code in titled if code in usage)
    if typed and all(typed):
        found |= dict.fromkeys(search.in_use(limit))
        composed = search.composed(limit)
        if likeliest != typed:  # A lateral decubitus comes after a lateral view, even after a new one.
            found |= dict.fromkeys(islice(composed, 0 if found else 1))
            found |= dict.fromkeys(_Search(scheme, vocabulary, typed, usage, base).in_use(limit))
        while len(found) < limit and (code := next(composed, None)):
            found[code] = None
    best = list(found)[:limit]
    if titled and scheme.title(titled[0]) not in map(scheme.title, best):
        return [*best[: max(1, limit - 1)], titled[0]][:limit]
    return best


@dataclass(frozen=True)
class Interpretation:
    """One sense for each word so far, and the parts of each axis that they leave possible."""

    weight: float
    words: frozenset[str]
    parts: Mapping[str, frozenset[str]]

    def then(self, sense: Sense) -> "Interpretation | None":
        if sense.word in self.words:
            return None
        narrowed = {axis: parts & self.parts.get(axis, parts) for axis, parts in sense.parts.items()}
        if not all(narrowed.values()):
            return None
        return Interpretation(self.weight + sense.weight, self.words | {sense.word}, {**self.parts, **narrowed})


def interpretations(typed: list[list[Sense]]) -> list[Interpretation]:
    """The ways in which all the words can hold at once, the best first."""
    meanings = [Interpretation(0.0, frozenset(), {})]
    for senses in sorted(typed, key=len):  # The clearest words first, so that few meanings are lost.
        longer = (meaning.then(sense) for meaning in meanings for sense in senses)
        meanings = heapq.nlargest(INTERPRETATIONS_KEPT, filter(None, longer), key=lambda meaning: meaning.weight)
    return meanings


class _Search:
    def __init__(
        self,
        scheme: Scheme,
        vocabulary: Vocabulary,
        typed: list[list[Sense]],
        usage: Mapping[str, int],
        base: str | None,
    ) -> None:
        self.scheme, self.vocabulary, self.usage, self.base = scheme, vocabulary, usage, base
        self.typed = [sorted(senses, key=lambda sense: -sense.weight) for senses in typed]
        self.senses = [sense for senses in self.typed for sense in senses]
        self.naming = [[s for s in senses if s.named and s.word not in SIDES] for senses in self.typed]
        self.ruled_out = vocabulary.ruled_out(typed)
        self.anatomy_score = cache(self._anatomy_score)

    def in_use(self, limit: int) -> list[str]:
        """The best codes among those that the site uses.

        Each sense is one bit, so the senses that a code satisfies are the AND of one bit mask for each axis.
        """
        (technique, t), (direction, d), (anatomy, a), (biosystem, b) = map(self._bits, AXES)
        fits, weight_of = cache(self._satisfied), cache(self._best_weight)
        heap = []
        for code, count in self.usage.items():
            part = code[9:12]
            bits = technique.get(code[:4], t) & direction.get(code[5:8], d)
            at_most, satisfied = fits(bits & anatomy.get(part, a) & biosystem.get(code[13:], b))
            if satisfied and part not in self.ruled_out:
                rest = self.anatomy_score(part) + _PER_LOG_USE * math.log1p(count)
                heap.append((-at_most - rest, code, rest, satisfied))
        # The heap holds an upper bound of each score. The exact score is computed only for a code that comes first.
        heapq.heapify(heap)
        found: list[str] = []
        while heap and len(found) < limit:
            _, code, rest, satisfied = heapq.heappop(heap)
            if not satisfied:
                found.append(code)
            elif weight := weight_of(satisfied):
                heapq.heappush(heap, (-weight - rest, code, rest, ()))
        return found

    def _satisfied(self, bits: int) -> tuple[float, tuple[int, ...]]:
        """An upper bound of the words' weight, and each word's satisfied senses as bits. Empty if a word has none."""
        at_most, satisfied = 0.0, []
        for senses in self.typed:
            if not (own := bits & (1 << len(senses)) - 1):
                return 0.0, ()
            at_most += senses[(own & -own).bit_length() - 1].weight
            satisfied.append(own)
            bits >>= len(senses)
        return at_most, tuple(satisfied)

    def _bits(self, axis: str) -> tuple[dict[str, int], int]:
        """Bit masks of senses: one for each value of the axis, and one for the senses that ignore the axis."""
        silent = sum(1 << bit for bit, sense in enumerate(self.senses) if axis not in sense.parts)
        allowed: dict[str, int] = {}
        for bit, sense in enumerate(self.senses):
            for part in sense.parts.get(axis, ()):
                allowed[part] = allowed.get(part, silent) | 1 << bit
        return allowed, silent

    def _best_weight(self, satisfied: tuple[int, ...]) -> float:
        """Of the satisfied senses, the best choice that gives each typed word its own; 0 if there is none."""
        choices: dict[frozenset[str], float] = {frozenset(): 0.0}
        for senses, own in zip(self.typed, satisfied, strict=True):
            longer: dict[frozenset[str], float] = {}
            while own:
                sense = senses[(own & -own).bit_length() - 1]
                own &= own - 1
                for taken, weight in choices.items():
                    if sense.word not in taken:
                        words = taken | {sense.word}
                        longer[words] = max(longer.get(words, 0), weight + sense.weight)
            choices = dict(sorted(longer.items(), key=lambda choice: -choice[1])[:INTERPRETATIONS_KEPT])
        return max(choices.values(), default=0.0)

    def _anatomy_score(self, part: str) -> float:
        """Favour anatomy near the suggestion, and penalise untyped words: `hand` ranks the hand above a finger."""
        path = part.rstrip("0")
        score = _PER_CHARACTER_OF_BASE * len(commonprefix([path[:2], self.base[9:12]])) if self.base else 0.0
        fitting = [[sense for sense in senses if part in sense.parts["anatomy"]] for senses in self.naming]
        said = [sense for senses in fitting for sense in senses if sense.weight > senses[0].weight - 0.1]
        unsaid = set(self.vocabulary.anatomy_words.get(path, ())) - {sense.word for sense in said}
        if not said:
            return score
        if any(path in s.named and s.word not in self.vocabulary.anatomy_words[path] for s in said):
            return score  # A synonym stands for the whole name.
        parent = set(self.vocabulary.anatomy_words.get(path[:-1], ()))
        if len(path) > 1 and not any(path in sense.named for sense in said) and unsaid <= parent:
            return score - 0.01  # Only the side sets it apart from the entry that was named.
        return score - _PER_UNTYPED_WORD * bool(unsaid) - 0.01 * len(path)

    def with_title(self, parts: Mapping[str, frozenset[str]]) -> list[str]:
        """The codes in use that have these values, the commonest first. If there are none, a new one."""
        anatomy, places = parts["anatomy"], [(AXES.index(axis), allowed) for axis, allowed in parts.items()]
        near = (code for code in self.usage if code[9:12] in anatomy)
        used = [code for code in near if all(code.split("-")[place] in allowed for place, allowed in places)]
        used.sort(key=self.usage.__getitem__, reverse=True)
        return used or [self._completed(Interpretation(0.0, frozenset(), parts), min(anatomy))]

    def composed(self, limit: int) -> Iterator[str]:
        meanings, options = interpretations(self.typed), []
        for rank, meaning in enumerate(meanings):
            if meaning.weight < meanings[0].weight - _WORST_COMPOSED:
                break
            unnamed = frozenset([self.base[9:12] if self.base else "000"])
            for part in meaning.parts.get("anatomy", unnamed) - self.ruled_out:
                near_base = len(commonprefix([part, self.base[9:12]])) if self.base else 0
                score = round(meaning.weight + self.anatomy_score(part), 6)
                options.append((-score, -near_base, len(part.rstrip("0")), part, rank))
        for *_, part, rank in heapq.nsmallest(2 * limit, options):
            yield self._completed(meanings[rank], part)

    def _completed(self, meaning: Interpretation, anatomy: str) -> str:
        """Make a whole code. Each other axis comes from the first example that fits the words, or is left general."""
        examples = [code.split("-") for code in self._examples(anatomy)]
        parts = []
        for place, axis in enumerate(AXES):
            allowed = frozenset([anatomy]) if axis == "anatomy" else meaning.parts.get(axis)
            fitting = (example[place] for example in examples if allowed is None or example[place] in allowed)
            if part := next(fitting, None):
                parts.append(part)
            else:
                like = examples[0][place]
                parts.append(min(allowed or (), key=lambda p: (-_nearness(p, like), len(p.rstrip("0")), p)))
        if "direction" not in meaning.parts and parts[0][:2] != examples[0][0][:2]:
            parts[1] = "000"  # A radiograph's view says nothing about a CT or an ultrasound.
        return "-".join(parts)

    def _examples(self, anatomy: str) -> list[str]:
        """Codes to borrow from: the suggestion, the site's codes for this part of the body, then common practice."""
        known = list(self._by_region.get(anatomy[:2], ()))
        known.sort(key=lambda code: anatomy not in (code[9:12], self.scheme.mirror(code)[9:12]))
        if self.base and _coded_alike(self.base[9:12], anatomy):
            known.insert(0, self.base)
        # An oblique of the right hand is the mirror image of the left hand's, in its direction too.
        known = [
            mirror if (mirror := self.scheme.mirror(code))[9:12] == anatomy != code[9:12] else code for code in known
        ]
        usual = word_list("usual")
        row = next((usual[anatomy[:n]] for n in (3, 2, 1) if anatomy[:n] in usual), "1111 000 000")
        technique, *directions, biosystem = row.split()
        habit = self.base or max(self.usage, key=self.usage.__getitem__, default="")
        if habit.startswith("112"):  # A site that codes film goes on coding film.
            technique = "112" + technique[3]
        return known + [f"{technique}-{direction}-{anatomy}-{biosystem}" for direction in directions]

    @cached_property
    def _by_region(self) -> dict[str, list[str]]:
        """The commonest codes of each part of the body, such as the knee."""
        codes = defaultdict(list)
        for code in sorted(self.usage, key=self.usage.__getitem__, reverse=True):
            codes[code[9:11]].append(code)
        return {region: commonest[:12] for region, commonest in codes.items()}


def _nearness(part: str, like: str) -> int:
    """How many leading characters two values share. With it, typing `supine` keeps the example's AP or PA."""
    return len(commonprefix([part[:-1], like[:-1]]))


def _coded_alike(anatomy: str, other: str) -> bool:
    """Bones share a technique and a biosystem; the chest, the breast and the abdomen each have their own."""
    return anatomy[0] == other[0] or not {anatomy[0], other[0]} & set("567")

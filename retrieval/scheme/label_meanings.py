"""What a label in words, such as `knee lat`, means as a code. The axes that it leaves out stay unspecified."""

import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from retrieval.scheme.titles import titles_of
from retrieval.scheme.tree import AXES, WIDTHS, InvalidCode, Scheme
from retrieval.scheme.vocabulary import SIDES, Sense, SiteWords, Vocabulary, site_vocabulary, words_of
from retrieval.scheme.word_search import MAX_CHARACTERS, MAX_WORDS, Interpretation, interpretations

CANDIDATES = 6
_RIVAL_WITHIN = 0.2
"""An interpretation whose weight is this close to the best one's is a possible meaning too."""
_OPTIONAL_WORDS = {"unspecified", "joint", "area", "region", "bone"}
_INSIDE_CAMEL_CASE = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")


@dataclass(frozen=True)
class Meaning:
    code: str = ""
    """Set only if all the words are known, name a part of the body, and can be read in one way."""
    candidates: tuple[str, ...] = ()
    all_words_known: bool = False

    @property
    def names_anatomy(self) -> bool:
        """Whether every possible meaning has a part of the body."""
        return bool(self.code or (self.candidates and all(map(_names_anatomy, self.candidates))))


def meaning_of(label: str, scheme: Scheme, synonyms: SiteWords | None = None) -> Meaning:
    with suppress(InvalidCode):
        return Meaning(scheme.parse(label), all_words_known=True)
    vocabulary = site_vocabulary(scheme, synonyms)
    text = _INSIDE_CAMEL_CASE.sub(" ", label[:MAX_CHARACTERS]).replace("_", " ")
    typed = vocabulary.without_decubitus(vocabulary.read(text, whole_words=True))
    is_known = 0 < len(typed) <= MAX_WORDS and all(typed) and len(label) <= MAX_CHARACTERS
    known = [_body_parts_first(senses) for senses in typed if senses][:MAX_WORDS]
    exact, loose = _codes(known, scheme, vocabulary)
    general = [code for code in exact if all(takes_in(code, other) for other in exact)]
    if is_known and general and _names_anatomy(general[0]):
        return Meaning(general[0], all_words_known=True)
    found = [code for parts in titles_of(scheme).read(text) for code in _most_general(parts)]
    begun = vocabulary.without_decubitus(vocabulary.read(re.sub(r"\b\d+\b", " ", text)))[:MAX_WORDS]
    if not is_known and all(begun):  # Some words may be cut short.
        found += itertools.chain(*_codes(begun, scheme, vocabulary))
    found += exact + loose
    for senses in [] if found else known:
        found += _codes([senses], scheme, vocabulary)[0]
    useful = sorted((code for code in found if code[5:12] != "000-000"), key=lambda code: not _names_anatomy(code))
    return Meaning("", tuple(dict.fromkeys(useful))[:CANDIDATES], is_known)


def takes_in(code: str, other: str) -> bool:
    """Whether `other` is the same code, or a more specific one."""
    return all(own in ("0", theirs) for own, theirs in zip(code, other, strict=True))


def _codes(typed: list[list[Sense]], scheme: Scheme, vocabulary: Vocabulary) -> tuple[list[str], list[str]]:
    """The codes that say no more than the words do, and the codes that fit the words but say more."""
    meanings = interpretations(typed) if typed else []
    exact: list[str] = []
    loose: list[str] = []
    ruled_out = vocabulary.ruled_out(typed)
    for meaning in (meaning for meaning in meanings if meaning.weight > meanings[0].weight - _RIVAL_WITHIN):
        by_synonym = _words_implied(meaning, typed, scheme)
        for code in _most_general(meaning.parts):
            if code[9:12] not in ruled_out:
                (loose if _says_more(code, meaning.words, by_synonym, scheme) else exact).append(code)
    return exact, loose


def _most_general(parts: Mapping[str, frozenset[str]]) -> Iterator[str]:
    """The codes made of those values that lie below no other possible value."""
    roots = []
    for axis in AXES:
        paths = {part.rstrip("0") for part in parts.get(axis, ["0"])}
        tops = sorted((p for p in paths if not any(p[:n] in paths for n in range(len(p)))), key=lambda p: (len(p), p))
        roots.append([path.ljust(WIDTHS[axis], "0") for path in tops[: 4 * CANDIDATES]])
    return map("-".join, itertools.islice(itertools.product(*roots), 100))


def _words_implied(meaning: Interpretation, typed: list[list[Sense]], scheme: Scheme) -> set[str]:
    """The words of the entries that a synonym stands for: `wrist` says `radio carpal joint`."""
    paths = [path for senses in typed for s in senses if s.is_synonym and s.word in meaning.words for path in s.named]
    return {word for path in paths for word in words_of(scheme.entries["anatomy", path].name)} - set(SIDES)


def _body_parts_first(senses: list[Sense]) -> list[Sense]:
    """In a label, `hand` is a part of the body, and never the MRI coil of that name."""
    if any(sense.named and sense.weight > 0.9 for sense in senses):
        return [sense for sense in senses if sense.parts.keys() & {"anatomy", "direction"}]
    return senses


def _says_more(code: str, words: frozenset[str], implied: set[str], scheme: Scheme) -> bool:
    """Whether the code's anatomy or view has a word that the label lacks, as `left finger` has for `left hand`."""
    _, view, anatomy, _ = map(scheme.lineage, AXES, code.split("-"))
    if anatomy:
        name = anatomy[-1].name
        needed = set(words_of(re.sub(r"\(.*\)", "", name))) | set(SIDES).intersection(words_of(name))
        if name in ("zoom", "bones"):  # These mean nothing without their parent.
            needed.add(words_of(anatomy[-2].name)[0])
        if needed - words - implied - _OPTIONAL_WORDS:
            return True
    named = set(words_of(view[-1].name)) if view else set()
    if len(view) == 2:  # These have short forms, such as PA. Only the side of an oblique can be left unsaid.
        return "oblique" in words and bool(named.intersection(SIDES) - words)
    return bool(named & words and named - words)


def _names_anatomy(code: str) -> bool:
    return code[9:12] != "000"

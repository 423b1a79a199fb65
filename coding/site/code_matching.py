"""Which codes a person means by the start of a code, or by words. Every code filter asks here."""

import re
from collections.abc import Callable, Collection
from functools import partial

from coding.errors import Refused
from coding.models import Tally
from coding.models.images import starts_like
from coding.site.scheme import site_scheme
from retrieval.scheme.label_meanings import meaning_of, takes_in
from retrieval.scheme.word_search import search_words

LONGEST_TEXT = 200


def is_code_prefix(text: str, codes: Collection[str] = ()) -> bool:
    """Whether this is the start of a code. A site's own technique may begin with a letter, as a word does."""
    if not re.fullmatch(r"[0-9A-Za-z*-]{1,16}", text):
        return False
    return not text[0].isalpha() or any(starts_like(code, text) for code in _usage(codes))


def code_matcher(text: str, codes: Collection[str] = ()) -> Callable[[str], bool]:
    """A test of whether a code starts like `****-***-94`, or fits all of the words, as in `left knee`.

    It can judge the codes in use, and any further `codes`.
    """
    if not text or is_code_prefix(text, codes):
        return partial(starts_like, prefix=text)
    scheme, usage = site_scheme(), _usage(codes)
    # Codes in use come first, and then new ones. So nothing at all means that the words fit no valid code.
    found = search_words(text, scheme.tree, usage, synonyms=scheme.synonyms, limit=len(usage) + 1)
    if not found:
        raise Refused("No code fits these words. Give words such as “left knee”, or the start of a code: 1121-12.")
    # The search also offers near misses: for `left knee`, a knee of no side that was taken from left to right.
    plain = meaning_of(text, scheme.tree, scheme.synonyms).code
    return {code for code in found if not plain or takes_in(plain.split("-")[2], code.split("-")[2])}.__contains__


def codes_matching(text: str) -> list[str]:
    return list(filter(code_matcher(text), Tally.codes_in_use(demo=None)))


def _usage(codes: Collection[str]) -> dict[str, int]:
    return dict.fromkeys(codes, 1) | Tally.codes_in_use(demo=None)

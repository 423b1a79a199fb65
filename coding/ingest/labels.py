"""Give each distinct label of a batch its code, once: the label's plain meaning, or what an admin picked."""

import unicodedata
from collections.abc import Iterable

from django.db.models import Case, QuerySet, When

from coding.models import Batch
from coding.models.code_files import Label
from coding.site.scheme import site_scheme
from retrieval.scheme.label_meanings import Meaning, meaning_of, takes_in


def label_key(text: str) -> str:
    """Equal for labels that differ only in letter case, spacing, underscores or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())[:255]


def labels_of(batch: Batch) -> QuerySet[Label]:
    """The labels that reached an image: those without a code first, then the commonest."""
    return batch.labels.filter(images__gt=0).order_by(Case(When(code="", then=0), default=1), "-images", "id")


def fitted(code: str, batch: Batch) -> str:
    """The code, completed by the known part of the batch's codes. Empty if the two contradict each other."""
    completed = site_scheme().tree.with_fixed(code, batch.fixed)
    return completed if takes_in(code, completed) else ""


def why_it_has_no_code(label: Label) -> str:
    if label.is_picked:
        cause = "it was left without one on purpose"
    elif label.candidates:
        title = site_scheme().tree.title
        cause = "it may mean " + " or ".join(f"{code} ({title(code)})" for code in label.candidates)
    else:
        cause = "its words fit no code"
    return f"the label '{label.text}' has no code: {cause}"


class Resolver:
    """Works out what labels mean. It is slow enough to be done before a write transaction, and remembers each."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self._scheme = batch, site_scheme()
        self._meanings: dict[str, Meaning] = {}

    def meaning(self, text: str) -> Meaning:
        if (key := label_key(text)) not in self._meanings:
            found = meaning_of(text, self._scheme.tree, self._scheme.synonyms)
            code = found.code and fitted(found.code, self._batch)
            candidates = [fitted(candidate, self._batch) for candidate in found.candidates]
            self._meanings[key] = Meaning(code, tuple(dict.fromkeys(filter(None, candidates))), found.all_words_known)
        return self._meanings[key]

    def stored(self, texts: Iterable[str]) -> dict[str, Label]:
        """The batch's labels with these texts, by key. New ones are saved. Call it in `changing_references`."""
        wanted: dict[str, str] = {}
        for text in texts:
            wanted.setdefault(label_key(text), text)
        labels = {label.key: label for label in self._batch.labels.filter(key__in=wanted)}
        new = [
            Label(batch=self._batch, key=key, text=text, code=meaning.code, candidates=list(meaning.candidates))
            for key, text in wanted.items()
            if key not in labels and (meaning := self.meaning(text))
        ]
        return labels | {label.key: label for label in Label.objects.bulk_create(new)}

"""A release's data card. It never changes, so it holds nothing that an erasure would have to take out."""

from datetime import datetime
from importlib.metadata import version
from typing import Any

from django.db.models import Count
from django.template.loader import render_to_string

from coding.models import How, LocalTerm, Release, Site
from coding.releases.manifest import FORMAT, manifest_of, sha256_of
from coding.review import agreement
from coding.site.pseudonyms import keyed_digest
from retrieval.scheme.tree import VERSION

LONGEST = {"name": 100, "description": 2000, "licence": 200, "citation": 1000}
"""The most characters in each field that an admin types."""
SCHEME_CREDIT = (
    "Lehmann TM, Schubert H, Keysers D, Kohnen M, Wein BB. The IRMA code for unique classification of medical images. "
    "Proceedings SPIE 2003; 5033: 440-451."
)


def origin_of(site: Site) -> str:
    """The id of this site in all its releases, by which another site recognises images and patients that it has."""
    return keyed_digest(site, "origin", "")[:32]


def new_card(release: Release, typed: dict[str, str], now: datetime) -> dict[str, Any]:
    site, rows = Site.current(), release.images.all()
    codes = dict(rows.values_list("code").annotate(Count("id")))
    decided = rows.exclude(image__decision__how=How.IMPORT).values_list("image__decision__reader")
    readers = {f"reader-{keyed_digest(site, 'reader', str(pk))[:8]}": n for pk, n in decided.annotate(Count("id"))}
    return {
        **typed,
        "format": FORMAT,
        "origin": origin_of(site),
        "created": now.isoformat(timespec="microseconds"),
        "software": f"IRMA Coder {version('irma-coder')}",
        "scheme_version": VERSION,
        "licence": typed["licence"] or "None granted. Ask the site that made this release.",
        "citation": typed["citation"] or f"{typed['name']}: medical images with their IRMA codes. {now.year}.",
        "images": sum(codes.values()),
        "patients": rows.exclude(patient="").values("patient").distinct().count(),
        "images_without_patient": rows.filter(patient="").count(),
        "codes": codes,
        "splits": {side or "none": count for side, count in rows.values_list("split").annotate(Count("id"))},
        "readers": readers,
        "imported_codes": sum(codes.values()) - sum(readers.values()),
        "agreement": agreement.summary(),
        "local_terms": list(LocalTerm.objects.order_by("id").values("kind", "axis", "path", "text")),
        "manifest_sha256": sha256_of(manifest_of(release)),
    }


def card_as_text(release: Release, withdrawn: int) -> str:
    context = {"card": release.card, "checksum": release.checksum, "withdrawn": withdrawn, "credit": SCHEME_CREDIT}
    return render_to_string("exports/card.txt", context)

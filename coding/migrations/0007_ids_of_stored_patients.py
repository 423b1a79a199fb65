"""Give stored images their rows of patient ids, and join the patients that a code file had parted."""

import itertools
import json
from collections import defaultdict
from typing import Any

from django.db import migrations
from django.db.models import Exists, F, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce


def mark_erased_batches(apps: Any, schema_editor: Any) -> None:
    apps.get_model("coding", "Batch").objects.filter(finished__isnull=False, counts={}).update(erased=True)


def record_ids(apps: Any, schema_editor: Any) -> None:
    """Which code file gave an id was not kept, so the image's batch stands for it."""
    Image, PatientId, Release = (apps.get_model("coding", name) for name in ("Image", "PatientId", "Release"))
    releases = {
        batch: f"release:{json.loads(card)['origin']}"
        for batch, card in Release.objects.exclude(batch=None).values_list("batch", "card_text")
    }
    last = 0
    images = Image.objects.filter(patient__isnull=False).order_by("pk")
    while chunk := list(images.filter(pk__gt=last).values_list("pk", "batch", "patient", "header_patient")[:5000]):
        rows = []
        for last, batch, patient, header in chunk:
            if header is not None:
                rows.append(PatientId(image_id=last, origin="header", pseudonym=header))
            if patient != header:
                origin, key = ("release", releases[batch]) if batch in releases else ("code_file", f"batch:{batch}")
                rows.append(
                    PatientId(image_id=last, origin=origin, list_key=key, pseudonym=patient, without_issuer=patient)
                )
        PatientId.objects.bulk_create(rows)


def join_patients(apps: Any, schema_editor: Any) -> None:
    Image, PatientId, Site = (apps.get_model("coding", name) for name in ("Image", "PatientId", "Site"))
    if not PatientId.objects.exists():
        return
    Site.objects.update(change=F("change") + 1)
    change = Site.objects.values_list("change", flat=True).get()

    listed = Image.objects.filter(header_patient__isnull=False).exclude(patient=F("header_patient"))
    given = defaultdict(set)
    for header, batch, patient in listed.values_list("header_patient", "batch", "patient").distinct().iterator():
        given[header, batch].add(patient)
    divided = {header for (header, _), patients in given.items() if len(patients) > 1}
    for header in divided:
        PatientId.objects.filter(origin="header", image__in=listed.filter(header_patient=header)).update(overruled=True)

    links = defaultdict(set)
    for (header, _), patients in given.items():
        if header not in divided:
            for patient in patients:
                links[header].add(patient)
                links[patient].add(header)
    seen = set()
    for name in itertools.chain.from_iterable(given.values()):
        reached = [name]
        while reached:
            if (patient := reached.pop()) not in seen:
                seen.add(patient)
                reached += links[patient]
                if patient != name:
                    Image.objects.filter(patient=patient).update(patient=name, change=change)

    # An image with no id joins a patient who has the same pixels, or else the same study.
    named = Image.objects.filter(Exists(PatientId.objects.filter(image=OuterRef("pk"))), patient__isnull=False)
    by_pixels, by_study = (
        named.filter(**{field: OuterRef(field)}).values("patient")[:1] for field in ("pixel_digest", "study")
    )
    Image.objects.filter(Q(Exists(by_pixels)) | Q(Exists(by_study)), patient=None).update(
        patient=Coalesce(Subquery(by_pixels), Subquery(by_study)), change=change
    )


class Migration(migrations.Migration):
    dependencies = [("coding", "0006_no_plain_credentials")]
    operations = [
        migrations.RunPython(step, migrations.RunPython.noop)
        for step in (mark_erased_batches, record_ids, join_patients)
    ]

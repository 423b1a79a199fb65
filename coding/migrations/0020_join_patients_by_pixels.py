"""Join the stored patients that have the same pixels under different ids."""

from collections import defaultdict
from typing import Any

from django.db import migrations
from django.db.models import Count, F

MOST_IDS_OF_A_PICTURE = 10


def join_patients(apps: Any, schema_editor: Any) -> None:
    Image, PatientId, Site = (apps.get_model("coding", name) for name in ("Image", "PatientId", "Site"))
    ids = PatientId.objects.filter(overruled=False, image__pixel_digest__gt="")
    shared = (
        ids.values_list("image__pixel_digest")
        .annotate(patients=Count("image__patient", distinct=True), ids=Count("pseudonym", distinct=True))
        .filter(patients__gt=1, ids__lte=MOST_IDS_OF_A_PICTURE)
    )
    links: dict[int, set[int]] = defaultdict(set)
    for digest, *_ in list(shared):
        patients = set(ids.filter(image__pixel_digest=digest).values_list("image__patient", flat=True)) - {None}
        for patient in patients:
            links[patient] |= patients
    if not links:
        return
    Site.objects.update(change=F("change") + 1)
    change = Site.objects.values_list("change", flat=True).get()
    seen = set()
    for name in sorted(links):
        reached = [name]
        while reached:
            if (patient := reached.pop()) not in seen:
                seen.add(patient)
                reached += links[patient]
                if patient != name:
                    Image.objects.filter(patient=patient).update(patient=name, change=change)


class Migration(migrations.Migration):
    dependencies = [("coding", "0019_longer_findings")]
    operations = [migrations.RunPython(join_patients, migrations.RunPython.noop)]

from typing import Any

from django.db import migrations


def screen_again(apps: Any, schema_editor: Any) -> None:
    """Screening used to miss hidden values, and Clear or Black out passed for it. Flags stay as they are."""
    images = apps.get_model("coding", "Image").objects
    images.filter(screened=True, demo=False).exclude(state="erased").update(screened=False)
    for job in apps.get_model("coding", "Job").objects.filter(kind="export", state="done"):
        if job.arguments["order"]["format"] in ("png", "dicom", "release"):
            job.result["screened_by_older_version"] = True
            job.save(update_fields=["result"])


class Migration(migrations.Migration):
    dependencies = [("coding", "0009_code_files")]

    operations = [migrations.RunPython(screen_again, migrations.RunPython.noop)]

"""Cutting and importing releases as jobs."""

import secrets
import zipfile
from collections.abc import Mapping
from typing import Any

from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile

from coding.errors import Conflict, Refused
from coding.jobs.queue import enqueue, progress_of
from coding.models import Job, Release, User
from coding.releases import cutting
from coding.storage import files


def start_cut(admin: User | None, typed: Mapping[str, str]) -> Job:
    texts = cutting.checked(typed)
    job = enqueue("cut_release", texts, key=f"cut:{texts['name']}", user=admin)
    if any(job.arguments.get(name) != text for name, text in texts.items()):
        raise Conflict(f"A release {texts['name']} is being cut already, with other texts. Choose another name.")
    return job


def cut_job(job: Job) -> dict[str, Any]:
    cut_here = Release.objects.filter(name=job.arguments["name"], batch=None, finished=True, created__gte=job.created)
    release = cut_here.first() or cutting.cut(job.created_by, job.arguments, progress_of(job))
    return {"release": release.pk, "flagged": cutting.flagged_references().count()}


def start_import(admin: User, file: UploadedFile) -> Job:
    upload = f"incoming/{secrets.token_hex(16)}"
    try:
        with files.as_path(file) as path:
            if not zipfile.is_zipfile(path):
                raise Refused("This is not a ZIP archive, or it has been cut short. Send a release's archive.")
            files.move_in(upload, path)
        return enqueue("import_release", {"upload": upload}, user=admin)
    except BaseException:
        default_storage.delete(upload)
        raise


def import_job(job: Job) -> dict[str, Any]:
    from coding.releases.importing import import_release

    upload = job.arguments["upload"]
    if "result" not in job.arguments:
        try:
            if not default_storage.exists(upload):
                raise Refused("The uploaded archive is gone. Send it again.")
            with files.stored_as_path(upload) as path:
                job.arguments["result"] = import_release(job.created_by, path, progress_of(job))
        except Refused:
            default_storage.delete(upload)
            raise
        job.save(update_fields=["arguments"])  # If the job runs again, the archive will be gone.
    default_storage.delete(upload)
    return job.arguments["result"]

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from coding.management.base import IrmaCommand
from coding.models import Batch, Image, Site
from coding.pseudonyms import patient_pseudonym
from coding.workflow import erasing
from coding.workflow.wording import counted


class Command(IrmaCommand):
    help = "Erase images for good: files, vectors, source rows and index entries."

    def add_arguments(self, parser: ArgumentParser) -> None:
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("--image", type=int, nargs="+", metavar="ID")
        what.add_argument("--batch", type=int, metavar="ID")
        what.add_argument("--patient", metavar="PATIENT_ID", help="as in the DICOM files or the code file")
        parser.add_argument("--issuer", default="", help="the patient id's issuer, if the files name one")

    def handle(
        self, *, image: list[int] | None, batch: int | None, patient: str | None, issuer: str, **options: Any
    ) -> None:
        if batch is not None:
            if not (found := Batch.objects.filter(pk=batch).first()):
                raise CommandError(f"There is no batch {batch}.")
            erased = self.see_through(erasing.start_erasing_batch(None, found), "Erasing")["erased"]
        else:
            if image:
                images = Image.objects.kept().filter(pk__in=image)
                if missing := set(image) - set(images.values_list("pk", flat=True)):
                    raise CommandError(f"There is no image {min(missing)}. Nothing was erased.")
            else:
                images = erasing.images_of_patient(patient_pseudonym(Site.current(), patient or "", issuer))
                if not images.exists():
                    raise CommandError("No image has this patient id and issuer. Nothing was erased.")
            erased = erasing.erase_images(None, images)
        for job in erasing.pending_purges():
            self.see_through(job, "Deleting files")
        self.stdout.write(f"Erased {counted(erased, 'image')}.")

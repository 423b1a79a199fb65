"""Drawn files of made-up patients, for the tests of grouping and erasing."""

import io
import itertools

import numpy as np
import PIL.Image

from coding.models import Image, Source
from testbed.dicom_factory import make_dicom
from tests.readings import post

_seeds = itertools.count()


def noise():
    return np.random.default_rng(next(_seeds)).integers(0, 255, (32, 32), np.uint8)


def dicom(patient=None, issuer=None, pixels=None, **tags):
    return make_dicom(noise() if pixels is None else pixels, PatientID=patient, IssuerOfPatientID=issuer, **tags)


def dose_report(patient, issuer=None):
    return dicom(patient, issuer, SOPClassUID="1.2.840.10008.5.1.4.1.1.88.67", PixelData=None)


def png():
    PIL.Image.fromarray(noise()).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def image_named(name):
    return Image.objects.get(sources__name=name)


def names_left():
    return sorted(Source.objects.values_list("name", flat=True))


def ask(site, patient_id, **more):
    return post(site.client("admin"), "erase-patient/", {"patient_id": patient_id, **more})

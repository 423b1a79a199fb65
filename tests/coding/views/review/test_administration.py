import re

import numpy as np
from django.contrib.sessions.models import Session
from django.test import Client

from coding.models import AuditEvent, Decision, Image, State, Token, User
from testbed.dicom_factory import make_dicom
from tests.readings import LEFT, blank_images, post, read


def test_an_admin_adds_changes_and_deactivates_a_user_whose_decisions_stay(site):
    admin = site.client("admin")
    admin.post("/users/", {"name": "reader", "role": "reader", "password": "a-first-password"})
    reader = User.objects.get(username="reader")
    assert admin.post("/users/", {"name": "reader", "role": "admin"}).status_code == 409
    read(reader, *blank_images(1), LEFT)
    for change in ({"role": "reviewer"}, {"password": "a-second-password"}, {"active": "false"}):
        admin.post(f"/users/{reader.pk}/", change)
    reader.refresh_from_db()
    assert (reader.role, reader.is_active, reader.check_password("a-second-password")) == ("reviewer", False, True)
    assert Decision.objects.get().reader == reader
    assert "deactivated" in admin.get("/users/").text
    admin.post(f"/users/{reader.pk}/", {"active": "true"})
    assert User.objects.get(pk=reader.pk).is_active


def test_the_last_admin_stays_one_and_stays_signed_in_after_a_new_password(site):
    admin, own_page = site.client("admin"), f"/users/{site.user('admin').pk}/"
    assert admin.post(own_page, {"active": "false"}).status_code == 400
    admin.post(own_page, {"password": "a-second-password"})
    assert admin.get("/users/").status_code == 200


def test_a_token_is_shown_once_kept_nowhere_and_can_be_revoked(site):
    admin, page = site.client("admin"), f"/users/{site.user('client').pk}/"
    answer = admin.post(page, {"issue": "1", "label": "viewer", "days": "30"})
    secret, token = re.search(r"irma_[\w-]{40,}", answer.text)[0], Token.objects.get()
    assert "no-store" in answer["Cache-Control"] and (token.expires - token.created).days in (29, 30)
    kept = [admin.get(page).text, admin.get("/audit/").text, *(str(s.get_decoded()) for s in Session.objects.all())]
    assert not any(secret in text for text in kept)
    program = Client(headers={"Authorization": f"Bearer {secret}"})
    assert program.get("/api/v1/images/").status_code == 200
    admin.post(f"/tokens/{token.pk}/revoke/")
    assert program.get("/api/v1/images/").status_code == 401


def test_the_audit_trail_says_its_facts_in_words(site):
    AuditEvent.log(None, "export", is_identified=False, filters={"code": "1121", "split": "test"}, release=None)
    [(_, facts)] = site.client("admin").get("/audit/?action=export").context["events"]
    assert dict(facts) == {"is identified": "no", "filters": "code 1121, split test", "release": "none"}


def test_the_audit_trail_is_filtered_and_paged(site):
    admin = site.client("admin")
    for number in range(101):
        AuditEvent.log(site.user("reviewer"), "export", rows=number)
    AuditEvent.log(None, "import", batch=1)
    first = admin.get("/audit/", {"action": "export", "user": "reviewer"}).context
    assert {"export", "import"} <= set(first["actions"]) and first["page"].rows[0].facts == {"rows": 100}
    last = admin.get("/audit/", {"action": "export", "after": first["page"].after}).context["page"]
    assert [event.facts for event in last.rows] == [{"rows": 0}]
    assert admin.get("/api/v1/audit/", {"action": "export", "user": "admin"}).json()["results"] == []
    [event] = admin.get("/api/v1/audit/", {"action": "import"}).json()["results"]
    assert (event["user"], event["facts"]) == (None, {"batch": 1})


def test_a_patient_is_previewed_then_erased_and_the_id_is_never_repeated(site):
    patients = [("Z-17", "north"), ("Z-17", "north"), ("Z-17", "south"), ("ANONYMOUS", "")]
    pixels = np.random.default_rng(0).integers(0, 255, (4, 64, 64), np.uint8)
    site.upload(
        {
            f"file-{n}.dcm": make_dicom(pixels[n], PatientID=patient, IssuerOfPatientID=issuer)
            for n, (patient, issuer) in enumerate(patients)
        }
    )
    admin, south = site.client("admin"), Image.objects.get(sources__name="file-2.dcm")
    assert "file-2.dcm" in admin.get(f"/images/{south.pk}/").text
    assert "file-2.dcm" not in site.client("reviewer").get(f"/images/{south.pk}/").text
    assert admin.post("/erase-patient/", {"patient_id": "ANONYMOUS", "erase": "1"}).status_code == 400

    preview = admin.post("/erase-patient/", {"patient_id": " Z-17 ", "issuer": "north"})
    assert preview.context["count"] == 2 and "Z-17" not in preview.text and Image.objects.kept().count() == 4
    admin.post("/erase-patient/", {"pseudonym": preview.context["pseudonym"], "erase": "1"})
    assert Image.objects.filter(state=State.ERASED).count() == 2

    asked = {"patient_id": "Z-17", "issuer": "south"}
    assert post(admin, "erase-patient/", asked).json().items() >= {"images": [south.pk], "erased": False}.items()
    assert post(admin, "erase-patient/", {**asked, "erase": True}).json()["erased"]
    assert "has been erased" in admin.get(f"/images/{south.pk}/").text
    assert "Z-17" not in admin.get("/audit/").text

import errno
import io
from contextlib import contextmanager

import numpy as np
import pytest
from django.db import OperationalError
from pydicom import dcmread, uid
from pynetdicom import AE, build_context
from pynetdicom.sop_class import StorageCommitmentPushModel, Verification

from coding.errors import Refused
from coding.models import Batch, Image, Source, Vector
from coding.pacs import receiver, reception
from coding.privacy.erasing import erase_batch_job, start_erasing_batch
from coding.storage import files
from coding.storage.scratch import scratch_folder
from testbed.deployments import wait_until
from testbed.dicom_factory import make_dicom

CR = uid.ComputedRadiographyImageStorage
USUAL = [(CR, uid.ExplicitVRLittleEndian), (Verification, uid.ImplicitVRLittleEndian)]


@contextmanager
def calling(server, caller="CR1", called="IRMA", contexts=USUAL, **options):
    proposed = [build_context(*context) for context in contexts]
    association = AE(caller).associate(*server.server_address, proposed, called, **options)
    yield association
    association.release()


def radiograph(seed=0, side=64, **tags):
    pixels = np.random.default_rng(seed).integers(0, 4096, (side, side), np.uint16)
    return dcmread(io.BytesIO(make_dicom(pixels, PatientName="Zebrowood", **tags)))


def send(server, dataset, caller="CR1"):
    with calling(server, caller) as association:
        return association.send_c_store(dataset)


def test_success_means_that_the_de_identified_copy_is_stored(site, listening, settings):
    dataset = radiograph(side=1500)
    assert send(listening, dataset).Status == 0
    source = Source.objects.get()
    assert (source.status, source.sop_uid, source.image.rows) == ("imported", dataset.SOPInstanceUID, 1500)
    kept = [path.read_bytes() for path in settings.DATA_DIR.rglob("*") if path.is_file()]
    assert len(kept) == 3 and not any(b"Zebrowood" in content for content in kept)
    site.work()
    assert Vector.objects.count() == 1


def test_an_image_sent_again_succeeds_and_is_stored_once(listening):
    dataset = radiograph()
    assert [send(listening, dataset).Status for _ in range(2)] == [0, 0]
    assert list(Source.objects.order_by("id").values_list("status", flat=True)) == ["imported", "duplicate"]


def test_a_caller_that_takes_only_tiny_pdus_gets_its_echo(listening):
    with calling(listening, max_pdu=32) as association:
        assert association.send_c_echo().Status == 0
    assert not Batch.objects.exists()


@pytest.mark.parametrize(("caller", "called", "reason"), [("STRANGER", "IRMA", 3), ("CR1", "ARCHIVE", 7)])
def test_an_unknown_caller_and_a_call_for_someone_else_are_refused(listening, caller, called, reason):
    with calling(listening, caller, called) as association:
        assert association.is_rejected and association.acceptor.primitive.diagnostic == reason


def test_any_address_but_loopback_needs_a_list_of_callers(monkeypatch):
    monkeypatch.setattr(receiver.Receiver, "server_bind", lambda _: pytest.fail("it would have listened"))
    with pytest.raises(Refused, match="--allow"):
        receiver.Receiver("0.0.0.0", 0, [], reception.OpenBatches())


def test_callers_are_read_as_people_list_them():
    assert receiver.ae_titles(["CR1, ROOM 2 ,", "", "MG"]) == ["CR1", "ROOM 2", "MG"]
    with pytest.raises(Refused, match="16"):
        receiver.ae_titles(["A" * 17])


def test_only_readable_syntaxes_are_negotiated_and_never_a_lossy_one_if_there_is_a_choice(listening, caplog):
    contexts = [
        (CR, [uid.JPEGBaseline8Bit, uid.JPEGLSLossless, uid.ExplicitVRLittleEndian]),
        (CR, uid.JPEGBaseline8Bit),
        (CR, uid.MPEG2MPML),
        (StorageCommitmentPushModel, uid.ExplicitVRLittleEndian),
        (uid.VideoEndoscopicImageStorage, uid.MPEG2MPML),
    ]
    with calling(listening, contexts=contexts) as association:
        accepted = [context.transfer_syntax[0] for context in association.accepted_contexts]
        assert accepted == [uid.JPEGLSLossless, uid.JPEGBaseline8Bit]
        assert [context.result for context in association.rejected_contexts] == [4, 3, 4]
    assert "Storage Commitment Push Model SOP Class is not a service" in caplog.text
    assert "Video Endoscopic Image Storage was proposed in no" in caplog.text and "Radiography" not in caplog.text


@pytest.mark.parametrize("sop_class", [uid.BasicTextSRStorage, uid.EncapsulatedPDFStorage, "1.3.12.2.1107.5.9.1"])
def test_what_is_no_image_is_acknowledged_and_recorded_as_skipped(listening, settings, sop_class):
    with calling(listening, contexts=[*USUAL, (sop_class, uid.ExplicitVRLittleEndian)]) as association:
        assert association.send_c_store(radiograph(SOPClassUID=sop_class, Rows=None, PixelData=None)).Status == 0
        assert not [path for path in settings.DATA_DIR.rglob("*") if path.is_file()]
        assert association.send_c_store(radiograph()).Status == 0
    skipped, imported = Source.objects.order_by("id")
    assert (skipped.status, imported.status) == ("skipped", "imported") and "not an image" in skipped.reason


def test_an_unreadable_image_fails_with_its_reason_and_the_association_goes_on(listening):
    with calling(listening) as association:
        answer = association.send_c_store(radiograph(PixelData=bytes(100)))
        assert answer.Status == 0xC000 and "truncated" in answer.ErrorComment
        assert association.send_c_store(radiograph()).Status == 0
    assert Source.objects.filter(status="failed").count() == Image.objects.count() == 1


def test_an_image_past_the_size_limit_is_refused(listening, monkeypatch):
    monkeypatch.setattr("coding.imaging.limits.MAX_FILE_BYTES", 20_000)
    with calling(listening) as association:
        assert association.send_c_store(radiograph(side=700)).Status == 0xA701
        assert association.send_c_store(radiograph()).Status == 0
    assert not list(scratch_folder().iterdir())


@pytest.mark.parametrize(
    ("place", "error", "status"),
    [
        ("coding.pacs.spool.encode_file_meta", OSError(errno.ENOSPC, "No space left on device"), 0xA700),
        ("coding.storage.files.save_image", OSError(errno.ENOSPC, "No space left on device"), 0xA700),
        ("coding.ingest.batches.open_batch", OperationalError("connection refused"), 0xA700),
        ("coding.privacy.new_images.add_to_tallies", OperationalError("connection refused"), 0xA700),
        ("coding.storage.files.save_image", KeyError("Zebrowood"), 0x0110),
    ],
)
def test_a_fault_of_ours_is_no_success_and_sending_again_mends_it(listening, monkeypatch, place, error, status):
    def fail(*arguments, **options):
        raise error

    dataset = radiograph()
    with calling(listening) as association:
        with monkeypatch.context() as patch:
            patch.setattr(place, fail)
            answer = association.send_c_store(dataset)
        assert answer.Status == status and "Zebrowood" not in answer.ErrorComment
        assert not Image.objects.exists() and not list(scratch_folder().iterdir())
        assert association.send_c_store(dataset).Status == 0


def test_one_association_too_many_is_told_to_come_back(request, monkeypatch):
    monkeypatch.setattr(receiver, "MAX_ASSOCIATIONS", 1)
    server = request.getfixturevalue("listening")
    with calling(server), calling(server) as second:
        assert second.is_rejected and second.acceptor.primitive.result == 2
    wait_until(lambda: receiver.answers(*server.server_address, "CR1"))


def test_a_caller_has_one_batch_across_associations_until_it_pauses(site, listening, monkeypatch):
    for seed, caller in enumerate(["CR1", "CR2", "CR1"]):
        send(listening, radiograph(seed), caller)
        listening.batches.close_or_renew()
    assert not Batch.objects.filter(closed=True).exists()
    monkeypatch.setattr(listening.batches, "_pause_seconds", 0)
    listening.batches.close_or_renew()
    site.work()
    send(listening, radiograph(3))
    assert [batch.counts.get("imported") for batch in Batch.objects.order_by("id")] == [2, 1, None]


def test_a_sender_that_never_pauses_still_gets_finished_batches(site, listening, monkeypatch):
    monkeypatch.setattr(reception, "LONGEST_SECONDS", 0)
    for seed in range(2):
        send(listening, radiograph(seed))
    listening.batches.close_or_renew()
    site.work()
    assert [bool(batch.finished) for batch in Batch.objects.order_by("id")] == [True, False]


def test_nothing_more_goes_into_an_erased_batch(site, listening):
    send(listening, radiograph())
    start_erasing_batch(None, erased := Batch.objects.get())
    site.work()
    assert send(listening, radiograph(1)).Status == 0
    assert Image.objects.kept().get().batch != erased


def test_an_image_that_arrives_while_its_batch_is_erased_goes_into_the_next(site, listening, monkeypatch):
    send(listening, radiograph())
    erased, save = Batch.objects.get(), files.save_image

    def erase_meanwhile(*arguments):
        monkeypatch.undo()
        save(*arguments)
        erase_batch_job(start_erasing_batch(None, erased))

    monkeypatch.setattr(files, "save_image", erase_meanwhile)
    assert send(listening, radiograph(1)).Status == 0
    site.work()
    assert Image.objects.kept().get().batch != erased and not erased.sources.exists()
    assert len(list(files.names_in("images"))) == len(files.PARTS)

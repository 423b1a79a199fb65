import gzip
import io
import random
import struct
import tarfile
import zipfile
import zlib
from contextlib import suppress

import numpy as np
import pytest
from django.core.files.storage import FileSystemStorage, default_storage

from coding.ingest import archive_entries, archives, open_archives
from coding.ingest.archives import CODE_PAGE_NOTE, BadArchive, is_archive, members
from coding.ingest.tar_reading import REST
from coding.models import Status
from testbed.dicom_factory import make_dicom
from tests.coding.ingest.test_archives import content_of, saved, zipped  # noqa: F401

# ruff: noqa: F811
NOISE = {f"{n}.bin": random.Random(n).randbytes(30_000) for n in range(20)}


def tarred(files, packing="", **options):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{packing}", **options) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
            else:
                (info.type,), info.linkname = content, "elsewhere"
                archive.addfile(info)
    return packed.getvalue()


@pytest.mark.parametrize("packing", ["", "gz", "bz2", "xz"])
def test_members_are_listed_and_extracted_in_any_order_and_any_nesting(saved, packing):
    long, single = "Schädel/" * 20 + "1", gzip.compress(b"no archive")
    inner = zipped({"t": tarred({"3": b"three"}, packing)})
    files = {"d": [tarfile.DIRTYPE], "./d/1": b"one", long: b"two", "z": inner, "a.gz": single, "none": b""}
    archive = saved(tarred(files, packing))
    assert is_archive(archive)
    found = {member.name: content_of(archive, member.locator) for member in reversed(list(members(archive)))}
    assert found == {"d/1": b"one", long: b"two", "z/t/3": b"three", "a.gz": single, "none": b""}
    assert not is_archive(saved(single))


def test_links_devices_and_paths_that_lead_out_are_never_extracted(saved):
    files = {"../a": b"1", "/b": b"1", "c": [tarfile.SYMTYPE], "d": [tarfile.LNKTYPE], "e": [tarfile.FIFOTYPE]}
    archive = saved(tarred(files, "gz"))
    for member, cause in zip(members(archive), ["out", "out", "symbolic", "hard link", "regular"], strict=True):
        assert cause in member.problem
        with pytest.raises(BadArchive, match=cause):
            content_of(archive, member.locator)


@pytest.mark.parametrize(("limit", "cause"), [("MAX_MEMBERS", "entries"), ("MAX_EXPANDED_BYTES", "unpack")])
def test_the_limits_of_zip_hold(saved, monkeypatch, limit, cause):
    monkeypatch.setattr(archives, limit, 10)
    with pytest.raises(BadArchive, match=cause):
        next(members(saved(tarred(NOISE, "gz"))))


def test_a_name_of_any_length_is_not_loaded(saved, monkeypatch):
    monkeypatch.setattr(archive_entries, "MAX_DIRECTORY_BYTES", 5000)
    with pytest.raises(BadArchive, match="list of files"):
        next(members(saved(tarred({"a" * 9000: b"1"}, "gz"))))


@pytest.mark.parametrize(("packing", "length"), [("gz", 100_000), ("", 100_000), ("", 3 * 30_720), ("", 92_200)])
def test_an_archive_that_is_cut_short_gives_its_whole_members_and_says_so(saved, packing, length):
    archive, whole = saved(tarred(NOISE, packing)[:length]), {}
    *found, rest = members(archive)
    for member in found:
        with suppress(BadArchive):
            whole[member.name] = content_of(archive, member.locator)
    assert whole == dict(list(NOISE.items())[:3])
    assert rest.name == REST and "cut short" in rest.problem


def test_an_archive_that_fails_its_checksum_is_refused(saved):
    data = bytearray(tarred(NOISE, "gz"))
    data[5000] ^= 1
    with pytest.raises(BadArchive, match="damaged"):
        next(members(saved(data)))


def test_archives_that_are_read_by_turns_are_each_unpacked_once_to_list_and_once_to_extract(tmp_path, monkeypatch):
    unpacked, add = [], gzip._GzipReader._add_read_data
    monkeypatch.setattr(gzip._GzipReader, "_add_read_data", lambda s, data: unpacked.append(len(data)) or add(s, data))
    paths = [tmp_path / "a", tmp_path / "b"]
    for path in paths:
        path.write_bytes(tarred({**NOISE, "inner": zipped(NOISE)}, "gz"))
    listed = [(path, member) for path in paths for member in members(path)]
    random.Random(0).shuffle(listed)
    assert all(content_of(path, m.locator) == NOISE[m.name.removeprefix("inner/")] for path, m in listed)
    assert sum(unpacked) < 2.1 * sum(path.stat().st_size for path in paths)
    monkeypatch.setattr(open_archives, "IDLE_SECONDS", 0)
    content_of(paths[0], [0])
    assert not open_archives._open


def test_names_in_a_code_page_are_noted_unless_the_archive_has_them_in_unicode_too(saved):
    korean, with_unicode = "흉부".encode("cp949"), zipfile.ZipInfo("YYYY2")
    field = struct.pack("<BI", 1, zlib.crc32(korean + b"2")) + "흉부2".encode()
    with_unicode.extra = struct.pack("<HH", 0x7075, len(field)) + field
    data = zipped({"YYYY1": b"1", with_unicode: b"2", "흉부3": b"3", "4": b"4"}).replace(b"YYYY", korean)
    first, *others = members(saved(data))
    assert first.note == CODE_PAGE_NOTE
    assert [(m.name, m.note) for m in others] == [("흉부2", ""), ("흉부3", ""), ("4", "")]
    assert next(members(saved(tarred({"흉부": b"1"}, encoding="cp949", format=tarfile.GNU_FORMAT)))).note


def dicoms(count, side):
    pixels = np.random.default_rng(0).integers(0, 256, (count, side, side), np.uint8)
    return {f"{n}.dcm": make_dicom(frame) for n, frame in enumerate(pixels)}


def test_an_uploaded_tar_is_imported_and_the_report_keeps_the_note_on_a_name(site):
    files = {**dicoms(2, 32), "흉부.dcm": make_dicom(np.eye(32, dtype=np.uint8))}
    batch = site.upload({"a.tar.gz": tarred(files, "gz", encoding="cp949", format=tarfile.GNU_FORMAT)})
    found = list(batch.sources.order_by("id").values_list("status", "reason"))
    assert found == [(Status.IMPORTED, ""), (Status.IMPORTED, ""), (Status.IMPORTED, CODE_PAGE_NOTE)]
    assert not any("incoming" in name for name in open_archives._open)


@pytest.mark.also_scaled
@pytest.mark.parametrize("pack", [zipped, lambda files: tarred(files, "gz")], ids=["zip", "tar.gz"])
def test_each_byte_of_an_archive_in_s3_is_fetched_about_once(site, pack, monkeypatch):
    if isinstance(default_storage, FileSystemStorage):
        pytest.skip("This needs S3: run it with --scaled.")
    from botocore.client import BaseClient

    fetched, call = [], BaseClient._make_api_call

    def counting(client, operation, arguments):
        answer = call(client, operation, arguments)
        if operation == "GetObject" and "incoming/" in arguments["Key"]:
            fetched.append(answer["ContentLength"])
        return answer

    monkeypatch.setattr(BaseClient, "_make_api_call", counting)
    data = pack(dicoms(18, 400))
    assert site.upload({"archive": data}).images.count() == 18
    assert len(data) <= sum(fetched) < 1.2 * len(data)

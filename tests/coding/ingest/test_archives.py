import errno
import io
import random
import struct
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import inflate64
import pytest

from coding.ingest import archive_entries, archives
from coding.ingest.archives import BadArchive, Member, extract, is_archive, members

METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]


def zipped(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def with_directory_field(packed, offset, value):
    start = packed.index(b"PK\x01\x02") + offset
    return packed[:start] + value + packed[start + len(value) :]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        archives.close(tmp_path / "upload")
        (tmp_path / "upload").write_bytes(content)
        return tmp_path / "upload"

    yield save
    archives.close(tmp_path / "upload")


def content_of(archive, locator):
    target = archive.with_name(f"member{locator}")
    extract(archive, locator, target)
    return target.read_bytes()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (zipped({"a": b"1"}), True),
        (zipped({}), True),
        (zipped({"a": bytes(500)})[:50], True),
        (zipped({"[Content_Types].xml": b"", "xl/workbook.xml": b""}), False),
        (bytes(128) + b"DICM" + zipped({"a": b"1"}), False),
        (b"PK\x03\x04".ljust(128) + b"DICM", False),
        (b"", False),
    ],
    ids=["zip", "empty zip", "cut zip", "xlsx", "zip in DICOM", "DICOM preamble", "empty"],
)
def test_an_archive_is_known_by_its_content(saved, content, expected):
    assert is_archive(saved(content)) is expected


@pytest.mark.parametrize("method", METHODS)
def test_members_of_nested_archives_are_listed_and_extracted(saved, method):
    sheet, pixels = zipped({"[Content_Types].xml": b""}), random.Random(0).randbytes(9000)
    files = {"d/": b"", "d\\1": pixels, "inner": zipped({"2": b"two"}), "list.xlsx": sheet, "nothing": b""}
    archive = saved(zipped(files, method))
    found = {member.name: content_of(archive, member.locator) for member in members(archive)}
    assert found == {"d/1": pixels, "inner/2": b"two", "list.xlsx": sheet, "nothing": b""}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"../a": b"1"}), "leads out"),
        (zipped({"/a": b"1"}), "leads out"),
        (zipped({"b\\..\\..\\a": b"1"}), "leads out"),
        (with_directory_field(zipped({"a": b"1"}), 8, b"\x01"), "encrypted"),
        (with_directory_field(zipped({"a": b"1"}), 10, b"\x62"), "method 98"),
        (with_directory_field(zipped({"a": b"1"}), 40, b"\xff\xa1"), "symbolic link"),
    ],
    ids=range(6),
)
def test_a_member_that_cannot_be_had_says_why_and_is_never_extracted(saved, content, cause):
    archive = saved(content)
    (member,) = members(archive)
    assert cause in member.problem
    with pytest.raises(BadArchive, match=cause):
        content_of(archive, member.locator)


def as_windows_explorer_packs(content, size=None, checksum=None):
    deflater = inflate64.Deflater()
    packed = zipped({"a": deflater.deflate(content) + deflater.flush()}, zipfile.ZIP_STORED)
    for offset, value in ((16, checksum or zlib.crc32(content)), (24, size or len(content))):
        packed = with_directory_field(packed, offset, struct.pack("<I", value))
    return with_directory_field(packed, 10, b"\x09")


FAR_REPEAT = random.Random(0).randbytes(50_000) * 3  # Further back than plain Deflate can look.


@pytest.mark.parametrize("content", [FAR_REPEAT, b"1", b""], ids=len)
def test_deflate64_is_read(saved, content):
    archive = saved(as_windows_explorer_packs(content))
    assert list(members(archive)) == [Member("a", [0])]
    assert content_of(archive, [0]) == content


@pytest.mark.parametrize("wrong", [{"size": 1000}, {"size": 10**6}, {"checksum": 1}], ids=str)
def test_deflate64_that_is_not_as_declared_is_damaged(saved, wrong):
    with pytest.raises(BadArchive, match="damaged"):
        content_of(saved(as_windows_explorer_packs(FAR_REPEAT, **wrong)), [0])


def test_a_large_deep_or_damaged_member_fails_alone(saved, monkeypatch):
    monkeypatch.setattr(archive_entries, "MAX_MEMBER_BYTES", 2000)
    deep = b"core"
    for _ in range(archives.MAX_DEPTH):
        deep = zipped({"z": deep})
    *bad, good = members(saved(zipped({"big": bytes(2001), "deep": deep, "cut": deep[:60], "good": b"1"})))
    assert [cause in m.problem for cause, m in zip(["too large", "deep", "damaged"], bad, strict=True)] == [True] * 3
    assert good == Member("good", [3])


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MAX_MEMBERS", 3, "entries"),
        ("MAX_ARCHIVE_BYTES", 100, "larger"),
        ("MAX_EXPANDED_BYTES", 5000, "unpack"),
        ("MAX_DIRECTORY_BYTES", 60, "list of files"),
    ],
)
def test_an_archive_past_a_limit_is_refused_before_its_first_member(saved, monkeypatch, limit, value, cause):
    archive = saved(zipped({"a": b"1", "inner": zipped({"b": bytes(3000), "c": bytes(3000)})}))
    monkeypatch.setattr(archives if hasattr(archives, limit) else archive_entries, limit, value)
    with pytest.raises(BadArchive, match=cause):
        next(members(archive))


def test_blank_images_pass_the_ratio_that_nested_packing_does_not(saved, monkeypatch):
    monkeypatch.setattr(archives, "ANY_RATIO_BELOW", 0)
    blank = zipped({"blank": bytes(10_000_000)})
    assert list(members(saved(blank))) == [Member("blank", [0])]
    with pytest.raises(BadArchive, match="times its size"):
        list(members(saved(zipped({"inner": blank}))))


def test_a_member_cannot_outgrow_its_declared_size(saved):
    archive = saved(with_directory_field(zipped({"a": bytes(100_000)}), 24, (500).to_bytes(4, "little")))
    with pytest.raises(BadArchive, match="CRC"):
        extract(archive, [0], target := archive.with_name("target"))
    assert target.stat().st_size == 0


@pytest.mark.parametrize("method", METHODS)
def test_a_damaged_archive_gives_the_true_bytes_or_a_reason(saved, method):
    chance = random.Random(method)
    pixels, refused = chance.randbytes(200), 0
    whole = zipped({"a": pixels, "inner": zipped({"b": pixels})}, method)
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= chance.randrange(1, 256)
        archive = saved(damaged)
        try:
            assert all(content_of(archive, m.locator) == pixels for m in members(archive) if m.name[-1:] in ("a", "b"))
        except BadArchive:
            refused += 1
    assert refused > 20


def test_archives_are_opened_once_for_all_members_and_threads(saved, monkeypatch):
    archive = saved(zipped({"inner": zipped({str(n): str(n) * 999 for n in range(40)})}))
    opened, real = [], zipfile.ZipFile
    monkeypatch.setattr(zipfile, "ZipFile", lambda file: opened.append(file) or real(file))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: content_of(archive, [0, n]), range(40)))
    assert found == [str(n).encode() * 999 for n in range(40)]
    assert len(opened) == 2
    archives.close(archive)
    assert all(file._file.closed for file in opened)


def test_a_replaced_archive_is_opened_again(saved):
    archive = saved(zipped({"a": b"old", "b": b""}))
    assert content_of(archive, [0]) == b"old"
    archive.write_bytes(zipped({"a": b"newer"}))
    assert content_of(archive, [0]) == b"newer"
    with pytest.raises(BadArchive, match="changed"):
        content_of(archive, [1])


def test_a_full_disk_is_not_blamed_on_the_archive(saved, monkeypatch):
    class Full(io.BytesIO):
        def writelines(self, chunks):
            raise OSError(errno.ENOSPC, "No space left on device")

    archive = saved(zipped({"inner": zipped({"a": b"1"})}))
    monkeypatch.setattr(archives.tempfile, "TemporaryFile", lambda dir: Full())
    with pytest.raises(OSError, match="No space"):
        list(members(archive))


def test_names_from_a_mac_keep_their_accents(saved):
    assert next(members(saved(with_directory_field(zipped({"Schädel": b"1"}), 9, b"\0")))).name == "Schädel"

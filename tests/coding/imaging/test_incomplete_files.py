"""Files that break the rules but hold all their pixels, and their twins that are really cut short."""

import io
from functools import partial

import imagecodecs
import pytest
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate

from coding.imaging.errors import Unreadable
from testbed.dicom_factory import make_compressed_dicom, make_dicom
from tests.coding.imaging.drawn_dicom import DEEP, GREY, encoded
from tests.coding.imaging.sample_files import FILES, PIXELS, STREAMS, compressed, imported, saved, written

JPEGS = {
    "baseline": saved(Image.fromarray(PIXELS), "JPEG"),
    "progressive": saved(Image.fromarray(PIXELS), "JPEG", progressive=True),
    "with restarts": saved(Image.fromarray(PIXELS), "JPEG", restart_marker_blocks=2),
}
ALL_STREAMS = {
    **{syntax.keyword: (syntax, bytes(stream)) for syntax, stream in STREAMS.items()},
    **{name: (uid.JPEGBaseline8Bit, stream) for name, stream in JPEGS.items()},
    "tiles": (uid.JPEG2000Lossless, saved(Image.fromarray(PIXELS), "JPEG2000", no_jp2=True, tile_size=(16, 16))),
}
ITEM_END = b"\xfe\xff\x0d\xe0\0\0\0\0"


def assert_same_pixels_with_a_note(data, sound, note, folder):
    prepared = imported(data, folder)[0]
    assert prepared.pixel_digest == imported(sound, folder)[0].pixel_digest
    assert note in "; ".join(prepared.notes)


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless])
@pytest.mark.parametrize("ending", [b"", b"\xfe\xff\xdd", bytes(8)], ids=["nothing", "part of it", "zeros"])
def test_a_missing_delimiter_is_noted(syntax, ending, tmp_path):
    sound = encoded(GREY, syntax)
    assert_same_pixels_with_a_note(sound[:-8] + ending, sound, "closing delimiter", tmp_path)
    with pytest.raises(Unreadable, match="truncated"):
        imported(sound[:-108], tmp_path)


@pytest.mark.parametrize("frames", [1, 3])
@pytest.mark.parametrize("has_bot", [True, False])
def test_a_file_that_is_cut_between_two_fragments_fails(frames, has_bot, tmp_path):
    dataset = dcmread(io.BytesIO(compressed(uid.JPEGLosslessSV1, stream := STREAMS[uid.JPEGLosslessSV1])))
    dataset.NumberOfFrames, dataset.PixelData = frames, encapsulate([stream] * frames, 2, has_bot)
    data = written(dataset.save_as)
    for _ in range(2 * frames):
        data = data[: data.rindex(b"\xfe\xff\x00\xe0")]
        with pytest.raises(Unreadable, match=r"truncated|damaged"):
            imported(data, tmp_path)


@pytest.mark.parametrize(("syntax", "stream"), ALL_STREAMS.values(), ids=ALL_STREAMS)
def test_a_stream_may_lack_its_end_marker_but_no_more(syntax, stream, tmp_path):
    stream, sound = stream[: stream.rindex(b"\xff\xd9") + 2], compressed(syntax, stream)
    for missing in (1, 2):
        assert_same_pixels_with_a_note(compressed(syntax, stream[:-missing]), sound, "end marker", tmp_path)
    markers = [at for at in range(2, len(stream) - 6) if stream[at] == 0xFF and stream[at + 1] >= 0x90]
    # Even lengths, since the byte that pads an odd one may happen to complete the last block.
    for length in [*markers, *range(len(stream) // 2 * 2 - 6, len(stream) - 100, -10)]:
        with pytest.raises(Unreadable):
            imported(compressed(syntax, stream[:length]), tmp_path)


@pytest.mark.parametrize(("sound", "end"), [*((jpeg, 2) for jpeg in JPEGS.values()), (FILES["png"], 12)], ids=range(4))
def test_a_plain_file_may_lack_its_end_marker_but_no_more(sound, end, tmp_path):
    assert_same_pixels_with_a_note(sound[:-end], sound, "end marker", tmp_path)
    with pytest.raises(Unreadable, match="truncated"):
        imported(sound[: -end - 20], tmp_path)


@pytest.mark.parametrize("wrong", ["stream", "header"])
@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLosslessSV1, partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=16)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, partial(imagecodecs.jpeg2k_encode, reversible=True, codecformat="j2k")),
    ],
)
def test_width_and_height_may_be_exchanged_in_either_place(syntax, encode, wrong, tmp_path):
    exchanged = DEEP.reshape(3, 46, 33)
    in_header, in_stream = (DEEP, exchanged) if wrong == "stream" else (exchanged, DEEP)
    data = make_compressed_dicom(in_header, syntax, [bytes(encode(frame)) for frame in in_stream])
    assert_same_pixels_with_a_note(data, make_dicom(DEEP), "width and height exchanged", tmp_path)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("unclosed", range(3), ids=["inner", "first", "last"])
def test_an_item_may_lack_its_end_mark(syntax, unclosed, tmp_path):
    dataset, inner, first, last = (
        dcmread(io.BytesIO(make_dicom(PIXELS, TransferSyntaxUID=syntax))),
        *(Dataset() for _ in range(3)),
    )
    for item in (inner, first, last):
        item.CodeValue, item.is_undefined_length_sequence_item = "XR01", True
    first.EquivalentCodeSequence, dataset.ProcedureCodeSequence = [inner], [first, last]
    first["EquivalentCodeSequence"].is_undefined_length = dataset["ProcedureCodeSequence"].is_undefined_length = True
    parts = (sound := written(dataset.save_as)).split(ITEM_END)
    data = ITEM_END.join(parts[: unclosed + 1]) + ITEM_END.join(parts[unclosed + 1 :])
    assert imported(data, tmp_path)[0].pixel_digest == imported(sound, tmp_path)[0].pixel_digest

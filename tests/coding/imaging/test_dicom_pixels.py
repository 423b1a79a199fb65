import numpy as np
import pytest
from pydicom import dcmread

from coding.imaging import codestreams, decoder_plugin, limits
from coding.imaging.errors import NotAnImage, Unreadable
from coding.imaging.prepare import prepare
from coding.imaging.transfer_syntaxes import READABLE_TRANSFER_SYNTAXES, RLE
from tests.coding.imaging.drawn_dicom import DRAWN, GREY, JPEG, encoded
from tests.coding.imaging.sample_files import imported, pydicom_sample

# The ten bars of pydicom's SC_rgb files, from the top.
BARS = [(255, 0, 0), (255, 128, 128), (0, 255, 0), (128, 255, 128), (0, 0, 255), (128, 128, 255)]
BARS += [(level,) * 3 for level in (0, 64, 192, 255)]
# Duplicates are recognised by their digest, so a decoder must keep giving what version 0.1.0 stored.
RELEASED_DIGESTS = {
    "693_J2KI": "9dd8e325238856a0",
    "CT_small": "dd58e76b1ee9ecc7",
    "ExplVR_BigEnd": "b24f28109e454d8e",
    "GDCMJ2K_TextGBR": "5ed94de7a155de6f",
    "J2K_pixelrep_mismatch": "017283f305435fed",
    "JPEG-lossy": "55d53ca436837e01",
    "JPEG2000": "99cb2eada507d4a8",
    "JPEGLSNearLossless_16": "221e50be6d09fb5e",
    "SC_rgb_dcmtk_+eb+cy+n1": "10b5a5b712ff1838",
    "SC_rgb_jpeg_app14_dcmd": "f8f6fb0a4e72564c",
    "SC_rgb_rle_16bit_2frame": "a8f15496e97a8e60",
    "SC_rgb_small_odd_big_endian": "218995ce33bc496b",
    "SC_ybr_full_422_uncompressed": "0e36dce761e9c137",
    "examples_jpeg2k": "c169fcab8a1f5f44",
    "examples_palette": "33f381b00c1d0198",
    "examples_ybr_color": "92c31e690b168340",
    "image_dfl": "ac7dea517f79c182",
}


def sample(name, folder):
    return imported(pydicom_sample(f"{name}.dcm").read_bytes(), folder)


def stored_values(name, dtype):
    """Straight from the bytes of an uncompressed file, with no decoder."""
    dataset = dcmread(pydicom_sample(f"{name}.dcm"))
    return dataset, np.frombuffer(dataset.PixelData, dtype).reshape(dataset.Rows, dataset.Columns, -1).squeeze()


@pytest.mark.parametrize("name", DRAWN)
def test_every_frame_of_a_drawn_file_has_the_pixels_that_were_drawn(name, tmp_path):
    drawn = DRAWN[name]
    prepared, scan = imported(drawn.data, tmp_path)
    frames = np.stack([scan.frame(index) for index in range(scan.frames)])
    assert (frames.shape, frames.dtype) == (drawn.frames.shape, drawn.frames.dtype)
    assert np.abs(frames.astype(float) - drawn.frames).max() <= drawn.tolerance
    assert np.array_equal(prepare(tmp_path / "source", None).picture, prepared.picture)


def test_a_file_is_drawn_in_every_transfer_syntax_that_is_accepted():
    assert {name.split()[1] for name in DRAWN if name.startswith("grey ")} == set(READABLE_TRANSFER_SYNTAXES)


@pytest.mark.parametrize("kind", ["RLE", "bigendian", "expb", "implicit", "jp2klossless", "jpeg_ls_lossless", "padded"])
def test_one_image_from_other_encoders_has_the_same_pixels(kind, tmp_path):
    assert np.array_equal(sample(f"MR_small_{kind}", tmp_path)[1].frame(0), stored_values("MR_small", "<i2")[1])


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [(f"SC_rgb_{kind}", 0) for kind in ("rle", "rle_2frame", "rle_16bit", "rle_32bit", "jpeg_gdcm", "gdcm_KY")]
    + [(f"SC_rgb_dcmtk_+eb+{kind}", 5) for kind in ("cr", "cy+n1", "cy+n2", "cy+np", "cy+s2", "cy+s4")]
    + [(f"SC_rgb_{kind}", 5) for kind in ("jls_lossy_line", "jls_lossy_sample", "jpeg_dcmtk", "jpeg_lossy_gdcm")]
    + [("SC_ybr_full_422_uncompressed", 5)],
)
def test_colour_bars_from_other_encoders_have_their_colours(name, tolerance, tmp_path):
    frame = sample(name, tmp_path)[1].frame(0)
    assert np.abs(frame[5::10, 50] / (np.iinfo(frame.dtype).max // 255) - BARS).max() <= tolerance


def test_a_jpeg_that_names_no_colour_space_follows_the_header(tmp_path):
    frame = sample("SC_jpeg_no_color_transform", tmp_path)[1].frame(0)
    assert np.abs(frame.astype(int) - stored_values("SC_rgb_jpeg_dcmd", np.uint8)[1]).max() <= 1


def test_a_real_palette_is_looked_up(tmp_path):
    dataset, indices = stored_values("examples_palette", np.uint8)
    tables = [dataset[f"{colour}PaletteColorLookupTableData"].value for colour in ("Red", "Green", "Blue")]
    expected = np.stack([np.frombuffer(table, "<u2")[indices] for table in tables], -1)
    assert np.array_equal(sample("examples_palette", tmp_path)[1].frame(0), expected)


@pytest.mark.parametrize("name", RELEASED_DIGESTS)
def test_a_file_keeps_the_digest_that_the_first_release_gave_it(name, tmp_path):
    assert sample(name, tmp_path)[0].pixel_digest.startswith(RELEASED_DIGESTS[name])


@pytest.mark.parametrize(
    "name", ["rtdose", "rtplan", "liver_1frame", "reportsi", "waveform_ecg", "ExplVR_BigEndNoMeta"]
)
def test_objects_that_are_not_pictures_are_skipped(name, tmp_path):
    with pytest.raises(NotAnImage):
        sample(name, tmp_path)


def test_a_sample_that_is_cut_short_fails(tmp_path):
    with pytest.raises(Unreadable, match="pixel data truncated"):
        sample("MR_truncated", tmp_path)


@pytest.mark.parametrize("syntax", [JPEG + "50", JPEG + "80", JPEG + "90"])
def test_a_stream_of_another_size_than_its_header_is_refused_before_decoding(syntax, tmp_path, monkeypatch):
    data = encoded(GREY, syntax, Rows=8, Columns=8)
    monkeypatch.setattr(codestreams, "imagecodecs", None)
    with pytest.raises(Unreadable, match="does not match Rows and Columns"):
        imported(data, tmp_path)


@pytest.mark.parametrize("syntax", [RLE, JPEG + "90"])
def test_a_compressed_file_past_a_limit_is_refused_before_decoding(syntax, tmp_path, monkeypatch):
    monkeypatch.setattr(decoder_plugin, "_decoder", None)
    monkeypatch.setattr(limits, "MAX_DECODED_BYTES", GREY.nbytes - 1)
    with pytest.raises(Unreadable, match="limit"):
        imported(encoded(GREY, syntax), tmp_path)


def test_a_picture_of_one_frame_decodes_no_other(tmp_path, monkeypatch):
    streams, decode = [], codestreams.decode
    monkeypatch.setattr(codestreams, "decode", lambda data, *more: streams.append(data) or decode(data, *more))
    (tmp_path / "source").write_bytes(encoded(GREY, JPEG + "80"))
    assert prepare(tmp_path / "source", None).frames == 3
    assert len(streams) == 1


def test_missing_frames_are_reported(tmp_path):
    with pytest.raises(Unreadable, match="fewer frames"):
        imported(encoded(GREY, JPEG + "80", NumberOfFrames=4), tmp_path)

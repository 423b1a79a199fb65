import imagecodecs
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from coding.imaging.packing import packed, unpacked

TYPES = st.sampled_from(["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"])
SHAPES = st.builds(
    lambda rows, columns, colours: (rows, columns, *colours),
    st.integers(1, 9),
    st.integers(1, 9),
    st.sampled_from([(), (3,)]),
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(arrays(TYPES, SHAPES))
def test_every_frame_comes_back_bit_for_bit_and_is_itself_left_alone(pixels):
    before = pixels.tobytes()
    back = unpacked(b"".join(packed(pixels)), list(pixels.shape), pixels.dtype)
    assert (back.shape, back.dtype, back.tobytes(), pixels.tobytes()) == (pixels.shape, pixels.dtype, before, before)


def test_the_layout_is_the_documented_one():
    block = b"".join(packed(np.array([[1000, 1001, 999], [0, 65535, 300]], np.uint16)))
    assert list(imagecodecs.zstd_decode(block)) == [104, 129, 126, 128, 127, 173, 4, 0, 0, 0, 0, 1]

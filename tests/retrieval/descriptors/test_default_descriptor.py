import hashlib

import numpy as np
import pytest

from retrieval.descriptors.default import CONSTANTS, DESCRIPTOR, describe
from retrieval.descriptors.drawn_bones import drawn_bones
from retrieval.descriptors.framing import trimmed
from tests.retrieval.made_vectors import flipped

PICTURE = drawn_bones(1000)


def distance(one, other):
    return np.linalg.norm(one.astype(float) - other)


@pytest.mark.parametrize("shape", [(1, 1), (1, 512), (512, 2), (300, 300)])
@pytest.mark.parametrize("greys", [1, 256])
def test_blank_and_tiny_pictures_give_a_vector_of_length_one(shape, greys):
    vector = describe(np.random.RandomState(0).randint(0, greys, shape, np.uint8))
    assert (vector.dtype, vector.shape) == (DESCRIPTOR.dtype, (DESCRIPTOR.length,))
    assert distance(vector, 0) == pytest.approx(1, abs=1e-3)


def test_a_vector_does_not_depend_on_what_was_described_before():
    first, _, again = describe(PICTURE), describe(drawn_bones(1001)), describe(PICTURE)
    assert np.array_equal(first, again)


def test_negating_the_odd_part_stands_for_a_mirror():
    vector, of_mirror = describe(PICTURE), describe(PICTURE[:, ::-1])
    assert distance(flipped(vector), of_mirror) < 0.6 * distance(vector, of_mirror)


def test_a_border_and_another_tone_curve_matter_less_than_the_content():
    altered = np.pad((255 * (PICTURE / 255) ** 0.7).astype(np.uint8), 70, constant_values=30)
    vector = describe(PICTURE)
    assert distance(vector, describe(altered)) < 0.6 * distance(vector, describe(drawn_bones(1001)))


def test_a_border_is_trimmed_although_a_marker_stands_in_it():
    picture = np.zeros((256, 256), np.uint8)
    picture[64:192, 32:160], picture[10:16, 240:246] = 200, 255
    assert np.array_equal(trimmed(picture), np.full((128, 128), 200))


def test_the_constants_change_only_with_the_version():
    assert (DESCRIPTOR.version, hashlib.sha256(CONSTANTS.read_bytes()).hexdigest()[:16]) == (1, "75b074c562fff368")

import numpy as np
import pytest
from scipy import ndimage

from retrieval.descriptors import tamura, textures
from retrieval.descriptors.fusion import Fusion, canonical_directions
from retrieval.descriptors.icons import icon
from retrieval.descriptors.subwindows import cut_windows

NOISE = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)


def stripes(width, side=128):
    return np.tile(np.arange(side) // width % 2 * 255, (side, 1)).astype(np.uint8)


def test_an_icon_spans_the_grey_range_unless_the_picture_is_flat():
    faint = icon(NOISE // 16 + 100)
    assert (faint.shape, faint.min(), faint.max()) == ((32, 32), 0, 255)
    assert not icon(np.full((37, 91), 201, np.uint8)).any()


def test_coarseness_agrees_with_its_definition():
    grey = ndimage.gaussian_filter(np.random.default_rng(1).random((96, 96)), 3)

    def plain(y, x):
        def difference(side):
            half = side // 2
            down = grey[y : y + side, x - half : x + half].mean() - grey[y - side : y, x - half : x + half].mean()
            across = grey[y - half : y + half, x : x + side].mean() - grey[y - half : y + half, x - side : x].mean()
            return max(abs(down), abs(across))

        return np.argmax([difference(side) for side in (2, 4, 8, 16, 32)])

    expected = [[plain(y, x) for x in range(32, 64, 3)] for y in range(32, 64, 3)]
    assert len(np.unique(expected)) > 2
    assert tamura.coarseness(grey)[32:64:3, 32:64:3].tolist() == expected


def test_contrast_agrees_with_its_definition():
    window = NOISE[15:26, 25:36] / 255
    expected = window.var() / np.mean((window - window.mean()) ** 4) ** 0.25
    assert tamura.contrast(NOISE / 255)[20, 30] == pytest.approx(expected)


def test_the_tamura_histogram_tells_directions_apart():
    def directions(picture):
        return tamura.describe(picture).reshape(8, 8, 8).sum(axis=(0, 1), dtype=float)

    assert directions(stripes(2))[0] == pytest.approx(1, abs=0.01)
    assert directions(stripes(2).T)[4] > 0.9


def test_pattern_spectra_do_not_change_when_the_picture_is_turned():
    picture = ndimage.uniform_filter(NOISE, (7, 2))
    spectrum = textures.pattern_spectrum(picture, 8, 1)
    assert textures.pattern_spectrum(np.rot90(picture), 8, 1) == pytest.approx(spectrum, abs=0.003)
    assert np.abs(textures.pattern_spectrum(NOISE, 8, 1) - spectrum).max() > 0.05


@pytest.mark.parametrize("windows", [textures.shearlet_windows, textures.curvelet_windows])
def test_the_bands_share_out_all_the_energy_by_scale_and_direction(windows):
    assert np.square(windows()).sum(axis=0) == pytest.approx(1, abs=1e-5)
    pictures = [stripes(2), stripes(2).T, stripes(4), stripes(8)]
    strongest = {textures.band_statistics(each, windows())[1 : len(windows())].argmax() for each in pictures}
    assert len(strongest) == len(pictures)


def test_canonical_directions_find_the_signal_that_two_views_share():
    random = np.random.default_rng(2)
    shared, (one, other) = random.normal(size=500), random.normal(size=(2, 500, 3))
    one[:, 0], other[:, 2] = shared + one[:, 1], 5 * shared
    one, other = one - one.mean(axis=0), other - other.mean(axis=0)
    ours, theirs = canonical_directions(one, other, ridge=0)
    correlations = (one @ ours).T @ (other @ theirs) / 500
    assert correlations[0, 0] == pytest.approx(1)
    assert np.abs(correlations.ravel()[1:]).max() < 0.2


def test_fusion_does_not_depend_on_the_units_of_a_view():
    features = np.random.default_rng(3).normal(size=(60, 9))
    scaled = features * np.repeat([1, 1000, 0.1], 3) + 5
    plain, other = (Fusion.fit(each, (3, 3, 3))(each) for each in (features, scaled))
    assert np.abs(plain) == pytest.approx(np.abs(other), abs=1e-3)


def test_windows_agree_with_their_plain_twin():
    def plain(top, left, side):
        cuts = [slice(cell * side // 16, (cell + 1) * side // 16) for cell in range(16)]
        means = np.array([NOISE[top:, left:][rows, columns].mean() for rows in cuts for columns in cuts])
        return (means - means.min()) / np.ptp(means) * 255

    squares = [(0, 0, 64), (48, 48, 16), (3, 20, 37)]
    windows = cut_windows(NOISE, *np.array(squares).T.copy())
    assert np.abs(windows - np.array([plain(*square) for square in squares])).max() <= 0.5 + 1e-9

from pathlib import Path

import dask.array
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_virtual_histology import Image, UserError, srs
from napari_virtual_histology.phantoms.srs import srs_phantom

MATRIX = ((900, 150), (700, 1000))


def raw(data):
    return Image(data, "CYX", 0.5, channels=srs.RAW)


def test_calibration_on_references_recovers_concentrations_within_two_percent():
    phantom = srs_phantom(256, matrix=MATRIX, noise=0)
    lipid, protein = (
        srs.mean_signal(raw(np.reshape(np.add(column, phantom.dark), (2, 1, 1))))
        for column in np.transpose(MATRIX)
    )
    unmixing = srs.calibrate(lipid, protein, srs.estimate_unmixing(phantom.image))
    found = srs.unmix(phantom.image, unmixing).data / np.diag(MATRIX)[:, None, None]
    unsaturated = phantom.image.data.max(axis=0) < 4095
    error = np.abs(found - phantom.truth.data)[:, unsaturated].max(axis=1)
    assert (error < 0.02 * phantom.truth.data[:, phantom.tissue].mean(axis=1)).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_default_finds_the_dark_level_and_the_lipid_ratio(seed):
    phantom = srs_phantom(512, seed=seed)
    found = srs.estimate_unmixing(phantom.image)
    assert found.dark == pytest.approx(phantom.dark, abs=2)
    assert found.k == pytest.approx(760 / 800, rel=0.08)  # pure lipid is rare in tissue
    assert found.shift == (0, 0)


@pytest.mark.parametrize("look", ["brain", "fresh"])
def test_with_no_glass_the_dark_level_is_within_a_fifth_of_the_signal(look):
    phantom = srs_phantom(512, seed=21, look=look, glass=0)
    signal = np.median(phantom.image.data, axis=(1, 2)) - phantom.dark
    error = np.subtract(srs.estimate_unmixing(phantom.image).dark, phantom.dark)
    assert (np.abs(error) < 0.2 * signal).all()


@pytest.mark.parametrize("shift", [(2.0, -3.0), (-0.5, 1.4), (9.0, 0.0)])
def test_a_channel_shift_is_measured_and_undone(shift):
    moved, still = srs_phantom(256, shift=shift), srs_phantom(256)
    assert srs.estimate_unmixing(moved.image).shift == pytest.approx(np.negative(shift), abs=0.15)
    difference = srs.unmix(moved.image).data[1] - srs.unmix(still.image).data[1]
    assert difference[12:-12, 12:-12].std() < 40  # the noise of the two; the shift makes over 70


def test_unsigned_counts_do_not_wrap_round():
    counts = np.array([[[500]], [[400]]], np.uint16)
    assert srs.unmix(raw(counts), srs.Unmixing.subtracting(1)).data[1] == -100


def test_zero_padding_is_not_taken_for_the_dark_level():
    phantom = srs_phantom(256)
    padded = raw(np.pad(phantom.image.data, ((0, 0), (0, 300), (51, 0))))
    assert srs.estimate_unmixing(padded).dark == pytest.approx(phantom.dark, abs=2)
    assert not srs.unmix(padded).data[:, 256:].any()


@given(st.floats(-5, 5), st.floats(-5, 5), st.integers(7, 40))
def test_a_lazy_image_unmixes_and_renders_as_an_eager_one(dy, dx, chunk):
    counts = np.random.default_rng(0).integers(100, 4000, (2, 41, 37), np.uint16)
    unmixing = srs.Unmixing(MATRIX, (90, 80), (dy, dx))
    eager, lazy = (
        srs.render(srs.unmix(raw(data), unmixing), levels=(2, 1)).data
        for data in (counts, dask.array.from_array(counts, chunks=(1, chunk, chunk)))
    )
    np.testing.assert_array_equal(lazy, eager)


def test_swapped_or_alike_references_are_refused():
    with pytest.raises(UserError, match="swap"):
        srs.calibrate((100, 300), (300, 200), srs.Unmixing())
    with pytest.raises(UserError, match="same CH3/CH2 ratio"):
        srs.calibrate((100, 100), (200, 201), srs.Unmixing())


def test_presets_round_trip_and_version_1_opens(tmp_path):
    unmixing = srs.Unmixing(MATRIX, (280, 330), (0.5, -1))
    srs.save_preset(unmixing, tmp_path / "µ.json")
    assert srs.load_preset(tmp_path / "µ.json") == unmixing
    assert srs.load_preset(Path(__file__).parents[1] / "stored" / "preset_v1.json") == unmixing


@pytest.mark.parametrize(
    "text",
    ["", "[]", '{"format_version": 2}', '{"format_version": 1, "matrix": "x"}', "[" * 10**5],
    ids=len,
)
def test_a_bad_preset_is_named(tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(UserError, match=r"bad\.json"):
        srs.load_preset(tmp_path / "bad.json")

import json

import numpy as np
import pytest
import tifffile

from napari_virtual_histology import Image, UserError
from napari_virtual_histology.io import arrays, myoct

SAMPLES = np.array([[0, 1], [32768, 65535]], np.uint16)
DECIBELS = [[np.nan, -20], [5, 30]]


def header(**changes):
    grid = {
        "x": {"values": [-0.25, -0.248], "units": "mm"},
        "y": {"values": 0.1, "units": "mm"},
        "z": {"values": [-10, -8.6], "units": "microns [in medium]"},
    }
    return json.dumps({"version": 3, "clim": [30, -20], "metadata": grid, **changes})


def test_samples_become_decibels_on_the_stated_grid(tmp_path):
    tifffile.imwrite(tmp_path / "scan.tif", SAMPLES, software=header(), resolution=(7, 7))
    image = myoct.read_myoct(tmp_path / "scan.tif")
    np.testing.assert_allclose(image.data, DECIBELS, atol=1e-4)
    assert (image.axes, image.channels, image.pixel_size) == ("YX", ("oct",), (1.4, 2))
    assert image.provenance["origin_um"] == {"x": -250, "y": 100, "z": -10}


@pytest.mark.parametrize("units", ["mm [in medium]", "millimeters", "mm"])
def test_a_remark_on_the_unit_does_not_change_it(tmp_path, units):
    axis = {"values": [0, 0.002], "units": units}
    tifffile.imwrite(tmp_path / "a.tif", SAMPLES, software=header(metadata={"x": axis, "z": axis}))
    assert myoct.read_myoct(tmp_path / "a.tif").pixel_size == (2, 2)


@pytest.mark.parametrize("text", ["min:-20,max:30", '{"version": 2, "c": [-20, 30], "dim": []}'])
def test_old_versions_have_eight_bits(tmp_path, text):
    samples = np.array([[0, 1], [128, 255]], np.uint8)
    tifffile.imwrite(tmp_path / "scan.tif", samples, description=text, metadata=None)
    image = myoct.read_myoct(tmp_path / "scan.tif")
    np.testing.assert_allclose(image.data, DECIBELS, atol=1e-4)
    assert image.pixel_size is None


def test_folder_form(tmp_path):
    (tmp_path / "TifMetadata.json").write_text(header(), encoding="utf-8-sig")
    tifffile.imwrite(tmp_path / "y0002.tif", SAMPLES.T)
    tifffile.imwrite(tmp_path / "y0001.tif", SAMPLES)
    assert myoct.is_myoct_folder(tmp_path)
    expected = [DECIBELS, np.transpose(DECIBELS)]
    np.testing.assert_allclose(myoct.read_myoct(tmp_path).data, expected, atol=1e-4)


@pytest.mark.parametrize("lazy", [False, True])
def test_volume_round_trip(tmp_path, monkeypatch, lazy):
    monkeypatch.setattr(arrays, "EAGER_BYTES", 0 if lazy else 1000)
    data = np.random.default_rng(0).normal(0, 10, (3, 5, 4))
    data[1, 2] = np.nan
    origin = {"origin_um": {"x": -2.0, "y": -3.0, "z": -100.0}}
    myoct.write_myoct(Image(data, "ZYX", (3, 1.4, 1), provenance=origin), tmp_path / "v.tif")
    image = myoct.read_myoct(tmp_path / "v.tif")
    assert isinstance(image.data, np.ndarray) != lazy
    np.testing.assert_allclose(image.data, data, atol=1e-3)
    assert (image.z_step, image.pixel_size, image.provenance) == (3, (1.4, 1), origin)


def test_other_tiffs_are_not_claimed_and_a_damaged_header_is_named(tmp_path):
    tifffile.imwrite(tmp_path / "plain.tif", SAMPLES)
    with tifffile.TiffFile(tmp_path / "plain.tif") as tiff:
        assert not myoct.is_myoct(tiff)
    tifffile.imwrite(tmp_path / "bad.tif", SAMPLES, software=header(clim=[None, 3]))
    with pytest.raises(UserError, match="damaged"):
        myoct.read_myoct(tmp_path / "bad.tif")


def test_real_file(real_data):
    image = myoct.read_myoct(real_data / "oct/bscans/DS_Coverslip_Slice44.tif")
    assert image.shape == (1129, 500)
    assert image.pixel_size == pytest.approx((1.338, 1), abs=1e-3)
    assert np.isnan(image.data).mean() == pytest.approx(0.4, abs=0.05)


def test_a_volume_that_lacks_b_scans_is_refused(tmp_path):
    volume = Image(np.random.default_rng(0).normal(0, 10, (4, 30, 40)), "ZYX", (3, 1.4, 1))
    myoct.write_myoct(volume, path := tmp_path / "v.tif")
    with tifffile.TiffFile(path) as tiff:
        content = path.read_bytes()[: tiff.pages[3].offset]
    path.write_bytes(content)
    with pytest.raises(UserError, match="3 of the 4 B-scans"):
        myoct.read_myoct(path)
    (tmp_path / "TifMetadata.json").write_text(header())
    for number in (1, 2, 4):
        tifffile.imwrite(tmp_path / f"y{number:04}.tif", SAMPLES)
    with pytest.raises(UserError, match="from number 2 to 4"):
        myoct.read_myoct(tmp_path)

import struct

import numpy as np
import pytest
import tifffile

from napari_virtual_histology import UserError, read
from napari_virtual_histology.io import read_pair

SETTINGS = """[Acquisition Parameters Common]
PMTVoltage={voltage}
[Axis 3 Parameters]
AbsPositionUnitName="nm"
AbsPositionValue={depth}.0
[Image Parameters]
HeightConvertValue=.345
HeightUnit="um"
WidthConvertValue=.345
WidthUnit="um"
"""


def test_a_stack_opens_from_its_index_or_its_folder(tmp_path):
    folder = tmp_path / "stack [2].oif.files"
    folder.mkdir()
    (tmp_path / "stack [2].oif").touch()
    truth = np.random.default_rng(0).integers(0, 4096, (3, 4, 16, 16)).astype(np.uint16)
    for c, z in np.ndindex(3, 4):
        plane = folder / f"s_C{c + 1:03}Z{z + 1:03}.tif"
        tifffile.imwrite(plane, truth[c, z])
        text = SETTINGS.format(voltage=600, depth=225800 - 4000 * z)
        plane.with_suffix(".pty").write_text(text, encoding="utf-16")
    tifffile.imwrite(folder / "s_C001-R001.tif", truth[0, 0, :8])
    for path in (folder, tmp_path / "stack [2].oif"):
        image = read(path)
        assert (image.name, image.pixel_size, image.z_step) == ("stack [2]", (0.345, 0.345), 4)
        assert image.channels == ("detector 1", "detector 2", "detector 3")
        assert np.array_equal(image.data, truth)


def test_an_index_without_its_folder_says_so(tmp_path):
    (tmp_path / "a.oif").touch()
    with pytest.raises(UserError, match=r"put a\.oif\.files beside it"):
        read(tmp_path / "a.oif")


def test_real_oib(real_data):
    import oiffile

    image = read(real_data / "formats/test.oib")
    assert (image.axes, image.pixel_size) == ("CYX", (0.177, 0.177))
    assert np.array_equal(image.data, oiffile.imread(real_data / "formats/test.oib"))


@pytest.mark.parametrize("inside", ["", "s_C002.tif"])
def test_a_real_pair_takes_the_lock_in_signal(real_data, inside):
    folders = [min((real_data / "srs-gastric" / name).iterdir()) for name in ("lipids", "protein")]
    image = read_pair(*(folder / inside for folder in folders))
    assert (image.channels, image.pixel_size) == (("ch2", "ch3"), (0.345, 0.345))
    assert np.array_equal(image.data, [tifffile.imread(f / "s_C002.tif") for f in folders])


@pytest.mark.parametrize("circle", ["directory", "table"])
def test_an_oib_whose_sectors_run_in_a_circle_is_refused(tmp_path, circle):
    free, end = 0xFFFFFFFF, 0xFFFFFFFE
    more_tables = (1, 2**31) if circle == "table" else (end, 0)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x9I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, *more_tables
    )
    tables = [0, *[free] * 108]
    following = [free, 1, *[free] * 126]  # sector 1 follows itself
    sectors = struct.pack("<365I", *tables, *following, *[0] * 127, 1)
    (tmp_path / "a.oib").write_bytes(header + sectors)
    with pytest.raises(UserError, match="run in a circle"):
        read(tmp_path / "a.oib")

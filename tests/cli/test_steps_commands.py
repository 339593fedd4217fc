import numpy as np
import pytest
import tifffile

from napari_virtual_histology import UserError, read, srs, write
from napari_virtual_histology.cli.options import lengths
from napari_virtual_histology.phantoms.srs import srs_phantom


@pytest.fixture(scope="module")
def phantom():
    return srs_phantom(192)


@pytest.fixture
def raw(phantom, tmp_path):
    write(phantom.image, tmp_path / "raw.ome.tif")
    return tmp_path / "raw.ome.tif"


@pytest.mark.parametrize("text", ["1.4,1", "1.4, 1.0", "1.4x1", "1.4 µm × 1 µm", "1.4um,1um"])
def test_pixel_sizes_as_people_type_them(text):
    assert lengths(text) == [1.4, 1]


@pytest.mark.parametrize("text", ["0,5", "354nm", "", "half"])
def test_a_decimal_comma_or_another_unit_is_refused(text):
    with pytest.raises(UserError, match="decimal point"):
        lengths(text)


def test_info_prints_what_was_read(cli, raw):
    lines = cli("info", raw).out.splitlines()
    expected = {"axes: CYX", "shape: 2 × 192 × 192", "pixel size: 0.5 µm", "channels: ch2, ch3"}
    assert expected <= set(lines)
    assert "pixel size: 2 × 1 µm" in cli("info", raw, "--pixel-size", "2.0,1").out


def test_unmix_takes_a_pair_and_a_preset(cli, phantom, tmp_path):
    for name, plane in zip("ab", phantom.image.data, strict=True):
        tifffile.imwrite(tmp_path / f"{name}.tif", plane)
    srs.save_preset(srs.Unmixing(phantom.matrix, phantom.dark), tmp_path / "preset.json")
    pair = "--ch2", tmp_path / "a.tif", "--ch3", tmp_path / "b.tif"
    cli("unmix", *pair, "--preset", tmp_path / "preset.json", "-o", tmp_path / "out.tif")
    result = read(tmp_path / "out.tif")
    assert result.channels == ("lipid", "protein")
    assert np.allclose(result.data.mean(axis=(1, 2)), phantom.truth.data.mean(axis=(1, 2)), 0.02)


def test_render_saves_either_table_and_replaces_nothing_unasked(cli, raw, tmp_path):
    out = tmp_path / "out.ome.tif"
    assert cli("render", raw, "-o", out).status == 0
    assert "--overwrite" in cli("render", raw, "-o", out, "--table", "lp").err
    assert read(out).data[..., 0].mean() > 150
    cli("render", raw, "-o", out, "--table", "LP", "--overwrite")
    assert read(out).data[..., 0].max() == 0


def test_input_is_a_path_or_a_whole_pair(cli, raw):
    for args in ([], ["--ch2", raw], [raw, "--ch2", raw, "--ch3", raw]):
        outcome = cli("info", *args)
        assert (outcome.status, outcome.err.count("\n")) == (1, 1)
        assert "both --ch2 and --ch3" in outcome.err


@pytest.mark.parametrize("command", ["unmix", "stain", "explore", "evaluate", "reliability"])
def test_no_command_writes_over_its_own_input(cli, raw, command):
    before, inputs = raw.read_bytes(), [raw] * (1 + (command == "evaluate"))
    assert "is the input" in cli(command, *inputs, "-o", raw, "--overwrite").err
    assert raw.read_bytes() == before

"""No real file was available: these are built from the format's description."""

import zipfile

import numpy as np
import pytest

import napari_virtual_histology as nvh
from napari_virtual_histology.io.thorlabs import read_thorlabs

N = 512


def save(path, files, size=(6, 2, 256), real=(0.012, 0.008, 0.512), extra=""):
    """`files` holds each name's attributes and array. Sizes are X, Y, Z."""

    def sizes(values):
        return "".join(f"<Size{a}>{v}</Size{a}>" for a, v in zip("XYZ", values, strict=True))

    listed = "".join(
        f"<DataFile {' '.join(f'{k}={str(v)!r}' for k, v in stated.items())}>data\\{name}.data"
        "</DataFile>"
        for name, (stated, _) in files.items()
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "Header.xml",
            f"<Ocity><DataFiles>{listed}</DataFiles><Image><SizePixel>{sizes(size)}</SizePixel>"
            f"<SizeReal>{sizes(real)}</SizeReal></Image><Instrument><Model>Ganymede II</Model>"
            "<RawDataIsSigned>False</RawDataIsSigned></Instrument>"
            f"<Acquisition><RefractiveIndex>1.4</RefractiveIndex>{extra}</Acquisition></Ocity>",
        )
        for name, (_, array) in files.items():
            archive.writestr(f"data/{name}.data", array.tobytes())
    return path


def raw(depths, dispersion=0.0):
    """Spectra of one mirror in each A-scan, after a file that is all background."""
    pixel = np.linspace(0, 1, N)
    chirp = (N - 1) * (0.85 * pixel + 0.15 * pixel**2)
    source = 2000 * np.hanning(N) + 500
    phase = dispersion * (2 * chirp / (N - 1) - 1) ** 2
    files = {"Chirp": ({}, chirp.astype("<f4"))}
    dark = {"SizeZ": N, "SizeX": 3, "ApoRegionStart0": 0, "ApoRegionEnd0": 3}
    files["Spectral0"] = dark, np.tile(source, (3, 1)).astype("<u2")
    for number, rows in enumerate(depths, 1):
        fringes = np.cos(2 * np.pi * np.outer(rows, chirp) / N - phase)
        stated = {"SizeZ": N, "SizeX": len(rows), "ScanRegionStart0": 0}
        files[f"Spectral{number}"] = stated, (source * (1 + 0.3 * fringes)).astype("<u2")
    return files


def test_processed_volume_zipped_or_unpacked(tmp_path):
    stored = np.random.default_rng(0).normal(40, 9, (2, 6, 256)).astype("<f4")
    path = save(tmp_path / "a.OCT", {"Intensity": ({"SizeY": 2, "SizeX": 6, "SizeZ": 256}, stored)})
    zipfile.ZipFile(path).extractall(tmp_path / "unpacked")
    for image in (nvh.read(path), read_thorlabs(tmp_path / "unpacked")):
        np.testing.assert_array_equal(image.data, stored.transpose(0, 2, 1))
        assert (image.z_step, *image.pixel_size, image.channels) == (4, 2, 2, ("oct",))


@pytest.mark.parametrize("dispersion", [0, 55, -30])
def test_raw_mirrors_come_out_sharp_at_their_depths(tmp_path, dispersion):
    depths = np.array([[60, 70, 80, 90, 100, 110], [150, 140, 130, 120, 110, 100]])
    image = nvh.read(save(tmp_path / "a.oct", raw(depths, dispersion)))
    np.testing.assert_array_equal(image.data.argmax(axis=1), depths)
    assert image.provenance["dispersion"] == pytest.approx(dispersion, abs=1)
    assert image.data[0, 60, 0] - image.data[0, 65, 0] > 30


def test_repeats_are_averaged_and_the_band_gives_a_missing_depth_step(tmp_path):
    files = raw(np.repeat([[60, 70, 80]] * 4, 4, axis=1))
    extra = "<IntensityAveraging><Spectra>2</Spectra><AScans>2</AScans></IntensityAveraging>"
    image = nvh.read(save(tmp_path / "a.oct", files, (3, 4, 0), (0.003, 0, 0), extra))
    assert image.data.argmax(axis=0).tolist() == [60, 70, 80]
    assert image.pixel_size == pytest.approx((1.3625, 1), abs=1e-3)


def test_other_makers_and_short_files_get_a_sentence(tmp_path):
    (tmp_path / "other.oct").write_bytes(b"\xa5\xa7\x0c\x00" * 50)
    with pytest.raises(nvh.UserError, match="not a Thorlabs file"):
        nvh.read(tmp_path / "other.oct")
    files = {"Intensity": ({"SizeY": 2, "SizeX": 6, "SizeZ": 256}, np.zeros(9, "<f4"))}
    with pytest.raises(nvh.UserError, match="cut short"):
        nvh.read(save(tmp_path / "short.oct", files))


def test_an_archive_that_would_expand_absurdly_is_refused(tmp_path):
    files = {"Intensity": ({"SizeY": 1000, "SizeX": 1000, "SizeZ": 1000}, np.zeros(9, "<f4"))}
    with pytest.raises(nvh.UserError, match="over the limit"):
        nvh.read(save(tmp_path / "a.oct", files))

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import napari_virtual_histology as nvh
from napari_virtual_histology.analysis.nuclei import find_nuclei, match_nuclei, nucleus_f1
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.progress import Cancelled
from napari_virtual_histology.staining.tiles import cut
from napari_virtual_histology.staining.tints import GLASS, TINTS, Palette

PHANTOM = srs_phantom(320, seed=3)


def gap(a, b):
    return np.abs(np.asarray(a, int) - b).max()


@pytest.fixture(scope="module")
def stained():
    return nvh.stain(PHANTOM.image)


@given(
    st.integers(1, 150),
    st.integers(1, 150),
    st.sampled_from([0.2, 0.354, 0.5, 0.78, (0.3, 0.9)]),
    st.integers(40, 130),
)
def test_any_tile_size_gives_the_same_picture(height, width, pixel_size, tile):
    image = PHANTOM.image.replace(
        data=PHANTOM.image.data[:, -height - 40 : -40, -width - 40 : -40], pixel_size=pixel_size
    )
    whole = nvh.stain(image).data
    assert whole.shape == (height, width, 3)
    assert gap(whole, nvh.stain(image, tile=tile).data) <= 1


@given(st.lists(st.integers(1, 30), min_size=2, max_size=3), st.integers(3, 40), st.data())
def test_tiles_cover_each_pixel_once_and_start_where_asked(shape, size, data):
    first = tuple(data.draw(st.integers(0, length - 1)) for length in shape)
    count, tiles = np.zeros(shape), cut(shape, (size, size), first)
    for tile in tiles:
        count[tile.where] += 1
        assert count[first] == 1
    assert (count == 1).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x * 16,
        lambda x: x / 4095,
        lambda x: x * 1e-9,
        lambda x: x.astype(">i4"),
        lambda x: x * np.reshape([0.5, 2], (2, 1, 1)),
    ],
    ids=["16 bits", "0 to 1", "volts", "big-endian", "each channel"],
)
def test_gain_and_bit_depth_change_nothing(stained, change):
    assert (
        gap(stained.data, nvh.stain(PHANTOM.image.replace(data=change(PHANTOM.image.data))).data)
        <= 1
    )


def test_unmixing_first_changes_nothing(stained):
    assert gap(stained.data, nvh.stain(nvh.srs.unmix(PHANTOM.image)).data) <= 1


@pytest.mark.parametrize("pixel_size", [0.25, 0.5, 0.78])
def test_nuclei_come_out_where_they_are(pixel_size):
    phantom = srs_phantom(round(200 / pixel_size), pixel_size, seed=4)
    found = find_nuclei(nvh.stain(phantom.image).data, pixel_size)
    matching = match_nuclei(found, phantom.nuclei, pixel_size)
    assert matching.f1 > 0.85
    offsets = found[matching.pairs[:, 0]] - phantom.nuclei[matching.pairs[:, 1]]
    assert np.abs(offsets.mean(axis=0)).max() * pixel_size < 0.3


def test_empty_regions_are_glass_and_leave_the_tissue_as_it_was(stained):
    rng = np.random.default_rng(0)
    slide = rng.normal(np.reshape(PHANTOM.dark, (2, 1, 1)), 22, (2, 1400, 1400)).round()
    slide[:, :320, :320] = PHANTOM.image.data
    rgb = nvh.stain(PHANTOM.image.replace(data=slide)).data
    assert (rgb[340:] == GLASS).all()
    assert np.abs(rgb[:250, :250] - stained.data[:250, :250].astype(int)).mean() < 1


@pytest.mark.parametrize("channels", [nvh.srs.RAW, nvh.srs.UNMIXED])
@pytest.mark.parametrize(("level", "noise"), [(0, 0), (300, 0), (300, 20), (0, 5)])
def test_a_field_with_nothing_in_it_is_glass(channels, level, noise):
    data = np.random.default_rng(0).normal(level, noise, (2, 200, 200)).clip(0)
    assert (nvh.stain(nvh.Image(data, "CYX", 0.5, channels=channels)).data == GLASS).all()


def test_the_result_says_that_it_is_virtual_and_how_it_was_made(stained):
    assert "virtual H&E" in stained.name
    assert (stained.axes, stained.pixel_size) == ("YXS", (0.5, 0.5))
    assert stained.provenance["model"] == "srs-brain"
    assert stained.provenance["weights_sha256"] == nvh.models.load_model("srs-brain").digest
    assert nvh.__version__ in stained.provenance["software"]
    assert stained.provenance["unmixing"]["dark"] == pytest.approx(PHANTOM.dark, abs=2)


def test_a_tint_moves_the_colours_and_keeps_nuclei_and_glass(stained):
    pink = nvh.stain(PHANTOM.image, tint="pink").data
    assert Palette.of(pink).cytoplasm == pytest.approx(TINTS["pink"].cytoplasm, abs=15)
    assert nucleus_f1(pink, stained.data, 0.5) > 0.95
    assert tuple(pink[-1, -1]) == GLASS


def test_a_plan_travels_to_another_process(stained):
    assert (
        gap(pickle.loads(pickle.dumps(nvh.staining.plan(PHANTOM.image))).run().data, stained.data)
        == 0
    )


def test_one_plane_of_a_stack_comes_out_as_in_the_whole():
    planned = nvh.staining.plan(srs_phantom((3, 90, 70)).image, tile=50)
    plane = planned.run(z=2)
    assert plane.name.endswith("plane 2")
    np.testing.assert_array_equal(plane.data, planned.run().data[2])


def test_cancelling_stops_between_tiles():
    seen = []

    def progress(done, total):
        seen.append((done, total))
        if done == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        nvh.stain(PHANTOM.image, tile=80, progress=progress)
    assert seen == [(0, 16), (1, 16), (2, 16)]


@pytest.mark.parametrize(
    ("changes", "options", "complaint"),
    [
        ({"pixel_size": None}, {}, "--pixel-size"),
        ({"pixel_size": 354}, {}, "354 µm"),
        ({"pixel_size": 5e-7}, {}, "5e-07 µm"),
        ({"data": np.full((2, 9, 9), np.nan)}, {}, "NaN"),
        ({"data": np.ones((1, 9, 9)), "channels": ()}, {}, "one channel"),
        ({"data": np.ones((3, 9, 9)), "channels": ()}, {}, "3 channels"),
        ({"data": PHANTOM.truth.data - 9, "channels": nvh.srs.UNMIXED}, {}, "no signal above 0"),
        ({}, {"model": "oct-skin"}, "stains OCT"),
        ({}, {"model": "kidney"}, "srs-brain"),
        ({}, {"device": "tpu"}, "no device 'tpu'"),
        ({}, {"tile": 0}, "tile of 0"),
        ({}, {"tint": "green"}, "no tint 'green'"),
    ],
)
def test_bad_input_gets_a_sentence(changes, options, complaint):
    with pytest.raises(nvh.UserError, match=complaint):
        nvh.stain(PHANTOM.image.replace(**changes), **options)


def test_staining_and_training_need_only_what_a_bare_server_has():
    absent = "napari qtpy dask zarr cv2 pydantic imagecodecs sklearn matplotlib typer"
    script = f"""
import sys
sys.modules.update(dict.fromkeys({absent.split()}))
import napari_virtual_histology as nvh
from napari_virtual_histology.phantoms.srs import srs_phantom
phantom = srs_phantom(128)
nvh.training.SrcGan(nvh.training.load_srs_data([phantom.image], [phantom.he()]))
print(nvh.stain(phantom.image).shape)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "(128, 128, 3)", done.stderr


def test_real_nuclei_agree_with_the_published_stain(real_data):
    scores = []
    for file in sorted((real_data / "srs-brain" / "check").glob("*.tif")):
        published = nvh.read(file.parents[1] / "check-published" / f"{file.stem}_SRS2HE.png")
        scores.append(
            nucleus_f1(nvh.stain(nvh.read(file, pixel_size=0.354)).data, published.data, 0.354)
        )
    assert np.mean(scores) >= 0.83


def test_tiles_stained_side_by_side_give_the_same_picture_and_leave_torch_as_it_was(stained):
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert gap(nvh.stain(PHANTOM.image, tile=90).data, stained.data) <= 1
        assert ThreadPoolExecutor(1).submit(torch.get_num_threads).result() == 2
    finally:
        torch.set_num_threads(before)


def test_shaded_glass_with_a_speck_and_smeared_noise_is_still_glass():
    y, x = np.ogrid[-1:1:400j, -1:1:400j]
    noise = ndimage.uniform_filter1d(np.random.default_rng(0).normal(0, 30, (2, 400, 400)), 3)
    field = 300 - 30 * (x**2 + y**2) + noise
    assert (nvh.stain(PHANTOM.image.replace(data=field)).data == GLASS).all()
    field[:, 50:56, 50:56] = 2000
    assert (nvh.stain(PHANTOM.image.replace(data=field)).data[90:] == GLASS).all()


def test_one_blinding_speck_does_not_set_the_brightness(stained):
    data = PHANTOM.image.data.astype(float)
    data[:, 8:16, 8:16] = 65535
    rgb = nvh.stain(PHANTOM.image.replace(data=data)).data
    assert np.abs(rgb[120:] - stained.data[120:].astype(int)).mean() < 1


@pytest.mark.parametrize("look", ["brain", "fresh"])
@pytest.mark.parametrize(("gain", "offset"), [(1, -4096), (1, 32768), (0.25, -60)])
def test_an_offset_changes_nothing_with_no_glass_in_view(look, gain, offset):
    image = srs_phantom(320, look=look, glass=0).image
    moved = image.replace(data=gain * image.data.astype(int) + offset)
    assert gap(nvh.stain(moved).data, nvh.stain(image).data) <= 1

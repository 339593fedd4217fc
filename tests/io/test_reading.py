import pickle
from functools import partial

import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_virtual_histology import UserError, read
from napari_virtual_histology.errors import MissingValue
from napari_virtual_histology.io import arrays, read_pair, tiff_regions

RAW = np.random.default_rng(0).integers(200, 4096, (2, 40, 50)).astype(np.uint16)
EXPORT = np.stack([0 * RAW[0], *(RAW >> 4)], axis=-1).astype(np.uint8)
STEPS = st.sampled_from([1, 2, 7, 20, -1, -3])


@pytest.fixture
def lazy(monkeypatch):
    """Treat every file as a large one."""
    monkeypatch.setattr(arrays, "EAGER_BYTES", 0)


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (RAW, {}),
        (RAW, {"metadata": None}),
        (RAW, {"byteorder": ">"}),
        (RAW, {"byteorder": ">", "compression": "lzw"}),
        (RAW, {"bigtiff": True, "tile": (16, 16)}),
        (RAW.astype(np.int16), {}),
        (RAW.astype(np.float32), {"compression": "zlib", "rowsperstrip": 7}),
        (RAW[None, :, None], {}),
        (RAW, {"planarconfig": "separate", "compression": "zlib"}),
        (RAW.transpose(1, 2, 0), {}),
        (RAW.transpose(1, 2, 0), {"compression": "zlib"}),
        (RAW.transpose(1, 2, 0), {"planarconfig": "contig", "tile": (16, 32)}),
        (RAW, {"imagej": True}),
        (RAW, {"ome": True, "metadata": {"axes": "CYX"}}),
    ],
)
@pytest.mark.parametrize("large", [False, True])
def test_two_channels_read_alike_however_they_were_saved(tmp_path, request, array, options, large):
    if large:
        request.getfixturevalue("lazy")
    path = tmp_path / "échantillon 脑 [1].TIF"
    tifffile.imwrite(path, array, **options)
    image = read(path)
    assert (image.axes, image.pixel_size, image.channels) == ("CYX", None, ())
    assert image.name == "échantillon 脑 [1]"
    assert isinstance(image.data, np.ndarray) != large
    assert image.data.dtype.isnative
    data = pickle.loads(pickle.dumps(image)).data
    assert np.array_equal(np.asarray(data), RAW)
    assert np.array_equal(np.asarray(data[1, 9:33, 17:49]), RAW[1, 9:33, 17:49])


def test_pages_appended_one_by_one_are_a_stack(tmp_path):
    for plane in [*RAW, *RAW]:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    image = read(tmp_path / "a.tif")
    assert image.axes == "ZYX"
    assert np.array_equal(image.data, [*RAW, *RAW])


@pytest.mark.parametrize(
    ("unit", "scale"), [("micron", 1), ("um", 1), ("\\u00B5m", 1), ("nm", 1e3), ("mm", 1e-3)]
)
def test_imagej_hyperstack_keeps_its_spacing_in_any_unit(tmp_path, unit, scale):
    stack = np.stack([RAW, RAW + 1, RAW + 2])
    stated = {"axes": "ZCYX", "unit": unit, "spacing": 4 * scale, "Labels": ["CH2", "CH3"] * 3}
    resolution = (1 / (0.354 * scale), 1 / (0.5 * scale))
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=resolution, metadata=stated)
    image = read(tmp_path / "a.tif")
    assert (image.axes, image.channels) == ("CZYX", ("CH2", "CH3"))
    assert (image.pixel_size, image.z_step) == ((0.5, 0.354), 4)
    assert np.array_equal(image.data, stack.swapaxes(0, 1))


def test_ome_units_become_microns(tmp_path):
    stated = {"axes": "CYX", "Channel": {"Name": ["2845 cm⁻¹", "2930 cm⁻¹"]}}
    for axis in "XY":
        stated |= {f"PhysicalSize{axis}": 354, f"PhysicalSize{axis}Unit": "nm"}
    tifffile.imwrite(tmp_path / "a.ome.tif", RAW, metadata=stated)
    image = read(tmp_path / "a.ome.tif")
    assert (image.pixel_size, image.channels) == ((0.354, 0.354), ("2845 cm⁻¹", "2930 cm⁻¹"))


@pytest.mark.parametrize("dpi", [72, 96, 300, 600])
def test_a_print_resolution_is_no_pixel_size(tmp_path, dpi):
    for name in ("a.tif", "a.png", "a.jpg"):
        PIL.Image.fromarray(EXPORT).save(tmp_path / name, dpi=(dpi, dpi))
        assert read(tmp_path / name).pixel_size is None


@pytest.mark.parametrize("name", ["a.png", "a.TIFF", "a.JPG"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_green_and_blue_export_is_lipid_and_protein(tmp_path, name, mode):
    smooth = PIL.Image.fromarray(EXPORT).resize((200, 160), PIL.Image.Resampling.BILINEAR)
    smooth.convert("RGB" if "JPG" in name else mode).save(tmp_path / name, quality=95)
    image = read(tmp_path / name)
    assert (image.axes, image.channels) == ("CYX", ("lipid", "protein"))
    error = image.data.astype(float) - np.asarray(smooth).transpose(2, 0, 1)[1:]
    assert np.abs(error).mean() <= (8 if "JPG" in name else 0)


def test_other_colours_stay_colours_unless_the_channels_are_named(tmp_path):
    PIL.Image.fromarray(EXPORT[..., ::-1]).save(tmp_path / "a.png")
    assert read(tmp_path / "a.png").axes == "YXS"
    named = read(tmp_path / "a.png", channels="protein, lipid, _")
    assert named.channels == ("protein", "lipid", "_")
    assert np.array_equal(named.data[1], EXPORT[..., 1])


def test_sixteen_bit_colour_png_keeps_its_low_bits(tmp_path):
    import imagecodecs

    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.dstack([0 * RAW[0], *RAW])))
    assert np.array_equal(read(tmp_path / "a.png").data, RAW)


def test_grey_saved_as_colour_or_as_text_is_grey(tmp_path):
    grey = EXPORT[..., 1]
    for mode in ("RGBA", "LA", "P"):
        PIL.Image.fromarray(grey).convert(mode).save(tmp_path / f"{mode}.png")
        assert np.array_equal(read(tmp_path / f"{mode}.png").data, grey)
    np.savetxt(tmp_path / "a.txt", grey, delimiter="\t", newline="\r\n", encoding="utf-8-sig")
    assert np.array_equal(read(tmp_path / "a.txt").data, grey)


def test_options_overrule_the_file(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RAW, imagej=True, metadata={"axes": "ZYX"})
    assert read(tmp_path / "a.tif").axes == "ZYX"
    assert read(tmp_path / "a.tif", axes="tyx").axes == "TYX"
    assert read(tmp_path / "a.tif", channels="ch2,ch3").axes == "CYX"
    image = read(tmp_path / "a.tif", pixel_size=(4, 2, 1))
    assert (image.z_step, image.pixel_size) == (4, (2, 1))
    with pytest.raises(UserError, match="the 3 channels"):
        read(tmp_path / "a.tif", channels="ch2,ch3,_")


@pytest.mark.parametrize("large", [False, True])
def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path, request, large):
    if large:
        request.getfixturevalue("lazy")
    for number in range(8, 12):  # the first plane is blank, and must not decide the colours
        PIL.Image.fromarray(EXPORT // 4 * (number - 8)).save(tmp_path / f"plane {number}.PNG")
    for litter in (".DS_Store", "Thumbs.db", "._plane 9.PNG", "notes.txt", "overview.jpg"):
        (tmp_path / litter).write_bytes(b"litter")
    image = read(tmp_path)
    assert (image.axes, image.channels) == ("CZYX", ("lipid", "protein"))
    assert np.array_equal(np.asarray(image.data[0]), [EXPORT[..., 1] // 4 * n for n in range(4)])


def test_letters_in_the_names_tell_channels_from_planes(tmp_path):
    for z, c in np.ndindex(3, 2):
        tifffile.imwrite(tmp_path / f"brain7_z{z + 1:03}_c{c + 1:03}.tif", RAW[c] + z)
    assert np.array_equal(read(tmp_path).data, [[RAW[c] + z for z in range(3)] for c in range(2)])
    (tmp_path / "brain7_z002_c001.tif").unlink()
    with pytest.raises(UserError, match="5 files where their numbers call for 6"):
        read(tmp_path)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    "options", [{}, {"byteorder": ">"}, {"compression": "zlib", "planarconfig": "contig"}]
)
def test_planes_land_in_their_places_in_any_number_of_threads(tmp_path, request, options, count):
    request.addfinalizer(partial(arrays.threads.reset, arrays.threads.set(count)))
    for z in range(5):
        for name, plane in (("first", RAW + z), ("last", (RAW + z).transpose(1, 2, 0))):
            (tmp_path / name).mkdir(exist_ok=True)
            stated = {} if name == "first" and "planarconfig" in options else options
            tifffile.imwrite(tmp_path / name / f"{z}.tif", plane, **stated)
    for folder in tmp_path.iterdir():
        assert np.array_equal(read(folder).data, np.stack([RAW + z for z in range(5)], axis=1))


def test_a_missing_or_odd_plane_is_named(tmp_path):
    for number in (1, 2, 4):
        tifffile.imwrite(tmp_path / f"{number}.tif", RAW[0])
    with pytest.raises(UserError, match="from number 2 to 4"):
        read(tmp_path)
    tifffile.imwrite(tmp_path / "3.tif", RAW[0, 1:])
    with pytest.raises(UserError, match=r"3\.tif is \(39, 50\)"):
        read(tmp_path)


@pytest.mark.parametrize("names", [("z-4", "z0", "z4"), ("a", "a_1", "a_2")])
def test_a_plane_that_is_numbered_differently_is_not_dropped(tmp_path, names):
    for name in names:
        tifffile.imwrite(tmp_path / f"{name}.tif", RAW)
    with pytest.raises(UserError, match=rf"one numbered series, .* and {names[0]}\.tif"):
        read(tmp_path)


def test_a_pair_of_files_becomes_two_channels(tmp_path):
    paths = tmp_path / "a.tif", tmp_path / "b.tif"
    for path, plane in zip(paths, RAW, strict=True):
        tifffile.imwrite(path, np.stack([plane // 9, plane]))
    with pytest.raises(MissingValue, match="--channels _,srs"):
        read_pair(*paths)
    image = read_pair(*paths, channels="_,srs", pixel_size=0.5)
    assert (image.channels, image.pixel_size) == (("ch2", "ch3"), (0.5, 0.5))
    assert np.array_equal(image.data, RAW)
    assert np.array_equal(read_pair(*paths, channels="_,ch2,_,ch3").data[1::2], RAW)
    tifffile.imwrite(paths[1], RAW[:, 1:])
    with pytest.raises(UserError, match="two images of one field"):
        read_pair(*paths, channels="_,srs")


def test_a_lazy_image_notices_that_its_file_was_replaced(tmp_path, lazy):
    tifffile.imwrite(tmp_path / "a.tif", RAW)
    image = read(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "a.tif", RAW[0])
    with pytest.raises(UserError, match="has changed"):
        np.asarray(image.data)


@given(st.data())
def test_regions_slice_as_numpy_does(data):
    stack = arrays.Stack([lambda plane=plane: plane for plane in RAW], [2])
    key = tuple(data.draw(st.slices(size) | st.integers(-size, size - 1)) for size in RAW.shape)
    assert np.array_equal(stack[key], RAW[key])
    assert np.array_equal(stack[..., key[2]], RAW[..., key[2]])


@given(st.data())
def test_a_lazy_array_cuts_and_turns_as_numpy_does(data):
    expected = np.stack([RAW, RAW + 1, RAW + 2])
    array = arrays.load(expected, "ZCYX", lazy=True)
    for _ in range(2):
        order = data.draw(st.permutations(range(expected.ndim)))
        array, expected = array.transpose(order), expected.transpose(order)
        spans = [st.slices(n) if n < 9 else st.just(slice(3, -2)) for n in expected.shape]
        key = data.draw(
            st.tuples(st.just(-1) | spans[0] if len(expected) else spans[0], *spans[1:])
        )
        array, expected = array[key], expected[key]
    assert np.array_equal(np.asarray(array), expected)
    assert np.array_equal((array + 0).compute(), expected)


@pytest.mark.parametrize("layout", [{}, {"rowsperstrip": 3}, {"tile": (16, 32)}])
@settings(max_examples=60)
@given(data=st.data())
def test_a_large_tiff_is_sliced_with_any_steps(tmp_path_factory, layout, data):
    truth = np.stack([EXPORT + z for z in range(3)])
    path = tmp_path_factory.getbasetemp() / f"steps {[*layout]}.tif"
    if not path.exists():
        tifffile.imwrite(path, truth, compression="zlib" if layout else None, **layout)
    with arrays.lazily():
        array = read(path, axes="ZYXS").data
    for _ in range(2):
        key = tuple(
            slice(*data.draw(st.tuples(st.none() | st.integers(0, n - 1), st.none(), STEPS)))
            for n in truth.shape
        )
        array, truth = array[key], truth[key]
    assert np.array_equal(np.asarray(array), truth)


def test_a_step_over_thin_strips_decodes_only_those_that_it_takes(tmp_path, lazy, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", RAW, compression="zlib", rowsperstrip=2)
    strips, decode = [], tiff_regions._decode
    monkeypatch.setattr(tiff_regions, "_decode", lambda *a: strips.append(a[1]) or decode(*a))
    assert np.array_equal(np.asarray(read(tmp_path / "a.tif").data[0, 1::8]), RAW[0, 1::8])
    assert strips == [0, 4, 8, 12, 16]


def test_a_slice_of_a_slide_reads_only_itself():
    boxes = []

    class Slide(arrays.Regions):
        def read(self, box):
            boxes.append(box)
            return np.zeros(arrays.box_shape(box), self.dtype)

    slide = arrays.load(Slide((90_000, 90_000, 3), np.uint8), "YXS").transpose(2, 0, 1)[1:]
    np.asarray(slide[:, 2000:2100, 4000:4200])
    assert boxes == [(slice(2000, 2100), slice(4000, 4200), slice(1, 3))]


def test_real_slide_and_export(real_data, lazy):
    path = real_data / "he-skin/cmu-1-small-region.svs"
    slide = read(path)
    assert (slide.shape, slide.pixel_size) == ((2967, 2220, 3), (0.499, 0.499))
    assert (slide.data[2000:, 900:1500] == tifffile.imread(path)[2000:, 900:1500]).all()
    stack = read(real_data / "srs-brain/stack")
    assert (stack.shape, stack.channels) == ((2, 32, 1024, 1024), ("lipid", "protein"))


@pytest.mark.parametrize("axes", ["ZCYX", "CZYX", "ZYXC", "CYXZ", "TZCYX"])
@pytest.mark.parametrize("planes", [2, 12])
def test_axes_are_given_in_the_order_of_the_file(tmp_path, axes, planes):
    truth = np.random.default_rng(1).integers(0, 4096, (1, 2, planes, 20, 30), np.uint16)
    stored = truth.transpose(["TCZYX".index(axis) for axis in "T" + axes.lstrip("T")])
    tifffile.imwrite(tmp_path / "a.tif", stored if "T" in axes else stored[0])
    image = read(tmp_path / "a.tif", axes=axes)
    assert image.axes == "CZYX"
    assert np.array_equal(image.data, truth[0])


def test_two_planes_of_two_channels_are_not_told_apart_by_guessing(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([RAW, RAW]))
    with pytest.raises(UserError, match="--axes"):
        read(tmp_path / "a.tif", channels="ch2,ch3")


def test_a_time_series_of_colour_exports_can_be_called_depth(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", np.stack([EXPORT] * 5), imagej=True, metadata={"axes": "TYXS"}
    )
    image = read(tmp_path / "a.tif", axes="ZCYX")
    assert (image.shape, image.channels) == ((2, 5, 40, 50), ("lipid", "protein"))


def test_a_time_of_day_in_the_names_of_planes_is_ignored(tmp_path):
    for z in range(11):
        tifffile.imwrite(tmp_path / f"img{z}_1203{z * z:03}.tif", np.full((5, 6), z, np.uint8))
    assert read(tmp_path).data[:, 0, 0].tolist() == list(range(11))


def test_tiles_are_not_taken_for_the_planes_of_a_stack(tmp_path):
    for number in range(4):
        tifffile.imwrite(tmp_path / f"Tile {number}.tif", RAW)
    with pytest.raises(UserError, match="--grid"):
        read(tmp_path)

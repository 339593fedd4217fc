import shutil

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from mosaics import scan

from napari_virtual_histology import UserError, read
from napari_virtual_histology.errors import MissingValue
from napari_virtual_histology.io import read_pair
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.srs.mosaic import Grid, find_layout, stitch, summary
from napari_virtual_histology.srs.mosaic.layout import CORNERS, ORDERS

LOG = """<XYStage><Mosaic No="1"><XIndex>{step}</XIndex><YIndex>{step}</YIndex>
<IndexRatio>80</IndexRatio>{images}</Mosaic></XYStage>"""
IMAGE = """<ImageInfo><XPos>{x}</XPos><YPos>{y}</YPos><Status>True</Status>
<Filename>sec{n:03}\\sec{n:03}.tif</Filename></ImageInfo>"""
CONFIGURATION = (
    "# Define the dimensions\ndim = 2\n\na 1.tif; ; (0.0, 0.0)\né 2.tif; ; (460.8, -2)\n"
)


@pytest.fixture(scope="module")
def signal():
    return srs_phantom(448, glass=0, noise=0, dark=(0, 0)).image.data


@pytest.fixture(scope="module")
def tiles(signal):
    return scan(signal, (2, 3), 160, 128)


@given(st.integers(1, 6), st.integers(1, 6), st.sampled_from(ORDERS), st.sampled_from(CORNERS))
def test_an_order_visits_each_cell_once_from_its_corner(columns, rows, order, start):
    cells = Grid(columns, rows, order, start).cells()
    assert sorted(cells) == list(np.ndindex(rows, columns))
    assert cells[0] == ((rows - 1) * ("bottom" in start), (columns - 1) * ("right" in start))
    if "snake" in order:
        assert (np.abs(np.diff(cells, axis=0)).sum(axis=1) == 1).all()


def test_a_snake_is_stitched_and_not_mistaken_for_a_raster(tiles, tmp_path):
    order = [0, 1, 2, 5, 4, 3]
    tiles.save(tmp_path, order)
    (tmp_path / "Thumbs.db").touch()
    image = stitch(find_layout(tmp_path, grid=Grid(3, 2, "snake")))
    positions = np.array(image.provenance["mosaic"]["positions_px"])
    assert np.ptp(positions - tiles.true[order], axis=0).max() < 0.3
    with pytest.raises(UserError, match="check the grid, order and overlap"):
        stitch(find_layout(tmp_path, grid=Grid(3, 2)))
    with pytest.raises(MissingValue, match="--grid"):
        find_layout(tmp_path)


@pytest.mark.parametrize("stage", [(1, 1), (-1, 1), (1, -1), (-1, -1)])
def test_stage_positions_work_whichever_way_the_axes_run(tiles, tmp_path, stage):
    image = read(tiles.save(tmp_path, stage=stage))
    assert (image.axes, image.channels, image.pixel_size) == ("CYX", ("ch2", "ch3"), (0.5, 0.5))
    assert tiles.errors(image).max() < 0.3


def test_stage_positions_at_a_wrong_pixel_size_are_refused(tiles, tmp_path):
    with pytest.raises(UserError, match="check the positions and pixel size"):
        read(tiles.save(tmp_path, stage=(1, 1)), pixel_size=1)


def test_one_file_of_many_positions_is_a_mosaic(tiles, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for tile, (y, x) in zip(tiles.tiles, tiles.nominal / 2, strict=True):
            plane = {"PositionX": [x, x], "PositionY": [y, y]}
            file.write(tile, metadata={"axes": "CYX", "Plane": plane})
    with pytest.raises(MissingValue, match="pixel size"):
        read(tmp_path / "a.ome.tif")
    assert tiles.errors(read(tmp_path / "a.ome.tif", pixel_size=0.5)).max() < 0.3


def test_fiji_configuration_with_colour_exports(tiles, tmp_path):
    lines = ["dim = 2"]
    for number, (tile, (y, x)) in enumerate(zip(tiles.tiles, tiles.nominal, strict=True)):
        export = np.dstack([0 * tile[0], *tile // 16]).astype(np.uint8)
        tifffile.imwrite(tmp_path / f"tuile é{number}.tif", export)
        lines.append(f"tuile é{number}.tif; ; ({x}, {y})")
    (tmp_path / "TileConfiguration.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    for path in (tmp_path, tmp_path / "TileConfiguration.txt"):
        image = read(path)
        assert (image.name, image.channels) == (tmp_path.name, ("lipid", "protein"))
        assert tiles.errors(image).max() < 0.3


def test_two_olympus_logs_give_the_two_channels_at_one_set_of_positions(tiles, tmp_path):
    for channel, name in enumerate(("lipids", "protein")):
        images = ""
        for n, (tile, (y, x)) in enumerate(zip(tiles.tiles, tiles.nominal, strict=True), 1):
            (folder := tmp_path / name / f"sec{n:03}").mkdir(parents=True)
            tifffile.imwrite(folder / f"sec{n:03}_01.tif", tile[channel])
            images += IMAGE.format(n=n, x=7790 + x / 2, y=-11777 - y / 2)
        (tmp_path / name / "MATL_Mosaic.log").write_text(LOG.format(step="64,0", images=images))
    image = read_pair(tmp_path / "lipids", tmp_path / "protein")
    assert image.channels == ("ch2", "ch3")
    assert tiles.errors(image).max() < 0.3
    shutil.rmtree(tmp_path / "protein/sec004")
    with pytest.raises(UserError, match=r"lacks sec004\\sec004\.tif \(1 of 6"):
        read_pair(tmp_path / "lipids", tmp_path / "protein")


def test_real_olympus_log(real_data):
    layout = find_layout(real_data / "formats/MATL_Mosaic.log")
    assert layout.overlap == pytest.approx(0.15)
    assert np.allclose(layout.positions - layout.positions[0], [(0, 0), (0, 1), (1, 0), (1, 1)])


def test_nio_strips_alternate_between_the_channels(signal, tmp_path):
    from pydicom import Dataset, uid

    strips = scan(signal, (1, 5), (400, 100), 80)
    for number, plane in enumerate(np.concatenate(strips.tiles), 1):
        file = Dataset()
        file.set_pixel_data(plane, "MONOCHROME2", 16)
        file.SOPClassUID, file.PixelSpacing = uid.SecondaryCaptureImageStorage, [0.00047] * 2
        file.save_as(tmp_path / f"img1_1_{number}.dcm", enforce_file_format=True)
    image = read(tmp_path)
    assert (image.channels, image.pixel_size) == (("ch2", "ch3"), (0.47, 0.47))
    assert strips.errors(image).max() < 0.3
    assert np.allclose(image.data.mean(axis=(1, 2)), signal.mean(axis=(1, 2)) + 300, 0.1)
    (tmp_path / "img1_1_3.dcm").unlink()
    with pytest.raises(UserError, match="lacks strip 2"):
        read(tmp_path)


def test_a_file_for_each_channel_of_each_tile(tiles, tmp_path):
    for number, channel in np.ndindex(6, 2):
        tifffile.imwrite(tmp_path / f"CH{channel + 2}_{number}.tif", tiles.tiles[number][channel])
    image = stitch(find_layout(tmp_path, grid=Grid(3, 2)))
    assert image.channels == ("ch2", "ch3")
    assert tiles.errors(image).max() < 0.3


@pytest.mark.parametrize("stage", [None, (1, 1)])
def test_a_missing_or_odd_tile_is_named(tiles, tmp_path, stage):
    grid = None if stage else Grid(3, 2)
    tiles.save(tmp_path, stage=stage)
    (tmp_path / "tile 4.ome.tif").unlink()
    with pytest.raises(UserError, match=r"lacks the tile after tile 3\.ome\.tif"):
        stitch(find_layout(tmp_path, grid=grid))
    odd = scan(np.ones((2, 400, 400)), (2, 3), (150, 160), 100)
    odd.save_tile(tmp_path / "tile 4.ome.tif", 3, stage)
    with pytest.raises(UserError, match=r"tile 4\.ome\.tif is \(2, 150, 160\)"):
        stitch(find_layout(tmp_path, grid=grid))


@pytest.mark.parametrize("lost", [[0], [8], [7, 8], [4], [0, 4, 8]])
def test_a_lost_tile_that_no_number_betrays_is_noticed(signal, tmp_path, lost):
    order = [index for index in range(9) if index not in lost]
    scan(signal, (3, 3), 160, 128).save(tmp_path, order, stage=(1, 1))
    with pytest.raises(UserError, match=r"no tile beside tile .* the tissue goes on"):
        read(tmp_path)
    image = stitch(find_layout(tmp_path), allow_gaps=True)
    assert f"with {len(lost)} place" in summary(image)


def test_a_mosaic_may_follow_the_outline_of_its_specimen(signal, tmp_path):
    cross = scan(signal, (3, 3), 160, 128).save(tmp_path / "cross", [1, 3, 4, 5, 7], stage=(1, 1))
    assert "4 places of their grid left blank" in summary(read(cross))
    glass = signal.copy()
    glass[:, 240:, 240:] = 0
    corner = scan(glass, (3, 3), 160, 128).save(tmp_path / "corner", range(8), stage=(1, 1))
    assert not read(corner).data[:, -100:, -100:].any()


def test_a_tile_that_a_grid_lacks_may_be_left_blank(tiles, tmp_path):
    (tiles.save(tmp_path) / "tile 5.ome.tif").unlink()
    image = stitch(find_layout(tmp_path, grid=Grid(3, 2)), allow_gaps=True)
    positions = np.array(image.provenance["mosaic"]["positions_px"])
    assert np.ptp(positions - np.delete(tiles.true, 4, axis=0), axis=0).max() < 0.3


def test_planes_of_one_tile_in_several_files_are_neither_stacked_nor_averaged(tiles, tmp_path):
    for number in range(30):
        tiles.save_tile(tmp_path / f"{number}.ome.tif", number // 5, stage=(1, 1))
    with pytest.raises(UserError, match="lie at one place"):
        read(tmp_path)


@pytest.mark.parametrize(("step", "jitter"), [(128, 3), (90, 3), (160, 0)])
@pytest.mark.parametrize("order", [[0, 1, 3, 2], [0, 2, 1, 3], [1, 0]])
def test_tiles_with_only_numbers_for_names_are_no_stack(signal, tmp_path, step, jitter, order):
    tiles = scan(signal, (2, 2), 160, step, jitter=jitter)
    for number, index in enumerate(order, 1):
        tiles.save_tile(tmp_path / f"{number}.tif", index)
    with pytest.raises(UserError, match=r"as tiles do.*--grid"):
        read(tmp_path)
    assert read(tmp_path, z_step=4).sizes["Z"] == len(order)


def test_planes_that_drift_or_share_nothing_are_a_stack(signal, tmp_path):
    for name, corners in (("drift", [0, 9, 18, 27]), ("unlike", [0, 280, 100])):
        (tmp_path / name).mkdir()
        for z, at in enumerate(corners):
            tifffile.imwrite(tmp_path / name / f"{z}.tif", signal[:, at : at + 160, at : at + 160])
        assert read(tmp_path / name).axes == "CZYX"


@pytest.mark.parametrize(
    ("line", "words"),
    [("(460,8, 0,0)", "Line 2"), ("(nan, 0)", "not a number"), ("(1e9, 0)", "over the limit")],
)
def test_a_bad_position_is_refused(tiles, tmp_path, line, words):
    tiles.save(tmp_path)
    text = f"tile 1.ome.tif; ; (0, 0)\ntile 2.ome.tif; ; {line}"
    (tmp_path / "TileConfiguration.txt").write_text(text)
    with pytest.raises(UserError, match=words):
        read(tmp_path)


@settings(max_examples=150)
@given(
    st.booleans(), st.integers(0, 250), st.integers(0, 9), st.text("0-.,;()<>/=e\\\n x", max_size=5)
)
def test_a_damaged_list_gives_a_layout_or_a_sentence(tmp_path_factory, is_log, at, cut, inserted):
    text = LOG.format(step=64, images=IMAGE.format(n=1, x=2, y=3)) if is_log else CONFIGURATION
    at %= len(text)
    path = tmp_path_factory.getbasetemp() / (
        "MATL_Mosaic.log" if is_log else "TileConfiguration.txt"
    )
    path.write_text(text[:at] + inserted + text[at + cut :], encoding="utf-8")
    try:
        assert np.isfinite(find_layout(path).positions).all()
    except UserError as error:
        assert "\n" not in str(error)
        assert "Cannot read" not in str(error)  # the last resort, for errors we did not foresee

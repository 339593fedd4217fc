import numpy as np
import pytest
from mosaics import scan

from napari_virtual_histology.io import arrays
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.plugin import samples
from napari_virtual_histology.plugin.layers import sources


@pytest.fixture(scope="module")
def tiles():
    return scan(srs_phantom((420, 600), noise=0, dark=(0, 0)).image.data, (2, 3), 220, 180)


def describe_grid(user, widget, folder):
    user.type(widget.folder, folder)
    user.wait(widget)
    assert widget.columns.isVisible()
    user.type(widget.columns, 3)
    user.type(widget.rows, 2)
    user.wait(widget)


@pytest.mark.parametrize("large", [False, True])
def test_a_folder_is_previewed_and_stitched(user, viewer, tiles, tmp_path, monkeypatch, large):
    if large:
        monkeypatch.setattr(arrays, "EAGER_BYTES", 500_000)
    widget = user.open("Mosaic")
    describe_grid(user, widget, tiles.save(tmp_path, [0, 1, 2, 5, 4, 3]))
    assert widget.map.isVisible()
    assert "6 tiles of 220 × 220; 0.5 µm; ch2, ch3" in widget.found.text()
    user.click(widget, "Stitch")
    user.wait(widget)
    assert "check the grid, order" in widget.status.text()
    assert not viewer.layers
    widget.order.value = "snake"
    user.click(widget, "Stitch")
    user.click(widget, "Stitch")
    user.wait(widget)
    (source,) = sources(viewer.layers)
    assert (source.image().channels, source.layers[0].multiscale) == (("ch2", "ch3"), large)
    assert np.asarray(source.image().data)[:, 20:-20, 20:-20].min() > 200
    assert "7 of 7 overlaps" in widget.status.text()


def test_the_sample_stitches_and_a_lost_tile_needs_leave(user, viewer, tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "cache", lambda: tmp_path)
    widget = user.open("Mosaic")
    for button in ("Open the sample", "Stitch"):
        user.click(widget, button)
        user.wait(widget)
    assert "17 of 17 overlaps" in widget.status.text()
    (widget.folder.value / "tile 12.ome.tif").unlink()
    user.click(widget, "Stitch")
    user.wait(widget)
    assert widget.gaps.isVisible() and len(sources(viewer.layers)) == 1
    for button in ("Allow gaps", "Stitch"):
        user.click(widget, button)
        user.wait(widget)
    assert len(sources(viewer.layers)) == 2


def test_stage_positions_need_no_grid(user, tiles, tmp_path):
    widget = user.open("Mosaic")
    user.type(widget.folder, tiles.save(tmp_path, stage=(-1, 1)))
    user.wait(widget)
    assert not widget.columns.isVisible()
    assert np.allclose(np.ptp(widget.map.preview.corners - tiles.nominal, axis=0), 0, atol=0.01)


def test_a_live_slide_grows_and_survives_a_deleted_layer(user, viewer, qtbot, tiles, tmp_path):
    widget = user.open("Mosaic")
    describe_grid(user, widget, tmp_path)
    user.click(widget, "Stain live")
    tiles.save(tmp_path, range(2))
    qtbot.waitUntil(lambda: len(viewer.layers) == 1, timeout=60_000)
    assert viewer.layers[0].name.endswith("virtual H&E (unfinished)")
    viewer.layers.clear()
    for index in range(2, 6):
        tiles.save_tile(tmp_path / f"tile {index + 1}.ome.tif", index)
    user.wait(widget)
    (source,) = sources(viewer.layers)
    assert source.name.endswith("virtual H&E")
    assert tiles.errors(source.image()).max() < 0.5


def test_closing_the_widget_keeps_the_tiles_so_far(user, viewer, qtbot, tiles, tmp_path):
    widget = user.open("Mosaic")
    describe_grid(user, widget, tiles.save(tmp_path, range(3)))
    assert "3 missing" in widget.found.text()
    user.click(widget, "Stain live")
    qtbot.waitUntil(lambda: len(viewer.layers) == 1, timeout=60_000)
    viewer.layers[0].name = "mine"
    user.close(widget)
    qtbot.waitUntil(lambda: "unfinished" not in sources(viewer.layers)[0].image().provenance)
    assert viewer.layers[0].name == "mine"
    assert len(sources(viewer.layers)[0].image().provenance["mosaic"]["positions_px"]) == 3

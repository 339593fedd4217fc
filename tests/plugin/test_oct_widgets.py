import numpy as np
import pytest
from qtpy.QtWidgets import QApplication

from napari_virtual_histology.phantoms import oct_scan


@pytest.fixture(scope="module")
def scan_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan")
    sharp = oct_scan.skin_volume(bscans=2)
    oct_scan.write_scan(oct_scan.focus_stack(sharp, np.arange(-60, 300, 20), 90, 200), folder)
    (folder / "ScanInfo.json").unlink()
    return folder


def test_focus_asks_for_the_step_previews_and_stitches(user, viewer, scan_folder):
    widget = user.open("OCT focus stitching")
    user.click(widget, "Stitch")
    assert "No scan is open" in widget.status.text()
    user.type(widget.input.folder, scan_folder)
    user.wait(widget)
    assert "between focus depths" in widget.status.text() and widget.input.depth_step.isVisible()
    user.type(widget.input.depth_step, 20)
    user.wait(widget)
    assert widget.row.value == pytest.approx(90, abs=5)
    found = viewer.layers["focus preview"].data

    widget.row.slider.setValue(150)
    user.wait(widget)
    assert np.nanpercentile(viewer.layers["focus preview"].data, 95) < np.nanpercentile(found, 95)
    viewer.layers.clear()
    user.click(widget, "Stitch")
    user.wait(widget)
    (layer,) = viewer.layers
    assert layer.data.shape[::2] == (2, 400) and tuple(layer.scale) == pytest.approx((4, 2, 2))


def test_two_clicks_on_the_face_give_the_cutting_plan(user, viewer, tmp_path):
    widget = user.open("OCT overview")
    user.click(widget, "Open the sample")
    user.wait(widget)
    user.qtbot.waitUntil(lambda: "block face" in viewer.layers)
    assert len(viewer.layers["barcode"].data) == 8
    # The mosaic's first pixel is at y = −2480, x = −2980; the face is x + y = 1500·√2.
    user.click_at((2480 + 2121, 2980))
    user.click_at((2480, 2980 + 2121))
    user.qtbot.waitUntil(lambda: bool(widget.plan.text()))
    assert int(widget.plan.text().split()[4]) == pytest.approx(1500, abs=20)

    user.type(widget.remaining, 400)
    user.click(widget, "Copy")
    assert "slide 3: 370, 400, 430" in QApplication.clipboard().text()
    user.answer_dialogs(tmp_path / "cuts.txt")
    user.click(widget, "Save…")
    user.wait(widget)
    assert (tmp_path / "cuts.txt").read_text("utf-8") == QApplication.clipboard().text()

    viewer.layers.remove("barcode")
    user.click(widget, "Mark the block face")
    user.click_at((1000, 4000))
    user.click_at((4000, 4000))
    user.qtbot.waitUntil(lambda: "nearly along" in widget.status.text())


def test_the_sample_stains_with_one_click_and_says_how_it_was_trained(user, viewer):
    viewer.open_sample("napari-virtual-histology", "oct_skin")
    widget = user.open("Stain")
    user.click(widget, "Stain")
    user.wait(widget)
    layer = viewer.layers[-1]
    assert layer.rgb and "simulated OCT" in layer.name and "50 µm" in layer.name

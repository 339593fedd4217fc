import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from scipy.spatial import KDTree

from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.plugin.layers import show


def test_clicking_a_point_goes_to_its_tile(user, viewer, tmp_path):
    show(viewer, srs_phantom(400, 0.4, seed=1).image, translate=(500, 0))
    widget = user.open("Explore")
    user.click(widget, "Explore")
    user.wait(widget)
    plot, canvas = widget.plot, widget.plot.canvas
    for view in ("tsne", "scatter"):
        widget.view.value = view
        user.qtbot.wait(20)
        canvas.draw()
        points = plot.on_screen()
        gaps = KDTree(points).query(points, 2)[0][:, 1]
        index = gaps.argmax()  # one that no other point covers
        x, y = points[index] / canvas.device_pixel_ratio
        QTest.mouseClick(
            canvas, Qt.MouseButton.LeftButton, pos=QPoint(round(x), round(canvas.height() - y))
        )
        centre = (plot.tiles[index] + 0.5) * 40 - 0.2 + (500, 0)
        assert viewer.scene.camera.center[-2:] == pytest.approx(centre)

    del viewer.layers[2:]
    plot.picked.emit(0, 0)  # its layers are gone, and it must not mind
    widget.view.value = "histograms"
    assert (
        sum(bar.get_height() for bar in canvas.figure.axes[0].patches)
        == np.isfinite(widget.result.area).sum()
    )
    user.answer_dialogs(tmp_path / "tiles.csv")
    user.click(widget, "Save table…")
    user.wait(widget)
    assert "tsne_3" in (tmp_path / "tiles.csv").read_text()

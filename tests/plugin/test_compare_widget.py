import numpy as np
import pytest

from napari_virtual_histology.analysis import match_nuclei
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.plugin.layers import show


@pytest.fixture(scope="module")
def phantom():
    return srs_phantom(600, 0.4, seed=2)


def test_marks_lie_on_the_virtual_stains_nuclei(user, viewer, phantom, tmp_path):
    widget = user.open("Compare with real H&E")
    show(viewer, phantom.he().replace(provenance={"virtual": True}), translate=(100, 30))
    viewer.add_image(np.rot90(phantom.he().data), name="scan", rgb=True)
    user.click(widget, "Compare")
    user.wait(widget)
    assert "scan does not state its pixel size" in widget.status.text()
    user.type(widget.fields["pixel_size"], "0.4")
    for _ in range(2):
        user.click(widget, "Compare")
        user.wait(widget)
    assert len(viewer.layers) == 6
    marks = viewer.layers["Matched nuclei"]
    places = np.array([marks.data_to_world(point) for point in marks.data])
    assert match_nuclei(places, phantom.nuclei * 0.4 + (100, 30), 1.0, within=2).f1 > 0.85
    user.answer_dialogs(tmp_path / "report.html")
    user.click(widget, "Save report…")
    user.wait(widget)
    assert "Nucleus F1" in (tmp_path / "report.html").read_text()


def test_the_sample_compares_with_one_click(user):
    widget = user.open("Compare with real H&E")
    for button in ("Open the sample", "Compare"):
        user.click(widget, button)
        user.wait(widget)
    assert widget.result.f1 > 0.7


def test_takes_the_layers_as_placed_even_if_they_are_deleted_meanwhile(user, viewer, phantom):
    he = phantom.he()
    show(viewer, he.replace(provenance={"virtual": True}))
    show(viewer, he.replace(data=he.data[100:, 50:], name="part"), translate=(40, 20))
    widget = user.open("Compare with real H&E")
    widget.align.value = "none"
    user.click(widget, "Compare")
    viewer.layers.clear()
    user.wait(widget)
    assert widget.result.f1 > 0.97 and widget.result.ssim > 0.97
    assert "Matched nuclei" in viewer.layers

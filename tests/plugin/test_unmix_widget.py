import numpy as np
import pytest
from qtpy.QtWidgets import QFileDialog

import napari_virtual_histology as nvh
from napari_virtual_histology import srs
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.plugin.layers import show, sources

MATRIX = np.array([[1, 0.2], [0.7, 1]])
DARK = (100, 120)


def raw(lipid, protein):
    signal = np.einsum("ij,jyx->iyx", MATRIX, np.stack([lipid, protein]).astype(float))
    return nvh.Image(signal + np.reshape(DARK, (2, 1, 1)), "CYX", 0.5, channels=srs.RAW)


@pytest.fixture
def specimen(viewer):
    """Glass on the left, then pure lipid, pure protein and a mixture, each 64 pixels wide."""
    bands = np.repeat([[0, 900, 0, 400], [0, 0, 700, 500]], 64, axis=1)
    truth = np.repeat(bands[:, None], 128, axis=1)
    show(viewer, raw(*truth))
    return truth


def result(viewer):
    (image,) = [s.image() for s in sources(viewer.layers) if s.image().channels == srs.UNMIXED]
    return np.asarray(image.data)


def test_one_click_gives_the_library_default_and_the_slider_changes_it(viewer, user, specimen):
    widget = user.open("Unmix")
    user.click(widget, "Unmix")
    user.wait(widget)
    before = result(viewer)
    assert np.array_equal(before, srs.unmix(raw(*specimen)).data)
    k = widget.k.value
    user.press("PgDown", widget.k.slider)
    user.wait(widget)
    gained = (result(viewer) - before)[1, 60, 96]
    assert widget.k.value < k
    assert gained == pytest.approx(900 * (k - widget.k.value), rel=0.01)
    assert len(viewer.layers) == 4


def test_two_drawn_regions_recover_the_concentrations(viewer, user, specimen):
    widget = user.open("Unmix")
    user.click(widget, "Draw two regions")
    user.drag((10, 38), (30, 48), (50, 58))
    assert "protein-rich" in widget.status.text()
    user.drag((10, 70), (30, 80), (50, 90))
    user.wait(widget)
    assert widget.unmixing.matrix == pytest.approx(MATRIX, abs=0.01)
    assert viewer.layers[-1].name == "unmixing regions"
    assert result(viewer)[:, 60, 224] == pytest.approx((400, 500), rel=0.02)


def test_references_calibrate_and_a_preset_brings_it_back(
    viewer, user, specimen, tmp_path, monkeypatch
):
    pure, none = np.full((16, 16), 500), np.zeros((16, 16))
    nvh.write(raw(pure, none), tmp_path / "oil.ome.tif")
    nvh.write(raw(none, pure).replace(channels=()), tmp_path / "albumin.ome.tif")
    answers = iter(["oil.ome.tif", "albumin.ome.tif"])
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *a: (tmp_path / next(answers), ""))
    widget = user.open("Unmix")
    user.click(widget, "From reference images…")
    user.wait(widget)
    calibrated = widget.unmixing
    assert calibrated.matrix == pytest.approx(MATRIX, abs=0.01)

    user.answer_dialogs(tmp_path / "scope.json")
    user.click(widget, "Save preset…")
    user.wait(widget)
    user.click(widget, "Unmix")
    user.wait(widget)
    assert widget.unmixing != calibrated
    user.click(widget, "Load preset…")
    user.wait(widget)
    assert widget.unmixing == calibrated

    show(viewer, raw(*specimen[::-1]).replace(name="next"))
    user.click(widget, "Unmix")
    user.wait(widget)
    assert widget.unmixing == calibrated


def test_a_broken_preset_gets_a_sentence(viewer, user, specimen, tmp_path):
    (tmp_path / "scope.json").write_text("{}")
    widget = user.open("Unmix")
    user.answer_dialogs(tmp_path / "scope.json")
    user.click(widget, "Load preset…")
    user.wait(widget)
    assert "choose a saved unmixing preset" in widget.status.text()
    assert len(viewer.layers) == 2


def test_a_pixel_size_for_the_unmixed_layers_keeps_them_on_their_raw_pair(viewer, user):
    for name, data in zip(srs.RAW, srs_phantom(64).image.data, strict=True):
        viewer.add_image(data, name=name)
    viewer.add_image(np.zeros((64, 64)), name="another specimen")
    widget = user.open("Unmix")
    widget.input.chooser.setCurrentText("ch3")
    user.click(widget, "Unmix")
    user.wait(widget)
    user.type(user.open("Stain").input.pixel_size, 0.4)
    assert [layer.scale[-1] for layer in viewer.layers] == [0.4, 0.4, 1, 0.4, 0.4]

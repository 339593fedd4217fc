import subprocess

import numpy as np
import pytest

import napari_virtual_histology as nvh
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.plugin.layers import show


@pytest.fixture
def children(monkeypatch, tmp_path):
    """The processes that the widget starts. Its models go into the test's own folder."""
    monkeypatch.setenv("VIRTUAL_HISTOLOGY_MODELS", str(tmp_path / "models"))
    started, start = [], subprocess.Popen

    def note(*args, **options):
        started.append(start(*args, **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", note)
    return started


def test_a_run_survives_a_crash_and_a_closed_widget_and_its_model_is_listed(
    viewer, user, qtbot, tmp_path, children
):
    show(viewer, srs_phantom(128).image)
    (tmp_path / "he").mkdir()
    nvh.write(srs_phantom(128, seed=1).he(), tmp_path / "he" / "a.ome.tif")
    widget = user.open("Train")
    widget.data["srs"].srs.place.value = "layer"
    user.type(widget.data["srs"].he.folder, tmp_path / "he")
    user.type(widget.name, "our lab")

    def run_until_reported(button):
        user.click(widget, button)
        qtbot.waitUntil(lambda: widget.status.text().startswith("Step"), timeout=90_000)

    run_until_reported("Train")
    assert {"colour", "paired share"} <= widget.watcher.curves.keys()
    children[-1].kill()
    user.wait(widget)
    assert "crashed" in widget.status.text()

    run_until_reported("Resume")
    user.close(widget)
    qtbot.waitUntil(lambda: children[-1].returncode == 0, timeout=30_000)

    widget = user.open("Train")
    assert (widget.name.text(), widget.data["srs"].he.folder.value) == ("our lab", tmp_path / "he")
    user.type(widget.minutes, 0.001)  # used up already, so the checkpoint becomes the model
    user.click(widget, "Resume")
    user.wait(widget, timeout=90)
    assert [path.name for path in (tmp_path / "models").iterdir()] == ["our lab.safetensors"]
    assert "Trained for 0 steps" not in nvh.models.list_models()["our lab"].training_data

    user.click(widget, "Stain with it…")
    stain = viewer.window.dock_widgets["Stain (Virtual Histology)"]
    user.click(stain, "Stain")
    user.wait(stain)
    expected = nvh.stain(srs_phantom(128).image, "our lab")
    assert np.array_equal(viewer.layers[-1].data, expected.data)
    widget.parent().raise_()
    user.click(widget, "Train")
    assert "already a model our lab" in widget.status.text()


def test_an_empty_folder_gets_a_sentence(user, tmp_path, children):
    widget = user.open("Train")
    widget.method.value = "oct"
    user.click(widget, "Preview tiles")
    assert widget.status.text() == "Aligned pairs: choose a folder first."
    user.type(widget.data["oct"].folder, tmp_path)
    user.click(widget, "Preview tiles")
    user.wait(widget, timeout=90)
    assert "has no B-scans" in widget.status.text()


@pytest.mark.parametrize("name", ["", "../up", "a/b", "srs-brain"])
def test_a_bad_name_starts_nothing(user, children, name):
    widget = user.open("Train")
    user.type(widget.name, name)
    user.click(widget, "Train")
    assert "name" in widget.status.text()
    assert not children

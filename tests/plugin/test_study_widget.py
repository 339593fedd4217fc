import numpy as np
import pytest

import napari_virtual_histology as nvh
from napari_virtual_histology.analysis.study import Reading
from napari_virtual_histology.plugin.widgets import study_reading


@pytest.fixture
def widget(user, tmp_path, monkeypatch):
    """The widget after building a study of two red (real) and two blue (virtual) pictures."""
    monkeypatch.setattr(study_reading, "PAUSE_MS", 30)
    widget = user.open("Reader study")
    widget.tabs.setCurrentIndex(1)
    widget.diagnosis.value = False
    for name, colour in (("Real", (200, 0, 90)), ("Virtual", (90, 0, 200))):
        for n in range(2):
            picture = nvh.Image(np.full((40, 40, 3), colour, np.uint8), "YXS", 0.5)
            nvh.write(picture, tmp_path / name / f"secret{n}.tif")
        user.type(widget.folders[name][0], tmp_path / name)
    user.answer_dialogs(tmp_path / "study")
    user.click(widget, "Build…")
    user.wait(widget)
    assert widget.status.text().startswith("4 cases")
    widget.tabs.setCurrentIndex(0)
    return widget


def ready(user, widget):
    user.wait(widget)
    user.qtbot.waitUntil(widget.reader_view.answers.isEnabled)


def answer_by_colour(user, widget):
    ready(user, widget)
    user.click(widget, "1   real" if user.viewer.layers[-1].data[0, 0, 0] > 150 else "2   virtual")


def test_build_read_stop_resume_and_score(user, viewer, widget, tmp_path):
    own = viewer.add_image(np.zeros((4, 4)), scale=(1, 1), units="um")
    user.type(widget.reader, "Ann")
    answer_by_colour(user, widget)
    ready(user, widget)
    assert [layer.name for layer in viewer.layers if layer.visible] == ["Case 2 of 4"]
    assert not widget.tabs.isVisible()
    user.click(widget, "Stop")
    assert list(viewer.layers) == [own] and own.visible

    user.click(widget, "Start reading")
    for _ in range(3):
        answer_by_colour(user, widget)
    assert widget.reader_view.heading.text().startswith("All 4 cases are answered")
    user.click(widget, "Stop")
    widget.tabs.setCurrentIndex(2)
    user.click(widget, "Score")
    user.wait(widget)
    assert "Ann\n4\n4\n100" in widget.tables.toPlainText()
    user.answer_dialogs(tmp_path / "results.html")
    user.click(widget, "Save…")
    user.wait(widget)
    assert "Accuracy by reader" in (tmp_path / "results.html").read_text()


def test_no_answer_is_taken_for_a_case_that_was_not_seen(user, viewer, widget, tmp_path):
    user.type(widget.reader, "Ann")
    answer_by_colour(user, widget)
    user.click(widget, "1   real")  # the second half of a double click
    ready(user, widget)
    viewer.layers.clear()
    user.click(widget, "1   real")
    ready(user, widget)
    assert viewer.layers[0].name == "Case 2 of 4"
    user.close(widget)
    assert not viewer.layers
    assert Reading(tmp_path / "study", "Ann").position == 1

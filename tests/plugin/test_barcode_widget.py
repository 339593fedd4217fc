import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from barcode.small_specimen import PIXEL, aligned_copy, bead_error, cuts, raw_copy, true_line
from qtpy.QtCore import Qt

from napari_virtual_histology import barcode
from napari_virtual_histology.barcode.plane import transform
from napari_virtual_histology.phantoms.barcode import BarcodedSkin

RIGHT = Qt.MouseButton.RightButton
SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


def world(points):
    return np.asarray(points, float)[..., ::-1] * PIXEL


def opened(user, folder):
    widget = user.open("Barcode alignment")
    user.type(widget.folder, folder)
    user.wait(widget)
    return widget, widget.work


@pytest.fixture
def aligned(user, tmp_path):
    """The widget on an aligned specimen, showing its first readable section."""
    widget, work = opened(user, aligned_copy(tmp_path / "specimen"))
    user.press("PgDown")
    user.wait(widget)
    assert work.editor.section.name == "section_01"
    return widget, work


def saved(work):
    return barcode.Project(work.project.folder).section(work.editor.section.name)


def test_work_done_by_mouse_and_keys_survives_a_killed_window_and_a_moved_folder(tmp_path):
    folder, cut, block = raw_copy(tmp_path / "specimen"), cuts()[0], BarcodedSkin(1)
    depths = block.gel_top + block.line_length * np.array([0.15, 0.85])
    rough = world([true_line(cut, label, depths) for label in cut.labels])
    rough += np.random.default_rng(0).uniform(-7, 7, rough.shape)
    plan = {"strokes": rough[:4].tolist(), "clicks": rough[4:].mean(axis=1).tolist()}
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    script = Path(__file__).with_name("barcode_sitting.py")
    run = subprocess.run(
        [sys.executable, script, folder, tmp_path / "plan.json"],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert "killing" in run.stdout and run.returncode != 0, run.stderr

    project = barcode.open_project(folder.rename(tmp_path / "moved"))
    first = project.sections[0]
    assert first.lines_by_hand
    assert [line.labels for line in first.lines] == [(label,) for label in cut.labels]
    assert first.tuned_by_hand and 1 < first.adjustment.across < 4
    assert bead_error(first, cut) < 12.5  # neither the undone drag nor the unfinished one is kept
    assert (first.quality.alignment, first.note) == (3, "a fold")
    assert [s.status for s in project.sections] == [*["aligned"] * 2, "checked", *["aligned"] * 2]
    assert len(list(barcode.aligned_pairs(project))) == 5


def test_each_edit_of_a_line_updates_the_fit_and_can_be_undone(user, viewer, aligned):
    widget, work = aligned
    before, picture = work.editor.section, viewer.layers["Barcode OCT"].data.copy()
    middle = world(before.lines[0].centre)

    viewer.scene.camera.zoom = 1
    path = middle + np.outer([0, 8, 16], (0, 1))
    user.drag(*path)
    assert np.allclose(saved(work).lines[0].centre, before.lines[0].centre, atol=2)  # snapped back
    user.drag(*path, modifiers=SHIFT)
    assert work.editor.fit().residuals[0] > 4
    assert not np.array_equal(viewer.layers["Barcode OCT"].data, picture, equal_nan=True)
    user.click_at(world(before.lines[1].centre), button=RIGHT)
    assert len(saved(work).lines) == len(before.lines) - 1

    for _ in range(3):
        user.press("Ctrl+Z")
    assert saved(work) == before
    user.press("Ctrl+Shift+Z")
    assert saved(work).lines_by_hand

    user.click_at(middle)
    work.lines.label.value = ()
    work.lines.label.activated.emit(1)
    assert saved(work).lines[0].locked and not saved(work).lines[0].labels
    user.click(widget, "Clear")
    user.click_at(middle)
    assert "too few" in widget.status.text()
    user.click(widget, "Detect")
    user.wait(widget)
    assert saved(work).status == "aligned"


def test_redrawing_the_surface_moves_the_plane_in_depth(user, aligned):
    widget, work = aligned
    before = work.editor.section
    user.click(widget, "Surface")
    # In a narrow canvas, a stroke 20 pixels under the surface would take hold of one of its points.
    user.viewer.scene.camera.zoom *= work.canvas.grab / 15
    lower = np.array(before.surface)[:: len(before.surface) // 12] + np.multiply(before.down, 20)
    user.drag(*world(lower))
    rise = before.plane.locate(before.pivot)[2] - saved(work).plane.locate(before.pivot)[2]
    assert rise == pytest.approx(20 * before.plane.scale, abs=8)


def test_the_oct_follows_the_mouse_in_fine_alignment(user, viewer, aligned):
    widget, work = aligned
    work.tabs.setCurrentWidget(work.fine)
    before = work.editor.section.final_plane
    start, end = np.array([400.0, 300.0]), np.array([430.0, 280.0])
    user.drag(*world([start, (start + end) / 2, end]))
    assert np.allclose(
        saved(work).final_plane.locate(end), before.locate(start), atol=6
    )  # the mouse moves in whole pixels

    before, pivot = saved(work).final_plane, saved(work).pivot
    user.drag(*world([start, (start + end) / 2, end]), modifiers=SHIFT)
    assert np.allclose(saved(work).final_plane.locate(end), before.locate(start), atol=6)
    before = saved(work).final_plane
    user.press("Shift+Right")
    moved = before.project(saved(work).final_plane.locate(pivot)) - pivot
    assert moved[0] < -1 and abs(moved[1]) < 0.1
    across = saved(work).adjustment.across
    user.drag(*world([start, start - (0, 20), start - (0, 40)]), modifiers=CONTROL)
    assert saved(work).adjustment.across > across + 10
    user.type(work.fine.boxes["rotation"], "2")
    assert saved(work).adjustment.rotation == 2

    user.click(widget, "Reset")
    assert saved(work).adjustment == barcode.Adjustment()
    user.click(widget, "Refine")
    assert bead_error(saved(work), cuts()[0]) < 12.5

    layer = viewer.layers["Barcode OCT"]
    seen = np.isfinite(layer.data).sum()
    work.fine.view.value = "checkerboard"
    assert np.isfinite(layer.data).sum() == pytest.approx(seen / 2, rel=0.1)
    work.fine.view.value = "beside"
    assert layer.translate[1] > work.editor.image.shape[1] * PIXEL
    work.fine.view.value = "flicker"
    user.qtbot.waitUntil(lambda: not layer.visible)


def test_landmarks_place_the_he(user, viewer, aligned):
    widget, work = aligned
    work.tabs.setCurrentWidget(work.he)
    _, truth = BarcodedSkin(1, sections=5).stain(cuts()[0], 0, 0.8 * PIXEL)
    in_he = np.array([[300.0, 200], [650, 250], [450, 480]])
    original = viewer.layers["Barcode H&E original"]
    for point in in_he:
        user.click_at(original.data_to_world(point[::-1]))
        user.click_at(world(np.add(transform(truth[:2], point), (20, 0))))
    placed = transform(saved(work).he_to_section[:2], in_he) - transform(truth[:2], in_he)
    assert np.allclose(placed, (20, 0), atol=4)
    user.click(widget, "Register")
    user.wait(widget)
    assert np.allclose(transform((saved(work).he_to_section - truth)[:2], in_he), 0, atol=4)


def test_a_second_window_is_told_and_does_not_overwrite(user, aligned):
    widget, work = aligned
    other = barcode.Project(work.project.folder)
    other.save(other.sections[0], other.sections[0].but(note="<b>theirs</b>"))
    user.press("2")
    assert "another window" in widget.status.text()
    assert (saved(work).note, saved(work).quality.alignment) == ("<b>theirs</b>", None)
    user.press("2")
    assert (saved(work).note, saved(work).quality.alignment) == ("<b>theirs</b>", 2)


def test_the_stack_is_plotted_and_pairs_are_exported(user, aligned, tmp_path):
    widget, work = aligned
    work.tabs.setCurrentWidget(work.stack)
    assert "µm per section, from 4 of 5" in work.stack.summary.text()
    user.answer_dialogs(tmp_path / "pairs")
    user.click(widget, "Export…")
    user.wait(widget)
    assert len(list((tmp_path / "pairs").glob("*_oct.ome.tif"))) == 4


def test_a_section_whose_file_is_gone_can_be_removed_and_restored(user, aligned):
    widget, work = aligned
    before = work.project.section("section_02")
    (work.project.folder / before.fluorescence).unlink()
    user.press("PgDown")
    user.wait(widget)
    user.click(widget, "Remove")
    user.wait(widget)
    assert [s.name for s in barcode.Project(work.project.folder).removed] == ["section_02"]
    assert work.table.item(work.table.currentRow(), 1).text() == "removed"
    user.click(widget, "Restore")
    assert barcode.Project(work.project.folder).section("section_02") == before


def test_deleted_layers_return_and_closing_lets_the_job_finish(user, viewer, tmp_path):
    folder = raw_copy(tmp_path / "specimen")
    for path in folder.glob("section_0[2-5]*"):
        path.unlink()
    widget, work = opened(user, folder)
    viewer.layers.clear()
    user.click(widget, "Surface")
    assert "Barcode section" in viewer.layers
    user.click(widget, "Align all")
    user.close(widget)
    user.qtbot.waitUntil(lambda: work.project.sections[0].he_matrix is not None, timeout=30000)
    assert len(viewer.layers) == 0


def test_a_missing_pixel_size_is_asked_for_and_an_own_pattern_can_be_typed(user, tmp_path):
    tifffile.imwrite(tmp_path / "cut 7.tif", cuts()[0].fluorescence.data)
    widget, work = opened(user, tmp_path)
    assert "pixel size" in widget.status.text() and work.tab is work.setup
    user.type(work.setup.lengths["pixel_size"], "2,5")
    user.wait(widget)
    assert work.editor.dark.pixel_size == 2.5
    user.type(work.setup.v, "0.1 0.2")
    assert "mm or µm" in widget.status.text()
    user.type(work.setup.v, "-50; 0; 250")
    assert barcode.Project(tmp_path).specimen.pattern.v == (-50, 0, 250)


def test_the_sample_has_a_volume_and_fifteen_sections(viewer):
    scan, he, fluorescence = viewer.open_sample("napari-virtual-histology", "barcode_specimen")
    assert scan.ndim == 3 and he.rgb
    assert len(he.data) == len(fluorescence.data) == 15
    assert not np.array_equal(fluorescence.data[0], fluorescence.data[7])

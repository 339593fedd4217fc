"""Each kind of job, clicked twice and then disturbed while it runs.

Training and live staining, which run until they are stopped, are in their widgets' own tests.
"""

import gc
import threading
import weakref
from functools import cache
from typing import NamedTuple

import pytest
from barcode.small_specimen import aligned_copy
from mosaics import scan
from qtpy.compat import isalive

import napari_virtual_histology as nvh
from napari_virtual_histology.phantoms import oct_scan
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.plugin import jobs
from napari_virtual_histology.plugin.layers import show


@cache
def plane():
    return srs_phantom(200, glass=0)


@cache
def stack():
    return srs_phantom((8, 48, 48), 2.0, decay=(60, 60))


def showing(*makers):
    def prepare(user, widget, folder):
        for make in makers:
            image = make()
            show(user.viewer, image.replace(data=image.data.copy()))

    return prepare


def tiles(user, widget, folder):
    cut = scan(srs_phantom((130, 230), noise=0, dark=(0, 0)).image.data, (1, 2), 110, 80)
    user.type(widget.folder, cut.save(folder / "tiles", stage=(1, 1)))


def focus_steps(user, widget, folder):
    steps = oct_scan.focus_stack(oct_scan.skin_volume(bscans=2), range(0, 200, 40), 90, 200)
    oct_scan.write_scan(steps, folder / "scan")
    user.type(widget.input.folder, folder / "scan")


def block(user, widget, folder):
    STACK(user, widget, folder)
    user.qtbot.waitUntil(lambda: bool(widget.scene.layers), timeout=30_000)


def specimen(user, widget, folder):
    project = nvh.barcode.Project(aligned_copy(folder / "specimen"))
    for section in project.sections[1:]:
        project.remove_section(section.name)
    user.type(widget.folder, project.folder)


def pictures(user, widget, folder):
    widget.tabs.setCurrentIndex(1)
    widget.diagnosis.value = False
    for name in ("Real", "Virtual"):
        nvh.write(plane().he(), folder / name / "a.tif")
        user.type(widget.folders[name][0], folder / name)


PLANE, STACK = showing(lambda: plane().image), showing(lambda: stack().image)
PAIR = showing(lambda: plane().he(), lambda: plane().he().replace(provenance={"virtual": True}))


class Job(NamedTuple):
    widget: str
    prepare: object
    #: The last is the job; the others lead up to it.
    buttons: tuple[str, ...]
    #: A layer that it adds, or with a dot a file that it writes.
    result: str = ""


JOBS = [
    Job("Stain", PLANE, ("Stain",), "virtual H&E"),
    Job("Stain", PLANE, ("Stain", "Check reliability"), "reliability"),
    Job("Stain", PLANE, ("Stain", "Save…"), "he.ome.tif"),
    Job("Unmix", PLANE, ("Unmix",), "unmixed"),
    Job("Render", PLANE, ("Render",), "H&E"),
    Job("Mosaic", tiles, ("Stitch",), "tiles"),
    Job("Depth compensation", STACK, ("Compensate",), "lipid"),
    Job("Volume", block, ("Fly-through…",), "down.gif"),
    Job("OCT focus stitching", focus_steps, ("Stitch",), "stitched"),
    Job("OCT overview", showing(), ("Open the sample",), "overview"),
    Job("Barcode alignment", specimen, ("Export…",), "pairs.1"),
    Job("Barcode alignment", specimen, ("Detect",)),
    Job("Compare with real H&E", PAIR, ("Compare",), "Matched nuclei"),
    Job("Explore", PLANE, ("Explore",), "Chosen tile"),
    Job("Reader study", pictures, ("Build…",), "study.1"),
]


def lead_up(job, user, folder):
    widget = user.open(job.widget)
    job.prepare(user, widget, folder)
    user.wait(widget)
    for button in job.buttons[:-1]:
        user.click(widget, button)
        user.wait(widget)
    user.answer_dialogs(folder / job.result)
    return widget


@pytest.fixture
def gate(monkeypatch):
    """While it is clear, jobs wait before they begin."""
    gate, run = threading.Event(), jobs.Task._run
    monkeypatch.setattr(jobs.Task, "_run", lambda *args: gate.wait(60) and run(*args))
    gate.set()
    yield gate
    gate.set()


@pytest.mark.parametrize("action", ["delete", "close"])
@pytest.mark.parametrize("job", JOBS, ids=lambda job: f"{job.widget}: {job.buttons[-1]}")
def test_a_disturbed_job_loses_nothing_and_leaves_nothing(
    user, viewer, qtbot, gate, tmp_path, job, action
):
    widget = lead_up(job, user, tmp_path)
    gate.clear()
    for _ in range(2):
        user.click(widget, job.buttons[-1])
    for number, layer in enumerate(viewer.layers):
        layer.name = f"mine {number}"
    if action == "delete":
        viewer.layers.clear()
    else:
        user.close(widget)
    qtbot.wait(10)
    gate.set()
    if action == "delete":
        user.wait(widget)
        assert not widget._failed, widget.status.text()
        user.close(widget)
    qtbot.waitUntil(lambda: not isalive(widget), timeout=60_000)

    if "." in job.result:
        assert (tmp_path / job.result).exists()
    elif job.result and action == "close":
        assert any(job.result in layer.name for layer in viewer.layers), viewer.layers
    qtbot.waitUntil(lambda: all(t.name != "virtual-histology" for t in threading.enumerate()))


@pytest.mark.parametrize(
    "job", [job for job in JOBS if job.prepare in (PLANE, STACK)], ids=lambda job: job.widget
)
def test_an_open_widget_lets_go_of_a_deleted_image(user, viewer, tmp_path, job):
    widget = lead_up(job, user, tmp_path)
    pixels = weakref.ref(viewer.layers[0].data.base)
    user.click(widget, job.buttons[-1])
    user.wait(widget)
    viewer.layers.clear()
    user.wait(widget)
    gc.collect()
    assert pixels() is None

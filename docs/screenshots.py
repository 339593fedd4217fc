"""Remake the pictures in docs/images, from phantoms: ``make screenshots [ONLY=scene]``.

The ablation scenes train every arm, so they run only when they are named. They print the tables
that belong with their pictures.
"""

import math
import os
import sys
import tempfile
from contextlib import chdir
from importlib import import_module
from pathlib import Path

os.environ["NAPARI_CONFIG"] = ""  # napari's defaults, whatever your own settings are

import napari
import npe2
import numpy as np
import PIL.Image
import PIL.ImageDraw
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QAbstractButton

import napari_virtual_histology as nvh
from napari_virtual_histology.analysis.ablation.trial import Schedule
from napari_virtual_histology.analysis.study import Source, build_study
from napari_virtual_histology.phantoms.barcode import write_specimen
from napari_virtual_histology.phantoms.oct_scan import skin_volume
from napari_virtual_histology.phantoms.srs import srs_phantom
from napari_virtual_histology.plugin.jobs import Runner
from napari_virtual_histology.plugin.layers import show
from napari_virtual_histology.plugin.samples import barcode as barcode_sample
from napari_virtual_histology.plugin.samples import mosaic as mosaic_sample
from napari_virtual_histology.plugin.widgets.base import PLUGIN

IMAGES = Path(__file__).resolve().with_name("images")
WIDGETS = {
    w.display_name: w for w in npe2.PluginManifest.from_distribution(PLUGIN).contributions.widgets
}


def pause(ms=50):
    loop = QEventLoop()
    QTimer.singleShot(ms, loop.quit)
    loop.exec()


def save(name, picture):
    if name.endswith(".png"):
        picture = picture.quantize(256, PIL.Image.Quantize.MAXCOVERAGE, kmeans=2)
    picture.save(IMAGES / name, optimize=True, quality=85)
    print(name, flush=True)


class Window:
    def __init__(self):
        self.viewer = napari.Viewer(show_welcome_screen=False)
        self.widget = None

    def start(self, sample=None, size=(1200, 640)):
        self.viewer.window.remove_dock_widget("all")
        self.viewer.layers.clear()
        self.viewer.window.resize(*size)
        self.viewer.canvas.overlays.scale_bar.visible = True
        if sample:
            self.viewer.open_sample(PLUGIN, sample)

    def dock(self, name):
        self.viewer.window.remove_dock_widget("all")
        self.widget = WIDGETS[name].get_callable().bring_up(self.viewer, name)
        self.settle()
        return self.widget

    def settle(self):
        """Run until shortly after the widget's last job."""
        quiet = 0
        while quiet < 8:
            pause()
            quiet = 0 if any(r.busy for r in self.widget.findChildren(Runner)) else quiet + 1

    def button(self, text):
        return next(b for b in self.widget.findChildren(QAbstractButton) if b.text() == text)

    def click(self, *texts):
        for text in texts:
            self.button(text).click()
            self.settle()

    def shoot(self, name, fit=True):
        if fit:
            self.viewer.fit_to_view(margin=0)
        pause(600)
        if self.widget._failed and not name.startswith("barcode"):  # there it is advice
            raise SystemExit(f"{name}: {self.widget.status.text()}")
        self.viewer.status = ""
        pixels = self.viewer.screenshot(canvas_only=False, flash=False)
        save(name, PIL.Image.fromarray(pixels[..., :3]))


def stain(window):
    window.start("srs_brain")
    widget = window.dock("Stain")
    window.click("Stain")
    widget.say("")  # the time that it took is not a figure to publish
    window.shoot("sample.png")
    widget.comparison.mode.value = "Swipe"
    window.settle()
    window.shoot("stain-swipe.png")


def unmix(window):
    window.start("srs_brain")
    window.dock("Unmix")
    window.click("Unmix", "Dark level and shift", "Calibrate")
    window.shoot("unmix.png")


def mosaic(window):
    window.start()
    mosaic_sample.write_tiles(Path("specimen"))
    for number in range(8, 13):
        Path(f"specimen/tile {number}.ome.tif").unlink()
    widget, grid = window.dock("Mosaic"), mosaic_sample.GRID
    widget.columns.set_value(grid.columns)
    widget.rows.set_value(grid.rows)
    widget.order.value = grid.order
    widget.folder.set_value("specimen")
    window.settle()
    window.button("Stain live").click()
    while widget.runner.busy and not (window.viewer.layers and widget.progress.value() == 7):
        pause()
    pause(5000)  # for the last tiles' stain
    window.shoot("mosaic.png")
    window.click("Cancel")


def volume(window):
    window.start("srs_stack")
    window.dock("Depth compensation")
    window.click("Compensate")
    window.shoot("volume-depth.png")
    window.dock("Stain")
    window.click("Stain")
    widget = window.dock("Volume")
    widget.controls.turn.slider.setValue(20)
    widget.controls.position.slider.setValue(32)
    window.settle()
    window.shoot("volume-block.png", fit=False)
    widget.view.value = "XY, XZ and YZ"
    window.settle()
    window.shoot("volume-views.png", fit=False)


def oct_stain(window):
    scan = skin_volume()
    z = scan.sizes["Z"] // 2
    bscan = scan.plane(z).data
    grey = np.interp(np.nan_to_num(bscan), np.nanpercentile(bscan, [1, 99.8]), (0, 255))
    both = np.hstack([np.dstack([grey.astype(np.uint8)] * 3), nvh.stain(scan).data[z]])
    save("oct-stain.png", PIL.Image.fromarray(both))


def overview(window):
    window.start(size=(1200, 700))
    window.dock("OCT overview")
    window.click("Open the sample")
    face = window.viewer.layers["block face"]
    face.add([face.world_to_data(place) for place in ((4601, 2980), (2480, 5101))])
    window.settle()
    window.shoot("oct-overview.png")


def barcode(window):
    window.start(size=(1366, 700))
    write_specimen("barcode-sample", barcode_sample.SEED, unreadable=(barcode_sample.UNREADABLE,))
    widget = window.dock("Barcode alignment")
    widget.folder.set_value("barcode-sample")
    window.settle()
    window.click("Align all")
    widget.folder.edit.setText("barcode-sample")
    work, camera = widget.work, window.viewer.scene.camera
    work.fine.view.value = "checkerboard"
    for name, step in (("stack", 0), ("lines", 1), ("fine", 0)):
        work.step(step)
        work.tabs.setCurrentWidget(getattr(work, name))
        window.settle()
        camera.zoom, camera.center = 0.46, (0, 640, 1020)
        window.shoot(f"barcode-{name}.jpg", fit=False)


def reliability(window):
    window.start()
    image = srs_phantom(640, seed=4).image
    raw = image.data.copy()
    raw[1, 64:192, 64:192] = 4095
    raw[:, 320:480, 64:288] += np.uint16(350) * (np.arange(160, dtype=np.uint16) % 2)[:, None]
    show(window.viewer, image.replace(data=raw))
    window.dock("Stain")
    window.click("Stain", "Check reliability")
    window.shoot("reliability.jpg")


def compare(window):
    window.start("srs_pair")
    window.dock("Compare with real H&E")
    window.click("Compare")
    window.shoot("compare.jpg", fit=False)


def explore(window):
    window.start()
    show(window.viewer, srs_phantom(960, seed=5).image)
    window.dock("Explore")
    window.click("Explore")
    window.shoot("explore.jpg")


def study(window):
    window.start()
    for seed, diagnosis in enumerate(("Astrocytoma", "High-grade", "Oligodendroglioma", "Other")):
        nvh.write(nvh.stain(srs_phantom(384, seed=seed).image), f"virtual/{diagnosis}/a.ome.tif")
    build_study([Source(Path("virtual"), None, "")], "study", diagnosis=True)
    widget = window.dock("Reader study")
    widget.handout.set_value("study/for-readers")
    widget.reader.setText("Ann")
    window.click("Start reading")
    window.shoot("study.jpg")


def ablation(modality, columns):
    arms = import_module(f"napari_virtual_histology.analysis.ablation.{modality}").ablation()
    table, pictures = arms.run(Schedule(900, small=True), log=print)
    print(table)
    height, width = np.add(next(iter(pictures.values())).shape[:2], (22, 4)).tolist()
    rows = math.ceil(len(pictures) / columns)
    sheet = PIL.Image.new("RGB", (columns * width, rows * height), "white")
    for number, (title, picture) in enumerate(pictures.items()):
        x, y = number % columns * width, number // columns * height
        PIL.ImageDraw.Draw(sheet).text((x + 2, y + 4), title, "black", font_size=13)
        sheet.paste(PIL.Image.fromarray(picture), (x, y + 22))
    save(f"ablation-{modality}.jpg", sheet)


USUAL = stain, unmix, mosaic, volume, oct_stain, overview, barcode, reliability, compare, explore
USUAL += (study,)
SCENES = {scene.__name__: scene for scene in USUAL} | {
    "ablation_srs": lambda window: ablation("srs", columns=4),
    "ablation_oct": lambda window: ablation("oct", columns=3),
}

if __name__ == "__main__":
    scenes, window = [SCENES[name] for name in sys.argv[1:]] or USUAL, Window()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for scene in scenes:
            scene(window)
        window.viewer.close()

"""The Mosaic widget: stitch a folder of tiles, or stain it while the microscope fills it."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np
from napari import Viewer
from napari.layers import Layer
from qtpy.QtWidgets import QCheckBox, QLineEdit

from ...errors import MissingValue, UserError
from ...image import Array, Image
from ...srs import mosaic
from ...srs.mosaic.layout import CORNERS, Grid, Layout
from ..jobs import Task, import_torch
from ..layers import Source, show
from .base import Panel
from .choosers import ModelChoice
from .fields import STATED, Choice, CountField, LengthField, PathField
from .forms import Note, row
from .mosaic_map import MosaicMap
from .stain import StainWidget

if TYPE_CHECKING:
    from ...srs.mosaic.preview import Preview
    from ...staining.live import Growth

ORDERS = {
    "Raster, by rows": "raster",
    "Snake, by rows": "snake",
    "Raster, by columns": "raster-columns",
    "Snake, by columns": "snake-columns",
}


class MosaicWidget(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self._finish = Event()
        self._slide: Source | None = None
        self._levels: object = None
        self._name = ""
        add = self.form.add
        self.folder = add(
            "Tiles",
            PathField("folder", "Folder of tiles"),
            "With an Olympus log, a Fiji TileConfiguration.txt, OME stage positions, NIO strips, "
            "or just numbered files",
        )
        self.columns, self.rows = CountField("columns", "×"), CountField("rows")
        self._grid = add(
            "Grid",
            row(self.columns, self.rows),
            "Tiles across and down. Leave it if the folder says where its tiles lie",
        )
        self.order = add("Order", Choice(ORDERS), "A snake runs back along every second line")
        corners = {corner.replace("-", " ").capitalize(): corner for corner in CORNERS}
        self.start = add("First tile", Choice(corners), "The corner where the scan began")
        self.map = add("", MosaicMap(), "The tiles, numbered in the order of their files")
        self.found = add("", Note("Choose the folder that the microscope saves tiles to."))
        sample = self.run_button("Open the sample", self._open_sample, "12 simulated raw tiles")
        self._sample = add("", sample)
        self.pixel_size = add("Pixel size", LengthField(placeholder=STATED), "The width of a pixel")
        self.channels = add(
            "Channels", QLineEdit(), "ch2,ch3 or lipid,protein, in file order; _ skips one"
        )
        self.channels.setPlaceholderText(STATED)
        add("", self.main_button("Stitch", self._stitch, "Join the tiles into one image"))
        self._stain = self.button(
            "Stain…", partial(StainWidget.bring_up, self.viewer, "Stain"), "Go on to stain it"
        )
        watch = self.run_button("Stain live", self._watch, "Stain tiles as they are written")
        self._end = self.button("Finish", self.closing, "End with the tiles that have arrived")
        add("", row(self._stain, watch, self._end))
        more = self.form.fold("Settings")
        self.ch3 = more.add(
            "CH₃ tiles", PathField("folder", "Second folder"), "If Tiles holds only the CH₂ scan"
        )
        self.overlap = more.add(
            "Overlap", CountField("measured", "%", 0, 89), "The share of a tile under its neighbour"
        )
        self.section = more.add(
            "Section", CountField("the only one"), "Which mosaic of an Olympus log of several"
        )
        self.model = more.add("Model", ModelChoice(), "The model for Stain live")
        self.refine = more.add(
            "", QCheckBox("Refine positions"), "Match overlaps to mend the stage"
        )
        self.flat_field = more.add("", QCheckBox("Flat field"), "Even out the shading of the tiles")
        self.gaps = more.add("", QCheckBox("Allow gaps"), "Leave a blank where a tile is missing")
        self.refine.setChecked(True)
        self.flat_field.setChecked(True)
        self.fields |= {
            "grid": self.columns,
            "pixel_size": self.pixel_size,
            "channels": self.channels,
            "allow_gaps": self.gaps,
        }

        self._previews = self.live_runner()
        look = self.coalesced(self._look)
        for field in (self.folder, self.ch3, self.order, self.start, self.pixel_size):
            field.changed.connect(look)
        for box in (self.columns, self.rows, self.overlap, self.section):
            box.edit.textChanged.connect(look)
        self.runner.idle.connect(self._end.hide)
        self._end.hide()
        self._stain.hide()
        self._draw(None)

    def closing(self) -> None:
        self._finish.set()

    def _open_sample(self) -> None:
        from ..samples.mosaic import GRID, sample_folder

        def done(folder: Path) -> None:
            self.columns.set_value(GRID.columns)
            self.rows.set_value(GRID.rows)
            self.order.value, self.start.value = GRID.order, GRID.start
            self.folder.set_value(folder)
            self.say("")

        self.run(lambda task: sample_folder(), done, text="Simulating the tiles, this once…")

    def _finder(self) -> Callable[[], Layout]:
        """A function for a worker, which finds the tiles as the form describes them now."""
        paths = [self.folder.need(), *filter(None, [self.ch3.value])]
        columns, rows = self.columns.count, self.rows.count
        grid = Grid(columns, rows, self.order.value, self.start.value) if columns and rows else None
        percent, section = self.overlap.count, self.section.count
        overlap = None if percent is None else percent / 100
        return lambda: mosaic.find_layout(*paths, grid=grid, overlap=overlap, section=section)

    def _options(self) -> dict[str, Any]:
        return {
            "refine": self.refine.isChecked(),
            "flat_field": self.flat_field.isChecked(),
            "allow_gaps": self.gaps.isChecked(),
            "pixel_size": self.pixel_size.value,
            "channels": self.channels.text().strip() or None,
        }

    def _look(self) -> None:
        self.clear_error()
        self.form.show_row(self._sample, self.folder.value is None)
        if self.folder.value is None:
            return
        find, size, earlier = self._finder(), self.pixel_size.value, self.map.preview

        def work(task: Task) -> "Preview | UserError":
            from ...srs.mosaic.preview import preview

            try:
                return preview(find(), size, earlier.thumbnails if earlier else None, task)
            except UserError as error:  # not yet a fault: the form may be half filled in
                return error

        self._previews.start(work, self._draw)

    def _draw(self, result: "Preview | UserError | None") -> None:
        preview = None if isinstance(result, UserError) else result
        self.map.draw(preview)
        self.form.show_row(self.map, preview is not None)
        is_by_hand = preview is None or preview.layout.is_by_hand
        for widget in (self._grid, self.order, self.start):
            self.form.show_row(widget, is_by_hand and result is not None)
        if isinstance(result, MissingValue) and result.field == "grid":
            self.found.say("The files do not say where they lie: give their columns and rows.")
        elif isinstance(result, MissingValue):
            self.fail(result)
        elif result:
            self.found.say(str(result) if preview is None else _describe(preview))

    def _stitch(self) -> None:
        find, options = self._finder(), self._options()

        def work(task: Task) -> tuple[Image, list[Array] | None]:
            from ...io import Pyramid
            from ...io.arrays import load

            image = mosaic.stitch(find(), progress=task, **options)
            if isinstance(image.data, np.ndarray):
                return image, None
            levels = [
                load(level, image.axes, lazy=True) for level in Pyramid.of(image, task).levels
            ]
            return image.replace(data=levels[0]), levels

        self.run(work, self._stitched, text="Stitching…")

    def _stitched(self, result: tuple[Image, list[Array] | None]) -> None:
        image, levels = result
        show(self.viewer, image, levels=levels)
        self.viewer.fit_to_view()
        self._stain.show()
        self.say(mosaic.summary(image))

    def _watch(self) -> None:
        find, options = self._finder(), self._options()
        staining = {"model": self.model.value}
        self._finish = finish = Event()
        self._slide = None

        def work(task: Task) -> "Growth":
            import_torch()
            from ...staining.live import watch

            arrivals = mosaic.Arrivals(find, math.inf, options["channels"], finish)

            def progress(done: int, total: int) -> None:
                task(done, total)
                task.send(f"Tiles so far: {done}. {arrivals.obstacle}")

            return watch(
                arrivals, stitching=options, staining=staining, grown=task.send, progress=progress
            )

        self.run(work, self._finished, part=self._grow, text="Waiting for tiles…")
        self._end.show()

    def _grow(self, news: "Growth | str") -> None:
        if isinstance(news, str):
            if news != self.status.text():
                self.say(news)
                self._look()
        elif self._slide is None or self._slide.is_open(self.viewer):
            if self._slide and news.levels is self._levels:
                self._slide.redraw(news.image)
            else:
                self._show_slide(news)

    def _finished(self, growth: "Growth") -> None:
        layer = self._show_slide(growth)
        camera = self.viewer.scene.camera  # line up with a stitched layer, and keep the view
        camera.center = np.subtract(camera.center, (0, *layer.translate[-2:]))
        layer.translate = np.zeros(layer.ndim)
        self.say(mosaic.summary(growth.image))

    def _show_slide(self, growth: "Growth") -> Layer:
        earlier, self._levels = self._slide, growth.levels
        is_renamed = earlier and earlier.name != self._name
        self._slide = show(
            self.viewer,
            growth.image,
            levels=growth.levels,
            replace=earlier,
            interpolation2d="linear",
        )
        layer = self._slide.layers[0]
        corner = np.multiply(growth.origin, -layer.scale[-2:])  # the first tile stays where it is
        layer.translate = [*layer.translate[:-2], *corner]
        if not is_renamed:
            layer.name = growth.image.name
            self._name = layer.name
        if earlier is None:
            self.viewer.fit_to_view()
        return layer


def _describe(preview: "Preview") -> str:
    first, tiles = preview.first, preview.layout.tiles
    facts = [f"{len(tiles)} tiles of {first.sizes['X']} × {first.sizes['Y']}"]
    facts += [f"{first.sizes['Z']} planes"] if "Z" in first.axes else []
    facts += [f"{first.pixel_size[1]:g} µm"] if first.pixel_size else ["pixel size unknown"]
    facts += [", ".join(first.channels)] if first.channels else []
    if missing := sum(not tile.files for tile in tiles):
        facts.append(f"{missing} missing")
    return f"By {preview.layout.source}: {'; '.join(facts)}."

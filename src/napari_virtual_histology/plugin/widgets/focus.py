"""The OCT focus stitching widget."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from napari import Viewer

from ... import oct
from ...errors import MissingValue, UserError
from ...image import Image
from ..jobs import Task
from ..layers import Source, remove, show
from .base import Panel
from .fields import Slider
from .scan import Opener, ScanInput

if TYPE_CHECKING:
    from ...oct.scan import Scan


class FocusWidget(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self._scan: Scan | None = None
        self._middle: list[Any] = []
        self._preview: Source | None = None
        self._live = self.live_runner()

        self.input = ScanInput(self, self._load, _simulated)
        tip = "The row that the lens is focused on. The preview is sharpest when it is right."
        self.row = self.form.add("Focus row", Slider(0, 1023, 0, 1), tip)
        tip = "σ of the rows that count as in focus: 20 for the 10× lens, 1 for the 40×"
        self.sigma = self.form.fold("Settings").add("Focus width", Slider(1, 60, 20, 1, "px"), tip)
        self.form.add("", self.main_button("Stitch", self._stitch, "Stitch every B-scan"))
        for slider in (self.row, self.sigma):
            slider.changed.connect(self._show_preview)
        self.row.setEnabled(False)
        self.say("Choose the folder of a focus-stepped scan.")

    def _load(self, opener: Opener) -> None:
        self._scan = None
        self.row.setEnabled(False)
        self._drop_preview()

        def work(task: Task) -> tuple["Scan", list[Any], float | None]:
            scan = opener()
            middle, row = oct.central_bscans(scan.tiles, task), scan.focus_row
            middle[0].load().need_pixel_size()
            if row is None:
                with suppress(MissingValue):
                    row = oct.find_focus(middle)
            return scan, middle, row

        self.run(work, self._loaded, text="Reading one B-scan of each volume…")

    def _loaded(self, found: tuple["Scan", list[Any], float | None]) -> None:
        self._scan, self._middle, row = found
        rows = self._middle[0].load().shape[0]
        self.row.set_range(0, rows - 1)
        self.row.set_value(rows // 2 if row is None else row)
        self.row.setEnabled(True)
        self._show_preview()
        depths = [tile.depth for tile in self._scan.tiles]
        text = f"{len(depths)} volumes, focused from {min(depths):g} to {max(depths):g} µm."
        lost = " The focus row was not found: set it where the preview is sharpest."
        self.say(text + lost * (row is None), failed=row is None)

    def _show_preview(self) -> None:
        if self._scan:
            middle, row, sigma = self._middle, self.row.value, self.sigma.value
            self._live.follow(lambda task: oct.stitch_focus(middle, row, sigma, task), self._draw)

    def _draw(self, bscan: Image) -> None:
        bscan = bscan.replace(name="focus preview")
        self._preview = show(self.viewer, bscan, replace=self._preview)

    def _drop_preview(self) -> None:
        self._live.cancel()
        if self._preview:
            remove(self.viewer, self._preview)

    def _stitch(self) -> None:
        if not self._scan:
            raise UserError("No scan is open: choose its folder first.")
        scan, row, sigma = self._scan, self.row.value, self.sigma.value

        def done(volume: Image) -> None:
            self._drop_preview()
            show(self.viewer, volume.replace(name=f"{scan.name} stitched"))
            self.say("Stitched. Save it with File > Save Selected Layers, or stain it.")

        self.run(
            lambda task: oct.stitch_focus(scan.tiles, row, sigma, task), done, text="Stitching…"
        )

    def closing(self) -> None:
        self._drop_preview()


def _simulated() -> "Scan":
    from ...phantoms.oct_scan import focus_stack, skin_volume

    return focus_stack(skin_volume(bscans=16), np.arange(-60, 331, 15), focus_row=100, rows=256)

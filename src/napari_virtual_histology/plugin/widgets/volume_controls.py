"""The controls of the Volume widget that say how to look: view, cut, crop and thickness."""

from collections.abc import Callable
from functools import partial

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox

from ...image import Image
from ...progress import Progress
from ...volume import sections
from ...volume.geometry import Cut, Volume
from .fields import Choice, RangeSlider, Slider
from .forms import Form, Note, Picture

BLOCK, FACE, SQUARES, SLAB, PLANES = "3D block", "Cut face", "XY, XZ and YZ", "Slab", "Planes"
_HINTS = {
    SQUARES: "Click or Shift-drag in any view to move the cross.",
    SLAB: "The slider under the canvas moves the slab.",
}
_PREVIEW_HEIGHT = 130

#: Takes the flat pictures of a view from a volume, or from its block.
Taker = Callable[[Volume, Progress], list[Image]]


class Controls(Form):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        views = Choice({name: name for name in (BLOCK, FACE, SQUARES, SLAB, PLANES)})
        self.view = self.add("View", views, "Planes gives the canvas back to your own layers")
        self._hint = self.add("", Note())
        self.thickness = self.add(
            "Thickness", Slider(1, 100, 12, 1, "µm"), "How much tissue is mixed into one picture"
        )
        self.cutting = self.add("", QCheckBox("Cut the block"), "Take away one side of a plane")
        self.position, self.tilt, self.turn = (
            self.add(label, Slider(0, top, value, 1, unit), tip)
            for label, top, value, unit, tip in (
                ("Position", 100, 40, "%", "How far through the block the cut has gone"),
                ("Tilt", 180, 45, "°", "From the imaged planes: 0° is XY, and 90° is upright"),
                ("Turn", 360, 0, "°", "About the z axis: an upright cut is XZ at 0°, YZ at 90°"),
            )
        )
        self.preview = self.add("", Picture(), "The cut face. The view Cut face shows it in full.")
        self.preview.setFixedHeight(_PREVIEW_HEIGHT)
        cropping = self.fold("Crop")
        self.crop = [cropping.add(a, RangeSlider(), f"What to keep along {a}") for a in "ZYX"]
        self._fitted: tuple[float, ...] = ()

        for slider in (self.position, self.tilt, self.turn):
            slider.changed.connect(partial(self.cutting.setChecked, True))
            slider.changed.connect(self.changed)
        for signal in (self.view.changed, self.thickness.changed, self.cutting.toggled):
            signal.connect(self.changed)
        for limits in self.crop:
            limits.changed.connect(self.changed)
        self.changed.connect(self._show_rows)
        self._show_rows()

    def fit_to(self, volume: Volume) -> bool:
        """Let the crop span `volume`. It is kept, and False returned, if the grid is the same."""
        if (grid := (*volume.shape, *volume.spacing)) == self._fitted:
            return False
        self._fitted = grid
        for slider, count, pitch in zip(self.crop, volume.shape, volume.spacing, strict=True):
            slider.reset(int(count), pitch, "µm")
        return True

    def cut(self, volume: Volume) -> Cut | None:
        if not (self.cutting.isChecked() or self.view.value == FACE):
            return None
        return Cut.through(volume, self.position.value / 100, self.tilt.value, self.turn.value)

    def box(self) -> list[tuple[float, float]]:
        return [slider.shares for slider in self.crop]

    def taker(self, volume: Volume, place: np.ndarray, longest: int = sections.MAX_SIDE) -> Taker:
        """The flat pictures that the controls ask for now, as a function for a worker."""
        view, thickness = self.view.value, self.thickness.value
        box, cut = self.box(), self.cut(volume)

        def take(whole: Volume, progress: Progress) -> list[Image]:
            part = whole.crop(box)
            index = part.index(place).tolist()
            if view == SQUARES:
                return [sections.square_view(part, axis, i) for axis, i in enumerate(index)]
            if view == SLAB:
                return [sections.slab(part, index[0], thickness, progress)]
            if cut and view != PLANES:
                return [sections.section(part, cut, longest, progress)]
            return [sections.square_view(part, 0, index[0])]

        return take

    def show_preview(self, picture: Image) -> None:
        self.preview.show_rgb(picture.data, _PREVIEW_HEIGHT)

    def _show_rows(self) -> None:
        view = self.view.value
        self._hint.say(_HINTS.get(view, ""))
        self.show_row(self.thickness, view == SLAB)
        self.show_row(self.cutting, view == BLOCK)
        self.show_row(self.preview, view == BLOCK and self.cutting.isChecked())
        for slider in (self.position, self.tilt, self.turn):
            self.show_row(slider, view in (BLOCK, FACE))

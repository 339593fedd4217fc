"""Fine alignment of the OCT with the section."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtGui import QHideEvent

from ....barcode import steps
from ....barcode.plane import Adjustment, Plane
from ....errors import UserError
from ..fields import Choice, NumberField, Slider
from ..forms import Note, row
from .canvas import Mark
from .tab import Tab

if TYPE_CHECKING:
    from .workspace import Workspace

#: For each part of an `Adjustment`: its title, unit, step, limit and tooltip.
_FIELDS = {
    "along": ("Along", "µm", 1.0, 5000, "Horizontally within the cut (drag, or arrow keys)"),
    "down": ("Down", "µm", 1.0, 5000, "In depth (drag, or arrow keys)"),
    "across": ("Across", "µm", 1.0, 5000, "Through the volume (Ctrl-drag up and down, or , and .)"),
    "rotation": ("Rotation", "°", 0.1, 180, "Within the cut (Shift-drag, or [ and ])"),
    "scale": ("Scale", "%", 0.2, 75, "Of the section (Shift-drag, or - and =)"),
}
_VIEWS = {
    "Blend": "blend",
    "Checkerboard": "checkerboard",
    "Flicker": "flicker",
    "Side by side": "beside",
}
_HINT = (
    "Drag the OCT, or use the arrow keys. Shift-drag turns and scales it about the dot, and "
    "Ctrl-drag moves through the volume."
)


class FineTab(Tab):
    def __init__(self, work: "Workspace") -> None:
        super().__init__(work)
        self.view = Choice(_VIEWS)
        self.base = Choice({"on H&E": True, "on fluorescence": False})
        self.add("", row(self.view, self.base), "How the OCT is shown, and over what")
        self.opacity = self.add("OCT opacity", Slider(0, 1, 0.6), "In the blend")
        for control in (self.view, self.base, self.opacity):
            control.changed.connect(work.dock.guarded(work.refresh))
        self.boxes: dict[str, NumberField] = {}
        for name, (title, unit, step, limit, tooltip) in _FIELDS.items():
            box = NumberField(limit, unit, step, decimals=1 if step >= 1 else 2)
            self.boxes[name] = self.add(title, box, tooltip)
            box.valueChanged.connect(work.editing(partial(self._typed, name)))
        refine = work.edit_button("Refine", self._refine, "Match the tissue surface to the OCT's")
        reset = work.edit_button(
            "Reset", lambda: self.editor.reset_adjustment(), "Go back to the barcode's plane"
        )
        self.add("", row(refine, reset))
        self.add("", Note(_HINT))
        self._flicker = QTimer(self)
        self._flicker.setInterval(450)
        self._flicker.timeout.connect(self.canvas.flicker)

    @property
    def wide(self) -> bool:
        return self.view.value == "beside"

    def refresh(self) -> None:
        editor = self.work.editor
        self._show_values(editor.section.adjustment if editor else Adjustment())
        self.opacity.setEnabled(self.view.value == "blend")
        self._flicker.stop()

    def paint(self) -> None:
        section = self.editor.section
        if self.base.value:
            self.show_he(opacity=1)
        else:
            self.canvas.hide("H&E")
        self._show_oct(section.final_plane)
        self.canvas.draw(marks=[Mark(section.pivot, "#12b886")] if section.plane else [])
        if self.view.value == "flicker" and section.plane and self.editor.volume:
            self._flicker.start()

    def hideEvent(self, event: QHideEvent | None) -> None:
        self._flicker.stop()

    def drag(self, start: np.ndarray, end: np.ndarray, keys: set[str], final: bool) -> None:
        section = self.editor.section
        if section.plane is None:
            return
        change = section.adjustment
        if start[0] > self.canvas.beside:
            start, end = (point - (self.canvas.beside, 0) for point in (start, end))
        if "Shift" in keys:
            before, after = (complex(*(point - section.pivot)) for point in (start, end))
            change = change.turned(before / after if before and after else 1)
        elif keys & {"Control", "Meta"}:
            pulled = (start[1] - end[1]) * section.plane.scale / 4
            change = replace(change, across=change.across + pulled)
        else:
            change = section.plane.dragged(change, start, end)
        if final:
            self._adjust(change)
        else:
            self._show_values(change)
            self._show_oct(section.plane.adjusted(change, section.pivot))

    def nudge(self, right: float, down: float) -> None:
        """Move the OCT on the screen by so many µm."""
        if plane := self.editor.section.plane:
            end = np.array([right, down]) / plane.scale
            self._adjust(plane.dragged(self.editor.section.adjustment, (0, 0), end))

    def step(self, name: str, steps: float) -> None:
        change = self.editor.section.adjustment
        self._adjust(replace(change, **{name: getattr(change, name) + steps * _FIELDS[name][2]}))

    def _typed(self, name: str) -> None:
        self._adjust(replace(self.editor.section.adjustment, **{name: self.boxes[name].value()}))

    def _adjust(self, change: Adjustment) -> None:
        limits = {name: field[3] for name, field in _FIELDS.items()}
        values = {
            k: round(float(np.clip(v, -limits[k], limits[k])), 3) for k, v in vars(change).items()
        }
        self.editor.adjust(Adjustment(**values))

    def _refine(self) -> None:
        if self.editor.volume is None:
            raise UserError("The project has no OCT volume: choose one under Setup.")
        self.editor.commit(steps.with_refinement(self.editor.section, self.editor.volume))

    def _show_values(self, change: Adjustment) -> None:
        for name, box in self.boxes.items():
            box.set_value(getattr(change, name))

    def _show_oct(self, plane: Plane | None) -> None:
        self.canvas.show_oct(self.editor.volume, plane, self.view.value, self.opacity.value)

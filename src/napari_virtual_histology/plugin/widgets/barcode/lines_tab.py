"""The line picker."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QCheckBox, QRadioButton

from ....barcode import steps
from ....barcode.detect import detect_lines
from ....barcode.lines import Line
from ....barcode.plane import Plane, as_points
from ....barcode.solve import Fit
from ....barcode.specimen import Section
from ....errors import UserError
from ...jobs import Task
from ..fields import Choice
from ..forms import Note, row
from .canvas import COLOURS, Mark, Stroke, nearest
from .tab import Tab
from .top_view import TopView

if TYPE_CHECKING:
    from .workspace import Workspace

_AUTOMATIC = "automatic"
_HINTS = (
    "Click a dark line, or drag along it. Drag a line or its end to move it; with Shift it does "
    "not snap. Right-click removes; right-drag pans.",
    "Click to add a point, and drag to move one. Drag from elsewhere to redraw a stretch. "
    "Right-click removes.",
)


class LinesTab(Tab):
    def __init__(self, work: "Workspace") -> None:
        super().__init__(work)
        self.selected: int | None = None
        self._trail: list[np.ndarray] = []
        self.on_lines, self.on_surface = QRadioButton("Edit lines"), QRadioButton("Surface")
        self.with_oct = QCheckBox("OCT")
        self.with_oct.setToolTip("Show the resliced OCT over the section")
        for box in (self.on_lines, self.with_oct):
            box.setChecked(True)
            box.toggled.connect(work.dock.guarded(work.refresh))
        self.add("", row(self.on_lines, self.on_surface, self.with_oct), "What the mouse edits")
        self.hint = self.add("", Note())
        self.top_view, self.figures = TopView(), Note()
        self.add("", row(self.top_view, self.figures))
        self.label = self.add("Selected line", Choice(), "Overrule the label of the clicked line")
        self.label.activated.connect(work.editing(self._relabel))
        detect = work.dock.run_button(
            "Detect", self._detect, "Find this section's lines automatically"
        )
        rival = work.edit_button(
            "Next labelling",
            lambda: self.editor.next_labelling(),
            "Try the next likeliest labels, such as the mirrored ones",
        )
        clear = work.edit_button(
            "Clear", self._clear, "Remove all lines, or propose the surface anew"
        )
        over = work.edit_button(
            "Other side",
            lambda: self.editor.turn_over(),
            "The tissue lies on the other side of the lines",
        )
        self.add("", row(detect, clear, rival, over))

    def refresh(self) -> None:
        self.hint.say(_HINTS[self.on_surface.isChecked()])
        lines = self.work.editor.section.lines if self.work.editor else ()
        if self.selected is not None and self.selected >= len(lines):
            self.selected = None
        options: dict[str, object] = {
            "Automatic": _AUTOMATIC,
            "Not a barcode line": (),
        }
        options |= {f"{label} µm": (label,) for label in self.work.project.specimen.pattern.labels}
        line = None if self.selected is None else lines[self.selected]
        with QSignalBlocker(self.label):
            self.label.set_options(options)
            fixed = line and line.locked and line.labels[:1] in options.values()
            self.label.value = line.labels[:1] if line and fixed else _AUTOMATIC
        self.label.setEnabled(line is not None)

    def paint(self) -> None:
        section = self.editor.section
        self.canvas.hide("H&E")
        self._paint(section.lines, section.surface, self.editor.fit(), section.final_plane)

    def click(self, point: np.ndarray, keys: set[str]) -> None:
        section = self.editor.section
        if self.on_surface.isChecked():
            self.editor.set_surface([*section.surface, *as_points(point)])
        elif (index := self._line_at(point)) is not None:
            self.selected = index
        else:
            self.editor.add_line(point)
            self.selected = len(section.lines)

    def right_click(self, point: np.ndarray) -> None:
        if self.on_surface.isChecked():
            surface = self.editor.section.surface
            if (index := nearest(surface, point, self.canvas.grab)) is not None:
                self.editor.set_surface(np.delete(surface, index, axis=0))
        elif (index := self._line_at(point)) is not None:
            self.selected = index
            self.remove_selected()

    def remove_selected(self) -> None:
        if self.selected is not None:
            index, self.selected = self.selected, None
            self.editor.remove_line(index)

    def drag(self, start: np.ndarray, end: np.ndarray, keys: set[str], final: bool) -> None:
        if self.on_surface.isChecked():
            self._drag_surface(start, end, final)
            return
        section, index = self.editor.section, self._line_at(start)
        points = np.array([start, end])
        if index is not None:
            points = np.array(section.lines[index].points)
            held = nearest(points, start, self.canvas.grab)
            points[slice(None) if held is None else held] += end - start
        self.selected = len(section.lines) if index is None else index
        if final and index is None:
            self.editor.add_line(points, snap="Shift" not in keys)
        elif final and index is not None:
            self.editor.move_line(index, points, snap="Shift" not in keys)
        else:
            lines = [*section.lines, *[Line(as_points(points))] * (index is None)]
            lines[self.selected] = replace(lines[self.selected], points=as_points(points))
            fit, plane = self.editor.fit(lines), section.final_plane
            if fit and plane and index is not None:  # the depth is set again on release
                depth = plane.locate(section.pivot)[2] - fit.plane.locate(section.pivot)[2]
                plane = fit.plane.shifted((0, 0, depth))
            self._paint(lines, section.surface, fit, plane)

    def _drag_surface(self, start: np.ndarray, end: np.ndarray, final: bool) -> None:
        section = self.editor.section
        surface = np.reshape(section.surface, (-1, 2))
        if (index := nearest(surface, start, self.canvas.grab)) is not None:
            surface[index] = end
        else:
            if not self._trail or self._trail[0] is not start:
                self._trail = [start]
            if final or np.linalg.norm(end - self._trail[-1]) > 2 * self.canvas.grab:
                self._trail.append(end)
            across = np.array([section.down[1], -section.down[0]])
            drawn, old = np.array(self._trail) @ across, surface @ across
            surface = np.array([*surface[(old < drawn.min()) | (old > drawn.max())], *self._trail])
            surface = surface[np.argsort(surface @ across)]
        if final:
            self.editor.set_surface(surface)
        else:
            self._paint(section.lines, as_points(surface), self.editor.fit(), section.final_plane)

    def _line_at(self, point: np.ndarray) -> int | None:
        closest = []
        for line in self.editor.section.lines:
            share = (point - line.points[0]) @ line.span / (line.span @ line.span + 1e-9)
            closest.append(line.points[0] + np.clip(share, 0, 1) * line.span)
        return nearest(closest, point, 0.7 * self.canvas.grab)

    def _paint(
        self,
        lines: Sequence[Line],
        surface: Sequence[tuple[float, float]],
        fit: Fit | None,
        plane: Plane | None,
    ) -> None:
        editor, pattern = self.editor, self.work.project.specimen.pattern
        section, pixel_size = editor.section, editor.dark.pixel_size
        strokes, marks = [], []
        if plane:
            for label in pattern.labels:
                strokes.append(
                    Stroke(plane.crossing(label, section.pivot, 300), COLOURS[label.family], 0.3)
                )
        for index, line in enumerate(lines):
            family = "both" if line.labels[1:] else line.labels[0].family if line.labels else "none"
            colour = "#ffffff" if index == self.selected else COLOURS[family]
            text = " + ".join(map(str, line.labels)) or "?"
            if fit and line.labels:
                text += f" ({fit.residuals[index]:.1f})"
            ends = sorted(line.points[:: len(line.points) - 1], key=lambda p: p[1])
            strokes.append(Stroke(line.points, colour))
            marks += [Mark(ends[0], colour, text + " fixed" * line.locked), Mark(ends[1], colour)]
        if len(surface) > 1:
            strokes.append(Stroke(surface, COLOURS["mark"], 0.7))
        if self.on_surface.isChecked():
            marks += [Mark(point, COLOURS["mark"]) for point in surface]
        self.canvas.show_oct(editor.volume, plane if self.with_oct.isChecked() else None)
        self.canvas.draw(strokes, marks)
        self.top_view.show_cut(pattern, editor.volume, plane, section.pivot)
        self.figures.say(_figures(fit, pixel_size, section.confidence))

    def _relabel(self) -> None:
        if self.selected is not None:
            labels = self.label.value
            self.editor.label_line(self.selected, None if labels == _AUTOMATIC else labels)

    def _clear(self) -> None:
        if self.on_surface.isChecked():
            self.editor.set_surface([])
        else:
            self.editor.set_lines([])

    def _detect(self) -> None:
        editor, pattern = self.editor, self.work.project.specimen.pattern
        section = editor.section.but(lines_by_hand=False)

        def work(task: Task) -> Section:
            reading = detect_lines(editor.dark, pattern, task)
            if not reading.lines:
                raise UserError(reading.problem)
            return steps.with_reading(section, reading, editor.dark, editor.volume)

        self.selected = None
        self.work.run_edit(work, "Looking for lines…")


def _figures(fit: Fit | None, pixel_size: float, confidence: float) -> str:
    if fit is None:
        return "No plane from lines."
    plane = fit.plane
    return (
        f"Angle {plane.angle:.1f}° ± {fit.angle_error:.1f}\n"
        f"Tilt {plane.tilt:.1f}° ± {fit.tilt_error:.1f}\n"
        f"Shrinkage {plane.shrinkage(pixel_size):.0%}\n"
        f"Position ± {fit.position_error:.1f} µm\n"
        f"Residual {fit.rms:.1f} µm RMS\n"
        f"Confidence {confidence:.1%}"
    )

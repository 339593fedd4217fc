"""Laying the H&E over the fluorescence image: automatically, or by landmarks."""

from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QSignalBlocker

from ....barcode import steps
from ....barcode.images import read_histology, read_target
from ....barcode.plane import as_points, transform
from ....barcode.specimen import Section
from ...jobs import Task
from ..fields import PathField, Slider
from ..forms import Note, row
from .canvas import COLOURS, Mark, nearest
from .tab import Tab

if TYPE_CHECKING:
    from .workspace import Workspace


class HistologyTab(Tab):
    """The original H&E lies to the right of the section. A landmark is a click in each."""

    def __init__(self, work: "Workspace") -> None:
        super().__init__(work)
        self.pending: np.ndarray | None = None
        filters = "Images (*.svs *.tif *.tiff *.jpg *.jpeg *.png)"
        self.file = self.add("H&&E", PathField("file", "H&E image", filters), "This section's H&E")
        self.file.changed.connect(work.editing(self._choose_file))
        self.opacity = self.add("Opacity", Slider(0, 1, 0.5), "Of the H&E over the fluorescence")
        self.opacity.changed.connect(work.dock.guarded(work.refresh))
        register = work.dock.run_button("Register", self._register, "Try every turn and flip")
        clear = work.edit_button("Clear landmarks", self._clear, "Remove all landmarks")
        self.add("", row(register, clear))
        self.hint = self.add("", Note())

    @property
    def wide(self) -> bool:
        return self.work.histology.original is not None

    def refresh(self) -> None:
        section = self.work.editor.section if self.work.editor else None
        with QSignalBlocker(self.file):
            self.file.set_value(section.histology if section else None)
        if not section or self.work.histology.problem:
            self.hint.say(self.work.histology.problem)
        elif self.pending is not None:
            side = "left" if self._in_he(self.pending) else "right"
            self.hint.say(f"Now click the same spot in the {side} image.")
        elif len(section.landmarks) >= 3 and section.he_matrix:
            error = steps.landmark_error(section)
            self.hint.say(f"{len(section.landmarks)} landmarks agree to {error:.1f} µm RMS.")
        else:
            self.hint.say(
                "By hand: click one spot in both images, three times or more. Drag moves a "
                "landmark, and right-click removes it."
            )

    def paint(self) -> None:
        self.canvas.hide("OCT")
        self.show_he(self.opacity.value)
        if original := self.work.histology.original:
            self.canvas.show("H&E original", original, self._placed())
        self._mark(self._on_canvas())

    def click(self, point: np.ndarray, keys: set[str]) -> None:
        if not self.wide:
            return
        first, self.pending = self.pending, point
        if first is not None and self._in_he(first) != self._in_he(point):
            self.pending = None
            pair = [first, point] if self._in_he(first) else [point, first]
            self._store(np.array([*self._on_canvas(), pair]))

    def right_click(self, point: np.ndarray) -> None:
        self.pending, pairs = None, self._on_canvas()
        if (index := nearest(pairs, point, self.canvas.grab)) is not None:
            self._store(np.delete(pairs, index // 2, axis=0))

    def drag(self, start: np.ndarray, end: np.ndarray, keys: set[str], final: bool) -> None:
        pairs = self._on_canvas()
        if (index := nearest(pairs, start, self.canvas.grab)) is not None:
            pairs[divmod(index, 2)] += end - start
            (self._store if final else self._mark)(pairs)

    def _placed(self) -> np.ndarray:
        return self.work.histology.placed_beside(self.canvas.shape, self.canvas.beside)

    def _file_to_canvas(self) -> np.ndarray:
        return self._placed() @ np.linalg.inv(self.work.histology.to_file)

    def _in_he(self, point: np.ndarray) -> bool:
        return bool(point[0] > self.canvas.shape[1])

    def _on_canvas(self) -> np.ndarray:
        pairs = np.reshape(self.editor.section.landmarks if self.wide else (), (-1, 2, 2))
        if len(pairs):
            pairs[:, 0] = transform(self._file_to_canvas()[:2], pairs[:, 0])
        return pairs

    def _store(self, pairs: np.ndarray) -> None:
        in_file = as_points(transform(np.linalg.inv(self._file_to_canvas())[:2], pairs[:, 0]))
        landmarks = list(zip(in_file, as_points(pairs[:, 1]), strict=True))
        self.editor.commit(steps.with_landmarks(self.editor.section, landmarks))

    def _mark(self, pairs: np.ndarray) -> None:
        marks = [Mark(at, "#12b886", str(k)) for k, pair in enumerate(pairs, 1) for at in pair]
        if self.pending is not None:
            marks.append(Mark(self.pending, COLOURS["none"], str(len(pairs) + 1)))
        self.canvas.draw(marks=marks)

    def _clear(self) -> None:
        self.pending = None
        self.editor.change(landmarks=())

    def _choose_file(self) -> None:
        project, path = self.work.project, self.file.value
        histology = path and project.relative(project.folder / path)
        if histology != self.editor.section.histology:
            self.editor.change(histology=histology, he_matrix=None, landmarks=(), he_problem="")

    def _register(self) -> None:
        project, section = self.work.project, self.editor.section

        def work(task: Task) -> Section:
            he, target = read_histology(project, section), read_target(project, section)
            return steps.with_registration(section, he, target, task)

        self.work.run_edit(work, "Registering the H&E…")

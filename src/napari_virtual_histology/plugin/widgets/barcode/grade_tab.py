"""The paper's quality grades, and a note."""

from typing import TYPE_CHECKING

from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QCheckBox, QLineEdit

from ....barcode.specimen import Quality
from ..fields import Choice, LengthField
from ..forms import row
from .tab import Tab

if TYPE_CHECKING:
    from .workspace import Workspace

_QUESTIONS = {
    "used_surface": ("Surface matches", "The alignment was judged by the tissue surface"),
    "used_features": ("Features match", "It was judged by features inside the tissue"),
    "oct_good": ("Good OCT", "The OCT image is of good quality"),
    "he_good": ("Good H&&E", "The H&E image is of good quality"),
    "epithelium_visible": ("Epithelium seen", "The OCT shows the epithelium"),
    "dermis_visible": ("Dermis seen", "The OCT shows the dermis"),
    "mostly_shadowed": ("Shadowed", "Most of the OCT lies in shadow"),
    "folded": ("Folded", "The section has a fold"),
    "mostly_holes": ("Mostly holes", "Holes take 80 % of the section or more"),
    "gel_detached": ("Gel detached", "The gel has left 75 % of the surface or more"),
}


class GradeTab(Tab):
    def __init__(self, work: "Workspace") -> None:
        super().__init__(work)
        grades = {"Not graded": None, "1: poor": 1, "2: good": 2, "3: excellent": 3}
        self.alignment = self.add("Alignment", Choice(grades), "Keys 1, 2 and 3 set it in any tab")
        self.tolerance = self.add(
            "Tolerance", LengthField(), "How far the plane can move across before the match worsens"
        )
        self.boxes = {name: QCheckBox(title) for name, (title, _) in _QUESTIONS.items()}
        store = work.editing(self._store)
        for name, box in self.boxes.items():
            box.setToolTip(_QUESTIONS[name][1])
            box.clicked.connect(store)
        boxes = list(self.boxes.values())
        for pair in zip(boxes[::2], boxes[1::2], strict=True):
            self.add("", row(*pair))
        self.alignment.activated.connect(store)
        self.tolerance.changed.connect(store)
        self.note = self.add("Note", QLineEdit(), "Saved as you type")
        self.note.textEdited.connect(
            work.editing(lambda: self.editor.change(note=self.note.text()), repaint=False)
        )

    def refresh(self) -> None:
        editor = self.work.editor
        quality = editor.section.quality if editor else Quality()
        with QSignalBlocker(self.alignment):
            self.alignment.value = quality.alignment
        self.tolerance.set_value(quality.tolerance)
        for name, box in self.boxes.items():
            box.setChecked(getattr(quality, name))
        if (note := editor.section.note if editor else "") != self.note.text():
            self.note.setText(note)

    def grade(self, alignment: int) -> None:
        self.editor.change(quality=self.editor.section.quality.but(alignment=alignment))

    def _store(self) -> None:
        answers = {name: box.isChecked() for name, box in self.boxes.items()}
        tolerance = self.tolerance.value or Quality().tolerance
        self.editor.change(
            quality=Quality(alignment=self.alignment.value, tolerance=tolerance).but(**answers)
        )

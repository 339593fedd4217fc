"""What the tabs share."""

from typing import TYPE_CHECKING

import numpy as np

from ....barcode.editing import Editor
from ....errors import UserError
from ..forms import Form

if TYPE_CHECKING:
    from .workspace import Workspace


class Tab(Form):
    """One step of the work: its controls, what it shows on the canvas, and what the mouse does."""

    def __init__(self, work: "Workspace") -> None:
        super().__init__()
        self.work, self.canvas = work, work.canvas
        self.layout().setContentsMargins(4, 6, 4, 4)  # type: ignore[union-attr]

    @property
    def editor(self) -> Editor:
        if self.work.editor is None:
            raise UserError("No section is open: choose one in the table.")
        return self.work.editor

    @property
    def wide(self) -> bool:
        """Whether it shows a second image beside the section."""
        return False

    def refresh(self) -> None:
        """Bring the controls up to date. There may be no section open."""

    def paint(self) -> None:
        """Bring the canvas up to date with the open section."""
        self.show_he(opacity=1)
        self.canvas.show_oct(self.editor.volume, self.editor.section.final_plane, "blend", 0.5)
        self.canvas.draw()

    def show_he(self, opacity: float) -> None:
        if laid := self.work.histology.laid(self.editor):
            self.canvas.show("H&E", *laid, opacity=opacity)
        else:
            self.canvas.hide("H&E")

    def click(self, point: np.ndarray, keys: set[str]) -> None:
        """The left button was clicked at a pixel of the section."""

    def right_click(self, point: np.ndarray) -> None:
        """The right button was clicked."""

    def drag(self, start: np.ndarray, end: np.ndarray, keys: set[str], final: bool) -> None:
        """The left button is dragged, or has been released if `final`."""

"""What a reader sees: one case on the canvas, and a button for each answer."""

from functools import partial
from typing import TYPE_CHECKING

from napari.layers import Layer
from qtpy.QtCore import QTimer, Signal
from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtWidgets import QPushButton

from ...image import Image
from ..layers import Source, remove, show
from .base import Panel
from .forms import Form, Note, row

if TYPE_CHECKING:
    from ...analysis.study import Reading

#: The answers stay off for this long after a case appears, so that a double click gives only one.
PAUSE_MS = 350


class ReadingForm(Form):
    """Shows the cases of `reading`, with every other layer hidden until `stop`."""

    stopped = Signal()

    def __init__(self, panel: Panel, reading: "Reading") -> None:
        super().__init__()
        self._panel, self._viewer, self.reading = panel, panel.viewer, reading
        self._runner = panel.live_runner()
        self._case: Source | None = None
        self._hidden: list[Layer] = [layer for layer in self._viewer.layers if layer.visible]
        for layer in self._hidden:
            layer.visible = False

        self.heading = self.add("", Note())
        self.answers = self.add("", Form())
        self.buttons: dict[str, QPushButton] = {}
        for number, choice in enumerate(reading.questions.choices, start=1):
            answer = partial(self._answer, choice)
            button = self.answers.add("", panel.button(choice.replace("&", "&&"), answer))
            button.setCheckable(True)
            button.setMinimumHeight(28)
            self.buttons[choice] = button
            if number < 10:
                button.setText(f"{number}   {button.text()}")
                button.setToolTip(f"Or press {number}")
                key = QShortcut(QKeySequence(str(number)), button)
                key.setAutoRepeat(False)
                key.activated.connect(button.click)
        self.back = panel.button("Back", partial(self._step, -1), "Change an earlier answer")
        self.forward = panel.button("Forward", partial(self._step, 1), "Keep this answer")
        stop = panel.button("Stop", self.stop, "Every answer is saved: resume at any time")
        self.add("", row(self.back, self.forward, stop))
        self._pause = QTimer(self)
        self._pause.setSingleShot(True)
        self._pause.timeout.connect(partial(self.answers.setEnabled, True))
        self._load()

    def stop(self) -> None:
        self._clear()
        for layer in self._hidden:
            layer.visible = True
        self.stopped.emit()

    def _answer(self, choice: str) -> None:
        """An answer counts only for a case that is on screen; if it is gone, it comes back."""
        self.buttons[choice].setChecked(choice == self.reading.choice)
        if self._case and self._case.is_open(self._viewer) and self._case.layers[0].visible:
            self.reading.answer(choice)
            self._panel.say("")
        self._load()

    def _step(self, by: int) -> None:
        self.reading.go_to(self.reading.position + by)
        self._load()

    def _clear(self) -> None:
        self._runner.cancel()
        if self._case:
            remove(self._viewer, self._case)

    def _load(self) -> None:
        reading = self.reading
        self._pause.stop()
        self.answers.setEnabled(False)
        self.show_row(self.answers, not reading.finished)
        self.back.setEnabled(reading.position > 0)
        self.forward.setEnabled(reading.choice is not None)
        for choice, button in self.buttons.items():
            button.setChecked(choice == reading.choice)
        if reading.finished:
            self._clear()
            self.heading.say(
                f"All {len(reading.order)} cases are answered, and saved in {reading.path}"
            )
        else:
            self.heading.say(f"{reading.place}. {reading.questions.question}")
            self._runner.start(lambda task: reading.picture(), self._show)

    def _show(self, picture: Image) -> None:
        self._case = show(self._viewer, picture, replace=self._case, interpolation2d="linear")
        layer = self._case.layers[0]
        layer.name, layer.visible = picture.name, True
        self._viewer.dims.ndisplay = 2
        self._viewer.fit_to_view(layers=[layer])
        self._pause.start(PAUSE_MS)

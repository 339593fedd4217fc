"""The frame that every widget is built in, so that all share their layout and wording.

The parts to put in it are in `forms`, `fields`, `choosers` and `plot`.
"""

import logging
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from napari import Viewer
from napari.utils.theme import get_theme
from qtpy.compat import isalive
from qtpy.QtCore import QEvent, QObject, QSize, QTimer
from qtpy.QtWidgets import (
    QDockWidget,
    QMainWindow,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from ...errors import MissingValue, UserError
from ..jobs import Callback, Runner, Task
from ..layers import guard_removals
from .fields import ask_path
from .forms import Form, Note, Scroller, reveal, row

PLUGIN = "napari-virtual-histology"
WIDTH = 345
_OPTION = re.compile(r" \(--[a-z][^)]*\)")  # messages name the command line's option in brackets
_NOT_IN_NAMES = re.compile(r'[\\/:*?"<>|]')


def watch(owner: QObject, event: Any, callback: Callable[[], object]) -> None:
    """Call `callback` on a napari event for as long as `owner` exists."""

    def relay(*_: object) -> None:
        callback()

    event.connect(relay)
    owner.destroyed.connect(lambda *_: event.disconnect(relay))


class Panel(QWidget):
    """A dock widget: a scrolling `form`, with progress, Cancel and a `status` line under it.

    Closing the dock calls `closing`. A job that is still running then finishes and delivers its
    result, after which the widget is destroyed.
    """

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        # napari's proxy makes a new wrapper at each access, which breaks layers' identity.
        self.viewer: Viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        guard_removals(self.viewer)
        self.form = Form()
        self.status = Note()
        self.progress = QProgressBar()
        self.runner = Runner(self)
        self.cancel_button = self.button("Cancel", self.runner.cancel, "Stop the running job")
        #: The field to put the cursor in, for each `MissingValue.field`.
        self.fields: dict[str, QWidget] = {}
        self._run_buttons: list[QPushButton] = []
        self._bar = row(self.progress, self.cancel_button)
        self._empty = Form()
        self._failed = False
        self._join = self.coalesced(self._join_tabs)

        content = QWidget()
        column = QVBoxLayout(content)
        column.setContentsMargins(0, 0, 3, 0)
        column.addWidget(self._empty)
        column.addWidget(self.form)
        column.addStretch()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 6, 8, 6)
        layout.addWidget(Scroller(content), 1)
        layout.addWidget(self._bar)
        layout.addWidget(self.status)
        layout.addStretch()
        self._bar.hide()
        self._empty.hide()
        self.setMinimumWidth(WIDTH)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

        self.runner.progressed.connect(self._show_progress)
        self.runner.failed.connect(self.fail)
        self.runner.cancelled.connect(partial(self.say, "Cancelled."))
        self.runner.idle.connect(partial(self._set_busy, False))
        self.watch(self.viewer.events.theme, self._colour_status)

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 480)

    def button(self, text: str, action: Callable[[], object], tooltip: str = "") -> QPushButton:
        """A button for you to place. What `action` raises is shown in the status line."""
        button = QPushButton(text)
        button.setToolTip(tooltip)
        button.clicked.connect(self.guarded(action))
        return button

    def run_button(self, text: str, action: Callable[[], object], tooltip: str = "") -> QPushButton:
        """A `button` whose action calls `run` or `save`. It is disabled while a job runs."""
        self._run_buttons.append(button := self.button(text, action, tooltip))
        return button

    def main_button(self, text: str, action: Callable[[], object], tooltip: str) -> QPushButton:
        """The `run_button` that most users came for."""
        button = self.run_button(text, action, tooltip)
        button.setStyleSheet("QPushButton { font-weight: bold; padding: 7px; }")
        return button

    def guarded(self, action: Callable[[], object]) -> Callable[..., None]:
        """`action` as a slot for any signal: arguments are dropped, and errors are shown."""

        def slot(*_: object) -> None:
            try:
                action()
            except Exception as error:
                self.fail(error)

        return slot

    def coalesced(self, action: Callable[[], object]) -> Callable[..., None]:
        """Like `guarded`, but run once the events that are waiting have been dealt with."""
        timer = QTimer(self)
        timer.setSingleShot(True)
        timer.timeout.connect(self.guarded(action))
        return lambda *_: timer.start()

    def watch(self, event: Any, action: Callable[[], object]) -> None:
        """Call `action` on a napari event, until this widget is destroyed."""
        watch(self, event, self.guarded(action))

    def run(
        self,
        work: Callable[[Task], Any],
        done: Callback | None = None,
        *,
        part: Callback | None = None,
        text: str = "",
    ) -> None:
        """Start a job with progress and Cancel (see `Runner`), and say `text` while it runs."""
        self.say(text)
        self._set_busy(True)
        self.runner.start(work, done, part)

    def save(self, name: str, formats: str, write: Callable[[Path, Task], object]) -> bool:
        """Ask where to save, suggesting `name`, and run `write`. False if the user declines.

        The dialog has asked before it names a file that exists, so `write` may replace it.
        """
        if path := ask_path(self, "save", "Save", formats, _NOT_IN_NAMES.sub("_", name)):
            saved = f"Saved {path.name}."
            self.run(partial(write, path), lambda _: self.say(saved), text=f"Saving {path.name}…")
        return path is not None

    def live_runner(self) -> Runner:
        """A runner for previews: no progress bar, but errors are shown."""
        runner = Runner(self)
        runner.failed.connect(self.fail)
        return runner

    def say(self, text: str, failed: bool = False) -> None:
        self.status.say(text)
        if (failed := failed and bool(text)) != self._failed:
            self._failed = failed
            self._colour_status()

    def clear_error(self) -> None:
        if self._failed:
            self.say("")

    def fail(self, error: Exception) -> None:
        """Show an error in one sentence. One that is not the user's is logged in full too."""
        if isinstance(error, UserError):
            self.say(_OPTION.sub("", str(error)), failed=True)
        elif isinstance(error, MemoryError):
            self.say("Out of memory: close other images, or use a smaller one.", failed=True)
        else:
            logging.getLogger(__name__).error("Unexpected error", exc_info=error)
            self.say(f"Unexpected {type(error).__name__}: {error}", failed=True)
        if isinstance(error, MissingValue) and error.field in self.fields:
            reveal(self.fields[error.field])

    def needs(self, chooser: Any, text: str, samples: Sequence[tuple[str, str]] = ()) -> None:
        """While `chooser` has nothing to offer, show `text` and sample buttons, not the form.

        `samples` holds each button's text and the sample's key in ``napari.yaml``.
        """
        self._empty.add("", Note(text))
        for title, key in samples:
            self._empty.add("", self.button(title, partial(self.viewer.open_sample, PLUGIN, key)))

        def switch() -> None:
            self._empty.setVisible(chooser.source is None)
            self.form.setVisible(chooser.source is not None)

        chooser.changed.connect(switch)
        switch()

    @classmethod
    def bring_up(cls, viewer: Viewer, name: str) -> Self:
        """Show the open widget of this kind, or a new one that the Plugins menu knows as `name`."""
        docked = viewer.window.dock_widgets.values()
        widget = next((each for each in docked if isinstance(each, cls)), None)
        if widget is None:
            widget = cls(viewer)
            viewer.window.add_dock_widget(widget, name=f"{name} (Virtual Histology)", tabify=True)
        if dock := widget.parentWidget():
            dock.show()
            dock.raise_()
        return widget

    def closing(self) -> None:
        """The dock was closed. Override this to cancel endless jobs and undo changes of view."""

    def event(self, event: Any) -> bool:
        if event.type() == QEvent.Type.ParentAboutToChange:
            dock = self.parent()
            if isinstance(dock, QDockWidget):
                self.guarded(self.closing)()
                QTimer.singleShot(0, partial(self._retire, dock.parent()))
        elif event.type() == QEvent.Type.ParentChange:
            self._join()
        return super().event(event)

    def _join_tabs(self) -> None:
        """Share one place with the plugin's other widgets: on a laptop, two do not fit stacked."""
        dock = self.parent()
        window = dock.parent() if isinstance(dock, QDockWidget) else None
        if not isinstance(dock, QDockWidget) or not isinstance(window, QMainWindow):
            return
        for other in window.findChildren(QDockWidget):
            is_ours = other is not dock and isinstance(other.widget(), Panel)
            is_beside = window.dockWidgetArea(other) == window.dockWidgetArea(dock)
            if is_ours and is_beside and other.isVisible() and not other.isFloating():
                window.tabifyDockWidget(other, dock)
                dock.raise_()
                return

    def _retire(self, window: Any) -> None:
        """Wait out of sight for the job. Should the window close first, it takes us with it."""
        if not (isalive(self) and isalive(window)) or self.parent():
            return
        self.setParent(window)
        if self.runner.busy:
            self.runner.idle.connect(self.deleteLater)
        else:
            self.deleteLater()

    def _set_busy(self, busy: bool) -> None:
        self._bar.setVisible(busy)
        for button in self._run_buttons:
            button.setEnabled(not busy)

    def _show_progress(self, done: int, total: int) -> None:
        self.progress.setRange(0, total)
        self.progress.setValue(done)

    def _colour_status(self) -> None:
        red = "#ff9088" if get_theme(self.viewer.theme).type == "dark" else "#b01810"
        self.status.setStyleSheet(f"color: {red};" if self._failed else "")

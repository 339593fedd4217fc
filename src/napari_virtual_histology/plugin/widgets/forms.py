"""The layout of a widget: rows, folded sections, notes and pictures."""

from typing import Any, TypeVar

import numpy as np
from qtpy.QtCore import QEvent, Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import (
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QScrollArea,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

LABEL_WIDTH, PICTURE_WIDTH = 92, 290
W = TypeVar("W", bound=QWidget)


def row(*widgets: QWidget) -> QWidget:
    """`widgets` side by side."""
    box = QWidget()
    layout = QHBoxLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return box


class Note(QLabel):
    """Wrapped text that is never read as markup, and takes no room while empty."""

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setWordWrap(True)
        self.setMinimumWidth(1)  # a long file name must not widen the dock
        self.say(text)

    def say(self, text: str) -> None:
        self.setText(text)
        if self.parent() or not text:
            self.setVisible(bool(text))


class Picture(QLabel):
    def show_rgb(self, rgb: np.ndarray, height: int = PICTURE_WIDTH) -> None:
        """Show uint8 RGB as large as fits the dock and `height`."""
        rows, columns = rgb.shape[:2]
        pixels = rgb.tobytes()  # the QImage only borrows them
        image = QImage(pixels, columns, rows, 3 * columns, QImage.Format.Format_RGB888)
        smooth = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        self.setPixmap(QPixmap.fromImage(image).scaled(PICTURE_WIDTH, height, *smooth))
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)


class Form(QWidget):
    """Labelled rows."""

    def __init__(self) -> None:
        super().__init__()
        self._rows = QFormLayout(self)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add(self, label: str, widget: W, tooltip: str = "") -> W:
        """Add a row and return `widget`. With an empty label it takes the whole width."""
        if tooltip:
            widget.setToolTip(tooltip)
        if label:
            self._rows.addRow(label, widget)
            if title := self._rows.labelForField(widget):  # so that nested forms line up
                title.setMinimumWidth(max(LABEL_WIDTH, title.sizeHint().width()))
                title.setToolTip(tooltip)
        else:
            self._rows.addRow(widget)
        return widget

    def show_row(self, widget: QWidget, visible: bool) -> None:
        self._rows.setRowVisible(widget, visible)

    def fold(self, title: str, expanded: bool = False) -> "Form":
        """Add a section that opens on a click, for what few users need."""
        return self.add("", Fold(title, expanded)).form


class Fold(QWidget):
    def __init__(self, title: str, expanded: bool) -> None:
        super().__init__()
        self.form = Form()
        self.header = QToolButton()
        self.header.setText(title)
        self.header.setCheckable(True)
        self.header.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.header.setStyleSheet("QToolButton { background: none; border: none; }")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.header)
        layout.addWidget(self.form)
        self.header.toggled.connect(self._open)
        self.header.setChecked(expanded)
        self._open(expanded)

    def _open(self, expanded: bool) -> None:
        self.header.setArrowType(Qt.ArrowType.DownArrow if expanded else Qt.ArrowType.RightArrow)
        self.form.setVisible(expanded)


def reveal(field: QWidget) -> None:
    """Put the cursor in `field`, unfolding the section that holds it."""
    parent = field.parentWidget()
    while parent:
        if isinstance(parent, Fold):
            parent.header.setChecked(True)
        parent = parent.parentWidget()
    field.setFocus()


class Scroller(QScrollArea):
    """No taller than its content, so that what follows it stays close by."""

    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setWidget(content)

    def viewportEvent(self, event: Any) -> bool:
        handled = super().viewportEvent(event)
        content, bar = self.widget(), self.horizontalScrollBar()
        if content and bar and event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Resize):
            # As if beside a scroll bar: one that has appeared makes text wrap, and so would stay.
            wrapped = content.heightForWidth(self.width() - bar.sizeHint().height())
            height = wrapped if wrapped > 0 else content.sizeHint().height()
            height = max(height, content.minimumSizeHint().height())
            self.setMaximumHeight(height + 4 + (bar.height() if bar.maximum() else 0))
        return handled

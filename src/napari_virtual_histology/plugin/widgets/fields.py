"""Inputs for numbers, options and paths."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QColorDialog,
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QSlider,
    QWidget,
)
from superqt import QRangeSlider

from ...errors import UserError

PathKind = Literal["file", "folder"]
#: The placeholder of a field that may stay empty if the files state its value.
STATED = "from the files"
DEVICES = {"Automatic": "auto", "CPU": "cpu", "CUDA": "cuda", "Apple MPS": "mps"}


def _fill(owner: QWidget, stretched: QWidget, *others: QWidget) -> None:
    layout = QHBoxLayout(owner)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(stretched, 1)
    for widget in others:
        layout.addWidget(widget)
    owner.setFocusProxy(stretched)


def _readout(width: int) -> QLabel:
    label = QLabel()
    label.setMinimumWidth(width)
    label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    return label


class _NoWheel:
    """The wheel scrolls the dock, and leaves alone the values that pass under the pointer."""

    def wheelEvent(self, event: Any) -> None:
        event.ignore()


class _Groove(_NoWheel, QSlider):
    pass


class RangeGroove(_NoWheel, QRangeSlider):
    pass


class Choice(_NoWheel, QComboBox):
    """One of several values, each shown by its title."""

    changed = Signal()

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(8)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.values: list[Any] = []
        self.set_options(options or {})
        self.currentIndexChanged.connect(self.changed)

    @property
    def value(self) -> Any:
        return self.values[self.currentIndex()] if self.values else None

    @value.setter
    def value(self, value: Any) -> None:
        self.setCurrentIndex(self.values.index(value))

    def set_options(self, options: Mapping[str, Any], value: Any = None) -> None:
        """Offer `options`, and choose `value`, or else the current one, or else the first."""
        before = self.value
        self.values = list(options.values())
        wanted = [v for v in (value, before) if v is not None and v in self.values]
        with QSignalBlocker(self):
            self.clear()
            self.addItems(list(options))
            self.setCurrentIndex(self.values.index(wanted[0]) if wanted else 0)
        if self.value != before:
            self.changed.emit()


class LengthField(QWidget):
    """A positive length that may be left empty. `changed` follows typing, not `set_value`."""

    changed = Signal()

    def __init__(
        self, value: float | None = None, unit: str = "µm", placeholder: str = "unknown"
    ) -> None:
        super().__init__()
        self.unit = unit
        self.edit = QLineEdit()
        self.edit.setPlaceholderText(placeholder)
        self.edit.editingFinished.connect(self._finish)
        _fill(self, self.edit, *([QLabel(unit)] if unit else []))
        self.set_value(value)

    @property
    def value(self) -> float | None:
        """The length, or None if the field is empty. A decimal comma is read as a point."""
        text = self.edit.text().strip()
        if text == self._text:
            return self._exact
        return self._parse(text.removesuffix(self.unit).strip()) if text else None

    def set_value(self, value: float | None) -> None:
        self._exact, self._text = value, "" if value is None else f"{value:.5g}"
        self.edit.setText(self._text)

    def _parse(self, text: str) -> float:
        with suppress(ValueError):
            if 0 < (length := float(text.replace(",", "."))) < math.inf:
                return length
        raise UserError(f"{text!r} is not a length: give a positive number of {self.unit}.")

    def _finish(self) -> None:
        if self.edit.isModified():
            self.edit.setModified(False)
            self.changed.emit()


class CountField(LengthField):
    """A whole number that may be left empty."""

    def __init__(self, placeholder: str, unit: str = "", low: int = 1, high: int = 999) -> None:
        super().__init__(None, unit, placeholder)
        self._low, self._high = low, high

    @property
    def count(self) -> int | None:
        return None if (value := self.value) is None else int(value)

    def _parse(self, text: str) -> float:
        if text.isdecimal() and self._low <= float(text) <= self._high:
            return float(text)
        raise UserError(f"{text!r} is not a whole number from {self._low} to {self._high}.")


class NumberField(_NoWheel, QDoubleSpinBox):
    """A number between ``-limit`` and `limit`. `valueChanged` does not follow `set_value`.

    Without `decimals` it shows two, or more for a very small value.
    """

    def __init__(
        self, limit: float, unit: str = "", step: float = 1.0, decimals: int | None = None
    ) -> None:
        super().__init__()
        self._decimals = decimals
        self.setRange(-limit, limit)
        self.setSuffix(f" {unit}".rstrip())
        self.setSingleStep(step)
        self.setKeyboardTracking(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.set_value(0)

    def set_value(self, value: float) -> None:
        needed = max(2, 1 - math.floor(math.log10(abs(value) or 10)))
        with QSignalBlocker(self):
            self.setDecimals(needed if self._decimals is None else self._decimals)
            self.setValue(value)


class ColourButton(QPushButton):
    """A swatch that opens the colour dialog. `value` is RGB from 0 to 1."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setFixedWidth(30)
        self.set_value((0, 0, 0))
        self.clicked.connect(self._ask)

    def set_value(self, colour: tuple[float, float, float]) -> None:
        self.value = colour
        name = QColor.fromRgbF(*colour).name()
        self.setStyleSheet(f"ColourButton {{ background: {name}; border: 1px solid gray; }}")

    def _ask(self) -> None:
        colour = QColorDialog.getColor(QColor.fromRgbF(*self.value), self.parentWidget())
        if colour.isValid():
            self.set_value((colour.redF(), colour.greenF(), colour.blueF()))
            self.changed.emit()


class Slider(QWidget):
    """A number between two limits, shown beside its slider. `changed` follows the drag."""

    changed = Signal()

    def __init__(
        self, low: float, high: float, value: float, step: float = 0.01, unit: str = ""
    ) -> None:
        super().__init__()
        self._step, self._unit = step, unit
        self.slider, self._label = _Groove(Qt.Orientation.Horizontal), _readout(42)
        _fill(self, self.slider, self._label)
        self.set_range(low, high)
        self.set_value(value)
        self.slider.valueChanged.connect(self._moved)

    @property
    def value(self) -> float:
        return self._value

    def set_range(self, low: float, high: float) -> None:
        with QSignalBlocker(self.slider):
            self.slider.setRange(round(low / self._step), round(high / self._step))

    def set_value(self, value: float) -> None:
        """Move the slider without emitting `changed`. The value is kept unrounded."""
        self._value = value
        with QSignalBlocker(self.slider):
            self.slider.setValue(round(value / self._step))
        decimals = max(0, math.ceil(-math.log10(self._step)))
        self._label.setText(f"{value:.{decimals}f} {self._unit}".rstrip())

    def _moved(self, position: int) -> None:
        self.set_value(position * self._step)
        self.changed.emit()


class RangeSlider(QWidget):
    """The first and last of some steps, chosen by dragging, which emits `changed`."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.slider, self._label = RangeGroove(Qt.Orientation.Horizontal), _readout(72)
        _fill(self, self.slider, self._label)
        self.reset(1)
        self.slider.valueChanged.connect(self._moved)

    @property
    def value(self) -> tuple[int, int]:
        return tuple(map(int, self.slider.value()))  # type: ignore[return-value]

    @property
    def shares(self) -> tuple[float, float]:
        """`value` on a scale from 0 to 1."""
        first, last = self.value
        return first / self.slider.maximum(), last / self.slider.maximum()

    def reset(self, last: int, pitch: float = 1, unit: str = "") -> None:
        """Span 0 to `last`, and choose all of it, without emitting `changed`."""
        self._pitch, self._unit = pitch, unit
        with QSignalBlocker(self.slider):
            self.slider.setRange(0, last)
            self.slider.setValue((0, last))
        self._write()

    def _moved(self) -> None:
        self._write()
        self.changed.emit()

    def _write(self) -> None:
        first, last = (end * self._pitch for end in self.value)
        self._label.setText(f"{first:.0f}–{last:.0f} {self._unit}".rstrip())


def ask_path(
    parent: QWidget,
    kind: PathKind | Literal["save"],
    title: str,
    filters: str = "",
    start: str = "",
) -> Path | None:
    """Show a file dialog. For "save" it has asked before returning a file that exists."""
    if kind == "folder":
        name = QFileDialog.getExistingDirectory(parent, title, start)
    elif kind == "save":
        name, chosen = QFileDialog.getSaveFileName(parent, title, start, filters)
        suffixes = re.findall(r"\*(\.[\w.]+)", chosen or filters)
        if name and suffixes and not Path(name).suffix[1:3].isalpha():  # Linux adds none
            name += suffixes[0]
            if Path(name).exists():
                raise UserError(f"{name} already exists: choose it in the dialog to replace it.")
    else:
        name, _ = QFileDialog.getOpenFileName(parent, title, start, filters)
    return Path(name) if name else None


class PathField(QWidget):
    """A path to type, paste or browse for. `filters` is as in ``"Models (*.safetensors)"``."""

    changed = Signal()

    def __init__(self, kind: PathKind, title: str, filters: str = "") -> None:
        super().__init__()
        self._kind, self._title, self._filters = kind, title, filters
        self.edit = QLineEdit()
        self.edit.setPlaceholderText(title)
        self.edit.editingFinished.connect(self._finish)
        self.browse = QPushButton("…")
        self.browse.setToolTip("Browse")
        self.browse.clicked.connect(self._browse)
        _fill(self, self.edit, self.browse)

    @property
    def value(self) -> Path | None:
        text = self.edit.text().strip().strip('"')  # Windows copies a path with quotes
        return Path(text).expanduser() if text else None

    def need(self) -> Path:
        """The path, for a step that cannot do without it."""
        if self.value is None:
            self.setFocus()
            raise UserError(f"{self._title}: choose a {self._kind} first.")
        return self.value

    def set_value(self, path: Path | str | None) -> None:
        """Set the path and emit `changed`."""
        self.edit.setText(str(path or ""))
        self.changed.emit()

    def _browse(self) -> None:
        if path := ask_path(self, self._kind, self._title, self._filters, self.edit.text()):
            self.set_value(path)

    def _finish(self) -> None:
        if self.edit.isModified():
            self.set_value(self.value)

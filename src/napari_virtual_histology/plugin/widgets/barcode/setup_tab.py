"""The settings of a specimen."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QCheckBox, QLineEdit

from ....barcode.pattern import PATTERNS, Pattern, parse_positions
from ....errors import UserError
from ..fields import STATED, Choice, CountField, LengthField, PathField
from .tab import Tab

if TYPE_CHECKING:
    from .workspace import Workspace


class SetupTab(Tab):
    def __init__(self, work: "Workspace") -> None:
        super().__init__(work)
        self.pattern = self.add("Pattern", Choice(), "A published pattern; or type your own below")
        self.pattern.activated.connect(self._setting("pattern", lambda: self.pattern.value))
        self.v = self.add("v lines (µm)", QLineEdit(), "The x of each line, such as -400, 0, 100")
        self.h = self.add("h lines (µm)", QLineEdit(), "The y of each line")
        self.patient = self.add(
            "Patient", QLineEdit(), "A code, so that data sets split by patient"
        )
        self.lengths = {
            name: self.add(title, LengthField(placeholder=STATED), tooltip)
            for name, title, tooltip in (
                ("pixel_size", "Pixel size", "Of the fluorescence images"),
                ("he_pixel_size", "H&&E pixel size", "Of the H&E images"),
            )
        }
        self.volume = self.add(
            "OCT volume", PathField("file", "OCT volume"), "myOCT, OME or plain TIFF"
        )
        tooltip = "Add images that have joined the folder"
        self.add("", work.dock.button("Look for new images", self._rescan, tooltip))
        more = self.fold("Settings")
        self.channels = {
            "channel": more.add(
                "Line channel", CountField("the only one"), "Which channel shows the lines, from 1"
            ),
            "brightfield_channel": more.add(
                "Brightfield", CountField("none"), "Which channel to lay the H&E on, from 1"
            ),
        }
        self.spacing = more.add(
            "OCT voxel (µm)", QLineEdit(), "Between B-scans, in depth, and along a B-scan"
        )
        self.spacing.setPlaceholderText(STATED)
        self.slide_configs = more.add(
            "", QCheckBox("Export SlideConfig.json too"), "For the lab's MATLAB scripts"
        )

        for edit, name, value in (
            (self.v, "pattern", self._typed_pattern),
            (self.h, "pattern", self._typed_pattern),
            (self.patient, "patient", lambda: self.patient.text().strip()),
            (self.spacing, "volume_spacing", self._typed_spacing),
        ):
            edit.editingFinished.connect(self._setting(name, value))
        for name, field in self.lengths.items():
            field.changed.connect(self._setting(name, lambda f=field: f.value))  # type: ignore[misc]
        for name, box in self.channels.items():
            box.changed.connect(self._setting(name, lambda b=box: b.count))  # type: ignore[misc]
        self.volume.changed.connect(self._setting("volume", self._typed_volume))
        work.dock.fields |= {**self.lengths, **self.channels, "volume_spacing": self.spacing}

    def refresh(self) -> None:
        specimen = self.work.project.specimen
        with QSignalBlocker(self.pattern):
            self.pattern.set_options(
                {specimen.pattern.name: specimen.pattern} | PATTERNS, specimen.pattern
            )
        for edit, values in (
            (self.v, specimen.pattern.v),
            (self.h, specimen.pattern.h),
            (self.spacing, specimen.volume_spacing or ()),
        ):
            edit.setText(", ".join(f"{value:.10g}" for value in values))
        self.patient.setText(specimen.patient)
        for name, field in {**self.lengths, **self.channels}.items():
            field.set_value(getattr(specimen, name))
        with QSignalBlocker(self.volume):
            self.volume.set_value(specimen.volume)

    def _setting(self, name: str, value: Callable[[], Any]) -> Callable[..., None]:
        def store() -> None:
            project = self.work.project
            if (new := value()) != getattr(project.specimen, name):
                try:
                    project.configure(**{name: new})
                finally:
                    self.refresh()
                self.work.reload()

        return self.work.dock.guarded(store)

    def _typed_pattern(self) -> Pattern:
        old = self.work.project.specimen.pattern
        v, h = parse_positions(self.v.text()), parse_positions(self.h.text())
        return old if (v, h) == (old.v, old.h) else Pattern("custom", v, h, old.length)

    def _typed_spacing(self) -> tuple[float, ...] | None:
        if not (text := self.spacing.text().strip()):
            return None
        if len(values := parse_positions(text)) not in (1, 3):
            raise UserError(
                f"{text!r} is not a voxel size: give one length or three, as 1, 1.4, 1."
            )
        return values * (3 // len(values))

    def _typed_volume(self) -> str | None:
        project, path = self.work.project, self.volume.value
        return project.relative(project.folder / path) if path else None

    def _rescan(self) -> None:
        count = self.work.project.add_new_files()
        self.work.reload(f"New sections: {count}.")

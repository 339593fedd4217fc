"""Choosing the folder of an OCT scan, for the widgets that read one."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ... import oct
from ...errors import MissingValue
from .base import Panel
from .fields import LengthField, PathField

if TYPE_CHECKING:
    from ...oct.scan import Scan

Opener = Callable[[], "Scan"]


class ScanInput:
    """Adds the folder to a panel's form, and fields that appear when the files lack a value.

    `chosen` gets a function that opens the scan, to call in a worker.
    """

    def __init__(self, panel: Panel, chosen: Callable[[Opener], None], sample: Opener) -> None:
        self._panel, self._chosen = panel, chosen
        form = panel.form
        tip = "The folder that holds Data01, Data02, … and ScanInfo.json"
        self.folder = form.add("Scan", PathField("folder", "Folder of the scan"), tip)
        tip = "A simulated scan"
        self.sample = form.add("", panel.run_button("Open the sample", lambda: chosen(sample), tip))
        self.depth_step = form.add("Depth step", LengthField(), "Between one focus and the next")
        self.height = form.add("Pixel height", LengthField(), "Between rows, in the tissue")
        self.width = form.add("Pixel width", LengthField(), "Between A-scans")
        self.z_step = form.add("B-scan step", LengthField(), "Between B-scans")
        self._asks = {
            "depth_step": [self.depth_step],
            "pixel_size": [self.width, self.height],
            "z_step": [self.z_step],
        }
        self._fields = [field for fields in self._asks.values() for field in fields]
        for field in self._fields:
            form.show_row(field, False)
            field.changed.connect(panel.guarded(self._open))
        self.folder.changed.connect(panel.guarded(self._new_folder))
        panel.runner.failed.connect(self._ask)

    def _new_folder(self) -> None:
        for field in self._fields:  # the last scan's values must not overrule this one's files
            field.set_value(None)
            self._panel.form.show_row(field, False)
        self._panel.form.show_row(self.sample, self.folder.value is None)
        self._open()

    def _open(self) -> None:
        if self.folder.value:
            height, width = self.height.value, self.width.value
            options: dict[str, Any] = {
                "depth_step": self.depth_step.value,
                "pixel_size": (height, width) if height and width else None,
                "z_step": self.z_step.value,
            }
            folder = self.folder.value
            self._chosen(lambda: oct.open_scan(folder, **options))

    def _ask(self, error: Exception) -> None:
        for field in self._asks.get(error.field, []) if isinstance(error, MissingValue) else []:
            self._panel.form.show_row(field, True)
            if field.value is None:
                field.setFocus()

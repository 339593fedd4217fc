"""The dock: a specimen's folder, and the `Workspace` once one is open."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from napari import Viewer

from .... import barcode
from ...jobs import Task
from ..base import Panel
from ..fields import PathField
from ..forms import Form, Note

if TYPE_CHECKING:
    from .workspace import Workspace

_WELCOME = (
    "Open the folder of one specimen, with a fluorescence image of each section. H&E images and "
    "an OCT volume are recognised by “he” and “oct” in their names."
)


class BarcodeWidget(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.work: Workspace | None = None
        self.closed = False
        self.loader = self.live_runner()
        self.folder = PathField("folder", "Folder of a specimen")
        self.form.add("", self.folder, "Its fluorescence images, H&E images and OCT volume")
        self.folder.changed.connect(self.guarded(lambda: self.open(self.folder.need())))
        self.runner.started.connect(lambda: self.folder.setEnabled(False))
        self.runner.idle.connect(lambda: self.folder.setEnabled(True))
        self.welcome = self.form.add("", Form())
        self.welcome.add("", Note(_WELCOME))
        sample = self.run_button("Open the sample", self._open_sample)
        self.welcome.add("", sample, "15 simulated sections with their OCT volume")

    def open(self, folder: Path) -> None:
        self._open(lambda task: folder, "Opening…")

    def closing(self) -> None:
        self.closed = True
        if self.work:
            self.work.close_down()

    def fail(self, error: Exception) -> None:
        if self.work and not self.closed:
            self.work.meet(error)
        super().fail(error)

    def _open_sample(self) -> None:
        def make(task: Task) -> Path:
            from ...samples.barcode import sample_folder

            return sample_folder(task)

        self._open(make, "Simulating the specimen, this once…")

    def _open(self, find_folder: Callable[[Task], Path], text: str) -> None:
        def work(task: Task) -> "barcode.Project":
            importlib.import_module(".unattended", barcode.__name__)  # slow, so not in the window
            return barcode.open_project(find_folder(task))

        self.run(work, self._opened, text=text)

    def _opened(self, project: "barcode.Project") -> None:
        from .workspace import Workspace

        if self.closed:
            return
        self.folder.edit.setText(str(project.folder))
        self.welcome.hide()
        self.work = self.work or self.form.add("", Workspace(self, project))
        self.work.take(project)

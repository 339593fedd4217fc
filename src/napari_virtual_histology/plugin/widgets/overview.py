"""The OCT overview widget: mark the block face, and read off where to cut."""

import math
from typing import Any

import numpy as np
from napari import Viewer
from qtpy.QtWidgets import QApplication

from ... import oct
from ...barcode.pattern import PATTERNS, Pattern
from ...errors import UserError
from ...files import write_text
from ...image import Image
from ..jobs import Task
from ..layers import Source, close_layers, placement, show
from .base import Panel
from .choosers import ImageChooser
from .fields import Choice, LengthField, Slider
from .forms import Note, row
from .scan import Opener, ScanInput

#: A section that is nearer than this to one family's direction crosses too few of its lines.
MIN_ANGLE = 20


class OverviewWidget(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self._drawing: Any = None
        self._face: Any = None

        form = self.form
        self.input = ScanInput(self, self._load, _simulated)
        chooser = ImageChooser(self.viewer, lambda image: "overview" in image.provenance, True)
        self.mosaic = form.add("Overview", chooser, "One made here, or saved earlier and opened")
        self.pattern = form.add("Barcode", Choice(PATTERNS), "The lines that were bleached")
        tip = "Click at one end of the side that the microtome starts from, then at the other"
        form.add("", self.button("Mark the block face", self._mark, tip))
        self.plan = form.add("", Note())
        tip = "Save the depths for whoever cuts the block"
        copy = self.button("Copy", self._copy, tip)
        form.add("", row(copy, self.run_button("Save…", self._save, tip)))
        more = form.fold("Corrections")
        tip = "From the last section of round 1 to the origin, as barcode alignment shows it"
        self.remaining = more.add("Remaining", LengthField(placeholder="as planned"), tip)
        tip = "The microtome's true advance over the nominal one"
        self.overcut = more.add("Overcut", Slider(0.8, 2.5, 1, 0.05, "×"), tip)

        self._soon = self.coalesced(self._update)
        self.mosaic.changed.connect(self.guarded(self._new_mosaic))
        for control in (self.pattern, self.remaining, self.overcut):
            control.changed.connect(self.guarded(self._update))
        self.say("Choose the folder of an overview scan.")
        self._new_mosaic()

    def _load(self, opener: Opener) -> None:
        def work(task: Task) -> Image:
            return oct.en_face(opener(), task)

        self.run(work, lambda mosaic: show(self.viewer, mosaic), text="Projecting the tiles…")

    def _new_mosaic(self) -> None:
        close_layers(self.viewer, [self._drawing, self._face])
        self.plan.say("")
        if source := self.mosaic.source:
            lines = source.image().provenance["overview"].get("lines")
            stated = {"From the scan": Pattern("scan", **lines)} if lines else {}
            self.pattern.set_options({**stated, **PATTERNS}, next(iter(stated.values()), None))
            self._mark()

    def _mark(self) -> None:
        source = self.mosaic.need()
        close_layers(self.viewer, [self._face])
        self._face = None
        self._update()
        self._face = self.viewer.add_points(
            name="block face",
            ndim=2,
            size=max(source.image().shape) / 60,
            face_color="yellow",
            **placement(source),
        )
        self._face.mode = "add"
        self.watch(self._face.events.data, self._soon)
        self.say("Click at both ends of the block face.")

    def _update(self) -> None:
        if not (source := self.mosaic.source):
            return
        pattern: Pattern = self.pattern.value
        half = pattern.length / 2
        lines = [([(-half, at), (half, at)], "cyan") for at in pattern.v]
        lines += [([(at, -half), (at, half)], "magenta") for at in pattern.h]
        self.plan.say("")
        if self._face in self.viewer.layers and len(self._face.data) >= 2:
            if self._face.mode == "add":
                self._face.mode = "select"
            origin, step = _grid(source)
            face = origin + self._face.data[-2:] * step
            nearest, along = oct.nearest_on_face(face), face[1] - face[0]
            plan = oct.plan_cuts(math.hypot(*nearest), self.remaining.value, self.overcut.value)
            self.plan.say(str(plan))
            lines += [(face, "yellow"), ([nearest, (0, 0)], "red")]
            if abs(math.degrees(math.atan2(*np.abs(along))) - 45) > 45 - MIN_ANGLE:
                self.say("This face runs nearly along the barcode's lines: cut nearer 45°.", True)
            else:
                self.say("Drag the two points to adjust the face.")
        self._draw(source, lines)

    def _draw(self, source: Source, lines: list[tuple[Any, str]]) -> None:
        """`lines` are pairs of (y, x) in µm from the scan's origin, each with a colour."""
        origin, step = _grid(source)
        ends = (np.array([points for points, _ in lines]) - origin) / step
        vectors = np.stack([ends[:, 0], ends[:, 1] - ends[:, 0]], axis=1)
        if self._drawing not in self.viewer.layers:
            active = self.viewer.layers.selection.active
            self._drawing = self.viewer.add_vectors(
                vectors,
                name="barcode",
                vector_style="line",
                edge_width=max(source.image().shape) / 300,
                opacity=1,
                **placement(source),
            )
            self.viewer.layers.selection.active = active
        self._drawing.data = vectors
        self._drawing.edge_color = [colour for _, colour in lines]

    def _text(self) -> str:
        if not self.plan.text():
            raise UserError("There is no plan yet: mark the block face first.")
        return f"{self.mosaic.need().name}\n{self.plan.text()}\n"

    def _copy(self) -> None:
        if clipboard := QApplication.clipboard():
            clipboard.setText(self._text())
            self.say("Copied the plan.")

    def _save(self) -> None:
        text = self._text()
        self.save(
            "cuts.txt", "Text (*.txt)", lambda path, _: write_text(path, text, overwrite=True)
        )


def _grid(source: Source) -> tuple[np.ndarray, np.ndarray]:
    """The (y, x) of the mosaic's first pixel from the scan's origin, and its pixel size."""
    image = source.image()
    origin = image.provenance["origin_um"]
    return np.array([origin["y"], origin["x"]]), np.array(image.need_pixel_size())


def _simulated() -> Any:
    from ...phantoms.oct_scan import overview_scan

    return overview_scan()

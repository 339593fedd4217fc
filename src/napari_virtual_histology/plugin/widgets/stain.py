"""The Stain widget: one click from SRS or OCT to virtual H&E."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari import Viewer
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QCheckBox

from ... import io
from ...image import Image
from ...models.catalogue import SUFFIX
from ...staining.tints import TINTS
from ..channels import OCT, RAW, UNMIXED
from ..filling import Filling
from ..jobs import Task, import_torch
from ..layers import Source
from .base import Panel
from .choosers import ModelChoice
from .fields import DEVICES, Choice, ask_path
from .forms import Fold, Form, Note, row
from .inputs import SAMPLE, ImageInput
from .reliability import ReliabilityForm
from .stain_compare import Comparison

FORMATS = "OME-TIFF (*.ome.tif);;OME-Zarr (*.ome.zarr);;PNG with a scale bar (*.png)"
REDRAW_MS = 150


class StainWidget(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self._filling: Filling | None = None
        self._request: tuple[Any, ...] = ()
        self._like: Source | None = None
        self._staining, self._drawn = False, 0.0

        form = self.form
        self.input = ImageInput(
            self,
            kinds=(RAW, UNMIXED, OCT),
            empty="Open an SRS image (a file with two channels, or one file for each), "
            "or an OCT scan.",
            samples=(SAMPLE, ("Open the OCT sample", "oct_skin")),
        )
        self._settings = form.add("", Fold("Settings", expanded=False))
        settings = self._settings.form
        self.model = ModelChoice()
        browse = self.button("…", self._browse_model, "Use a model file from elsewhere")
        browse.setFixedWidth(30)
        settings.add("Model", row(self.model, browse), "A shipped model, or one that you trained")
        tints = Choice({name.capitalize(): name for name in TINTS})
        self.tint = settings.add(
            "Tint", tints, "The colours of the stain. The tissue stays as it is."
        )
        self.device = settings.add(
            "Device", Choice(DEVICES), "Automatic takes a GPU if there is one"
        )
        self.compensate = settings.add(
            "",
            QCheckBox("Compensate for depth"),
            "In an SRS stack, undo the loss of signal with depth",
        )
        self.compensate.setChecked(True)
        tip = "Make virtual H&E, starting with what is in view"
        form.add("", self.main_button("Stain", self._stain, tip))
        self.caveat = form.add("", Note())

        self._after = form.add("", Form())
        self.comparison = self._after.add("", Comparison(self))
        save = self.run_button("Save…", self._save, "As OME-TIFF, OME-Zarr or PNG")
        self._in_3d = self.button("View in 3D", self._view_in_3d, "Open the Volume widget")
        self.reliability = self._after.add("", ReliabilityForm(self))
        self._after.add("", row(save, self._in_3d))
        self._after.hide()

        self._redraw = QTimer(self)
        self._redraw.setSingleShot(True)
        self._redraw.timeout.connect(self.guarded(self._draw))
        self.input.changed.connect(self.guarded(self._offer_models))
        self.model.changed.connect(self._show_caveat)
        self.runner.idle.connect(self.guarded(self._ended))
        self.watch(self.viewer.dims.events.point, self._look)
        self.watch(self.viewer.scene.camera.events.center, self._look)
        self.watch(self.viewer.layers.events.removed, self._check_result)
        self._offer_models()

    def use_model(self, model: str | Path) -> None:
        self._settings.header.setChecked(True)
        card = self.model.prefer(model)
        if card.modality != self.model.modality:
            self.say(f"{Path(model).name} stains {card.modality.upper()}: open such an image.")

    def closing(self) -> None:
        self.comparison.withdraw()

    def _offer_models(self) -> None:
        self.model.modality = "oct" if self.input.kind == OCT else "srs"
        self.model.refresh()
        self._show_caveat()
        source = self.input.chooser.source
        is_stack = source is not None and "Z" in source.image().axes
        self._settings.form.show_row(self.compensate, is_stack and self.input.kind != OCT)

    def _show_caveat(self) -> None:
        card = self.model.cards.get(self.model.value)
        self.caveat.say(card.caveat if card else "")

    def _browse_model(self) -> None:
        if path := ask_path(self, "file", "Choose a model", f"Models (*{SUFFIX})"):
            self.use_model(path)

    def _stain(self) -> None:
        load, like = self.input.loader(), self.input.need()
        options = {
            "model": self.model.value,
            "tint": self.tint.value,
            "device": self.device.value,
            "compensation": self.compensate.isChecked(),
        }
        request = (self.input.state(), options)
        same = self._filling if request == self._request else None
        resumed = same if same and not same.finished else None
        focus = like.pixel_in_view(self.viewer)
        self._withdraw()

        def work(task: Task) -> None:
            filling = resumed or _start(load, options)
            filling.focus = focus
            task.send(filling)
            filling.fill(task)

        def part(sent: Any) -> None:
            if isinstance(sent, Filling):
                self._filling, self._request, self._like = sent, request, like
                sent.show(self.viewer, like, same)
                self.say("Staining…")
            elif self._shows(sent.z) and not self._redraw.isActive():
                self._redraw.start(REDRAW_MS if time.monotonic() < self._drawn + 1 else 0)

        self._staining, start = True, time.perf_counter()
        self.run(work, lambda _: self._report(start), part=part, text="Measuring the specimen…")

    def _shows(self, z: int | None) -> bool:
        """Whether a tile of plane `z` changes the canvas. A 3D view waits for the end."""
        dims = self.viewer.dims
        if z is None or not self._like:
            return True
        flat = dims.ndisplay == 2 and set(dims.displayed) == {dims.ndim - 2, dims.ndim - 1}
        return z == self._like.plane_on_screen(self.viewer) if flat else dims.ndisplay == 2

    def _look(self) -> None:
        if self._staining and self._filling and self._like:
            self._filling.focus = self._like.pixel_in_view(self.viewer)

    def _draw(self) -> None:
        if self._filling:
            self._filling.redraw()
            self._drawn = time.monotonic()

    def _report(self, start: float) -> None:
        if self._filling:
            from ...staining.stream import notice

            seconds = time.perf_counter() - start
            self.say(f"Stained in {seconds:.1f} s. {notice(self._filling.plan)}".strip())

    def _ended(self) -> None:
        """The job is over, by whatever means."""
        was_staining, self._staining = self._staining, False
        filling = self._filling
        if not (was_staining and filling and filling.source and self._like):
            return
        self._redraw.stop()
        filling.redraw()
        if filling.finished and filling.source.is_open(self.viewer):
            self.comparison.offer(self._like, filling)
            self.reliability.offer(filling.plan, filling.source)
            self._in_3d.setVisible("Z" in filling.image.axes)
            self._after.show()
        elif self.status.text() == "Cancelled.":
            self.say("Stopped. Click Stain to go on from here.")

    def _withdraw(self) -> None:
        self.comparison.withdraw()
        self.reliability.withdraw()
        self._after.hide()

    def _check_result(self) -> None:
        """Deleting the result stops its job. What is stained so far is kept for the next click."""
        filling = self._filling
        if filling and filling.source and not filling.source.is_open(self.viewer):
            if filling.finished:
                self._filling, self._like, self._request = None, None, ()
                self._withdraw()
            elif self._staining:
                self.runner.cancel()

    def _save(self) -> None:
        if not (self._filling and self._filling.source):
            return
        image = self._filling.source.image()
        self.save(
            f"{image.name}.ome.tif",
            FORMATS,
            lambda path, task: io.write(image, path, overwrite=True, progress=task),
        )

    def _view_in_3d(self) -> None:
        from .volume import VolumeWidget

        self.comparison.turn_off()
        VolumeWidget.bring_up(self.viewer, "Volume").show_block()


def _start(load: Callable[[], Image], options: dict[str, Any]) -> Filling:
    import_torch()
    from ...staining import plan

    return Filling(plan(load(), **options))

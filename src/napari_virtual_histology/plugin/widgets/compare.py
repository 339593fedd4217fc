"""The Compare widget: a virtual stain against the same section, really stained."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from ...errors import UserError
from ...image import Image
from ..jobs import Task, import_torch
from ..layers import Source, close_layers, on_grid, show
from .base import Panel
from .choosers import ImageChooser
from .fields import Choice, LengthField

if TYPE_CHECKING:
    from ...analysis.comparison import Comparison

ALIGNMENTS = {"Automatic": "auto", "As placed, then refined": "refine", "As placed": "none"}


class CompareWidget(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.result: Comparison | None = None
        self._layers: list[Layer] = []
        self._sizes: dict[ImageChooser, LengthField] = {}
        self.virtual = self._add_input("Virtual", "The virtual stain")
        self.real = self._add_input("Real", "The same section after real staining")
        self.align = self.form.add(
            "Alignment",
            Choice(ALIGNMENTS),
            "Automatic finds any turn, mirror and shift. If it cannot, move the real layer to "
            "within 20 µm with napari's transform tool, and choose As placed, then refined.",
        )
        self.form.add("", self.main_button("Compare", self._compare, "Align, and match the nuclei"))
        self.measures = self.form.add("", QLabel())
        self.measures.setTextFormat(Qt.TextFormat.RichText)
        self.measures.setWordWrap(True)
        save = self.run_button("Save report…", self._export, "As HTML or CSV")
        self._save = self.form.add("", save)
        self._show_result_rows()
        self.needs(
            self.virtual,
            "Open a virtual stain, and a picture of the same section in real H&E.",
            [("Open the sample", "srs_pair")],
        )
        for chooser in self._sizes:
            chooser.refreshed.connect(self._suggest)
            chooser.changed.connect(self._ask_sizes)
        self._offered: list[Source] = []
        self._suggest()

    def _add_input(self, title: str, tooltip: str) -> ImageChooser:
        chooser = self.form.add(title, ImageChooser(self.viewer, _is_input), tooltip)
        self._sizes[chooser] = self.form.add(
            "    Pixel size", LengthField(), "Its file states none"
        )
        return chooser

    def _suggest(self) -> None:
        """Offer a newly opened picture as the virtual one if it says it is, else as the real."""
        if self.virtual.values == self.real.values:
            for source in reversed(self.virtual.values):
                if source not in self._offered:
                    virtual = source.image().provenance.get("virtual")
                    (self.virtual if virtual else self.real).value = source
            self._offered = list(self.virtual.values)
        self._ask_sizes()

    def _ask_sizes(self) -> None:
        for chooser, field in self._sizes.items():
            unknown = chooser.value is not None and chooser.value.image().pixel_size is None
            self.form.show_row(field, unknown or field.edit.text() != "")
            if unknown:
                self.fields["pixel_size"] = field

    def _compare(self) -> None:
        sources = [chooser.need() for chooser in self._sizes]
        if sources[0] == sources[1]:
            raise UserError("Virtual and Real are the same picture: open or choose the other.")
        for source, field in zip(sources, self._sizes.values(), strict=True):
            if field.value:
                source.set_spacing(field.value)
                field.set_value(None)
        self._ask_sizes()
        virtual, real = (one.image().plane(one.plane_on_screen(self.viewer)) for one in sources)
        placed = np.linalg.inv(_to_world(sources[1])) @ _to_world(sources[0])
        align = self.align.value

        def work(task: Task) -> "Comparison":
            import_torch()
            from ...analysis.comparison import compare

            return compare(virtual, real, align=align, placed=placed, progress=task)

        self.run(work, partial(self._show, sources[0], sources[1]), text="Comparing…")

    def _show(self, virtual: Source, real: Source, result: "Comparison") -> None:
        from ...analysis.comparison import COLOURS

        close_layers(self.viewer, self._layers)
        real.layers[0].visible = False
        pixel = np.array(result.real.need_pixel_size())
        place = on_grid(virtual, result.real)
        aligned = result.real.replace(
            name=f"{result.real.name} (aligned)", provenance={"aligned": True}
        )
        self._layers = [*show(self.viewer, aligned, **place).layers]
        for kind, points in result.nuclei.items():
            marks = self.viewer.add_points(
                points / pixel - 0.5,
                name=f"{kind.title()} nuclei",
                size=11 / pixel[0],
                face_color="transparent",
                border_color=COLOURS[kind],
                border_width=0.1,
                **place,
            )
            marks.editable = False
            self._layers.append(marks)
        self.viewer.layers.selection.active = self._layers[0]
        self.viewer.fit_to_view(layers=self._layers[:1])
        self.result, text = result, result.table.html()
        for kind, colour in COLOURS.items():
            name = f"{kind.title()} nuclei"
            text = text.replace(name, f'{name} <span style="color: {colour}">●</span>')
        self.measures.setText(text)
        self._show_result_rows()
        self.say("Hide the aligned layer to see the virtual stain under the same marks.")

    def _show_result_rows(self) -> None:
        for widget in (self.measures, self._save):
            self.form.show_row(widget, self.result is not None)

    def _export(self) -> None:
        if result := self.result:
            formats = "Report (*.html);;Measures (*.csv)"
            self.save("comparison.html", formats, lambda path, _: result.save(path, True))


def _is_input(image: Image) -> bool:
    return image.is_rgb and not image.provenance.get("aligned")


def _to_world(source: Source) -> np.ndarray:
    """3×3: from ``(y, x, 1)`` in µm from the corner of the layer's plane to napari's world."""
    layer, pixel = source.layers[0], source.image().need_pixel_size()
    microns = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1]])
    lead = (0,) * (layer.ndim - 2)
    world = [(*layer.data_to_world((*lead, *(at[:2] / pixel - 0.5)))[-2:], 1) for at in microns]
    return np.linalg.solve(microns, world).T

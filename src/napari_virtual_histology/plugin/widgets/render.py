"""The Render widget: the L&P and H&E lookup tables, live."""

from dataclasses import replace

from napari import Viewer

from ... import srs
from ..jobs import Task
from ..layers import Source, remove
from ..live import LiveLayers, Recipe
from .base import Panel
from .fields import Choice, ColourButton, Slider
from .forms import row
from .inputs import ImageInput

DEFAULTS = {table.name: table for table in (srs.HE, srs.LP)}


class RenderWidget(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self._tables = dict(DEFAULTS)
        self._shown: tuple[LiveLayers, Recipe, Source] | None = None

        add = self.form.add
        self.input = ImageInput(self, spacing=False)
        self.style_choice = add(
            "Colours",
            Choice({"H&E": srs.HE.name, "Lipid and protein": srs.LP.name}),
            "Absorbing stain on white, or green and blue light on black",
        )
        tip = "Colour the image by lookup table. Unlike Stain, this leaves vessels purple."
        add("", self.main_button("Render", self._measure, tip))
        self.lipid, self.protein = Slider(0, 1, 0), Slider(0, 1, 0)
        self.lipid_colour, self.protein_colour = ColourButton(), ColourButton()
        add("Lipid", row(self.lipid_colour, self.lipid), "The colour of lipid, and its strength")
        add("Protein", row(self.protein_colour, self.protein), "The same for protein")
        self.floor = add(
            "Protein floor",
            Slider(0, 2, 0),
            "Protein below this multiple of the tissue's median gets no colour",
        )
        add("", self.button("Reset colours", self._reset, "Back to the standard table"))

        adjust = self.coalesced(self._adjust)
        for control in (
            self.lipid,
            self.protein,
            self.floor,
            self.lipid_colour,
            self.protein_colour,
        ):
            control.changed.connect(adjust)
        self.style_choice.changed.connect(self.guarded(self._switch))
        self.input.changed.connect(self._forget)
        self._fill()

    @property
    def table(self) -> srs.LookupTable:
        return self._tables[self.style_choice.value]

    def _forget(self) -> None:
        self.runner.cancel()
        self._shown = None

    def _measure(self) -> None:
        load, like, table = self.input.loader(), self.input.need(), self.table
        earlier = self._shown and self._shown[0].source

        def work(task: Task) -> tuple[LiveLayers, Recipe]:
            image = load()
            return LiveLayers(image), Recipe.measured(image, table)

        def done(shown: tuple[LiveLayers, Recipe]) -> None:
            if earlier:
                remove(self.viewer, earlier)
            self._shown = *shown, like
            self._draw()
            self.say("")

        self.run(work, done, text="Measuring…")

    def _draw(self) -> None:
        if self._shown:
            live, recipe, like = self._shown
            live.show(self.viewer, replace(recipe, table=self.table), like)
        elif not self.runner.busy:
            self._measure()

    def _adjust(self) -> None:
        self._tables[self.table.name] = replace(
            self.table,
            lipid_colour=self.lipid_colour.value,
            protein_colour=self.protein_colour.value,
            lipid_strength=self.lipid.value,
            protein_strength=self.protein.value,
            protein_floor=self.floor.value,
        )
        self._draw()

    def _reset(self) -> None:
        self._tables[self.table.name] = DEFAULTS[self.table.name]
        self._switch()

    def _switch(self) -> None:
        self._fill()
        self._draw()

    def _fill(self) -> None:
        self.lipid_colour.set_value(self.table.lipid_colour)
        self.protein_colour.set_value(self.table.protein_colour)
        self.lipid.set_value(self.table.lipid_strength)
        self.protein.set_value(self.table.protein_strength)
        self.floor.set_value(self.table.protein_floor)

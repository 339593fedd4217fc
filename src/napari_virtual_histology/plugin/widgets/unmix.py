"""The Unmix widget: raw CH₂ and CH₃ to lipid and protein."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Shapes

from ... import io, srs
from ...errors import UserError
from ...image import Image
from ..jobs import Task
from ..layers import Source, close_layers, placement
from ..live import LiveLayers, Recipe
from .base import Panel
from .fields import NumberField, Slider, ask_path
from .forms import Note, row
from .inputs import ImageInput, is_measured

PRESETS = "Unmixing presets (*.json)"
REGIONS = "unmixing regions"
_REGION_COLOURS = ("lime", "cyan")


def _may_be_raw(image: Image) -> bool:
    return is_measured(image) and not image.is_rgb and image.channels != srs.UNMIXED


class UnmixWidget(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.unmixing: srs.Unmixing | None = None
        self._live: LiveLayers | None = None
        self._like: Source | None = None
        self._regions: Any = None
        self._kept = False  # a preset or references hold for every image; an estimate does not

        form = self.form
        self.input = ImageInput(
            self,
            _may_be_raw,
            spacing=False,
            kinds=(srs.RAW,),
            empty="Open a raw SRS image: a file with CH₂ and CH₃ channels, or one file for each.",
        )
        tip = "Measure dark level, channel shift and lipid share, and show lipid and protein"
        form.add("", self.main_button("Unmix", self._estimate, tip))
        self.k = form.add(
            "Lipid in CH₃",
            Slider(0, 2, 1),
            "k in protein = CH₃ − k·CH₂. Raise it until lipid droplets vanish from protein.",
        )
        more = form.fold("Dark level and shift")
        self.dark = [
            more.add(f"Dark {name}", NumberField(1e9, "counts"), "What empty glass reads")
            for name in ("CH₂", "CH₃")
        ]
        self.shift = [
            more.add(f"Shift {name}", NumberField(64, "px", 0.25), "Moves CH₃ onto CH₂")
            for name in ("down", "right")
        ]
        more = form.fold("Calibrate")
        tip = "Draw round a lipid-rich region, then round a protein-rich one"
        more.add("", self.button("Draw two regions", self._draw_regions, tip))
        tip = "Choose a raw image of pure lipid (oleic acid), then one of pure protein (albumin)"
        more.add("", self.run_button("From reference images…", self._from_references, tip))
        self.matrix = more.add("", Note(), "Rows are CH₂ and CH₃; columns are lipid and protein")
        save = self.run_button("Save preset…", self._save, "Keep these values for other images")
        form.add("", row(self.run_button("Load preset…", self._load, "Use saved values"), save))

        self._drawn = self.coalesced(self._regions_drawn)
        self.k.changed.connect(self.coalesced(self._slid))
        for field in (*self.dark, *self.shift):
            field.valueChanged.connect(self.coalesced(self._typed))
        self.input.changed.connect(self._forget)
        self._forget()

    def closing(self) -> None:
        close_layers(self.viewer, [self._regions])

    def _forget(self) -> None:
        self.runner.cancel()
        self._live = self._like = None
        if not self._kept:
            self.unmixing = None
        for control in (self.k, *self.dark, *self.shift):
            control.setEnabled(False)

    def _estimate(self) -> None:
        """The first click on a new image uses a kept calibration; another measures afresh."""
        if self._kept and self._live is None:
            kept = self.unmixing
            self._find(lambda image: kept, "Unmixed with the values already set.", keep=True)
        else:
            self._find(srs.estimate_unmixing, "Unmixed with values measured on the image.")

    def _find(self, find: Callable[[Image], Any], text: str, keep: bool = False) -> None:
        """Show the unmixing that `find` returns for the image, in a worker."""
        load, live, like = self.input.loader(), self._live, self.input.need()

        def work(task: Task) -> tuple[LiveLayers, srs.Unmixing]:
            layers = live or LiveLayers(load())
            return layers, find(layers.image)

        def done(found: tuple[LiveLayers, srs.Unmixing]) -> None:
            self._live, self._like, self._kept = found[0], like, keep
            self._set(found[1])
            self.k.set_range(0, max(2, 2 * found[1].k))
            self.k.set_value(found[1].k)
            for field, value in zip(
                (*self.dark, *self.shift), (*found[1].dark, *found[1].shift), strict=True
            ):
                field.set_value(value)
                field.setEnabled(True)
            self.k.setEnabled(True)
            layers = self.viewer.layers
            if self._regions in layers:  # keep them in sight, and in hand
                layers.move(layers.index(self._regions), len(layers))
                layers.selection.active = self._regions
            self.say(text)

        self.run(work, done, text="Measuring…")

    def _set(self, unmixing: srs.Unmixing) -> None:
        if self._live and self._like:
            self.unmixing = unmixing
            self._live.show(self.viewer, Recipe(unmixing), self._like)
            (a, b), (c, d) = unmixing.matrix
            self.matrix.say(
                f"CH₂ = {a:.3g} lipid + {b:.3g} protein\nCH₃ = {c:.3g} lipid + {d:.3g} protein"
            )
            self.say("")

    def _slid(self) -> None:
        if self.unmixing:
            (a, b), (_, d) = self.unmixing.matrix
            self._set(replace(self.unmixing, matrix=((a, b), (self.k.value * a, d))))

    def _typed(self) -> None:
        if self.unmixing:
            a, b, dy, dx = (field.value() for field in (*self.dark, *self.shift))
            self._set(replace(self.unmixing, dark=(a, b), shift=(dy, dx)))

    def _base(self) -> Callable[[Image], srs.Unmixing]:
        """The dark level and shift to calibrate on: those shown, or else the image's own."""
        shown = self.unmixing
        return lambda image: shown or srs.estimate_unmixing(image)

    def _draw_regions(self) -> None:
        self.input.loader()
        close_layers(self.viewer, [self._regions])
        place = placement(self.input.need(), 2)
        self._regions = self.viewer.add_shapes(
            name=REGIONS,
            ndim=2,
            edge_width=2 / self.viewer.scene.camera.zoom / place["scale"][-1],
            edge_color=_REGION_COLOURS[0],
            face_color="transparent",
            **place,
        )
        self._regions.mode = "add_ellipse"
        # A mouse that is still down gives "adding" or "changing".
        self._regions.events.data.connect(lambda e: e.action.endswith("ed") and self._drawn())
        self.say("Drag over a lipid-rich region, such as a droplet or myelin.")

    def _regions_drawn(self) -> None:
        shapes = self._regions
        if shapes.nshapes == 1:
            self.say("Now drag over a protein-rich region, such as a nucleus or a vessel.")
        elif shapes.nshapes == 2:
            shapes.edge_color = list(_REGION_COLOURS)
            if shapes.mode != "select":
                shapes.mode = "select"
            z, base = self.input.need().plane_on_screen(self.viewer), self._base()
            outlines = list(zip(shapes.data, shapes.shape_type, strict=True))

            def find(image: Image) -> srs.Unmixing:
                lipid, protein = (_mean_within(image.plane(z), *each) for each in outlines)
                return srs.calibrate(lipid, protein, base(image))

            self._find(find, "Calibrated on the two regions. Move them to try others.")
        elif shapes.nshapes:
            raise UserError(f"There are {shapes.nshapes} regions: delete all but two.")

    def _from_references(self) -> None:
        lipid = ask_path(self, "file", "Raw image of pure lipid")
        protein = lipid and ask_path(
            self, "file", "Raw image of pure protein", start=str(lipid.parent)
        )
        if not (lipid and protein):
            return
        base = self._base()
        names = self.input.names()

        def find(image: Image) -> srs.Unmixing:
            means = [srs.mean_signal(_reference(io.read(path), names)) for path in (lipid, protein)]
            return srs.calibrate(means[0], means[1], base(image))

        self._find(find, f"Calibrated on {lipid.name} and {protein.name}.", keep=True)

    def _load(self) -> None:
        if path := ask_path(self, "file", "Load an unmixing preset", PRESETS):
            self._find(lambda image: srs.load_preset(path), f"Loaded {path.name}.", keep=True)

    def _save(self) -> None:
        if (unmixing := self.unmixing) is None:
            raise UserError("There is nothing to save yet: click Unmix first.")
        self.save(
            "unmixing.json",
            PRESETS,
            lambda path, _: srs.save_preset(unmixing, path, overwrite=True),
        )


def _reference(image: Image, names: list[str]) -> Image:
    """A reference whose channels have no names was recorded as the specimen was."""
    unnamed = not image.channels and image.sizes.get("C") == len(names)
    return image.replace(channels=names) if unnamed else image


def _mean_within(plane: Image, corners: np.ndarray, shape_type: str) -> tuple[float, float]:
    """The mean counts in one shape, reading no more than its box."""
    top, left = np.floor(corners.min(axis=0)).clip(0).astype(int)
    bottom, right = np.minimum(np.ceil(corners.max(axis=0)) + 1, plane.shape[-2:]).astype(int)
    if bottom <= top or right <= left:
        raise UserError(f"A region lies outside {plane.name}: draw it on the image.")
    moved = Shapes([corners - (top, left)], shape_type=shape_type)
    mask = moved.to_masks((bottom - top, right - left))[0]
    return srs.mean_signal(plane.replace(data=plane.data[:, top:bottom, left:right]), mask)

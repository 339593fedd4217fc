"""The Volume widget: any stack of pictures as a block to turn, crop and cut."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari import Viewer

from ... import io
from ...errors import UserError
from ...image import Image
from ...volume import movies
from ...volume.block import make_block
from ...volume.geometry import Volume
from ...volume.sections import MISSED
from ..jobs import Task
from ..layers import share_spacing
from .base import Panel
from .choosers import ImageChooser
from .fields import Choice, LengthField
from .forms import row
from .volume_controls import BLOCK, PLANES, SLAB, SQUARES, Controls
from .volume_looks import Look, looks
from .volume_scene import VIEW, Scene

PICTURES = "PNG with a scale bar (*.png);;OME-TIFF (*.ome.tif)"
MOVIES = "MP4 (*.mp4);;GIF (*.gif)"
SAMPLES = [("Open the z-stack sample", "srs_stack"), ("Open the OCT sample", "oct_skin")]


@dataclass(frozen=True)
class _Loaded:
    look: Look
    volume: Volume
    block: Volume


def _is_stack(image: Image) -> bool:
    """A time series is offered too, so that choosing it explains what is wrong."""
    return max(image.sizes.get(axis, 1) for axis in "TZ") > 1 and VIEW not in image.provenance


class VolumeWidget(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.scene = Scene(self.viewer)
        self._state: tuple[Any, ...] = ()  # of the look that is loaded, or being loaded
        self._loaded: _Loaded | None = None
        self._known: list[Look] = []
        self._place = np.zeros(3)  # of the cross
        self._saving = False
        self._quick, self._fine = self.live_runner(), self.live_runner()
        self._stacks = ImageChooser(self.viewer, _is_stack)
        self._stacks.setParent(self)
        self._stacks.hide()

        add = self.form.add
        self.look = add("Show", Choice(), "Which picture of the tissue to show. The view is kept.")
        self.pixel_size = add("Pixel size", LengthField(), "The width of a pixel in the specimen")
        self.z_step = add("Z step", LengthField(), "The distance between planes")
        self.fields |= {"pixel_size": self.pixel_size, "z_step": self.z_step}
        self.controls = add("", Controls())
        self.view = self.controls.view
        tip = "The cut face, slab or XY plane in view, at full detail"
        add("", self.main_button("Save section…", self._save_section, tip))
        fly = self.run_button("Fly-through…", self._fly_through, "Down through the tissue")
        add("Movie", row(fly, self.run_button("Turntable…", self._turntable, "The block turning")))
        self.needs(self._stacks, "Open a z-stack, or stain one.", SAMPLES)

        self._soon = self.coalesced(self._update)
        self.controls.changed.connect(self._soon)
        self.look.changed.connect(self._soon)
        for field in (self.pixel_size, self.z_step):
            field.changed.connect(self.guarded(self._apply_spacing))
        self._stacks.refreshed.connect(self.guarded(self._list_looks))
        self.runner.idle.connect(self._job_ended)
        for event in (self.viewer.layers.events.inserted, self.viewer.layers.events.removed):
            self.watch(event, self._layers_changed)
        self.watch(self.viewer.dims.events.ndisplay, self._dimensions_changed)
        self.watch(self.viewer.dims.events.point, self._plane_changed)
        self.viewer.mouse_drag_callbacks.append(self._on_mouse)
        self._list_looks()

    def show_block(self) -> None:
        self.view.value = BLOCK

    def closing(self) -> None:
        self.viewer.mouse_drag_callbacks.remove(self._on_mouse)
        self.setEnabled(False)
        if not self._saving:
            self.runner.cancel()
        self._update()

    def _list_looks(self) -> None:
        found = looks(self._stacks.values)
        new = [look for look in found.values() if look not in self._known]
        self._known = list(found.values())
        self.look.set_options(found, new[0] if new else None)
        if self.look.value and self.look.value.state() != self._state:
            self._soon()

    def _apply_spacing(self) -> None:
        source = self.look.value.source
        image = source.image()  # a hidden field may hold what was typed for another stack
        size, z_step = image.pixel_size or self.pixel_size.value, image.z_step or self.z_step.value
        if share_spacing(self.viewer, [source], size, z_step):
            self.show_block()
            self._soon()

    def _update(self) -> None:
        look = self.look.value
        if look:
            image = look.source.image()
            self.form.show_row(self.pixel_size, image.pixel_size is None)
            self.form.show_row(self.z_step, image.z_step is None and "Z" in image.axes)
        if not (look and self.isEnabled()) or self.view.value == PLANES:
            self._quick.cancel()
            self._fine.cancel()
            self.scene.clear()
            if not look or look.state() != self._state:
                self._state, self._loaded = (), None
        elif look.state() != self._state:
            self._load(look)
        elif self._loaded:
            self._draw(self._loaded)

    def _load(self, look: Look) -> None:
        if self._saving:
            return
        self._quick.cancel()
        self._fine.cancel()
        load = look.loader()
        self._state, self._loaded = look.state(), None

        def work(task: Task) -> _Loaded:
            volume = load().cached(task)
            return _Loaded(look, volume, make_block(volume, progress=task))

        def done(loaded: _Loaded) -> None:
            self._loaded = loaded
            if self.controls.fit_to(loaded.volume):
                self._place = loaded.volume.bounds.mean(axis=0)
            is_reduced = (loaded.block.shape < loaded.volume.shape).any()
            size = " × ".join(map(str, loaded.block.shape))
            self.say(f"Reduced to {size} voxels, for the 3D block only." if is_reduced else "")

        self.run(work, done, text="Building the block…")

    def _job_ended(self) -> None:
        self._saving = False
        if self._loaded is None and self._state:  # it failed, or was cancelled
            self._state = ()
            self.view.value = PLANES
        self._soon()

    def _draw(self, loaded: _Loaded) -> None:
        view, volume, block = self.view.value, loaded.volume, loaded.block
        place, part = self._cross(loaded), volume.crop(self.controls.box())
        self._fine.cancel()
        if view == BLOCK:
            self.scene.show_block(block, loaded.look.source)
            self.scene.clip(part, cut := self.controls.cut(volume))
            if cut:
                preview = self.controls.taker(volume, place, longest=400)
                self._quick.follow(partial(preview, block), partial(self._show, view, part, place))
            return
        take, show = self.controls.taker(volume, place), partial(self._show, view, part, place)
        if volume.in_memory or view == SLAB:
            self._quick.follow(partial(take, volume), show)
        else:  # a cut through every plane on disk takes a while: the block answers first
            self._quick.follow(partial(take, block), show)
            self._fine.start(partial(take, volume), partial(self._refine, show))

    def _refine(self, show: Callable[[list[Image]], None], pictures: list[Image]) -> None:
        self._quick.cancel()
        show(pictures)

    def _show(self, view: str, part: Volume, place: np.ndarray, pictures: list[Image]) -> None:
        if view != self.view.value:
            return
        if view == BLOCK:
            self.controls.show_preview(pictures[0])
        elif view == SQUARES:
            self.scene.show_squares(pictures, part, place.clip(*part.bounds))
        else:
            self.scene.show_picture(view, pictures[0])
        if self.status.text() == MISSED:
            self.say("")

    def _cross(self, loaded: _Loaded) -> np.ndarray:
        """The place of the cross. Its plane is that of napari's slider."""
        z = loaded.look.source.plane_on_screen(self.viewer)
        return np.array([z * loaded.volume.spacing[0], *self._place[1:]])

    def _on_mouse(self, _: Viewer, event: Any) -> Iterator[None]:
        start, is_held = np.array(event.pos), "Shift" in event.modifiers
        yield
        while event.type == "mouse_move":
            if is_held:
                self._move_cross(event.position)
            yield
        if np.abs(event.pos - start).max() < 4:  # a longer drag pans
            self._move_cross(event.position)

    def _move_cross(self, position: tuple[float, ...]) -> None:
        if self._loaded and self.view.value == SQUARES:
            self._place = self.scene.clicked(position, self._cross(self._loaded))
            z = self._loaded.volume.index(self._place)[0]
            self._loaded.look.source.show_plane(self.viewer, z)
            self._soon()

    def _plane_changed(self) -> None:
        if self.view.value in (SQUARES, SLAB) and not self.scene.changing:
            self._soon()

    def _layers_changed(self) -> None:
        """The user opened or deleted a layer, so wants to see the layers again."""
        if self.scene.layers and not self.scene.changing:
            self.view.value = PLANES

    def _dimensions_changed(self) -> None:
        """napari's own 2D/3D button."""
        if self.scene.changing or not self.look.value:
            return
        if self.viewer.dims.ndisplay == 3:
            self.show_block()
        elif self.view.value == BLOCK:
            self.view.value = PLANES

    def _save_section(self) -> None:
        loaded = self._need()
        take = self.controls.taker(loaded.volume, self._cross(loaded))

        def save(path: Path, task: Task) -> None:
            io.write(take(loaded.volume, task)[0], path, overwrite=True, progress=task)

        self._save("section.png", PICTURES, save)

    def _fly_through(self) -> None:
        loaded = self._need()
        is_quick = loaded.volume.in_memory or loaded.volume.depth_axis == 0
        part = (loaded.volume if is_quick else loaded.block).crop(self.controls.box())
        self._save(
            "fly-through.mp4",
            MOVIES,
            lambda path, task: movies.fly_through(part, path, overwrite=True, progress=task),
        )

    def _turntable(self) -> None:
        loaded = self._need()
        part, cut = loaded.block.crop(self.controls.box()), self.controls.cut(loaded.volume)
        self._save(
            "turntable.mp4",
            MOVIES,
            lambda path, task: movies.turntable(part, path, cut, overwrite=True, progress=task),
        )

    def _need(self) -> _Loaded:
        if self._loaded is None:
            raise UserError("There is no block yet: choose a view other than Planes.")
        return self._loaded

    def _save(self, name: str, formats: str, save: Callable[[Path, Task], None]) -> None:
        self._saving = self.save(f"{self._need().volume.image.name} {name}", formats, save)

"""The layers that show one section, and the mouse and keys on them.

Places are (column, row) pixels of the fluorescence image. A layer that the user deletes comes back
at the next drawing.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from napari import Viewer
from napari.layers import Layer, Points, Vectors
from numpy.typing import ArrayLike

from ....barcode.pixels import grid
from ....barcode.plane import Plane
from ....barcode.reslice import Volume
from ....image import Image
from ...layers import Source, close_layers, focus_canvas, layer_data, show

COLOURS = {"v": "#4cc3ff", "h": "#ffd43b", "both": "#8ce99a", "none": "#ff8787", "mark": "#f783ff"}

_ORDER = ("section", "H&E", "H&E original", "OCT", "lines", "labels")
_OCT_PIXELS = 600_000  # in a reslice, so that it keeps up with a drag
_GRAB = 9  # screen pixels within which the mouse takes hold of something


class Stroke(NamedTuple):
    points: ArrayLike
    colour: str
    opacity: float = 1.0


class Mark(NamedTuple):
    point: ArrayLike
    colour: str
    text: str = ""


class Tool(Protocol):
    """What the mouse does. `keys` are the modifiers held, such as ``"Shift"``."""

    def click(self, point: np.ndarray, keys: set[str]) -> None: ...
    def right_click(self, point: np.ndarray) -> None: ...
    def drag(self, start: np.ndarray, end: np.ndarray, keys: set[str], final: bool) -> None: ...


class Canvas:
    def __init__(
        self,
        viewer: Viewer,
        use_tool: Callable[[Callable[[Tool], None], bool], None],
        keys: dict[str, Callable[..., None]],
    ) -> None:
        self.viewer, self._use_tool, self._keys = viewer, use_tool, keys
        self.layers: dict[str, Any] = {}
        self.pixel_size = 1.0
        self.shape: tuple[int, ...] = (1, 1)
        self._shown: dict[str, object] = {}

    @property
    def grab(self) -> float:
        """How near the mouse must be to take hold of something, in pixels of the section."""
        return _GRAB / self.viewer.scene.camera.zoom / self.pixel_size

    @property
    def beside(self) -> float:
        """The column at which an image beside the section starts."""
        return 1.03 * self.shape[1]

    def show_section(self, image: Image) -> None:
        self.pixel_size, self.shape = image.need_pixel_size()[1], image.shape[:2]
        self.show("section", image, np.eye(3))

    def show(self, role: str, image: Image, to_section: np.ndarray, **settings: Any) -> None:
        """Put `image` on the canvas, scaled and moved as the matrix `to_section` says."""
        layer = self._open(role)
        if layer is None or self._shown.get(role) is not image:
            self._shown[role] = image
            sized = image.replace(
                pixel_size=to_section[0, 0] * self.pixel_size, name=f"Barcode {role}"
            )
            if role != "OCT":
                settings["contrast_limits"] = layer_data(sized)[0][1]["contrast_limits"]
            new = show(self.viewer, sized, replace=layer and Source((layer,))).layers[0]
            layer = new if new is layer else self._adopt(role, new)
        place = {"translate": to_section[1::-1, 2] * self.pixel_size}
        _update(layer, visible=True, **place, **settings)

    def show_oct(
        self, volume: Volume | None, plane: Plane | None, view: str = "glow", opacity: float = 0.6
    ) -> None:
        """The volume resliced on `plane`: as a "glow" on the section, a "blend", "checkerboard" or
        "flicker" over it, or "beside" it."""
        if volume is None or plane is None:
            self.hide("OCT")
            return
        to_section, shape = coarse_grid(self.shape, _OCT_PIXELS)
        values = volume.reslice(plane.on_grid(to_section), shape)
        if view == "checkerboard":
            rows, columns = (np.arange(size) // (max(shape) // 20 + 1) % 2 for size in shape)
            values[rows[:, None] == columns] = np.nan
        if view == "beside":
            to_section[0, 2] += self.beside
        settings: dict[str, Any] = {
            "blending": "additive" if view == "glow" else "translucent_no_depth",
            "colormap": "bop orange" if view == "glow" else "gray",
            "opacity": opacity if view in ("glow", "blend") else 1.0,
        }
        if self._open("OCT") is None or self._shown.get("volume") is not volume:
            self._shown["volume"], settings["contrast_limits"] = volume, volume.display_range
        self.show("OCT", Image(values, "YX", channels="oct"), to_section, **settings)

    def hide(self, *roles: str) -> None:
        for role in roles:
            if layer := self._open(role):
                _update(layer, visible=False)

    def flicker(self) -> None:
        if layer := self._open("OCT"):
            layer.visible = not layer.visible

    def draw(self, strokes: Sequence[Stroke] = (), marks: Sequence[Mark] = ()) -> None:
        """Replace the lines, and the dots with their text."""
        place = {"ndim": 2, "units": ("um", "um"), "blending": "translucent_no_depth", "opacity": 1}
        if not (vectors := self._open("lines")):
            vectors = self._adopt(
                "lines", Vectors(name="Barcode lines", vector_style="line", **place)
            )
        if not (dots := self._open("labels")):
            dots = Points(
                name="Barcode labels", border_width=0, size=1e4, canvas_size_limits=(7, 7), **place
            )
            self._adopt("labels", dots)
        paths = [np.asarray(stroke.points)[:, ::-1] * self.pixel_size for stroke in strokes]
        pieces = [np.stack([path[:-1], np.diff(path, axis=0)], axis=1) for path in paths]
        _update(vectors, visible=bool(strokes))
        _update(dots, visible=bool(marks))
        if strokes:
            colours = [_rgba(stroke.colour, stroke.opacity) for stroke in strokes]
            vectors.data = np.concatenate(pieces)
            _update(vectors, edge_color=np.repeat(colours, [len(p) for p in pieces], axis=0))
            self.follow_zoom()
        if marks:
            dots.data = np.array([mark.point for mark in marks])[:, ::-1] * self.pixel_size
            colours = [_rgba(mark.colour) for mark in marks]
            _update(dots, face_color=np.array(colours), border_color=np.array(colours))
            dots.text = {
                "string": {"array": [f"  {mark.text}" for mark in marks]},
                "color": {"array": np.array(colours)},
                "size": 8,
                "rotation": -70,
                "anchor": "lower_left",
            }

    def follow_zoom(self) -> None:
        """Keep the lines equally thin on the screen."""
        if vectors := self._open("lines"):
            _update(vectors, edge_width=1.5 / self.viewer.scene.camera.zoom)

    def frame(self, wide: bool) -> None:
        """Fit the section into the window, with the place beside it if `wide`."""
        height, width = np.multiply(self.shape, (1, 2.03 if wide else 1)) * self.pixel_size
        camera = self.viewer.scene.camera
        camera.center = (0, height / 2, width / 2)
        camera.zoom = 0.97 * min(np.divide(self.viewer.canvas.size, (height, width)))

    def take_mouse(self) -> None:
        """Select one of these layers, so that clicks and keys reach it."""
        self.viewer.dims.ndisplay = 2
        selection = self.viewer.layers.selection
        if selection.active not in self.layers.values() and (layer := self._open("section")):
            selection.active = layer

    def take_keys(self, *_: object) -> None:
        """Give the canvas the focus, or the arrow keys would stay with the dock's controls."""
        focus_canvas(self.viewer)

    def clear(self) -> None:
        close_layers(self.viewer, list(self.layers.values()))

    def _open(self, role: str) -> Any:
        layer = self.layers.get(role)
        return layer if layer is not None and layer in self.viewer.layers else None

    def _adopt(self, role: str, layer: Layer) -> Any:
        layers = self.viewer.layers
        if layer not in layers:
            layers.append(layer)
            layer.editable = False
        self.layers[role] = layer
        above = [own for later in _ORDER[_ORDER.index(role) + 1 :] if (own := self._open(later))]
        if above:
            layers.move(layers.index(layer), min(layers.index(own) for own in above))
        layer.mouse_pan, layer.help = False, "C accepts the section, and Page Down skips it"
        layer.mouse_drag_callbacks.append(self._mouse)
        for key, action in self._keys.items():
            layer.bind_key(key, action, overwrite=True)
        layers.selection.active = self._open("section") or layer
        return layer

    def _mouse(self, layer: Layer, event: Any) -> Iterator[None]:
        """The left button works the tool. The others pan, or remove what they click."""

        def place() -> np.ndarray:
            return np.array(event.position[-2:])[::-1] / self.pixel_size

        start, origin, left = place(), np.array(event.pos), event.button == 1
        keys = {key.name for key in event.modifiers}
        camera = self.viewer.scene.camera
        centre, moved = np.array(camera.center), False
        yield
        while event.type == "mouse_move":
            moved = moved or math.dist(event.pos, origin) > 3
            if moved and left:
                self._use_tool(lambda tool: tool.drag(start, place(), keys, False), False)
            elif moved:
                camera.center = centre - np.append(event.pos - origin, 0)[::-1] / camera.zoom
            yield
        if left and (moved or math.dist(event.pos, origin) > 3):
            self._use_tool(lambda tool: tool.drag(start, place(), keys, True), True)
        elif not moved:
            self._use_tool(
                lambda tool: tool.click(start, keys) if left else tool.right_click(start), True
            )


def _rgba(colour: str, opacity: float = 1.0) -> np.ndarray:
    return np.array([*bytes.fromhex(colour[1:]), 255 * opacity], np.float32) / 255


def _update(layer: Any, **settings: Any) -> None:
    """Set only what differs, since napari redraws a layer at every assignment."""
    for name, value in settings.items():
        now = layer.colormap.name if name == "colormap" else getattr(layer, name)
        if not np.array_equal(now, value):
            setattr(layer, name, value)


def coarse_grid(shape: Sequence[int], pixels: float) -> tuple[np.ndarray, tuple[int, int]]:
    """A grid of at most `pixels` over an image: its matrix to that image, and its shape."""
    step = max(1, math.sqrt(shape[0] * shape[1] / pixels))
    to_image = grid((step, 0), (0, step), [(step - 1) / 2] * 2)
    return to_image, (math.ceil(shape[0] / step), math.ceil(shape[1] / step))


def nearest(points: ArrayLike, point: np.ndarray, reach: float) -> int | None:
    """The index of the one of `points` that is nearest to `point`, if any is within `reach`."""
    distances = np.linalg.norm(np.reshape(points, (-1, 2)) - point, axis=1)
    return int(distances.argmin()) if distances.size and distances.min() <= reach else None

"""From layers back to the `Image` that they show."""

import dataclasses
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer

from ...errors import UserError
from ...image import Array, Image
from ..pixels import take_channels

KEY = "virtual_histology"
_FIELD = "virtual_histology_field"


@dataclass(frozen=True, eq=False)
class Origin:
    """What a layer's metadata holds: the image, and the array that the layer was given."""

    image: Image
    channel: int
    data: Array
    #: The lazy array that the coarsest level of a flat pyramid is a copy of.
    coarsest: Array = None

    def __deepcopy__(self, memo: object) -> "Origin":
        return self


@dataclass(frozen=True)
class Source:
    """The layers that show one image. It stays usable after they have left the viewer."""

    layers: tuple[ImageLayer, ...]

    @property
    def name(self) -> str:
        if len(self.layers) == 1:
            return self.layers[0].name
        return self.layers[0].metadata[KEY].image.name

    def image(self) -> Image:
        """The image with the spacing that the layers have now. The pixels are not copied."""
        first = self.layers[0]
        origin = _origin(first)
        image = origin.image if origin else _foreign_image(first)
        if origin and "C" in image.axes and len(self.layers) < image.sizes["C"]:
            kept = [layer.metadata[KEY].channel for layer in self.layers]
            image = take_channels(image, kept[0] if len(kept) == 1 else kept)
        lengths = dict(zip(_layer_axes(first), _spacing(first), strict=True))
        known = lengths["Y"] and lengths["X"]
        return image.replace(
            name=self.name,
            pixel_size=(lengths["Y"], lengths["X"]) if known else None,
            z_step=lengths.get("Z"),
        )

    def set_spacing(
        self, pixel_size: float | Sequence[float] | None = None, z_step: float | None = None
    ) -> bool:
        """Give the layers a spacing in µm, for every widget to know. True if it is a new one."""
        old = self.image()
        image = old.replace(pixel_size=pixel_size or old.pixel_size, z_step=z_step or old.z_step)
        if (image.pixel_size, image.z_step) == (old.pixel_size, old.z_step):
            return False
        for layer in self.layers:
            geometry = geometry_of(image, _layer_axes(layer))
            layer.scale, layer.units = geometry["scale"], geometry["units"]
        return True

    def redraw(self, image: Image | None = None) -> None:
        """Show what the layers' arrays hold now. From here on they stand for `image`, if given."""
        for layer in self.layers:
            if origin := _origin(layer):
                layer.metadata[KEY] = dataclasses.replace(origin, image=image or origin.image)
                if origin.coarsest is not None:
                    layer.data[-1][...] = np.asarray(origin.coarsest)
            layer.refresh(extent=False)

    def plane_on_screen(self, viewer: ViewerModel) -> int:
        """The index along Z that the viewer shows; 0 if there is no such axis."""
        layer = self.layers[0]
        axis = _layer_axes(layer).find("Z")
        if axis < 0:
            return 0
        z = round(layer.world_to_data(viewer.dims.point)[axis])
        return int(np.clip(z, 0, _array(layer).shape[axis] - 1))

    def pixel_in_view(self, viewer: ViewerModel) -> tuple[int, int, int]:
        """The plane on screen, and the row and column at the middle of the canvas."""
        point = np.array(viewer.dims.point)
        point[list(viewer.dims.displayed)] = viewer.scene.camera.center[
            -len(viewer.dims.displayed) :
        ]
        y, x = self.layers[0].world_to_data(point)[-2:]
        return self.plane_on_screen(viewer), round(y), round(x)

    def show_plane(self, viewer: ViewerModel, z: int) -> None:
        layer = self.layers[0]
        if (axis := _layer_axes(layer).find("Z")) >= 0:
            place = layer.data_to_world(np.eye(layer.ndim)[axis] * z)[axis]
            viewer.dims.set_point(axis - layer.ndim, place)

    def is_open(self, viewer: ViewerModel) -> bool:
        return all(layer in viewer.layers for layer in self.layers)


def sources(layers: Iterable[Layer]) -> list[Source]:
    """The images among `layers`, such as ``viewer.layers``, from the bottom up."""
    groups: dict[int, list[ImageLayer]] = {}
    for layer in layers:
        if isinstance(layer, ImageLayer):
            origin = _origin(layer)
            groups.setdefault(id(origin.image if origin else layer), []).append(layer)
    return [
        Source(tuple(sorted(group, key=lambda layer: getattr(_origin(layer), "channel", 0))))
        for group in groups.values()
    ]


def link(*related: Source) -> None:
    """Note that these show one field, so that a pixel size for one is a pixel size for all."""
    known = [each.layers[0].metadata.get(_FIELD) for each in related]
    field = next(filter(None, known), uuid.uuid4().hex)
    for each in related:
        each.layers[0].metadata[_FIELD] = field


def share_spacing(
    viewer: ViewerModel,
    related: Sequence[Source],
    pixel_size: float | Sequence[float] | None,
    z_step: float | None,
) -> bool:
    """Give a spacing to `related` and all that is linked to the first. True if it is a new one.

    The same plane stays in view.
    """
    plane = related[0].plane_on_screen(viewer)
    affected = {*related, *_linked(related[0], viewer.layers)}
    moved = [source.set_spacing(pixel_size, z_step) for source in affected]
    if any(moved):
        related[0].show_plane(viewer, plane)
        viewer.fit_to_view()
    return any(moved)


def _linked(source: Source, layers: Iterable[Layer]) -> list[Source]:
    """The images among `layers` that are linked to `source` and lie on its rows and columns."""
    field, sizes = source.layers[0].metadata.get(_FIELD), source.image().sizes
    return [
        other
        for other in sources(layers)
        if field
        and other.layers[0].metadata.get(_FIELD) == field
        and all(other.image().sizes[axis] == sizes[axis] for axis in "YX")
    ]


def placement(source: Source, ndim: int | None = None) -> dict[str, Any]:
    """The keywords that put a new layer of any kind on the pixel grid of `source`.

    With `ndim`, they are for the last `ndim` axes of that grid.
    """
    layer = source.layers[0]
    n = min(ndim or layer.ndim, layer.ndim)
    return {
        "scale": tuple(layer.scale[-n:]),
        "units": layer.units[-n:],
        "translate": tuple(layer.translate[-n:]),
        "rotate": layer.rotate[-n:, -n:],
        "affine": layer.affine.affine_matrix[-n - 1 :, -n - 1 :],
    }


def on_grid(source: Source, image: Image) -> dict[str, Any]:
    """The keywords that lay `image` over `source`, top left corner on top left corner."""
    place = placement(source, 3 if "Z" in image.axes else 2)
    scale = np.array(place["scale"])
    zoom = np.ones(len(scale))
    zoom[-2:] = np.divide(image.need_pixel_size(), source.image().need_pixel_size())
    shift = place["rotate"] @ (scale * (zoom - 1) / 2)
    return place | {"scale": tuple(scale * zoom), "translate": tuple(place["translate"] + shift)}


def _array(layer: ImageLayer) -> Array:
    return layer.data[0] if layer.multiscale else layer.data


def _origin(layer: ImageLayer) -> Origin | None:
    """None for another plugin's layer, and for one of ours that was copied or given new data."""
    origin = layer.metadata.get(KEY)
    return origin if isinstance(origin, Origin) and origin.data is _array(layer) else None


def _layer_axes(layer: ImageLayer) -> str:
    """A letter for each of the layer's dimensions."""
    if origin := _origin(layer):
        return origin.image.axes.replace("C", "").replace("S", "")
    leading = _array(layer).shape[: layer.ndim - 2]
    if len(leading) > 3:
        raise UserError(f"{layer.name} has {layer.ndim} dimensions: at most 5 can be used.")
    labels = "".join(str(label).upper() for label in layer.axis_labels[:-2])
    if len(set(labels) & set("TCZ")) == len(labels) == len(leading):
        return labels + "YX"
    if 2 in leading and not layer.rgb:  # two planes are the two channels of SRS
        others = iter("TZ"[3 - len(leading) :])
        return (
            "".join("C" if i == leading.index(2) else next(others) for i in range(len(leading)))
            + "YX"
        )
    return ("", "Z", "TZ", "TZC")[len(leading)] + "YX"


def _foreign_image(layer: ImageLayer) -> Image:
    return Image(_array(layer), _layer_axes(layer) + "S" * layer.rgb, name=layer.name)


def _spacing(layer: Layer) -> list[float | None]:
    """µm along each dimension; None where the layer counts pixels."""
    return [
        abs(float((scale * unit).m_as("um"))) if unit.is_compatible_with("um") else None
        for scale, unit in zip(layer.scale, layer.units, strict=True)
    ]


def geometry_of(image: Image, axes: str) -> dict[str, Any]:
    y, x = image.pixel_size or (None, None)
    lengths = [{"Z": image.z_step, "Y": y, "X": x}.get(axis) for axis in axes]
    return {
        "scale": tuple(length or 1.0 for length in lengths),
        "units": tuple("um" if length else "pixel" for length in lengths),
        "axis_labels": tuple(axes.lower()),
    }

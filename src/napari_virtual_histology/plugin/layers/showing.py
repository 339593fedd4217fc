"""Putting an `Image` into the viewer, and taking it out."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from napari import Viewer
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer

from ...image import Array, Image
from ..pixels import along, contrast_limits, thinned
from .source import KEY, Origin, Source, geometry_of, link, placement

COLOURS = {"ch2": "green", "lipid": "green", "ch3": "blue", "protein": "blue"}
OTHER_COLOURS = ("green", "blue", "red", "magenta", "cyan", "yellow")
TITLES = {"ch2": "CH₂", "ch3": "CH₃"}

LayerData = tuple[Array, dict[str, Any], str]


def layer_data(
    image: Image, levels: Sequence[Array] | None = None, **options: Any
) -> list[LayerData]:
    """`image` in the form that napari takes from readers and samples.

    `levels` are the arrays to show in place of ``image.data``: one, or a pyramid from the full size
    down. `options` are keywords of ``add_image``.
    """
    if levels is None:
        levels = thinned(image)
    count = image.sizes.get("C", 1)
    axes = image.axes.replace("C", "").replace("S", "")
    layers = []
    for channel in range(count):
        arrays = list(levels)
        if "C" in image.axes:
            index = channel if image.axes[0] == "C" else along(image, "C", channel)
            arrays = [level[index] for level in levels]
        coarsest = None
        if len(arrays) > 1 and axes == "YX" and not isinstance(arrays[-1], np.ndarray):
            # napari reads this level once and for all, so it gets one that `redraw` can refill.
            coarsest, arrays[-1] = arrays[-1], np.array(arrays[-1][...])
        name = image.channels[channel] if image.channels else f"channel {channel + 1}"
        settings = {
            "name": image.name if count == 1 else f"{TITLES.get(name, name)} · {image.name}",
            "rgb": image.is_rgb,
            "multiscale": len(arrays) > 1,
            "contrast_limits": contrast_limits(
                arrays[-1], image.is_rgb, name in ("lipid", "protein")
            ),
            **geometry_of(image, axes),
        }
        if count > 1 and not image.is_rgb:
            settings["colormap"] = COLOURS.get(name, OTHER_COLOURS[channel % len(OTHER_COLOURS)])
            settings["blending"] = "additive" if channel else "translucent_no_depth"
        settings |= options
        settings["metadata"] = {
            **options.get("metadata", {}),
            KEY: Origin(image, channel, arrays[0], coarsest),
        }
        layers.append((arrays if len(arrays) > 1 else arrays[0], settings, "image"))
    return layers


def show(
    viewer: ViewerModel,
    image: Image,
    *,
    like: Source | None = None,
    replace: Source | None = None,
    levels: Sequence[Array] | None = None,
    **options: Any,
) -> Source:
    """Add `image` to the viewer, moved and turned as the layers of `like` are.

    If the layers of `replace` are still open they take the new pixels, and keep their place, names
    and display settings. `levels` and `options` are as in `layer_data`.
    """
    new = layer_data(image, levels, **options)
    if replace and replace.is_open(viewer) and _fits(replace, new):
        for layer, (data, settings, _) in zip(replace.layers, new, strict=True):
            layer.metadata.update(settings["metadata"])
            layer.data = data
            if not np.array_equal(layer.scale, settings["scale"]):
                layer.scale, layer.units = settings["scale"], settings["units"]
        return replace
    if replace:
        remove(viewer, replace)
    place = placement(like, len(new[0][1]["scale"])) if like else {}
    place["cache"] = False  # napari's cache of lazy pixels would outlive the layer
    added = [viewer.add_layer(ImageLayer(data, **place | settings)) for data, settings, _ in new]
    if like:
        link(like, Source(tuple(added)))
    return Source(tuple(added))


def remove(viewer: ViewerModel, source: Source) -> None:
    close_layers(viewer, source.layers)


def close_layers(viewer: ViewerModel, layers: Iterable[Layer | None]) -> None:
    """Remove those of `layers` that are open, with one redraw."""
    if present := [layer for layer in layers if layer in viewer.layers]:
        guard_removals(viewer)
        with viewer.layers.batched_update():
            for layer in present:
                viewer.layers.remove(layer)


def guard_removals(viewer: ViewerModel) -> None:
    """Make it safe for anyone to remove a layer from this window.

    napari 0.10 frees a removed layer's textures in whichever OpenGL context is current. If that is
    the one that Qt paints the window with, the next frame crashes.
    """
    if not (window := getattr(viewer, "window", None)):
        return
    canvas = window._qt_viewer.canvas
    context, native = canvas._scene_canvas.context, canvas.native

    def finish() -> None:
        native.makeCurrent()
        type(context).finish(context)

    context.finish = finish


def focus_canvas(viewer: Viewer) -> None:
    viewer.window._qt_viewer.canvas.native.setFocus()


def _fits(source: Source, new: list[LayerData]) -> bool:
    layer, settings = source.layers[0], new[0][1]
    return (len(source.layers), layer.ndim, layer.rgb, layer.multiscale) == (
        len(new),
        len(settings["scale"]),
        settings["rgb"],
        settings["multiscale"],
    )

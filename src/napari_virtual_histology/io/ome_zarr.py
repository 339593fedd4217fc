"""OME-Zarr. Versions 0.4 and 0.5 are read; 0.4 is written, since more programs open it."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError
from ..image import Image
from . import metadata
from .arrays import check_size, is_small, load
from .pyramid import TILE, Levels

MAX_CHUNK_BYTES = 2**30
MAX_TINY_CHUNKS = 10_000
_RGB = ["FF0000", "00FF00", "0000FF"]


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in (".zgroup", ".zarray", "zarr.json"))


def read_ome_zarr(path: Path) -> list[Image]:
    """The image, then its coarser levels if it is large."""
    import zarr

    group: Any = zarr.open(path.resolve(), mode="r")
    if "bioformats2raw.layout" in _attributes(group):
        group = group["0"]
    attributes = _attributes(group)
    if "multiscales" not in attributes:
        raise UserError(f"{path} is Zarr but not an OME-Zarr image: choose an image inside it.")
    multiscale = attributes["multiscales"][0]
    arrays = [group[dataset["path"]] for dataset in multiscale["datasets"]]
    for array in arrays:
        check_size(array.shape, array.dtype, path)
        chunk = math.prod(array.chunks) * array.dtype.itemsize
        if chunk > MAX_CHUNK_BYTES or (chunk < 1024 and array.nchunks > MAX_TINY_CHUNKS):
            raise UserError(
                f"{path} has {array.nchunks:,} chunks of {array.chunks}, beyond the limits: "
                "save it in chunks of 1 kB to 1 GB."
            )
    axes = "".join(_letter(axis) for axis in multiscale["axes"])
    channels = attributes.get("omero", {}).get("channels", [])
    stated = {
        "channels": metadata.channel_names([channel.get("label") for channel in channels]),
        **metadata.from_record(attributes.get("description")),
    }
    colours = [str(channel.get("color")).upper() for channel in channels]
    if colours == _RGB and arrays[0].dtype == np.uint8:
        axes, stated["channels"] = axes.replace("C", "S"), ()
    scale = _scale(multiscale) * _scale(multiscale["datasets"][0]) * np.ones(len(axes))
    spacing = {
        letter: metadata.microns(step, axis.get("unit"))
        for letter, step, axis in zip(axes, scale, multiscale["axes"], strict=True)
    }
    is_large = not is_small(arrays[0])
    levels = []
    for array in arrays if is_large else arrays[:1]:
        data, named = metadata.name_axes(load(array, axes, lazy=is_large), axes, path)
        size = metadata.pixel_size(spacing["Y"], spacing["X"])
        z_step = spacing["Z"] or None if "Z" in named else None
        levels.append(Image(data, named, size, z_step, name=metadata.image_name(path), **stated))
    return levels


def write_ome_zarr(image: Image, path: Path, levels: Levels) -> None:
    import zarr

    if image.is_rgb and "C" in image.axes:
        raise UserError(f"OME-Zarr cannot hold the colour channels of {image.name}: use .ome.tif.")
    named = image.axes.replace("S", "C")
    order = [named.index(axis) for axis in "TCZYX" if axis in named]
    group: Any = zarr.open_group(path, mode="w", zarr_format=2)
    for number, (shape, blocks) in enumerate(levels):
        array = group.create_array(
            str(number),
            shape=[shape[axis] for axis in order],
            chunks=[min(TILE, shape[axis]) if named[axis] in "YX" else 1 for axis in order],
            dtype=levels.dtype,
            fill_value=0,
            chunk_key_encoding={"name": "v2", "separator": "/"},
            compressors={"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 1},
        )
        for box, block in blocks:
            array[tuple(box[axis] for axis in order)] = block.transpose(order)
    group.attrs.update(
        multiscales=[_multiscale(image, [named[axis] for axis in order], len(levels.shapes))],
        omero={"channels": _channels(image, levels.dtype)},
        description=metadata.to_record(image),
    )


def _attributes(group: Any) -> dict[str, Any]:
    return {**group.attrs, **group.attrs.get("ome", {})}


def _letter(axis: dict[str, str]) -> str:
    letter = {"time": "T", "channel": "C"}.get(axis.get("type", ""), axis["name"].upper())
    return letter if len(letter) == 1 else "Q"


def _scale(holder: dict[str, Any]) -> np.ndarray:
    steps = holder.get("coordinateTransformations", [])
    return np.asarray(next((step["scale"] for step in steps if step["type"] == "scale"), 1.0))


def _multiscale(image: Image, letters: list[str], count: int) -> dict[str, Any]:
    y, x = image.pixel_size or (None, None)
    spacing = {"Z": image.z_step, "Y": y, "X": x}
    axes = [
        {"name": letter.lower(), "type": {"T": "time", "C": "channel"}.get(letter, "space")}
        | ({"unit": "micrometer"} if spacing.get(letter) else {})
        for letter in letters
    ]
    finest = np.array([spacing.get(letter) or 1.0 for letter in letters])
    datasets = []
    for level in range(count):
        scale = finest * [2**level if letter in "YX" else 1 for letter in letters]
        steps = [
            {"type": "scale", "scale": scale.tolist()},
            {"type": "translation", "translation": ((scale - finest) / 2).tolist()},
        ]
        datasets.append({"path": str(level), "coordinateTransformations": steps})
    return {"version": "0.4", "name": image.name, "axes": axes, "datasets": datasets}


def _channels(image: Image, dtype: np.dtype) -> list[dict[str, Any]]:
    top = np.iinfo(dtype).max if dtype.kind in "iu" else 1
    window = {"min": 0, "max": top, "start": 0, "end": top}
    if image.is_rgb:
        looks = list(zip(("red", "green", "blue"), _RGB, strict=True))
    else:
        names = image.channels or ("",) * image.sizes.get("C", 1)
        looks = [(name, "FFFFFF") for name in names]
    return [{"label": name, "color": colour, "window": window} for name, colour in looks]

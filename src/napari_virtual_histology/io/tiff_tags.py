"""What a TIFF says of its spacing, channels and place: in OME-XML, or as ImageJ or Aperio do."""

from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from . import metadata


def ome_images(tiff: tifffile.TiffFile) -> list[ElementTree.Element]:
    return ElementTree.fromstring(tiff.ome_metadata or "<OME/>").findall("{*}Image")


def stated(tiff: tifffile.TiffFile, ome: ElementTree.Element | None) -> dict[str, Any]:
    """The arguments for `Image` that the file states. `ome` is one of `ome_images`."""
    page = tiff.pages.first
    if ome is not None:
        pixels = ome.findall("{*}Pixels")[0]
        z, y, x = (
            metadata.microns(pixels.get(key), pixels.get(f"{key}Unit", "µm"))
            for key in ("PhysicalSizeZ", "PhysicalSizeY", "PhysicalSizeX")
        )
        names = [channel.get("Name") for channel in pixels.findall("{*}Channel")]
        return {
            "pixel_size": metadata.pixel_size(y, x),
            "z_step": abs(z) if z else None,
            "channels": metadata.channel_names(names),
            **metadata.from_record(ome.findtext("{*}Description")),
        }
    if tiff.is_svs:
        fields = (field.partition("=") for field in page.description.split("|"))
        size = metadata.microns({key.strip(): value for key, _, value in fields}.get("MPP"), "um")
        return {"pixel_size": metadata.pixel_size(size, size)}
    if imagej := tiff.imagej_metadata:
        return _stated_by_imagej(imagej, page)
    unit = {2: 25400.0, 3: 1e4}.get(page.resolutionunit)
    return {"pixel_size": metadata.printed_pixel_size(page.resolution, unit) if unit else None}


def _stated_by_imagej(imagej: dict[str, Any], page: Any) -> dict[str, Any]:
    unit = imagej.get("unit")
    if unit in ("inch", "cm"):
        size = metadata.printed_pixel_size(page.resolution, 25400.0 if unit == "inch" else 1e4)
    else:
        x, y = (f"{1 / dots:.6g}" if dots else None for dots in page.resolution)
        size = metadata.pixel_size(
            metadata.microns(y, imagej.get("yunit", unit)), metadata.microns(x, unit)
        )
    z_step = metadata.microns(imagej.get("spacing"), imagej.get("zunit", unit))
    labels = np.atleast_1d(imagej.get("Labels", [])).tolist()[: imagej.get("channels", 1)]
    return {
        "pixel_size": size,
        "z_step": abs(z_step) if z_step else None,
        "channels": metadata.channel_names(labels) if "channels" in imagej else (),
    }


def stage_position(ome: ElementTree.Element) -> tuple[float, float] | None:
    """The ``(y, x)`` of the stage in µm, for one of `ome_images`."""
    for element, prefix in (("{*}Pixels/{*}Plane", "Position"), ("{*}StageLabel", "")):
        values = getattr(ome.find(element), "attrib", {})
        y, x = (
            metadata.microns(values.get(prefix + axis), values.get(f"{prefix}{axis}Unit", "µm"))
            for axis in "YX"
        )
        if y is not None and x is not None:
            return y, x
    return None

"""Reading TIFF: plain, ImageJ, OME and Aperio SVS."""

import logging
import math
import struct
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..errors import UserError
from ..image import AXES, Array, Image
from . import metadata, myoct, tiff_tags
from .arrays import Stack, check_expansion, check_size, is_small, load, reading, threads
from .tiff_regions import Parsed, TiffRegions, detach, file_stamp, segment_shape

# Damage becomes one sentence of ours; without a handler, tifffile's notes would land on stderr.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

#: Of a large strip or tile. A blank one does shrink a thousandfold.
MAX_EXPANSION = 2000


def read_tiff(path: Path, given: str | None = None, out: Array = None) -> list[Image]:
    """The image, then its coarser levels if it is large. Several images of one size are stacked.

    `given` are the user's letters for the axes in the file's order, which count if they fit.
    The pixels are decoded into the array `out`, if that fits.
    """
    with tifffile.TiffFile(path) as tiff:
        if myoct.is_myoct(tiff):
            return [myoct.read_myoct(path)]
        ome = tiff_tags.ome_images(tiff)
        every = _all_series(tiff, ome)
        main = every[0]
        _check_whole(tiff, main, path)
        stated = tiff_tags.stated(tiff, ome[0] if ome else None)
        axes = _renamed(_axes(main, stated), main.shape, given or "")
        alike = [
            TiffRegions(path, number, 0, detach(other))
            for number, other in enumerate(every[1:], 1)
            if (other.shape, other.dtype) == (main.shape, main.dtype)
        ]
        if alike:
            parts = [TiffRegions(path, 0, 0, detach(main)), *alike]
            stack = Stack([partial(np.asarray, part) for part in parts], [len(parts)])
            return [_image(stack, "Q" + axes, stated, path)]
        if is_small(main):
            fits = out is not None and (out.size, out.dtype) == (main.size, main.dtype)
            data = main.asarray(out=out.view() if fits else None, maxworkers=threads.get())
            return [_image(data, axes, stated, path)]
        levels = [TiffRegions(path, 0, n, detach(level)) for n, level in enumerate(main.levels)]
    return [_image(level, axes, stated, path, lazy=True) for level in levels]


def read_position(path: Path, series: int) -> Image:
    """One image of an OME-TIFF that holds many stage positions."""
    parsed, stated = _positions(path, file_stamp(path))[series]
    return _image(TiffRegions(path, series, 0, parsed), _axes(parsed[0], stated), stated, path)


def stage_positions(path: Path) -> list[tuple[float, float] | None]:
    """For each image of an OME-TIFF, the ``(y, x)`` of the stage in µm, if it is stated."""
    with reading(path):
        return _stage_positions(path, file_stamp(path))


@lru_cache(20_000)  # a live folder is looked through several times a second
def _stage_positions(path: Path, stamp: object) -> list[tuple[float, float] | None]:
    with tifffile.TiffFile(path) as tiff:
        return [tiff_tags.stage_position(ome) for ome in tiff_tags.ome_images(tiff)]


@lru_cache(2)  # parsing the description of all positions for each of them would be quadratic
def _positions(path: Path, stamp: object) -> list[tuple[Parsed, dict[str, Any]]]:
    with tifffile.TiffFile(path) as tiff:
        ome = tiff_tags.ome_images(tiff)
        every = _all_series(tiff, ome)
        for series in every:
            _check_whole(tiff, series, path)
        return [(detach(s), tiff_tags.stated(tiff, o)) for s, o in zip(every, ome, strict=True)]


def _image(
    source: Array, axes: str, stated: dict[str, Any], path: Path, lazy: bool = False
) -> Image:
    data, axes = metadata.name_axes(load(source, axes, lazy), axes, path)
    values = dict(stated)
    if len(values.get("channels", ())) != (data.shape[axes.index("C")] if "C" in axes else 1):
        values["channels"] = ()
    if "Z" not in axes:
        values["z_step"] = None
    return Image(data, axes, name=metadata.image_name(path), **values)


def _axes(series: Any, stated: dict[str, Any]) -> str:
    if "S" in series.axes and not _is_colour(series, ours="provenance" in stated):
        return str(series.axes.replace("S", "Q" if "C" in series.axes else "C"))
    return str(series.axes)


def _renamed(axes: str, shape: tuple[int, ...], given: str) -> str:
    """`given` in place of `axes`. It may leave out those of length one."""
    given = given.upper()
    long = [index for index, size in enumerate(shape) if size > 1]
    if not {*"YX"} <= set(given) <= set(AXES) or ("S" in axes and given.endswith("YX")):
        return axes
    if len(given) == len(long):
        letters = dict(zip(long, given, strict=True))
        return "".join(letters.get(index, "Q") for index in range(len(shape)))
    return given if len(given) == len(shape) else axes


def _all_series(tiff: tifffile.TiffFile, ome: list[Any]) -> list[Any]:
    """The series of a file, once its description is known not to claim an absurd number."""
    claims = [
        [int(pixels.get(f"Size{axis}", 1)) for axis in "TCZYX"]
        for image in ome
        for pixels in image.findall("{*}Pixels")
    ]
    for shape in [*claims, tiff.pages.first.shape]:
        check_size(shape, np.uint8, tiff.filehandle.path)
    return list(tiff.series)


def _check_whole(tiff: tifffile.TiffFile, series: Any, path: Path) -> None:
    """Refuse what tifffile would open with planes missing, and what would exhaust the memory."""
    check_size(series.shape, series.dtype, path)
    key = series.keyframe
    tall, wide = segment_shape(key)
    segment = tall * wide * key.shaped[-1] * series.dtype.itemsize
    check_expansion(segment, max(key.databytecounts), path, MAX_EXPANSION)
    if series.dataoffset is not None:
        whole = series.dataoffset + series.nbytes <= tiff.filehandle.size
    else:
        whole = all(
            page is not None
            and len(page.dataoffsets) >= math.prod(key.chunked)
            and max(np.add(page.dataoffsets, page.databytecounts)) <= page.parent.filehandle.size
            for page in series
        )
    if series.kind in ("generic", "uniform"):  # tifffile's last resort, as when pages are cut off
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        (following,) = struct.unpack(
            tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize)
        )
        whole &= not following and (tiff.imagej_metadata or {}).get("images", 1) <= len(tiff.pages)
    if not whole:
        raise UserError(f"{path} is cut short, or lacks some of its planes: copy or save it again.")


def _is_colour(series: Any, ours: bool) -> bool:
    """Whether the samples of a pixel are colours. Python programs often save channels so."""
    key = series.keyframe
    if key.samplesperpixel == 2:
        return bool(key.extrasamples and key.extrasamples[0])  # grey and alpha
    is_rgb = key.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
    is_plain = key.samplesperpixel == 3 and series.axes.endswith("S")
    return is_rgb and key.samplesperpixel <= 4 and (ours or is_plain or series.dtype == np.uint8)

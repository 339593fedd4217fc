"""The TIFF files of myOCT, the Winetraub lab's library: one page of dB values per B-scan.

``provenance["origin_um"]`` of the image holds the scanner coordinates of its first voxel, as
``{"x": …, "y": …, "z": …}``: x along a B-scan, y across B-scans and z the depth.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..errors import UserError
from ..files import PathLike, atomic_write
from ..image import Array, Image
from .arrays import Stack, check_expansion, check_size, load, reading
from .metadata import microns
from .sequence import check_no_gap, numbers_in

#: The folder form keeps its header in this file, beside ``y0001.tif``, ``y0002.tif``, ….
FOLDER_HEADER = "TifMetadata.json"

_VERSION_1 = re.compile(r"min:([-+.\de]+),max:([-+.\de]+)", re.IGNORECASE)


def is_myoct(tiff: tifffile.TiffFile) -> bool:
    return _header(tiff) is not None


def is_myoct_folder(path: PathLike) -> bool:
    return (Path(path) / FOLDER_HEADER).is_file()


def read_myoct(path: PathLike) -> Image:
    """A B-scan (YX) or volume (ZYX) in dB, NaN where there is no data, from a file or folder."""
    path = Path(path)
    if path.is_dir():
        header = _parse((path / FOLDER_HEADER).read_text(encoding="utf-8-sig", errors="replace"))
        files = sorted(path.glob("y[0-9]*.tif"), key=lambda file: numbers_in(file.name))
        if len(files) > 1:
            check_no_gap([numbers_in(file.name)[0] for file in files], path)
        pages = [(file, 0) for file in files]
    else:
        with tifffile.TiffFile(path) as tiff:
            header = _header(tiff)
            pages = [(path, index) for index in range(len(tiff.pages))]
    if header is None or not pages:
        raise UserError(f"{path} holds no myOCT B-scans with a header: save it again from myOCT.")
    try:
        low, high = sorted(float(value) for value in header.get("clim", header.get("c")))
        grid = header.get("metadata", header.get("dim")) or {}
        positions = {axis: _positions_um(grid.get(axis)) for axis in "xyz"}
    except (AttributeError, TypeError, ValueError) as error:
        raise UserError(f"The myOCT header of {path} is damaged: save the file again.") from error
    if len(pages) < positions["y"].size:
        raise UserError(
            f"{path} holds {len(pages)} of the {positions['y'].size} B-scans in its header: "
            "copy it again."
        )

    dx, dy, dz = (_step(positions[axis]) for axis in "xyz")
    data = stack_bscans([partial(_read_page, *page, low, high) for page in pages], path)
    origin = {axis: float(values[0]) for axis, values in positions.items() if values.size}
    return Image(
        data,
        axes="ZYX"[-data.ndim :],
        pixel_size=(dz, dx) if dx and dz else None,
        z_step=dy if data.ndim == 3 else None,
        channels=("oct",),
        name=path.stem,
        provenance={"origin_um": origin} if origin else {},
    )


def stack_bscans(readers: Sequence[Callable[[], np.ndarray]], path: Path) -> Array:
    """The only B-scan, or the volume of them all, which stays on disk if it is large."""
    if len(readers) == 1:
        return readers[0]()
    volume = Stack(readers, [len(readers)])
    check_size(volume.shape, volume.dtype, path)
    return load(volume, "ZYX")


def write_myoct(image: Image, path: PathLike, overwrite: bool = False) -> None:
    """Save a B-scan or volume of dB values as a version 3 file, which myOCT opens."""
    dz, dx = image.need_pixel_size()
    volume = image.data if "Z" in image.axes else image.data[None]
    dy = image.need_z_step() if len(volume) > 1 else 0.0
    origin = image.provenance.get("origin_um", {})
    grid = {
        axis: {
            "values": ((origin.get(axis, 0.0) + step * np.arange(count)) / 1e3).tolist(),
            "units": "mm",
            "index": list(range(1, count + 1)),
        }
        for axis, step, count in zip("yzx", (dy, dz, dx), volume.shape, strict=True)
    }
    low, high = float(np.nanmin(volume)), float(np.nanmax(volume))
    header = json.dumps({"version": 3, "clim": [low, high], "metadata": grid})
    with atomic_write(path, overwrite) as part, tifffile.TiffWriter(part, bigtiff=True) as tiff:
        for index, bscan in enumerate(volume):
            samples = np.rint((np.asarray(bscan) - low) * (65534 / (high - low or 1))) + 1
            samples = np.nan_to_num(samples).astype(np.uint16)
            tiff.write(samples, software=None if index else header, metadata=None)


def _header(tiff: tifffile.TiffFile) -> Mapping[str, Any] | None:
    page = tiff.pages.first
    return _parse(page.software) or _parse(page.description)


def _parse(text: str) -> Mapping[str, Any] | None:
    if match := _VERSION_1.fullmatch(text.replace(" ", "")):
        return {"clim": match.groups()}
    try:
        header = json.loads(text)
    except ValueError:
        return None
    is_ours = isinstance(header, dict) and "version" in header and {"clim", "c"} & set(header)
    return header if is_ours else None


def _positions_um(axis: Mapping[str, Any] | None) -> np.ndarray:
    """The coordinates along one axis; none if the file gives no length for them."""
    unit = re.split(r"[\s\[(]", str((axis or {}).get("units")))[0]  # as in "mm [in medium]"
    scale = microns(1, unit)
    if not axis or scale is None:
        return np.empty(0)
    values = np.ravel(np.asarray(axis.get("values"), dtype=float)) * scale
    return values if np.isfinite(values).all() else np.empty(0)


def _step(positions: np.ndarray) -> float | None:
    if positions.size < 2:
        return None
    return round(float(abs(positions[-1] - positions[0])) / (positions.size - 1), 9) or None


def _read_page(path: Path, index: int, low: float, high: float) -> np.ndarray:
    with reading(path), tifffile.TiffFile(path) as tiff:
        page = tiff.pages[index]
        check_expansion(page.nbytes, tiff.filehandle.size, path)
        samples = page.asarray()
        step = (high - low) / (np.iinfo(samples.dtype).max - 1)
    decibels = samples * np.float32(step) + np.float32(low - step)
    decibels[samples == 0] = np.nan
    return decibels

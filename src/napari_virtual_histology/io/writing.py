"""`write`: an `Image` to a file, in the format that its name asks for."""

from pathlib import Path
from typing import Any

import tifffile

from .. import __version__
from ..errors import UserError
from ..files import PathLike, atomic_write, check_target
from ..image import Image
from ..progress import Progress, silent
from . import metadata
from .arrays import THREADS
from .ome_zarr import is_zarr, write_ome_zarr
from .pictures import check_png, write_png
from .pyramid import TILE, Levels

SUFFIXES = (".tif", ".tiff", ".zarr", ".png")


def check_output(path: PathLike, overwrite: bool = False) -> Path:
    """Refuse a name that `write` would refuse. Call it before a long job."""
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UserError(f"Cannot tell a format from {path}: end it in .ome.tif, .ome.zarr or .png.")
    if path.is_dir() and not (suffix == ".zarr" and is_zarr(path)):
        raise UserError(f"{path} is a folder that is not an image: choose another name.")
    return check_target(path, overwrite)


def write(
    image: Image,
    path: PathLike,
    *,
    overwrite: bool = False,
    scale_bar: bool = True,
    progress: Progress = silent,
) -> None:
    """Save an image with its pixel size, channel names and provenance.

    ``.ome.tif`` (or ``.tif``) and ``.ome.zarr`` give lossless, tiled pyramids, and stream a lazy
    image. ``.png`` holds one plane, with a scale bar in its corner unless `scale_bar` is False.
    """
    path = check_output(path, overwrite)
    suffix = path.suffix.lower()
    if suffix == ".png":
        check_png(image)
    with atomic_write(path, overwrite) as part:
        if suffix == ".png":
            write_png(image, part, scale_bar)
        else:
            levels = Levels(image, part.parent, progress)
            (write_ome_zarr if suffix == ".zarr" else _write_ome_tiff)(image, part, levels)


def _write_ome_tiff(image: Image, path: Path, levels: Levels) -> None:
    ome: dict[str, Any] = {
        "axes": image.axes,
        "Name": image.name,
        "Description": metadata.to_record(image),
        "Creator": f"napari-virtual-histology {__version__}",
    }
    if image.pixel_size:
        ome["PhysicalSizeY"], ome["PhysicalSizeX"] = image.pixel_size
    if image.z_step:
        ome["PhysicalSizeZ"] = image.z_step
    if image.channels:
        ome["Channel"] = {"Name": list(image.channels)}
    y = image.axes.index("Y")
    tile = [min(TILE, -(-size // 16) * 16) for size in image.shape[y : y + 2]]
    with tifffile.TiffWriter(path, bigtiff=image.data.nbytes > 2**31, ome=True) as tiff:
        for number, (shape, blocks) in enumerate(levels):
            options: dict[str, Any] = {"metadata": None, "subfiletype": 1}
            if number == 0:
                options = {"metadata": ome, "subifds": len(levels.shapes) - 1 or None}
            if image.pixel_size:
                per_cm = [1e4 / (size * 2**number) for size in reversed(image.pixel_size)]
                options.update(resolution=per_cm, resolutionunit="CENTIMETER")
            tiff.write(
                (block.reshape(block.shape[y:]) for _, block in blocks),
                shape=shape,
                dtype=levels.dtype,
                tile=tile,
                photometric="rgb" if image.is_rgb else "minisblack",
                compression="zlib",
                compressionargs={"level": 1},
                predictor=levels.dtype.kind in "iu" and levels.dtype.itemsize < 8,
                buffersize=32 * 2**20,
                maxworkers=THREADS,
                **options,
            )

"""Olympus FluoView: an OIB file, or an OIF file with its ``.oif.files`` folder.

Both hold a TIFF for each plane, named like ``s_C002Z015.tif``, with its settings in a ``.pty``
file. The index file adds nothing to those, so a folder opens without it.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..errors import UserError
from ..image import Array, Image
from . import metadata
from .arrays import check_expansion, reading
from .sequence import read_sequence, visible
from .tiff import read_tiff

#: The name of a channel that no photomultiplier recorded, as the lock-in amplifier of SRS is.
EXTERNAL = "external input"

_PLANE = re.compile(r"s_([a-z]\d+)+\.tif", re.IGNORECASE)


def is_fluoview_folder(path: Path) -> bool:
    return path.name.lower().endswith(".oif.files") or any(path.glob("s_*.pty"))


def is_fluoview_plane(path: Path) -> bool:
    return bool(_PLANE.fullmatch(path.name)) and path.with_suffix(".pty").is_file()


def read_oif(path: Path) -> Image:
    """An ``.oif`` file, its folder, or one plane in that folder."""
    if path.is_dir() or path.suffix.lower() == ".oif":
        folder = path if path.is_dir() else path.with_name(f"{path.name}.files")
        if not folder.is_dir():
            raise UserError(f"{path} holds no pixels itself: put {folder.name} beside it.")
        planes, name = visible(folder), metadata.image_name(folder)
    else:
        planes, name = [path], f"{metadata.image_name(path.parent)} {path.stem}"
    return _assemble(path, planes, _read_plane, Path.read_bytes, name)


def read_oib(path: Path) -> Image:
    from .oib import Archive

    with Archive(path) as oib:
        streams = oib.names()

        def content(plane: Path) -> bytes:
            return oib.content(streams[plane.name])

        def read(plane: Path, out: Array = None) -> Image:
            with tifffile.TiffFile(BytesIO(content(plane))) as tiff:
                check_expansion(tiff.pages.first.nbytes, tiff.filehandle.size, path)
                return Image(tiff.pages.first.asarray(), "YX")

        planes = sorted(path / name for name in streams)
        image = _assemble(path, planes, read, content, metadata.image_name(path))
        check_expansion(image.data.nbytes, path.stat().st_size, path)
        return image.replace(data=np.asarray(image.data))  # read it all before the file closes


def _read_plane(path: Path, out: Array = None) -> Image:
    with reading(path):
        return read_tiff(path, out=out)[0]


def _assemble(
    path: Path,
    files: Iterable[Path],
    read: Callable[..., Image],
    content: Callable[[Path], bytes],
    name: str,
) -> Image:
    planes = [file for file in files if _PLANE.fullmatch(file.name)]
    if not planes:
        raise UserError(f"{path} holds no FluoView planes such as s_C001.tif: copy it again.")
    image = read_sequence(planes, read, name)
    settings = partial(_settings, content)
    sizes = settings(planes[0])["Image Parameters"]
    y, x = (
        metadata.microns(sizes.get(f"{side}ConvertValue"), sizes.get(f"{side}Unit"))
        for side in ("Height", "Width")
    )
    z_step = None
    if "Z" in image.axes:
        depths = [_depth(settings(plane)) for plane in _one_of_each(planes, "Z").values()]
        z_step = round(abs(depths[-1] - depths[0]) / (len(depths) - 1), 6) or None
    channels = []
    for number, plane in _one_of_each(planes, "C").items():
        voltage = settings(plane).get("Acquisition Parameters Common", {}).get("PMTVoltage")
        channels.append(f"{EXTERNAL if voltage == 0 else 'detector'} {number}")
    return image.replace(pixel_size=metadata.pixel_size(y, x), z_step=z_step, channels=channels)


def _one_of_each(planes: list[Path], axis: str) -> dict[int, Path]:
    numbers = (re.search(rf"{axis}(\d+)", plane.stem.upper()) for plane in planes)
    return {int(n[1]): plane for n, plane in zip(numbers, planes, strict=True) if n}


def _settings(content: Callable[[Path], bytes], plane: Path) -> dict[str, Any]:
    import oiffile

    with reading(plane.with_suffix(".pty")):
        return oiffile.SettingsFile(BytesIO(content(plane.with_suffix(".pty"))))


def _depth(settings: dict[str, Any]) -> float:
    axis = settings.get("Axis 3 Parameters", {})
    return metadata.microns(axis.get("AbsPositionValue"), axis.get("AbsPositionUnitName")) or 0.0

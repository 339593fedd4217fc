"""`read`: any file or folder to an `Image`."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import getitem
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import MissingValue, UserError
from ..files import PathLike
from ..image import AXES, Array, Image
from ..srs import mosaic
from . import metadata, myoct, olympus
from .arrays import Stack, load, reading
from .colours import interpret_colours
from .dicom import read_dicom
from .ome_zarr import is_zarr, read_ome_zarr
from .pictures import read_picture, read_text_image
from .sequence import one_series, read_sequence, visible
from .tiff import read_position, read_tiff

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".svs")
#: What a numbered plane, or a tile of a mosaic, may be.
PLANE_SUFFIXES = (*TIFF_SUFFIXES, ".png", ".jpg", ".jpeg", ".oib", ".oif", ".dcm")

PixelSize = float | Sequence[float] | None
Channels = str | Sequence[str] | None


def read(
    path: PathLike,
    *,
    pixel_size: PixelSize = None,
    z_step: float | None = None,
    axes: str | None = None,
    channels: Channels = None,
) -> Image:
    """Open a file, a folder of planes or a mosaic. A large image stays on disk until it is sliced.

    The options fill in what the file does not state, or overrule it.

    Parameters
    ----------
    pixel_size, z_step
        In µm, as for `Image`.
    axes
        A letter for each axis, in the order of the file, such as ``"ZCYX"``.
    channels
        A name for each channel in file order, as a sequence or as ``"_,ch2,ch3"``.
    """
    options = {"pixel_size": pixel_size, "z_step": z_step, "axes": axes, "channels": channels}
    return read_levels(path, **options)[0]


def read_levels(path: PathLike, **options: Any) -> list[Image]:
    """Like `read`, followed by the coarser levels that a large pyramid holds, for a viewer."""
    if mosaic.is_mosaic(path):
        return [mosaic.stitch(mosaic.find_layout(path), **options)]
    stored, *coarser = read_stored(path, options.get("axes"))
    image = describe(stored, **options)
    is_guessed = not (options.get("axes") or options.get("z_step")) and _is_numbered(Path(path))
    if is_guessed and "Z" in image.axes and mosaic.are_tiles(image):
        raise MissingValue(
            f"The images in {path} continue each other at their edges, as tiles do: give their "
            "--grid (or use the Mosaic widget), or if they are planes their --z-step.",
            "grid",
        )
    if image.sizes != stored.sizes:
        return [image]
    levels = [image]
    for level in coarser:
        shrink = [stored.sizes[axis] / level.sizes[axis] for axis in "YX"]
        size = image.pixel_size and np.multiply(image.pixel_size, shrink)
        levels.append(image.replace(data=level.data, pixel_size=size))
    return levels


def read_pair(ch2: PathLike, ch3: PathLike, *, channels: Channels = None, **options: Any) -> Image:
    """Join the CH₂ and CH₃ images of one field. The options are those of `read`.

    If each file holds several channels, `channels` marks the signal among them, as in ``"_,srs"``,
    or names those of both files in turn. Of a FluoView file, the one external input is taken.
    """
    if Path(ch2).resolve() == Path(ch3).resolve():
        raise UserError(f"{ch2} is given as both CH2 and CH3: give the file of each.")
    if mosaic.is_mosaic(ch2):
        return mosaic.stitch(mosaic.find_layout(ch2, ch3), channels=channels, **options)
    return join_pair(read(ch2, **options), read(ch3, **options), channels)


def join_pair(ch2: Image, ch3: Image, channels: Channels = None) -> Image:
    """Two images of one field, as the channels of one."""
    names = channel_list(channels)
    if len(names) == ch2.sizes.get("C") == ch3.sizes.get("C") == names.count("_") + 1:
        index = [name != "_" for name in names].index(True)
        ch2, ch3, names = _channel(ch2, index), _channel(ch3, index), ()
    elif len(names) <= 2:
        ch2, ch3 = _signal(ch2), _signal(ch3)
    if ch2.sizes != ch3.sizes:
        raise UserError(
            f"{ch2.name} is {ch2.axes} {ch2.shape} but {ch3.name} is {ch3.axes} {ch3.shape}: "
            "give the two images of one field."
        )
    if ch2.pixel_size and ch3.pixel_size and not np.allclose(ch2.pixel_size, ch3.pixel_size, 0.01):
        raise UserError(
            f"{ch2.name} has pixels of {ch2.pixel_size[1]:g} µm but {ch3.name} of "
            f"{ch3.pixel_size[1]:g} µm: give the two images of one field, or --pixel-size."
        )
    if "C" in ch2.axes:
        data, axes = np.concatenate([ch2.data, ch3.data], ch2.axes.index("C")), ch2.axes
    else:
        both = Stack([partial(getitem, image.data, ...) for image in (ch2, ch3)], [2])
        both.dtype = np.result_type(ch2.data.dtype, ch3.data.dtype)
        axes = "C" + ch2.axes
        data = load(both, axes)
    return Image(
        data,
        axes,
        pixel_size=ch2.pixel_size or ch3.pixel_size,
        z_step=ch2.z_step or ch3.z_step,
        channels=names or ("ch2", "ch3"),
        name=ch2.name,
    )


def describe(
    image: Image,
    pixel_size: PixelSize = None,
    z_step: float | None = None,
    axes: str | None = None,
    channels: Channels = None,
) -> Image:
    """An image as it is stored, with its colours interpreted and the options of `read` applied."""
    names, axes = channel_list(channels), axes and axes.upper()
    if not axes and image.is_rgb and "C" not in image.axes and len(names) >= 3:
        image = image.replace(data=image.data[..., : len(names)])
        axes = image.axes.replace("S", "C")
    elif not axes or axes.endswith("YX"):
        image = interpret_colours(image)
    if not axes and len(names) > 1 and "C" not in image.axes:
        fitting = [axis for axis in "ZT" if image.sizes.get(axis) == len(names)]
        if not fitting:
            raise UserError(
                f"{image.name} is {image.axes} {image.shape}, with no axis for the {len(names)} "
                f"channels {', '.join(names)}: name each channel, with _ for one to skip. "
                "Channels that alternate in a stack must be saved as a hyperstack."
            )
        axes = image.axes.replace(fitting[0], "C")
    if axes and not set(image.axes) <= set(axes) <= set(AXES):
        kept = image.channels if axes.find("C") == image.axes.find("C") else ()
        image = image.replace(axes=axes, channels=kept)
    if np.size(pixel_size) == 3:  # type: ignore[arg-type]
        image = image.replace(z_step=None)
    return image.replace(
        pixel_size=image.pixel_size if pixel_size is None else pixel_size,
        z_step=image.z_step if z_step is None else z_step,
        channels=names or image.channels,
    )


def channel_list(channels: Channels) -> tuple[str, ...]:
    names = channels.split(",") if isinstance(channels, str) else channels or ()
    return tuple(name.strip() for name in names)


def read_stored(path: PathLike, axes: str | None = None, out: Array = None) -> list[Image]:
    """The levels of a file or folder, with colours as they are stored. See `read_tiff`."""
    path = Path(path).expanduser()
    with reading(path):
        if not path.exists():
            raise UserError(f"{path} does not exist: check the name.")
        if path.is_dir():
            return read_ome_zarr(path) if is_zarr(path) else [_folder_reader(path)(path)]
        if path.suffix.lower() in TIFF_SUFFIXES and not olympus.is_fluoview_plane(path):
            return read_tiff(path, axes, out)
        return [_read_file(path)]


def read_plane(path: Path, series: int | None = None, out: Array = None) -> Image:
    """One part of a sequence or mosaic. Its colours wait to be judged with those of the rest."""
    with reading(path):
        return read_stored(path, out=out)[0] if series is None else read_position(path, series)


def image_files(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if path.suffix.lower() in PLANE_SUFFIXES]


def _folder_reader(folder: Path) -> Callable[[Path], Image]:
    from . import thorlabs

    if olympus.is_fluoview_folder(folder):
        return olympus.read_oif
    if myoct.is_myoct_folder(folder):
        return myoct.read_myoct
    return thorlabs.read_thorlabs if thorlabs.is_thorlabs_folder(folder) else _read_numbered


def _is_numbered(path: Path) -> bool:
    """Whether `path` is a folder whose files have only their names to say how they belong."""
    path = path.expanduser()
    return path.is_dir() and not is_zarr(path) and _folder_reader(path) is _read_numbered


def _read_numbered(folder: Path) -> Image:
    paths = one_series(image_files(folder), folder)
    return read_sequence(paths, read_plane, metadata.image_name(folder))


def _read_file(path: Path) -> Image:
    match path.suffix.lower():
        case ".png" | ".jpg" | ".jpeg":
            return read_picture(path)
        case ".oif" | ".tif":
            return olympus.read_oif(path)
        case ".oib":
            return olympus.read_oib(path)
        case ".dcm":
            return read_dicom(path)
        case ".txt":
            return read_text_image(path)
        case ".lif":
            from .lif import read_lif

            return read_lif(path)
        case ".oct":
            from . import thorlabs

            return thorlabs.read_thorlabs(path)
    raise UserError(
        f"{path} is not in a format that can be read: give a TIFF, OME-Zarr, PNG, JPEG, OIB, "
        "OIF, SVS, DICOM, LIF or Thorlabs OCT file."
    )


def _signal(image: Image) -> Image:
    """The one channel of a file that can be its SRS signal."""
    if image.is_rgb:
        raise UserError(f"{image.name} is a colour picture: give the grey image of each channel.")
    if "C" not in image.axes:
        return image
    found = [i for i, name in enumerate(image.channels) if name.startswith(olympus.EXTERNAL)]
    if image.channels == ("lipid", "protein"):  # one channel, exported in green or in blue
        found = [i for i in (0, 1) if _channel(image, i).data.any()]
    if len(found) != 1:
        raise MissingValue(
            f"{image.name} has {image.sizes['C']} channels: mark the one with the SRS signal, "
            f"as in --channels {'_,' * (image.sizes['C'] - 1)}srs.",
            "channels",
        )
    return _channel(image, found[0])


def _channel(image: Image, index: int) -> Image:
    data = image.data[(slice(None),) * image.axes.index("C") + (index,)]
    return image.replace(data=data, axes=image.axes.replace("C", ""), channels=())

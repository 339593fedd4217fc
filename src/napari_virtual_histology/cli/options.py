"""The options that commands share, and opening the input that they name.

Use one as a parameter's type: ``def command(pixel_size: options.PixelSize = None)``.
"""

import gc
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import UserError
from ..progress import Progress

if TYPE_CHECKING:
    from ..image import Image
    from ..srs.mosaic import Layout

Input = Annotated[
    Path | None, typer.Argument(metavar="INPUT", help="A file, a folder of planes or a mosaic.")
]
Output = Annotated[
    Path, typer.Option("--output", "-o", help="The result: .ome.tif, .ome.zarr or .png.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing result.")]
PixelSize = Annotated[
    str | None,
    typer.Option(metavar="UM", help="In µm: one value, or y,x or z,y,x. Default: from the file."),
]
ZStep = Annotated[
    float | None, typer.Option(metavar="UM", help="µm between planes. Default: from the file.")
]
Axes = Annotated[
    str | None,
    typer.Option(metavar="LETTERS", help="The axes in the order of the file, as ZCYX."),
]
Channels = Annotated[
    str | None,
    typer.Option(metavar="NAMES", help="ch2,ch3 or lipid,protein, in file order; _ skips one."),
]
Ch2 = Annotated[Path | None, typer.Option(help="The CH2 file. With --ch3, in place of INPUT.")]
Ch3 = Annotated[Path | None, typer.Option(help="The CH3 file of the same field.")]
Preset = Annotated[
    Path | None, typer.Option(help="An unmixing preset. Default: estimated from the image.")
]
Model = Annotated[
    str | None, typer.Option(metavar="NAME|FILE", help="Default: the one for the modality.")
]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="cpu, cuda or mps. Default: the fastest.")
]
Grid = Annotated[
    str | None,
    typer.Option(metavar="COLUMNSxROWS", help="Take the numbered files in INPUT as tiles."),
]
Order = Annotated[
    str,
    typer.Option(metavar="NAME", help="Of the grid: raster, snake, raster-columns, snake-columns."),
]
Start = Annotated[
    str, typer.Option(metavar="CORNER", help="Where the grid begins, such as bottom-left.")
]
Overlap = Annotated[
    float | None,
    typer.Option(metavar="PERCENT", help="Of neighbouring tiles. Default: measured."),
]
Section = Annotated[
    int | None, typer.Option(metavar="N", help="Which mosaic of an Olympus log of several.")
]
Refine = Annotated[bool, typer.Option(help="Match the overlaps of tiles to correct the stage.")]
FlatField = Annotated[bool, typer.Option(help="Even out the shading that the tiles share.")]
AllowGaps = Annotated[
    bool, typer.Option("--allow-gaps", help="Leave a blank where a tile is missing.")
]


def lengths(text: str | None) -> list[float] | None:
    """The value of ``--pixel-size``.

    >>> lengths("1.4, 1")
    [1.4, 1.0]
    """
    if text is None:
        return None
    try:
        values = [float(part) for part in re.split("[,x×]", re.sub("[uµμ]m", "", text.lower()))]
    except ValueError:
        values = [0.0]
    if 0 in values:  # as from a decimal comma
        raise UserError(
            f"The pixel size {text!r} is not a length: give µm with a decimal point, "
            "as in 0.5, or 1.4,1.0 for rows and columns."
        )
    return values


def read_input(
    path: Path | None,
    ch2: Path | None = None,
    ch3: Path | None = None,
    pixel_size: str | None = None,
    z_step: float | None = None,
    axes: str | None = None,
    channels: str | None = None,
) -> "Image":
    """Open INPUT, or the pair ``--ch2`` and ``--ch3``, with the other options applied."""
    from ..io import read, read_pair

    paths = input_paths(path, ch2, ch3)
    stated = overrides(pixel_size, z_step, axes, channels)
    image = read(paths[0], **stated) if path else read_pair(*paths, **stated)
    check_comma(pixel_size, image)
    return image


def check_comma(pixel_size: str | None, image: "Image") -> None:
    """OCT pixels may well be 2 by 1 µm. For an image with channels, ``1,5`` is as likely 1.5."""
    match = re.fullmatch(r"([0-9]+),([0-9]+)", pixel_size or "")
    if match and match[1] != match[2] and "C" in image.axes:
        raise UserError(
            f"The pixel size {pixel_size} could be one length or two: "
            f"write {match[1]}.{match[2]}, or {match[1]}.0,{match[2]}.0 for rows and columns."
        )


def check_output(output: Path, overwrite: bool, *inputs: Path | None) -> Path:
    """Refuse, before the work, an output that cannot be written or that is one of the `inputs`."""
    from .. import io

    spare_inputs(output, *inputs)
    return io.check_output(output, overwrite)


def spare_inputs(output: Path, *inputs: Path | None) -> None:
    if output.resolve() in [path.resolve() for path in inputs if path]:
        raise UserError(f"{output} is the input, which would be lost: choose another name for -o.")


def input_paths(path: Path | None, ch2: Path | None, ch3: Path | None) -> list[Path]:
    """The one input, or its CH₂ and CH₃ parts."""
    if path and not (ch2 or ch3):
        return [path]
    if ch2 and ch3 and not path:
        return [ch2, ch3]
    raise UserError("Give either an INPUT, or both --ch2 and --ch3.")


def overrides(
    pixel_size: str | None, z_step: float | None, axes: str | None, channels: str | None
) -> dict[str, Any]:
    """The options of `read`."""
    return {"pixel_size": lengths(pixel_size), "z_step": z_step, "axes": axes, "channels": channels}


def layout_finder(
    grid: str | None, order: str, start: str, overlap: float | None, section: int | None
) -> Callable[..., "Layout"]:
    """`find_layout`, with the mosaic options applied."""
    from ..srs import mosaic

    cells = mosaic.Grid.parse(grid, order, start) if grid else None
    if overlap is not None and 0 < overlap < 1:
        raise UserError(
            f"An overlap of {overlap:g} % is too little: give a percentage, such as 10."
        )
    fraction = None if overlap is None else overlap / 100
    return partial(mosaic.find_layout, grid=cells, overlap=fraction, section=section)


def save(image: "Image", output: Path, overwrite: bool) -> None:
    """Write a command's result, and say so."""
    from ..io import write

    with progress_bar(f"Saving {output.name}") as progress:
        write(image, output, overwrite=overwrite, progress=progress)
    print(f"Saved {output}")


@contextmanager
def importing() -> Iterator[None]:
    """Keep the garbage collector off torch's many objects: it would add a fifth to the import."""
    is_first = "torch" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if is_first:
            gc.freeze()
        gc.enable()


@contextmanager
def progress_bar(text: str) -> Iterator[Progress]:
    """A `Progress` that draws a bar on stderr, if that is a terminal."""
    from rich import markup, progress
    from rich.console import Console

    console = Console(stderr=True)
    with progress.Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(markup.escape(text), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)

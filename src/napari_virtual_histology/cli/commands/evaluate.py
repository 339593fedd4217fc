"""``evaluate`` and ``reliability``: how far to trust a virtual stain."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ...errors import MissingValue
from ...files import check_target
from .. import options


def register(app: typer.Typer) -> None:
    app.command()(evaluate)
    app.command()(reliability)


def evaluate(
    virtual: Annotated[Path, typer.Argument(help="A virtual stain.")],
    real: Annotated[Path, typer.Argument(help="The same section after real staining.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Save a report (.html), or the measures (.csv)."),
    ] = None,
    pixel_size: Annotated[
        str | None, typer.Option(metavar="UM", help="Of VIRTUAL. Default: from the file.")
    ] = None,
    real_pixel_size: Annotated[
        str | None, typer.Option(metavar="UM", help="Of REAL. Default: from the file.")
    ] = None,
    align: Annotated[
        Literal["auto", "refine", "none"],
        typer.Option(
            help="auto: any turn or mirror. refine: they lie within 20 µm. none: exactly."
        ),
    ] = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Align a real stain with a virtual one, match their nuclei, and measure how they agree."""
    with options.importing():
        from ...analysis.comparison import compare

    if output:
        options.spare_inputs(output, virtual, real)
        check_target(output, overwrite)
    ours = options.read_input(virtual, pixel_size=pixel_size)
    theirs = options.read_input(real, pixel_size=real_pixel_size)
    if theirs.pixel_size is None:
        raise MissingValue(f"{real} does not state its pixel size: give it (--real-pixel-size).")
    with options.progress_bar("Comparing") as progress:
        result = compare(ours, theirs, align=align, progress=progress)
    if output:
        result.save(output, overwrite)
    print(result.table)


def reliability(
    path: options.Input = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the labels, as .ome.tif.")
    ] = None,
    model: options.Model = None,
    ch2: options.Ch2 = None,
    ch3: options.Ch3 = None,
    pixel_size: options.PixelSize = None,
    z_step: options.ZStep = None,
    axes: options.Axes = None,
    channels: options.Channels = None,
    preset: options.Preset = None,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find where the input is saturated, weak or unfamiliar, or its stain is unstable."""
    with options.importing():
        from ...analysis.reliability import assess
        from ...srs import load_preset
        from ...staining import plan

    if output:
        options.check_output(output, overwrite, path, ch2, ch3)
    image = options.read_input(path, ch2, ch3, pixel_size, z_step, axes, channels)
    unmixing = load_preset(preset) if preset else None
    planned = plan(image, model, unmixing=unmixing, device=device or "auto")
    with options.progress_bar("Checking") as progress:
        result = assess(planned, progress)
    print(result.table)
    if output:
        options.save(result.labels, output, overwrite)

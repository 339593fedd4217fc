"""``explore``: a table of an SRS plane's tiles."""

from pathlib import Path
from typing import Annotated

import typer

from ...files import check_target
from .. import options


def register(app: typer.Typer) -> None:
    app.command()(explore)


def explore(
    output: Annotated[Path, typer.Option("--output", "-o", help="The table, as .csv.")],
    path: options.Input = None,
    tile_size: Annotated[
        float | None, typer.Option(metavar="UM", help="Default: 40, or more for a large slide.")
    ] = None,
    plane: Annotated[int, typer.Option(help="Of a stack, counted from 0.")] = 0,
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
    """Measure nuclear density, protein/lipid ratio and t-SNE of generator features, by tile."""
    with options.importing():
        from ...analysis import exploration
        from ...srs import load_preset
        from ...staining import plan

    options.spare_inputs(output, path, ch2, ch3)
    check_target(output, overwrite)
    image = options.read_input(path, ch2, ch3, pixel_size, z_step, axes, channels)
    unmixing = load_preset(preset) if preset else None
    planned = plan(image, model, unmixing=unmixing, device=device or "auto")
    with options.progress_bar("Measuring") as progress:
        result = exploration.explore(planned, plane, tile_size, progress)
    result.table.save_csv(output, overwrite)
    print(result, f"Saved {output}", sep="\n")

"""``virtual-histology stitch``."""

import typer

from .. import options


def stitch(
    output: options.Output,
    path: options.Input = None,
    grid: options.Grid = None,
    order: options.Order = "raster",
    start: options.Start = "top-left",
    overlap: options.Overlap = None,
    section: options.Section = None,
    refine: options.Refine = True,
    flat_field: options.FlatField = True,
    allow_gaps: options.AllowGaps = False,
    ch2: options.Ch2 = None,
    ch3: options.Ch3 = None,
    pixel_size: options.PixelSize = None,
    z_step: options.ZStep = None,
    axes: options.Axes = None,
    channels: options.Channels = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Join the tiles of a mosaic into one image."""
    from ...srs import mosaic

    options.check_output(output, overwrite, path, ch2, ch3)
    find = options.layout_finder(grid, order, start, overlap, section)
    layout = find(*options.input_paths(path, ch2, ch3))
    stated = options.overrides(pixel_size, z_step, axes, channels)
    steps = {"refine": refine, "flat_field": flat_field, "allow_gaps": allow_gaps}
    with options.progress_bar("Matching tiles") as progress:
        image = mosaic.stitch(layout, progress=progress, **steps, **stated)
    options.check_comma(pixel_size, image)
    print(mosaic.summary(image))
    options.save(image, output, overwrite)


def register(app: typer.Typer) -> None:
    app.command()(stitch)

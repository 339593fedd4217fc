"""``virtual-histology stain``."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ...errors import UserError
from .. import options

if TYPE_CHECKING:
    from ...image import Image
    from ...srs.mosaic import Layout
    from ...staining.cluster import Cluster


def stain(
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="An .ome.tif, .ome.zarr or .png; for many, a folder."),
    ],
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="INPUT...", help="Files, folders of planes or mosaics."),
    ] = None,
    model: options.Model = None,
    ch2: options.Ch2 = None,
    ch3: options.Ch3 = None,
    pixel_size: options.PixelSize = None,
    z_step: options.ZStep = None,
    axes: options.Axes = None,
    channels: options.Channels = None,
    preset: options.Preset = None,
    compensate: Annotated[bool, typer.Option(help="Correct an SRS stack for depth.")] = True,
    tint: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another laboratory's shade of H&E.")
    ] = None,
    tile: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="Changes speed and memory, not the result.")
    ] = None,
    device: options.Device = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Stain on this dask cluster.")
    ] = None,
    grid: options.Grid = None,
    order: options.Order = "raster",
    start: options.Start = "top-left",
    overlap: options.Overlap = None,
    section: options.Section = None,
    refine: options.Refine = True,
    flat_field: options.FlatField = True,
    allow_gaps: options.AllowGaps = False,
    live: Annotated[
        bool, typer.Option("--live", help="Stain the tiles in INPUT as the microscope writes them.")
    ] = False,
    patience: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="How long --live waits for a tile.")
    ] = 120,
    format: Annotated[
        Literal["tif", "zarr", "png"], typer.Option(help="Of the results in an output folder.")
    ] = "tif",
    overwrite: options.Overwrite = False,
) -> None:
    """Make virtual H&E of SRS or OCT planes, stacks and mosaics.

    A run that was stopped goes on where it was when you give the same command again.
    """
    from ... import io, srs
    from ...io.writing import SUFFIXES
    from ...staining import batch

    sources = [options.input_paths(path, ch2, ch3) for path in inputs or []]
    sources = sources or [options.input_paths(None, ch2, ch3)]
    has_format = output.suffix[1:].isalpha() and not output.is_dir()  # "run 1.5" is a folder
    is_batch = not (has_format or output.suffix.lower() in SUFFIXES)
    if is_batch:
        suffix = ".png" if format == "png" else f".ome.{format}"
        outputs = batch.output_paths([paths[0] for paths in sources], output, suffix)
    elif len(sources) > 1:
        raise UserError(
            f"{len(sources)} inputs cannot go into {output}: give a folder for -o, "
            "or --ch2 and --ch3 for the two channels of one field."
        )
    else:
        outputs = [options.check_output(output, overwrite, *sources[0])]
    find = options.layout_finder(grid, order, start, overlap, section)
    stated = options.overrides(pixel_size, z_step, axes, channels)
    stitching = {"refine": refine, "flat_field": flat_field, "allow_gaps": allow_gaps, **stated}
    unmixing = srs.load_preset(preset) if preset else None
    look = {"model": model, "unmixing": unmixing, "compensation": compensate, "tint": tint}
    staining = {**look, "tile": tile, "device": "cpu" if scheduler else device or "auto"}
    if live:
        if len(sources) > 1 or scheduler:
            raise UserError("--live follows one folder on this machine: leave out the rest.")
        io.check_output(outputs[0], overwrite)
        image = _follow(partial(find, *sources[0]), patience, stitching, staining)
        return options.save(image, outputs[0], overwrite)

    def read(paths: list[Path]) -> "Image":
        if grid or srs.mosaic.is_mosaic(paths[0]):
            with options.progress_bar("Matching tiles") as progress:
                image = srs.mosaic.stitch(find(*paths), progress=progress, **stitching)
            print(srs.mosaic.summary(image))
        else:
            image = io.read(paths[0], **stated) if inputs else io.read_pair(*paths, **stated)
        options.check_comma(pixel_size, image)
        return image

    settings = (look, stitching, grid, order, start, overlap, section)
    with ExitStack() as stack:
        cluster = None
        if scheduler:
            from ...staining.cluster import Cluster

            cluster = stack.enter_context(Cluster(scheduler, device or "auto"))
        failures = []
        for number, (paths, target) in enumerate(zip(sources, outputs, strict=True), 1):
            job = batch.job_id([*paths, Path(model)] if model else paths, target, settings)
            work = partial(_stain, partial(read, paths), job, target, staining, cluster, overwrite)
            if not is_batch:
                return work()
            print(f"[{number}/{len(sources)}] {paths[0]}", flush=True)
            if not overwrite and batch.is_finished(target, job):
                print(f"Already stained: {target}")
            elif reason := batch.attempt(work):
                print(f"Failed: {paths[0]}: {reason}", file=sys.stderr)
                failures.append(str(paths[0]))
    if failures:
        raise UserError(f"{len(failures)} of {len(sources)} inputs failed: {', '.join(failures)}.")
    print(f"All {len(sources)} inputs are stained, in {output}")
    return None


def _stain(
    read: Callable[[], "Image"],
    job: str,
    output: Path,
    staining: dict[str, Any],
    cluster: "Cluster | None",
    overwrite: bool,
) -> None:
    from ...io import check_output
    from ...staining.batch import JOB

    check_output(output, overwrite)
    image = read()
    with options.importing():  # after the reading, so that a bad file need not wait
        from ...staining import plan, stream

    planned = plan(image.replace(provenance={**image.provenance, JOB: job}), **staining)
    with options.progress_bar(f"Staining {image.name}") as progress:
        stream.stain_to_file(
            planned, output, overwrite=overwrite, cluster=cluster, progress=progress
        )
    for note in filter(None, (planned.model.card.caveat, stream.notice(planned))):
        print(f"Note: {note}", file=sys.stderr)
    print(f"Saved {output}", flush=True)


def _follow(
    find: Callable[[], "Layout"],
    patience: float,
    stitching: dict[str, Any],
    staining: dict[str, Any],
) -> "Image":
    from ...srs.mosaic import Arrivals, summary
    from ...staining.live import watch

    arrivals = Arrivals(find, patience, stitching["channels"])
    told = {""}

    def report(done: int, total: int) -> None:
        if arrivals.obstacle not in told:
            told.add(arrivals.obstacle)
            print(f"Waiting: {arrivals.obstacle}", file=sys.stderr, flush=True)
        progress(done, total or done + 1)

    print("Watching for tiles", flush=True)
    with options.progress_bar("Tiles") as progress:
        image = watch(arrivals, stitching=stitching, staining=staining, progress=report).image
    print(summary(image))
    return image


def register(app: typer.Typer) -> None:
    app.command()(stain)

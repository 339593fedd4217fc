"""``train pix2pix``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from .. import options, training


def register(app: typer.Typer) -> None:
    training.train_group(app).command("pix2pix")(pix2pix)


def pix2pix(
    dataset: Annotated[
        Path, typer.Argument(help="From `oct dataset`, or any folder of aligned oct/ and he/.")
    ],
    output: training.ModelOutput,
    pixel_size: options.PixelSize = None,
    start: training.Start = "scratch",
    minutes: training.Minutes = None,
    steps: training.Steps = None,
    architecture: Annotated[
        str, Option(metavar="NAME", help="compact, or paper for its ResNet-9. Not with --from.")
    ] = "compact",
    batch: Annotated[int | None, Option(help="Crops in a step. Default: 4, or 1.")] = None,
    crop: Annotated[int | None, Option(help="Their side in pixels. Default: 96, or 256.")] = None,
    adversarial: Annotated[float, Option(help="The critic's weight.")] = 1.0,
    learning_rate: Annotated[float | None, Option(help="Default: 5e-4, or 2e-4.")] = None,
    seed: training.Seed = 0,
    device: options.Device = None,
    resume: training.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train an OCT stain on aligned pairs."""
    with options.importing():
        from ...training.loop import check_output
        from ...training.pairs import read_pairs
        from ...training.pix2pix import Pix2Pix, Pix2PixSettings

    settings = Pix2PixSettings(architecture, batch, crop, adversarial, learning_rate)
    check_output(output, resume, overwrite)
    pairs = read_pairs(dataset, options.lengths(pixel_size))
    training.run_training(
        Pix2Pix(pairs, settings, None if start == "scratch" else start),
        output,
        device,
        steps=steps,
        minutes=minutes,
        seed=seed,
        resume=resume,
        overwrite=overwrite,
    )

"""``train src-gan``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ...training.srcgan_settings import SrcGanSettings as Default
from .. import options, training


def register(app: typer.Typer) -> None:
    training.train_group(app).command("src-gan")(src_gan)


def src_gan(
    srs: Annotated[list[Path], Option(help="An SRS image, or a folder of them. Repeat for more.")],
    output: training.ModelOutput,
    he: Annotated[
        list[Path] | None, Option(help="Real H&E of like tissue, not aligned. Repeat for more.")
    ] = None,
    pairs: Annotated[
        list[Path] | None, Option(help="A folder of H&E aligned with, and named after, the SRS.")
    ] = None,
    pixel_size: Annotated[float | None, Option(metavar="UM", help="Of the SRS, in µm.")] = None,
    he_pixel_size: Annotated[float | None, Option(metavar="UM", help="Of the H&E, in µm.")] = None,
    channels: options.Channels = None,
    start: Annotated[
        str | None,
        Option(
            "--from",
            metavar="NAME|FILE",
            help="A model, or `scratch`. Default: srs-brain, unless --architecture is given.",
        ),
    ] = None,
    minutes: training.Minutes = None,
    steps: training.Steps = None,
    architecture: Annotated[
        str | None, Option(metavar="NAME", help="compact (the default), large or paper.")
    ] = None,
    batch: Annotated[int, Option(help="Crops in a step.")] = Default.batch,
    crop: Annotated[int, Option(help="Their side, in pixels of 0.5 µm.")] = Default.crop,
    curriculum: Annotated[
        float, Option(help="The part of the run over which pairs give way to real H&E.")
    ] = Default.curriculum,
    anchor: Annotated[float, Option(help="The share that stays paired.")] = Default.anchor,
    adversarial: Annotated[float, Option(help="The critics' weight.")] = Default.adversarial,
    cycle: Annotated[float, Option(help="The cycle loss's weight.")] = Default.cycle,
    steadiness: Annotated[
        float, Option(help="The weight on finding the same nuclei in a turned copy.")
    ] = Default.steadiness,
    critic_scale: Annotated[int, Option(help="Widens the H&E critic.")] = Default.critic_scale,
    learning_rate: Annotated[float | None, Option(help="Default: by architecture.")] = None,
    seed: training.Seed = 0,
    device: options.Device = None,
    resume: training.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train an SRS stain with SRC-GAN."""
    with options.importing():
        from ...models.catalogue import DEFAULTS
        from ...training import SrcGan, load_srs_data
        from ...training.loop import check_output

    settings = Default(
        architecture=architecture or Default.architecture,
        batch=batch,
        crop=crop,
        curriculum=curriculum,
        anchor=anchor,
        adversarial=adversarial,
        cycle=cycle,
        steadiness=steadiness,
        critic_scale=critic_scale,
        learning_rate=learning_rate,
    )
    check_output(output, resume, overwrite)
    start = start or ("scratch" if architecture else DEFAULTS["srs"])
    data = load_srs_data(
        srs,
        he or (),
        pairs=pairs or (),
        pixel_size=pixel_size,
        he_pixel_size=he_pixel_size,
        channels=channels,
        start=None if start == "scratch" else start,
    )
    training.run_training(
        SrcGan(data, settings),
        output,
        device,
        steps=steps,
        minutes=minutes,
        seed=seed,
        resume=resume,
        overwrite=overwrite,
    )

"""``study``: build, read and score blind reader studies."""

from pathlib import Path
from typing import Annotated

import typer

from ...errors import UserError
from .. import options

study = typer.Typer(help="Build and score blind reader studies.", no_args_is_help=True)


def register(app: typer.Typer) -> None:
    app.add_typer(study, name="study")


@study.command()
def build(
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder for the study.")],
    folders: Annotated[
        list[Path] | None,
        typer.Argument(
            help="For a diagnosis: one for each modality, with a subfolder per category."
        ),
    ] = None,
    real: Annotated[Path | None, typer.Option(help="For real against virtual: real H&E.")] = None,
    virtual: Annotated[Path | None, typer.Option(help="With --real: virtual H&E.")] = None,
    pixel_size: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[MODALITY=]UM",
            help="For files that state none: for all, or as in virtual=0.35. May be repeated.",
        ),
    ] = None,
    whole: Annotated[
        bool, typer.Option("--whole", help="Show each picture whole, though its size may tell.")
    ] = False,
) -> None:
    """Shuffle folders of H&E pictures into a study that readers open in napari."""
    from dataclasses import replace

    from ...analysis.study import Source, build_study

    if folders and not (real or virtual):
        sources = [Source(folder) for folder in folders]
    elif real and virtual and not folders:
        sources = [Source(real, name="real"), Source(virtual, name="virtual")]
    else:
        raise UserError("Give either a folder for each modality, or both --real and --virtual.")
    sizes = _pixel_sizes(pixel_size or [], [source.modality for source in sources])
    sources = [replace(one, pixel_size=sizes.get(one.modality, sizes.get(""))) for one in sources]
    print(build_study(sources, output, diagnosis=bool(folders), whole=whole))
    print(f"Give the readers {output / 'for-readers'}, and keep key.json to yourself.")


@study.command()
def results(
    folder: Annotated[Path, typer.Argument(help="The study, with its key.json.")],
    returned: Annotated[
        list[Path] | None,
        typer.Argument(help="Files or folders of answers that readers sent back."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Save the tables (.html), or every answer (.csv)."),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Print accuracy with confidence intervals, confusion matrices and agreement."""
    from ...analysis.study import study_results

    scored = study_results(folder, returned or [])
    if output:
        scored.save(output, overwrite)
    print(*scored.tables, sep="\n\n")


def _pixel_sizes(given: list[str], modalities: list[str]) -> dict[str, float]:
    sizes = {}
    for text in given:
        modality, _, number = text.rpartition("=")
        if modality and modality not in modalities:
            raise UserError(f"--pixel-size {text} names none of {', '.join(modalities)}.")
        try:
            sizes[modality] = float(number)
        except ValueError:
            raise UserError(f"--pixel-size {text} is not a length: give µm, as in 0.5.") from None
    return sizes

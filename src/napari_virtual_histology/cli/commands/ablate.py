"""``ablate``: the ablations of both papers, on phantoms."""

import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ...files import check_target
from .. import options


def register(app: typer.Typer) -> None:
    app.command()(ablate)


def ablate(
    modality: Annotated[Literal["srs", "oct"] | None, typer.Argument(help="Default: both.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the tables and pictures, as .html.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Of each training.")] = 1200,
    repeats: Annotated[int, typer.Option(min=1, help="Seeds to train each method from.")] = 1,
    jobs: Annotated[int, typer.Option(min=1, help="Trainings to run at once.")] = 1,
    small: Annotated[
        bool, typer.Option("--small", help="Smaller batches and OCT networks, for a CPU.")
    ] = False,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train each paper's method and its rivals on phantoms, and score them against the truth."""
    from ...analysis.ablation.trial import Schedule
    from ...analysis.report import save_report

    if output:
        check_target(output, overwrite)
    schedule = Schedule(steps, device=device or "auto", small=small)
    tables, log = [], partial(print, file=sys.stderr, flush=True)
    pictures: dict[str, Any] = {}
    for name in [modality] if modality else ["srs", "oct"]:
        ablation = import_module(f"...analysis.ablation.{name}", __package__).ablation()
        table, shown = ablation.run(schedule, repeats=repeats, jobs=jobs, log=log)
        print(table, end="\n\n", flush=True)
        tables.append(table)
        pictures |= shown
    if output:
        save_report(output, "Ablations on phantoms", tables, pictures, overwrite)

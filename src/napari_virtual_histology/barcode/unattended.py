"""A whole specimen, unattended: lines, stack, surface and H&E."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..errors import MissingValue, UserError
from ..progress import Progress, silent
from . import steps
from .detect import detect_lines
from .identify import Labelling
from .images import read_fluorescence, read_histology, read_target, read_volume
from .lines import Line
from .plane import Adjustment, as_points, transform
from .project import Conflict, Project
from .reading import SURE, Reading, read_drawn
from .refine import slide_to_match
from .register import register
from .reslice import Volume
from .ridges import Darkness
from .solve import Fit, solve_plane
from .specimen import Section
from .stack import Stack, fit_stacks
from .surface import find_down

#: The chance that a wrong labelling of unknown form happens to fit a stack.
_FITS_BY_CHANCE = 0.003
_FEWEST_WITNESSES = 3


def align(project: Project, volume: Volume | None = None, progress: Progress = silent) -> None:
    """Align every section of `project`, saving each step. What was done by hand is kept.

    A section that cannot be aligned gets a `Section.problem`, and does not stop the others.
    `volume` saves reading the project's own again.
    """
    volume = volume or read_volume(project, lambda *_: progress(0, 1))
    names = [section.name for section in project.sections]
    readings: dict[str, Reading] = {}

    def each(stage: int, step: Callable[[Section], Section], problem: str) -> None:
        for done, name in enumerate(names):
            progress(stage * len(names) + done, 4 * len(names))
            if (before := project.section(name)).removed:
                continue
            try:
                after = step(before)
            except MissingValue:
                raise
            except UserError as error:
                after = before.but(**{problem: str(error)})
            with suppress(Conflict):  # an edit made meanwhile wins
                project.save(before, after)

    def read(section: Section) -> Section:
        if section.settled:
            return section
        dark, pattern = Darkness(read_fluorescence(project, section)), project.specimen.pattern
        if section.lines_by_hand:
            reading = read_drawn(section.lines, pattern, dark.pixel_size, section.down)
        else:
            reading = detect_lines(dark, pattern)
        readings[section.name] = reading
        return steps.with_reading(section, reading, dark, volume)

    def join(section: Section) -> Section:
        if section.name not in readings or section.round not in stacks:
            return section
        return _join_stack(project, section, readings[section.name], stacks[section.round], volume)

    def finish(section: Section) -> Section:
        if section.name not in readings or section.settled:
            return section
        if section.line_problem and section.round in stacks:
            section = _borrow_plane(project, section, stacks[section.round], volume)
        if section.he_matrix and not (section.he_problem or section.surface_by_hand):
            dark = Darkness(read_fluorescence(project, section))
            section = steps.with_he_surface(section, read_histology(project, section), dark, volume)
        if volume and section.plane and section.surface:
            section = steps.with_refinement(section, volume)
        return section

    def lay_he(section: Section) -> Section:
        if not section.histology or (section.he_matrix and not section.he_problem):
            return section
        if section.landmarks or (section.he_matrix and section.checked):
            return section
        he, target = read_histology(project, section), read_target(project, section)
        return steps.with_registration(section, he, target)

    each(0, read, "line_problem")
    stacks = fit_stacks(project.sections)
    each(1, join, "stack_problem")
    stacks = fit_stacks(project.sections)
    each(2, lay_he, "he_problem")
    each(3, finish, "depth_problem")


def _join_stack(
    project: Project, section: Section, reading: Reading, stack: Stack, volume: Volume | None
) -> Section:
    """Check a section against its stack, let that settle a doubt, and take the stack's normal."""
    if section.settled:
        return section
    if section.line_problem and (chosen := choose_labelling(section, reading, stack)):
        dark = Darkness(read_fluorescence(project, section))
        section = steps.with_reading(section, chosen, dark, volume)
    if section.line_problem or section.plane is None:
        return section
    if objection := stack.objection(section, section.plane, section.pivot):
        return section.but(stack_problem=objection)
    return steps.with_plane(section, section.plane.facing(stack.normal, section.pivot), volume)


def choose_labelling(section: Section, reading: Reading, stack: Stack) -> Reading | None:
    """The one labelling, of those that the lines allow, that the stack allows too."""
    if len(stack.members) < _FEWEST_WITNESSES:
        return None
    options = [Labelling(reading.lines, reading.confidence), *reading.rivals]
    fitting = [
        (option, fit)
        for option, fit in _solved(options, reading, section.pixel_size)
        if not stack.objection(section, fit.plane, steps.middle(option.lines))
    ]
    if not fitting:
        return None
    unlisted = max(0, 1 - sum(option.confidence for option in options))
    best, fit = fitting[0]
    share = best.confidence / (sum(o.confidence for o, _ in fitting) + unlisted * _FITS_BY_CHANCE)
    if share < SURE:
        return None
    return replace(reading, lines=best.lines, fit=fit, confidence=share, problem="", rivals=())


def _solved(
    options: list[Labelling], reading: Reading, pixel_size: float | None
) -> Iterator[tuple[Labelling, Fit]]:
    for option in options:
        with suppress(UserError):
            fit = solve_plane(option.lines, reading.down)
            if option.confidence > 0 and not fit.doubts(pixel_size):
                yield option, fit


def _borrow_plane(
    project: Project, section: Section, stack: Stack, volume: Volume | None
) -> Section:
    """Place a section whose barcode is unreadable: the stack gives its plane, and its likeness to
    the nearest readable section and to the OCT gives its pose in that plane."""
    if section.lines_by_hand and section.plane:
        return section
    others = (project.section(name) for name in sorted(stack.members))
    neighbour = min(others, key=lambda other: abs(other.number - section.number))
    image, known = read_fluorescence(project, section), neighbour.final_plane
    assert known is not None
    found = register(image, read_fluorescence(project, neighbour))
    back = np.linalg.inv(found.matrix)[:2]
    pivot = transform(back, neighbour.pivot)
    plane = known.on_grid(found.matrix).facing(stack.normal, pivot)
    plane = plane.shifted((stack.expected(section) - stack.distance(plane, pivot)) * stack.normal)
    dark = Darkness(image)
    down = find_down(dark, [Line.through(pivot, plane.matrix[2, :2])])
    if plane.matrix[2, :2] @ down < 0:
        plane = plane.adjusted(Adjustment(rotation=180), pivot)
    section = section.but(
        pivot=as_points(pivot)[0],
        down=down,
        lines=section.lines if section.lines_by_hand else (),
        confidence=0.0,
        from_stack=True,
        line_problem="Its barcode is unreadable, so its plane comes from the stack: compare it "
        "with the OCT, then mark it as checked.",
    )
    if not section.surface_by_hand:
        section = section.but(surface=steps.surface_below_pivot(section, dark))
    if volume and section.surface and not found.trusted:
        plane = slide_to_match(plane, pivot, section.surface, volume)
    return steps.with_plane(section, plane, volume)

"""The Winetraub lab's MATLAB files: ScanConfig, StackConfig and SlideConfig.

They count pixels from 1 and lengths in mm, write NaN as null, and write a list of one value as
that value.
"""

# ruff: noqa: RUF012  (pydantic copies defaults)

from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field

from ..errors import UserError
from .jsonfile import Record, read_json
from .lines import Coordinate, Line
from .pattern import Label, Pattern
from .plane import Plane, Point, as_points
from .reading import read_drawn
from .refine import set_depth
from .specimen import Section, Specimen
from .steps import middle

T = TypeVar("T")
_List = Annotated[
    list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v] * (v is not None))
]
_Maybe = Annotated[T | None, BeforeValidator(lambda value: None if value in ([], "") else value)]
_Vector = Annotated[_List[float | None], BeforeValidator(lambda v: np.ravel(v).tolist())]
#: From our pixels to MATLAB's.
_ONE_BASED = np.array([[1, 0, 1], [0, 1, 1], [0, 0, 1]], float)


class _Bleached(Record):
    vLinePositions: _List[float] = []
    hLinePositions: _List[float] = []
    lineLength: float = 2.0


class _Scan(_Bleached):
    photobleach: _Maybe[_Bleached] = None


class _Fiducial(Record):
    u_pix: _List[Coordinate]
    v_pix: _List[Coordinate]
    group: str | int = "-"
    linePosition_mm: _Maybe[Annotated[float, Field(ge=-50, le=50)]] = None


class _PlaneFit(Record):
    u: _Vector = []
    v: _Vector = []
    h: _Vector = []


class _Microscopy(Record):
    pixelSize_um: _Maybe[Annotated[float, Field(ge=1e-3, le=1e3)]] = None
    fiducialLines: _List[_Fiducial] = []
    singlePlaneFit_FineAligned: _Maybe[_PlaneFit] = None


class _Slide(Record):
    photobleachedLinesImagePath: str
    brightFieldImagePath: _Maybe[str] = None
    histologyImageFilePath: _Maybe[str] = None
    FM: _Microscopy = _Microscopy()


class _Names(Record):
    names: _List[str] = []
    iterations: _List[int] = []


class _Round(Record):
    sectionDepthsRequested_um: _List[float] = []


class _Instructions(Record):
    iterations: _List[_Round] = []


class _Stack(Record):
    sampleID: str = ""
    sections: _Names = _Names()
    histologyInstructions: _Instructions = _Instructions()


def is_lab_folder(folder: Path) -> bool:
    return any(folder.glob("Slides/*/SlideConfig.json"))


def read_scan_pattern(path: Path) -> Pattern:
    """The pattern in a ``ScanConfig.json``."""
    scan = read_json(path, _Scan, "a ScanConfig")
    lines = scan.photobleach or scan
    v, h = (tuple(1000 * at for at in mm) for mm in (lines.vLinePositions, lines.hLinePositions))
    return Pattern("scan", v, h, 1000 * lines.lineLength)


def import_lab(folder: Path) -> Specimen:
    """A subject's folder, with ``OCTVolumes`` and ``Slides``. The lab's files are only read."""
    scan, listing = folder / "OCTVolumes/ScanConfig.json", folder / "Slides/StackConfig.json"
    stack = read_json(listing, _Stack, "a StackConfig") if listing.exists() else _Stack()
    specimen = Specimen(name=stack.sampleID or folder.resolve().name)
    if scan.exists():
        specimen = specimen.but(pattern=read_scan_pattern(scan))
    volumes = sorted(folder.glob("OCTVolumes/VolumeScanAbs*")) or list(
        folder.glob("OCTVolumes/*.tif")
    )
    if volumes and (len(volumes) == 1 or volumes[0].name.startswith("VolumeScanAbs")):
        specimen = specimen.but(volume=volumes[0].relative_to(folder).as_posix())

    depths = [iter(r.sectionDepthsRequested_um) for r in stack.histologyInstructions.iterations]
    planned = {
        name: {
            "number": k + 1,
            "round": r,
            "requested_depth": next(depths[r - 1], None) if 0 < r <= len(depths) else None,
        }
        for k, (name, r) in enumerate(
            zip(stack.sections.names, stack.sections.iterations, strict=False)
        )
    }
    sections = [
        _read_slide(path, specimen.pattern).but(**planned.get(path.parent.name, {"number": k + 1}))
        for k, path in enumerate(sorted(folder.glob("Slides/*/SlideConfig.json")))
    ]
    sizes = {section.pixel_size for section in sections} - {None}
    return specimen.but(sections=sections, pixel_size=sizes.pop() if len(sizes) == 1 else None)


def _read_slide(path: Path, pattern: Pattern) -> Section:
    slide = read_json(path, _Slide, "a SlideConfig")
    name = path.parent.name
    fluorescence, brightfield, histology = (
        file and f"Slides/{name}/" + file.replace("\\", "/")
        for file in (
            slide.photobleachedLinesImagePath,
            slide.brightFieldImagePath,
            slide.histologyImageFilePath,
        )
    )
    lines: list[Line] = []
    surface: list[Point] = []
    for entry in slide.FM.fiducialLines:
        if len(entry.u_pix) != len(entry.v_pix):
            raise UserError(f"{path} has a line with unequal numbers of u_pix and v_pix.")
        points = as_points(np.transpose([entry.u_pix, entry.v_pix]) - 1)
        if entry.group == "t":
            surface += points
        elif len(points) < 2:
            continue
        elif entry.group in ("v", "h") and entry.linePosition_mm is not None:
            label = Label(
                "v" if entry.group == "v" else "h", round(1000 * entry.linePosition_mm, 3)
            )
            lines.append(Line(points, (label,), locked=True))
        else:
            lines.append(Line(points, locked=entry.group == "-"))
    section = Section(name=name, number=0, fluorescence=fluorescence or "").but(
        brightfield=brightfield,
        histology=histology,
        he_matrix=np.eye(3)[:2].tolist() if histology else None,  # the lab saves it registered
        pixel_size=slide.FM.pixelSize_um,
        lines=lines,
        lines_by_hand=bool(lines),
        surface=surface,
        surface_by_hand=bool(surface),
    )
    if lines and section.pixel_size:
        # Solved again, since the lab's own fit goes wrong as the section rolls and has no limit
        # on its residual.
        reading = read_drawn(lines, pattern, section.pixel_size)
        section = section.but(
            lines=reading.lines, confidence=reading.confidence, line_problem=reading.problem
        )
        if reading.fit:
            plane = set_depth(reading.fit.plane, surface, None) if surface else reading.fit.plane
            problem = "Its depth has not been matched with the OCT volume: align the project."
            section = section.but(plane=plane, pivot=middle(reading.lines), depth_problem=problem)
    if fine := _plane(slide.FM.singlePlaneFit_FineAligned):
        section = section.but(plane=fine, tuned_by_hand=True, depth_problem="")
    return section


def _plane(fit: _PlaneFit | None) -> Plane | None:
    if fit is None or any(len(vector) != 3 or None in vector for vector in (fit.u, fit.v, fit.h)):
        return None
    return Plane.from_matrix(1000 * np.array([fit.u, fit.v, fit.h], float).T).on_grid(_ONE_BASED)


def slide_config(section: Section, fluorescence: str, histology: str) -> dict[str, Any]:
    """The content of a ``SlideConfig.json``, beside images of these names on the section's grid."""

    def fiducial(points: Any, group: str, position: float | None) -> dict[str, Any]:
        u, v = (np.transpose(points) + 1).tolist()
        return {"u_pix": u, "v_pix": v, "group": group, "linePosition_mm": position}

    def fit(plane: Plane | None) -> dict[str, Any] | None:
        if plane is None:
            return None
        u, v, h = plane.on_grid(np.linalg.inv(_ONE_BASED)).matrix.T / 1000
        values = {"u": u, "v": v, "h": h, "normal": plane.normal, "d": plane.normal @ h}
        return {key: value.tolist() for key, value in values.items()}

    lines = [
        fiducial(line.points, label.family, label.position / 1000)
        for line in section.lines
        for label in line.labels
    ]
    if section.surface:
        lines.append(fiducial(section.surface, "t", None))
    return {
        "photobleachedLinesImagePath": fluorescence,
        "histologyImageFilePath": histology,
        "FM": {
            "pixelSize_um": section.pixel_size,
            "fiducialLines": lines,
            "singlePlaneFit": fit(section.plane),
            "singlePlaneFit_FineAligned": fit(section.final_plane),
        },
    }

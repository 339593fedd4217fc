"""Lines as seen in a section, and the JSON form that the command line reads and prints."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from ..errors import UserError
from ..files import PathLike
from .jsonfile import Record, read_json
from .pattern import Family, Label
from .plane import Point, as_points, unit

MAX_LINES = 1000
Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]


@dataclass(frozen=True)
class Line:
    """Two or more points along a dark line.

    `labels` is empty for a line that is not part of the barcode, and has two entries where a v
    and an h line merge into one. A `locked` line was labelled by hand and keeps its labels.
    """

    points: tuple[Point, ...]
    labels: tuple[Label, ...] = ()
    locked: bool = False

    def __post_init__(self) -> None:
        if len(self.points) < 2:
            raise UserError("A line needs at least two points.")

    @classmethod
    def through(cls, point: ArrayLike, along: ArrayLike) -> "Line":
        return cls(as_points(point + np.outer([-1, 1], np.asarray(along))))

    @property
    def centre(self) -> np.ndarray:
        return np.mean(self.points, axis=0)

    @property
    def span(self) -> np.ndarray:
        """The vector from the first point to the last."""
        return np.subtract(self.points[-1], self.points[0])


def direction(lines: Sequence[Line]) -> np.ndarray:
    """The unit vector along which the lines run, towards higher rows. Strays count little."""
    doubled = np.array([complex(*line.span) for line in lines]) ** 2
    doubled /= np.abs(doubled) + 1e-12
    mean = complex(np.median(doubled.real), np.median(doubled.imag))
    root = np.sqrt(mean or -1 + 0j)
    return unit([root.real, root.imag]) * (1 if root.imag >= 0 else -1)


class _Entry(Record):
    family: Annotated[Family, BeforeValidator(lambda name: str(name).strip().lower())]
    position_mm: float = Field(ge=-50, le=50)
    points_px: list[tuple[Coordinate, Coordinate]] = Field(min_length=2, max_length=1000)


class _LinesFile(Record):
    lines: list[_Entry] = Field(max_length=MAX_LINES)
    down: Point = (0.0, 1.0)


def read_lines(path: PathLike) -> tuple[list[Line], Point]:
    """The labelled lines in a JSON file, and the image direction in which depth increases."""
    file = read_json(path, _LinesFile, "a list of barcode lines")
    labels: dict[tuple[Point, ...], tuple[Label, ...]] = {}
    for entry in file.lines:  # a merged line is listed once for each of its labels
        points, label = tuple(entry.points_px), Label(entry.family, 1000 * entry.position_mm)
        if label not in labels.setdefault(points, ()):
            labels[points] += (label,)
    return [Line(points, both) for points, both in labels.items()], file.down


def lines_to_json(lines: Sequence[Line]) -> list[dict[str, Any]]:
    """The labelled lines, in the form of `read_lines`."""
    return [
        {
            "family": label.family,
            "position_mm": round(label.position / 1000, 6),
            "points_px": np.round(line.points, 2).tolist(),
        }
        for line in lines
        for label in line.labels
    ]

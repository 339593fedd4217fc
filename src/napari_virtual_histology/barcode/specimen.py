"""What a project file records: a specimen, its sections, and the work done on each."""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, field_validator, model_validator

from .jsonfile import Record
from .lines import Line
from .pattern import PATTERNS, Pattern
from .plane import Adjustment, Plane, Point, Vector

VERSION = 1
MAX_SECTIONS = 1000

Grade = Literal["ungraded", "unusable", "usable", "top"]
#: In the order of how much they need a person.
STATUSES = ("unreadable", "doubtful", "from stack", "new", "aligned", "checked")


class Quality(Record):
    """The paper's questions about a pair. The defaults describe a flawless one."""

    #: The user's grade of the alignment, from 1 (poor) to 3 (excellent).
    alignment: Literal[1, 2, 3] | None = None
    #: Whether the alignment was judged by the surface, and by features inside the tissue.
    used_surface: bool = True
    used_features: bool = False
    #: How far, in µm, the plane can move across before the match worsens.
    tolerance: PositiveFloat = 20.0
    oct_good: bool = True
    epithelium_visible: bool = True
    dermis_visible: bool = True
    mostly_shadowed: bool = False
    he_good: bool = True
    folded: bool = False
    mostly_holes: bool = False
    gel_detached: bool = False

    @property
    def grade(self) -> Grade:
        sound = self.oct_good and self.epithelium_visible and self.he_good
        if not sound or self.mostly_shadowed or self.folded or self.mostly_holes:
            return "unusable"
        if self.alignment is None:
            return "ungraded"
        score = (self.alignment + 1 + self.used_surface + self.used_features) / 2
        if score >= 2.5 and self.tolerance <= 10 and self.dermis_visible and not self.gel_detached:
            return "top"
        return "usable" if score > 1.5 else "unusable"


class Section(Record):
    """One section. Paths are relative to the project's folder, and points are pixels of the
    fluorescence image."""

    name: str = Field(min_length=1)
    #: Its place in the order of cutting, the round of cutting, and the depth asked for in µm.
    number: int
    round: int = 1
    requested_depth: float | None = None

    fluorescence: str
    #: Which image of a LIF file it is.
    series: int = 0
    brightfield: str | None = None
    histology: str | None = None
    #: µm per pixel of the fluorescence image, as last read.
    pixel_size: PositiveFloat | None = None

    lines: tuple[Line, ...] = ()
    surface: tuple[Point, ...] = ()
    down: Point = (0.0, 1.0)
    confidence: float = 0.0
    #: The lines, or the surface, were edited, so that no automatic step replaces them.
    lines_by_hand: bool = False
    surface_by_hand: bool = False

    #: The plane before fine alignment, which turns and scales about `pivot`.
    plane: Plane | None = None
    pivot: Point = (0.0, 0.0)
    from_stack: bool = False
    adjustment: Adjustment = Adjustment()
    tuned_by_hand: bool = False

    #: The top two rows of the matrix from H&E pixels to fluorescence pixels.
    he_matrix: tuple[Vector, Vector] | None = None
    #: Pairs of an H&E pixel and a fluorescence pixel.
    landmarks: tuple[tuple[Point, Point], ...] = ()

    #: What each step found wrong, in the order of the steps.
    line_problem: str = ""
    stack_problem: str = ""
    depth_problem: str = ""
    he_problem: str = ""
    #: A person has looked at the result, and accepts it whatever the problems.
    checked: bool = False
    quality: Quality = Quality()
    note: str = ""
    #: It is no part of the specimen. Its record stays, so that its file is not taken in again.
    removed: bool = False

    @field_validator("plane")
    @classmethod
    def _is_a_cut(cls, plane: Plane | None) -> Plane | None:
        if plane and not np.any(np.cross(plane.u, plane.v)[:2]):
            raise ValueError("u and v do not span a cut that goes down through the tissue")
        return plane

    @field_validator("he_matrix")
    @classmethod
    def _is_invertible(cls, rows: tuple[Vector, Vector] | None) -> tuple[Vector, Vector] | None:
        if rows and rows[0][0] * rows[1][1] == rows[0][1] * rows[1][0]:
            raise ValueError("the matrix cannot be inverted")
        return rows

    @property
    def final_plane(self) -> Plane | None:
        """The plane with its fine alignment."""
        return self.plane and self.plane.adjusted(self.adjustment, self.pivot)

    @property
    def he_to_section(self) -> np.ndarray | None:
        """`he_matrix` as 3×3."""
        return None if self.he_matrix is None else np.array([*self.he_matrix, (0, 0, 1)], float)

    @property
    def problem(self) -> str:
        return self.line_problem or self.stack_problem or self.depth_problem or self.he_problem

    @property
    def status(self) -> str:
        """One of `STATUSES`."""
        if self.plane is None:
            return "unreadable" if self.line_problem else "new"
        if self.checked:
            return "checked"
        if self.from_stack:
            return "from stack"
        return "doubtful" if self.problem else "aligned"

    @property
    def trusted(self) -> bool:
        return self.status in ("aligned", "checked")

    @property
    def settled(self) -> bool:
        """A person has fixed its plane, so that no automatic step moves it."""
        return self.plane is not None and (self.checked or self.tuned_by_hand)


class Specimen(Record):
    """The whole file. Pixel sizes are µm, and overrule what the image files state."""

    format: Literal["virtual-histology-barcode"] = "virtual-histology-barcode"
    version: int = VERSION
    name: str
    patient: str = ""
    pattern: Pattern = PATTERNS["paper"]
    volume: str | None = None
    #: Across B-scans, in depth, and along a B-scan.
    volume_spacing: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    pixel_size: PositiveFloat | None = None
    he_pixel_size: PositiveFloat | None = None
    #: Which channels of a fluorescence file show the lines and the brightfield, counted from 1.
    channel: int | None = Field(default=None, ge=1)
    brightfield_channel: int | None = Field(default=None, ge=1)
    sections: tuple[Section, ...] = Field(default=(), max_length=MAX_SECTIONS)

    @field_validator("version")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version != VERSION:
            raise ValueError(f"this release reads version {VERSION} only, so update the plugin")
        return version

    @model_validator(mode="after")
    def _names_differ(self) -> "Specimen":
        if len({section.name for section in self.sections}) < len(self.sections):
            raise ValueError("two sections have the same name")
        return self

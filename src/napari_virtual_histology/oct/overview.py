"""The overview from above, and how far to cut into the block to reach the scanned volume."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import UserError
from ..image import Image
from ..progress import Progress, silent
from .focus import Layout, load_like
from .scan import Scan
from .signal import as_bscans, measure_storage, sample_bscans
from .spectra import ZERO_DELAY

#: The projection starts this far under the bleaching focus, clear of the top of the gel.
SKIP_UM = 175.0

SECTION_SPACING_UM = 30.0
SECTIONS_PER_SLIDE = 3

#: Round one stops this far short of the origin, in case the face was misjudged.
UNDERSHOOT_UM = 250.0
FIRST_SECTIONS, SECOND_SECTIONS = 6, 15


def en_face(scan: Scan, progress: Progress = silent) -> Image:
    """The mosaic seen from above (rows y, columns x): the 98th percentile of each A-scan, in dB.

    Of the depths that a place was scanned at, the brightest counts.
    """
    middle = as_bscans(scan.tiles[len(scan.tiles) // 2].load())
    layout, storage = Layout(middle, scan.tiles), measure_storage(sample_bscans(middle))
    mosaic = np.full(layout.shape, np.nan, np.float32)
    for done, tile in enumerate(scan.tiles, 1):
        volume = load_like(middle.shape, tile)
        start = ZERO_DELAY * volume.shape[1]
        if scan.focus_row is not None and scan.bleach_depth is not None:
            under_focus = scan.bleach_depth + SKIP_UM - tile.depth
            start = max(start, scan.focus_row + under_focus / volume.need_pixel_size()[0])
        if start < volume.shape[1] - 1:
            place = mosaic[layout.place(tile)]
            for row, bscan in zip(place, volume.data, strict=True):
                values = np.nan_to_num(storage.decibels(bscan[int(start) :]), nan=-np.inf)
                bright = np.percentile(values, 98, axis=0, method="nearest")
                row[:] = np.fmax(row, np.where(bright > -1e30, bright, np.nan))
        progress(done, len(scan.tiles))
    provenance = {"origin_um": layout.origin, "overview": {"lines": scan.lines}}
    return Image(
        mosaic, "YX", layout.step.tolist(), name=f"overview of {scan.name}", provenance=provenance
    )


@dataclass(frozen=True)
class CutPlan:
    """What to ask of the microtome, in µm on its dial. Each round counts from its own face."""

    #: From the block face to the scan's origin.
    distance: float
    first: tuple[float, ...]
    #: From the last section of round one to the origin: planned, or as measured.
    remaining: float
    second: tuple[float, ...]

    def __str__(self) -> str:
        lines = [f"Block face to origin: {self.distance:.0f} µm"]
        for title, depths in (
            ("Round 1, µm from the block face", self.first),
            (f"Round 2, from the new face ({self.remaining:.0f} µm to go)", self.second),
        ):
            lines += ["", f"{title}:"]
            for slide, start in enumerate(range(0, len(depths), SECTIONS_PER_SLIDE), 1):
                on_slide = depths[start : start + SECTIONS_PER_SLIDE]
                lines.append(f"  slide {slide}: {', '.join(f'{depth:.0f}' for depth in on_slide)}")
        return "\n".join(lines)


def plan_cuts(distance: float, remaining: float | None = None, overcut: float = 1.0) -> CutPlan:
    """The section depths of both rounds, for a block face `distance` µm before the origin.

    `remaining` is the distance that the barcode shows after round one. `overcut` is the true
    advance of the microtome over the nominal one.
    """
    if not (0 <= distance <= 50_000 and abs(remaining or 0) <= 50_000 and 0.5 <= overcut <= 3):
        raise UserError(
            f"Cannot plan cuts for {distance:g} µm with an overcut of {overcut:g}: "
            "give distances of up to 50,000 µm, and a factor from 0.5 to 3."
        )

    def centred(count: int, centre: float) -> tuple[float, ...]:
        start = max(0.0, centre / overcut - SECTION_SPACING_UM * (count - 1) / 2)
        return tuple(start + SECTION_SPACING_UM * index for index in range(count))

    first = centred(FIRST_SECTIONS, distance - UNDERSHOOT_UM)
    remaining = distance - first[-1] * overcut if remaining is None else remaining
    return CutPlan(distance, first, remaining, centred(SECOND_SECTIONS, remaining))


def nearest_on_face(face: Sequence[Sequence[float]] | np.ndarray) -> np.ndarray:
    """The point closest to the origin on the line through two points; its norm is the distance."""
    start, end = np.asarray(face, float)
    if not math.dist(start, end) >= 1:
        raise UserError("The two ends of the block face coincide: mark two points along it.")
    along = (end - start) / math.dist(start, end)
    return start - (start @ along) * along

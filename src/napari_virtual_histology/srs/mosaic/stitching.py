"""`stitch`: match the tiles of a layout, place them, even out their shading and blend them."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import UserError
from ...image import Image
from ...io.metadata import image_name
from ...io.reading import Channels, PixelSize, describe
from ...progress import Progress, silent
from . import flatfield, gaps, placement
from .blending import Canvas
from .layout import Layout
from .matching import Match, best_match, has_structure
from .tiles import TileReader


def stitch(
    layout: Layout,
    *,
    refine: bool = True,
    flat_field: bool = True,
    allow_gaps: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Image:
    """One image from the tiles of `layout`; lazy if it is large. `options` are those of `read`.

    All channels and depths share one set of positions. ``provenance["mosaic"]`` holds them, as
    each tile's top left corner in pixels. With `allow_gaps`, a missing tile leaves a blank.
    """
    if allow_gaps and (present := tuple(tile for tile in layout.tiles if tile.files)):
        layout = replace(layout, tiles=present)
    layout.check_complete()
    stitcher = Stitcher(
        layout, refine=refine, flat_field=flat_field, allow_gaps=allow_gaps, **options
    )
    stitcher.check_gaps()
    for number in range(len(layout.tiles)):
        progress(number, len(layout.tiles))
        stitcher.add(number)
    stitcher.check_fit()
    positions = stitcher.positions()
    positions -= positions[0]
    positions -= np.rint(positions).min(axis=0)
    size = np.rint(positions).max(axis=0) + stitcher.reader.size
    canvas = Canvas(stitcher.reader, stitcher.flat_field(), size)
    canvas.add(layout.tiles, positions)
    return stitcher.image(canvas)


def summary(image: Image) -> str:
    """How well a stitched image fits together, in a sentence."""
    record = image.provenance["mosaic"]
    text = (
        f"{len(record['positions_px'])} tiles make {image.sizes['X']} × {image.sizes['Y']} pixels"
    )
    if empty := record.get("empty_places"):
        text += f", with {empty} place{'s' * (empty > 1)} of their grid left blank"
    if not record["overlaps_with_tissue"]:
        return f"{text}, placed as the layout says."
    matched, expected = record["overlaps_matched"], record["overlaps_with_tissue"]
    return f"{text}; {matched} of {expected} overlaps with tissue match."


class Stitcher:
    """What the tiles tell of their positions and shading, gathered one tile at a time."""

    def __init__(
        self,
        layout: Layout,
        *,
        refine: bool = True,
        flat_field: bool = True,
        allow_gaps: bool = False,
        pixel_size: PixelSize = None,
        channels: Channels = None,
        **options: Any,
    ) -> None:
        self.layout, self.refine, self.flatten = layout, refine, flat_field
        self.allow_gaps = allow_gaps
        first = next(tile for tile in layout.tiles if tile.files)
        self.reader = TileReader.like(first, channels)
        self.options = {**options, "pixel_size": pixel_size}
        if len(first.files) == 1:
            self.options["channels"] = channels
        self.pixel_size = self.reader.first.pixel_size if pixel_size is None else pixel_size
        self.scale = placement.measure_scale(layout, self.reader, self.pixel_size)
        self.links: list[placement.Link] = []
        self.added: set[int] = set()
        self.thumbnails: list[np.ndarray] = []
        self._shared: list[np.ndarray] = []
        self.extend(layout)

    def extend(self, layout: Layout) -> None:
        """Take a later state of the layout, which has the same tiles and perhaps more."""
        self.layout = layout
        self.nominal = (layout.positions - layout.positions[0]) * self.scale
        if layout.unit == "stage":
            gaps.check_apart(layout, self.nominal, self.reader.size)
        self._neighbours = defaultdict(list)
        for a, b in placement.neighbours(self.nominal, self.reader.size):
            self._neighbours[a].append(b)
            self._neighbours[b].append(a)

    def add(self, number: int) -> None:
        """Read a tile, and match it with those of its neighbours that were added before."""
        tile = self.reader.overview(self.layout.tiles[number])
        if has_structure(tile):
            self.thumbnails.append(flatfield.thumbnail(tile))
        reach = placement.search_reach(self.reader.size)
        for earlier in sorted(self.added.intersection(self._neighbours[number])):
            other = self.reader.overview(self.layout.tiles[earlier])
            expected = self.nominal[number] - self.nominal[earlier]
            found = best_match(other, tile, expected, reach) if self.refine else Match(expected, 0)
            self.links.append(placement.Link(earlier, number, found))
            if found.weight or not found.contrast:
                self._shared.append(flatfield.shared_cells(other, tile, found.offset))
        self.added.add(number)

    def counts(self) -> tuple[int, int]:
        """How many overlaps were matched, and how many show enough that they should have been."""
        matched = [link.match.contrast for link in self.links if link.match.weight]
        least = 0.5 * float(np.median(matched or 0))
        missed = sum(not link.match.weight and link.match.contrast > least for link in self.links)
        return len(matched), len(matched) + missed

    def check_gaps(self) -> None:
        """Other layouts know their tiles, so that `Layout.check_complete` is enough for them."""
        if self.layout.unit == "stage" and not self.allow_gaps:
            gaps.check_no_tile_lost(self.layout, self.nominal, self.reader)

    def check_fit(self) -> None:
        """A wrong order, overlap or scale would give a scrambled slide that looks like tissue."""
        matched, expected = self.counts()
        if self.layout.unit == "step":
            is_wrong, suspects = (
                expected >= 2 and matched < 0.6 * expected,
                "grid, order and overlap",
            )
        else:  # stated positions hold where matching is hard, so it takes more to doubt them
            is_wrong, suspects = (
                expected >= 4 and matched < 0.25 * expected,
                "positions and pixel size",
            )
        if is_wrong:
            raise UserError(
                f"Only {matched} of {expected} overlaps with tissue match in {self.layout.path}: "
                f"check the {suspects}, or place the tiles unmatched (--no-refine)."
            )

    def positions(self, fixed: dict[int, np.ndarray] | None = None) -> np.ndarray:
        """The corner of every tile of the layout in pixels, whether it was added or not."""
        return placement.fit_positions(self.nominal, self.links, fixed)

    def flat_field(self) -> flatfield.FlatField | None:
        if not self.flatten:
            return None
        return flatfield.estimate_flat_field(self.reader.size, self.thumbnails, self._shared)

    def image(self, canvas: Canvas, lazy: bool = False) -> Image:
        return describe(canvas.image(lazy), **self.options).replace(
            name=image_name(self.layout.path),
            provenance={"mosaic": self.record(canvas, canvas.positions)},
        )

    def record(self, canvas: Canvas, positions: np.ndarray) -> dict[str, Any]:
        """How the mosaic was made, for its provenance."""
        matched, expected = self.counts()
        empty = gaps.empty_places(self.nominal[sorted(self.added)], self.reader.size)
        return {
            "layout": self.layout.source,
            "empty_places": len(empty),
            "overlaps_matched": matched,
            "overlaps_with_tissue": expected,
            "flat_field": canvas.flat is not None,
            "positions_px": positions.round(2).tolist(),
        }

"""Lipid and protein of a whole image, worked out block by block as they are asked for."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..errors import UserError
from ..image import Image
from .calibration import read_block, unmixing_from
from .channels import RAW, UNMIXED, select_channels
from .survey import in_tissue, survey
from .unmixing import Pair, Unmixing

_STRIP = 2**16  # pixels that stay in the cache


class Correction(Protocol):
    """A change to the concentrations that depends on where they are, as depth compensation does."""

    def apply(self, block: np.ndarray, z: int, rows: slice, cols: slice) -> np.ndarray: ...

    def describe(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Concentrations:
    """A two-channel image with the steps that turn it into lipid and protein."""

    image: Image
    unmixing: Unmixing | None = None
    compensation: Correction | None = None
    #: The `cells` and `busy` of a survey of the raw `image`, if one has been made.
    surveyed: tuple[np.ndarray, np.ndarray] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, image: Image, unmixing: Unmixing | None = None) -> "Concentrations":
        """A raw image takes `unmixing`, or else the default one. An unmixed image needs none."""
        image = select_channels(image)
        if image.channels != RAW:
            return cls(image)
        if unmixing:
            return cls(image, unmixing)
        sample = survey(partial(read_block, image), image.sizes)
        return cls(image, unmixing_from(sample, image), surveyed=(sample.cells, sample.busy))

    def read(self, z: int, rows: slice, cols: slice) -> np.ndarray:
        """A new float32 array (2, rows, columns). Both slices have a start and a stop."""
        if self.unmixing is None:
            block = read_block(self.image, z, rows, cols).astype(np.float32, order="C")
        else:
            reach = self.unmixing.reach
            top, left = min(reach, rows.start), min(reach, cols.start)
            raw = read_block(
                self.image,
                z,
                slice(rows.start - top, rows.stop + reach),
                slice(cols.start - left, cols.stop + reach),
            )
            block = _unmix_measured(raw, self.unmixing)[:, top:, left:]
            block = block[:, : rows.stop - rows.start, : cols.stop - cols.start]
        return self.compensation.apply(block, z, rows, cols) if self.compensation else block

    def strips(self) -> Iterator[tuple[tuple[int | slice, ...], np.ndarray]]:
        """`read` for the whole image, a few rows at a time, each with its index in a channel."""
        *planes, height, width = self.image.shape[1:]
        step = max(16, _STRIP // width)
        for z in np.ndindex(*planes):
            for top in range(0, height, step):
                rows = slice(top, min(top + step, height))
                yield (*z, rows), self.read(z[0] if z else 0, rows, slice(0, width))

    def levels(self) -> Pair | None:
        """The median lipid and protein in tissue, or None if there is no tissue.

        A channel that is all but absent is not scaled up into noise: neither level is under 0.08
        of the other.
        """
        cells, busy = self._survey()
        tissue = in_tissue(cells, busy)
        if not tissue.any():
            if self.unmixing is None and busy.any():
                raise UserError(
                    f"{self.image.name} shows structure but no signal above 0: subtract its dark "
                    "level, or name the channels ch2,ch3 if they are raw (--channels)."
                )
            return None
        medians = np.median(cells.compress(tissue, axis=1), axis=1)
        return tuple(np.maximum(medians, 0.08 * medians.max()).tolist())

    def describe(self) -> dict[str, Any]:
        """The steps, for an image's provenance."""
        steps = {"unmixing": asdict(self.unmixing)} if self.unmixing else {}
        return steps | ({"compensation": self.compensation.describe()} if self.compensation else {})

    def _survey(self) -> tuple[np.ndarray, np.ndarray]:
        if self.surveyed and self.unmixing and not (self.unmixing.reach or self.compensation):
            cells, busy = self.surveyed  # unmixing is linear, so the image need not be read again
            return self.unmixing.apply(cells[:, None])[:, 0].astype(float), busy
        sample = survey(self.read, self.image.sizes)
        return sample.cells, sample.busy


def unmix(image: Image, unmixing: Unmixing | None = None) -> Image:
    """Lipid and protein from a raw image, as float32. A lazy image stays lazy."""
    source = Concentrations.of(image, unmixing)
    image, unmixing = source.image, source.unmixing
    if unmixing is None:
        return image
    if isinstance(image.data, np.ndarray):
        data = np.empty(image.shape, np.float32)
        for where, strip in source.strips():
            data[:, *where] = strip
    else:
        data = image.data.rechunk({0: 2}).map_overlap(
            _unmix_measured,
            unmixing=unmixing,
            depth={image.data.ndim - axis: unmixing.reach for axis in (1, 2)},
            boundary="none",
            meta=np.empty((0,) * image.data.ndim, np.float32),
        )
    provenance = {**image.provenance, **source.describe()}
    return image.replace(data=data, channels=UNMIXED, provenance=provenance)


def measure_levels(image: Image) -> Pair:
    """The median lipid and protein in the tissue of an image; infinite if it has no tissue."""
    return Concentrations.of(image).levels() or (np.inf, np.inf)


def _unmix_measured(raw: np.ndarray, unmixing: Unmixing) -> np.ndarray:
    """Unmix, and keep padding (exact zeros in both channels) at zero."""
    result = unmixing.apply(raw)
    if (raw[0] == 0).any():
        result *= (raw != 0).any(axis=0)
    return result

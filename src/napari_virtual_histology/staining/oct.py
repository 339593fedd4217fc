"""OCT as the network takes it, and the mask over the result.

Surface and mask belong to a whole B-scan, so each is prepared in one piece at the model's pixel
size, and tiles are cut from that.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import UserError
from ..image import Image
from ..io.arrays import Recent
from ..models.card import Card
from ..oct.features import CHANNELS, CLEARANCE_UM, BScan
from ..oct.mask import Mask
from ..oct.signal import SAMPLED_BSCANS, as_bscans, measure_levels, sample_indices
from .engine import Plan
from .grid import PERIOD, Box, Scale, crop, outward, read_on_model_grid, read_padded
from .preparation import Preparation
from .tints import GLASS

#: Where there is no data or too little signal: a flat grey that no stain has.
MASKED = (128, 128, 128)

PIXEL_SIZES = (0.2, 25.0)  # µm; at the coarse end the epidermis is two or three pixels
MAX_MODEL_PIXELS = 2**25  # a B-scan of 2 mm by 130 mm

#: B-scans are averaged with their neighbours over this σ, so that speckle does not band a volume.
ACROSS_UM = 3.0


class NoTissue(UserError):
    """A scan shows no tissue surface."""


class OctPreparation(Preparation):
    """Measures the noise floor and the tissue's level once, and traces each B-scan when asked."""

    background = GLASS

    def __init__(self, image: Image, card: Card) -> None:
        self.volume = as_bscans(image)
        self.image = self.volume if "Z" in image.axes else self.volume.plane(0)
        sizes = self.image.need_pixel_size()
        if not PIXEL_SIZES[0] <= min(sizes) <= max(sizes) <= PIXEL_SIZES[1]:
            raise UserError(
                f"Pixels of {sizes[0]:g} × {sizes[1]:g} µm are outside the {PIXEL_SIZES[0]:g} to "
                f"{PIXEL_SIZES[1]:g} µm at which OCT shows skin: give them in µm (--pixel-size)."
            )
        if not set(card.channels) <= set(CHANNELS):
            raise UserError(f"{card.name} needs the inputs {card.channels}: update this program.")
        self.channels = card.channels
        self.pixel_size = card.pixel_size or sizes
        y, x = map(Scale.between, self.volume.shape[1:], sizes, self.pixel_size)
        self.scales = y, x
        self.shape = [math.ceil(scale.length * PERIOD / scale.period) for scale in self.scales]
        if math.prod(self.shape) > MAX_MODEL_PIXELS:
            raise UserError(f"A B-scan of {image.name} covers over 130 mm²: check --pixel-size.")
        self.levels = measure_levels(self.volume)
        self._recent = Recent(32 * 2**20)
        self.limits = self._unmasked_range()

    def read(self, z: int, rows: slice, cols: slice) -> np.ndarray:
        return self.levels.scale(self.levels.decibels(self.volume.data[z, rows, cols]))[None]

    def describe(self) -> dict[str, Any]:
        return {**vars(self.levels), "masked_colour": MASKED}

    def plane(self, z: int) -> BScan:
        """B-scan `z` at the model's pixel size."""
        return self._recent.get(("plane", z), lambda: BScan.trace(self._calmed(z), self.pixel_size))

    def features(self, z: int) -> np.ndarray:
        """The network's input for the whole of `plane`."""
        y = z * (self.volume.z_step or self.volume.need_pixel_size()[1])
        return self._recent.get(
            ("features", z), lambda: self.plane(z).features(self.channels, self.limits, y)
        )

    def to_model_grid(self, values: np.ndarray) -> np.ndarray:
        """Resample float32 (C, rows, columns) from the image's pixels to the model's."""
        box = (0, self.shape[0]), (0, self.shape[1])
        return read_on_model_grid(lambda y, x: values[:, y, x], self.scales, box, "cpu")[0].numpy()

    def _signal(self, z: int) -> np.ndarray:
        def resampled() -> np.ndarray:
            values = self.read(z, slice(None), slice(None))
            known = ~np.isnan(values)
            if known.all():
                return self.to_model_grid(values)[0]
            total, share = self.to_model_grid(np.concatenate([np.where(known, values, 0), known]))
            return total / np.where(share > 0.5, share, np.nan)

        return self._recent.get(z, resampled)

    def _calmed(self, z: int) -> np.ndarray:
        signal, step = self._signal(z), self.volume.z_step or math.inf
        reach = min(3, int(2 * ACROSS_UM / step))
        total, weights = signal.copy(), 1.0
        for near in range(max(0, z - reach), min(self.volume.shape[0], z + reach + 1)):
            if near != z:
                other = self._signal(near)
                weight = math.exp(-(((near - z) * step / ACROSS_UM) ** 2) / 2)
                total += weight * np.where(np.isnan(other), signal, other)
                weights += weight
        return total / weights

    def _unmasked_range(self) -> tuple[float, float]:
        """Only the paper's input needs the range. For others it is enough to find any tissue."""
        lows, highs, count = [], [], self.volume.shape[0]
        for z in sorted(sample_indices(count), key=lambda z: abs(z - count / 2)):
            plane = self.plane(z)
            if (unmasked := plane.signal[plane.good]).size:
                lows.append(unmasked.min())
                highs.append(unmasked.max())
                if "oct" not in self.channels:
                    break
        if not lows:
            where = f"{min(count, SAMPLED_BSCANS)} B-scans of " * (count > 1)
            raise NoTissue(
                f"No tissue surface was found in {where}{self.image.name}: "
                "give an OCT scan with tissue, its surface in view and depth running down."
            )
        return float(np.median(lows)), float(np.median(highs))


@dataclass(frozen=True)
class OctPlan(Plan):
    """Runs the network on the rows that hold tissue, with glass above and `MASKED` elsewhere."""

    preparation: OctPreparation

    def prepared(self, z: int | None, box: Box | None = None) -> Tensor:
        features = self.preparation.features(z or 0)
        rows, cols = (0, features.shape[1]), (0, features.shape[2])
        as_masked = {"constant_values": -1} if self.model.card.window else {}  # as the paper pads
        block = _cut(features, box or (rows, cols), **as_masked).copy()  # of what is cached
        return torch.from_numpy(block)[None].to(self.device)

    def _stain_box(self, z: int | None, box: Box) -> Tensor:
        plane = self.preparation.plane(z or 0)
        mask, depth = (_cut(values, box, mode="edge") for values in (plane.mask, plane.depth))
        masked = (mask != Mask.GOOD) & ~((mask == Mask.OUTSIDE_BAND) & (depth < 0))
        share = np.clip(depth / CLEARANCE_UM + 2, 0, 1) * ~masked
        colours = np.array([GLASS, MASKED], np.uint8).take(masked, axis=0)
        rgb = torch.from_numpy(colours).permute(2, 0, 1)[None]
        if (rows := np.flatnonzero(share.any(axis=1))).size:
            top, bottom = outward((int(rows[0]), int(rows[-1]) + 1), 8)
            band = (box[0][0] + top, box[0][0] + bottom), box[1]
            # The paper's crops start at the top of the band, so its windows do too.
            good = np.flatnonzero(plane.good.any(axis=1))
            runner = self._runner(((int(good[0]), int(good[-1]) + 1), (0, plane.mask.shape[1])))
            prepared, target = self.prepared(z, runner.needs(band)), crop(rgb, box, band)
            stained = torch.from_numpy(share[top:bottom])
            target.copy_(self._colours(runner, prepared, band, target, stained))
        return rgb


def _cut(values: np.ndarray, box: Box, **padding: Any) -> np.ndarray:
    return read_padded(
        lambda rows, cols: values[..., rows, cols], values.shape[-2:], box, **padding
    )
